//! PostgreSQL and MySQL: one back end, and a [`Dialect`](dialect::Dialect) for each.
//!
//! Every write is sent whole, and commits without another word from us. So a process that is
//! stopped holds no row lock on the server.

mod authority;
mod check;
mod counters;
mod dialect;
#[cfg(feature = "mysql-own-tls")]
pub(super) mod mysql;
mod pool;
#[cfg(feature = "postgres-own-tls")]
pub(super) mod postgres;
mod records;
mod resend;
mod url;

use std::{
    ops::Range,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use sqlx::Connection;

use self::{
    check::Check,
    dialect::{Settings, Table},
    pool::Pool,
    records::Sql,
    url::Checked,
};
use super::{
    CONNECTION_LIFE, Finding, Incarnation, Store, StoreOptions, USUAL_SEGMENT_TABLE,
    backend::{Backend, ListedCounter, Record},
    counter::Reservation,
    names,
    warnings::Warnings,
};
use crate::{
    error::{Error, ErrorKind},
    layout::Layout,
};

/// A store that connects with whatever `connect` gives at the time.
fn store<D: Check>(
    options: &StoreOptions,
    label: String,
    url: Option<Checked>,
    warnings: Warnings,
    connect: impl Fn() -> <D::Connection as Connection>::Options + Send + Sync + 'static,
) -> Result<Store, Error> {
    let mut parameters = url.iter().flat_map(|checked| checked.url.query_pairs());
    let other_host =
        parameters.find(|(name, _)| name == "hostaddr" || name == "tls-sni-servername");
    let other_host = other_host.map(|(_, host)| host.into_owned());
    let (schema, ca) = url.map(|url| (url.schema, url.ca)).unwrap_or_default();
    let (timeout, theirs) = (options.timeout, warnings.clone());
    let counters = options.segment_table.as_deref().unwrap_or(USUAL_SEGMENT_TABLE).to_owned();
    names::check_table(&counters)?;
    let is_fenced = options.fence;
    let settings =
        Settings { timeout, is_fenced, counters, schema, ca, other_host, warnings: theirs };
    let pool = Pool::<D>::new(settings, connect)?;
    Ok(options.server(Sql { pool, create: options.create }, label, warnings))
}

impl<D: Check> Backend for Sql<D> {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        self.select(Some(namespace), Some(key))?.pop().map(|(_, _, record)| record).transpose()
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        let found = self.select(Some(namespace), None)?.into_iter();
        found.map(|(_, key, record)| Ok((key, Record::or_blank(record)?))).collect()
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<&Record>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        let signed = |old: &'_ Record| i64::try_from(old.version);
        let Ok(version) = expected.map(signed).transpose() else { return Ok(None) };
        let written = self.write(Table::Records, async |session| match version.zip(expected) {
            None => session.insert(namespace, key, value).await,
            Some((version, old)) => {
                session.update(namespace, key, (version, &old.value), value).await
            }
        })?;
        Ok(written.then(|| expected.map_or(0, |old| old.version + 1)))
    }

    fn now(&self) -> Result<Option<SystemTime>, Error> {
        let unix_ms = self.pool.run(async |session| session.now_ms().await)?;
        Ok(Some(UNIX_EPOCH + Duration::from_millis(u64::try_from(unix_ms).unwrap_or(0))))
    }

    fn incarnation(&self) -> Result<Option<Incarnation>, Error> {
        let incarnation = self.pool.run(async |session| session.incarnation().await)?;
        Ok(Some(Incarnation { overlap: CONNECTION_LIFE, ..incarnation }))
    }

    fn has_lagging_replica(&self) -> Result<bool, Error> {
        self.pool.run(async |session| session.has_lagging_replica().await)
    }

    fn own_nodes(&self) -> Result<Vec<(Layout, u64)>, Error> {
        let found = self.pool.run(async |session| session.function_nodes().await)?;
        let parse = |(layout, node): (String, String)| {
            layout.parse().ok().zip(node.parse().ok()).ok_or_else(|| {
                let message = format_args!(
                    "the schema rimeid has a function on node {node:?} with the layout {layout:?}, which \
                     this rimeid cannot read, so it cannot keep off that node; upgrade rimeid, or run the \
                     file from `rimeid sql` again"
                );
                Error::new(ErrorKind::BadRecord, message)
            })
        };
        found.into_iter().map(parse).collect()
    }

    fn reserve(&self, key: &str, reservation: &Reservation) -> Result<Range<u64>, Error> {
        self.take_range(key, reservation)
    }

    fn find_in_all(&self, key: &str) -> Result<Option<Vec<(String, Record)>>, Error> {
        let found = self.select(None, Some(key))?.into_iter();
        let found = found.map(|(namespace, _, record)| Ok((namespace, Record::or_blank(record)?)));
        found.collect::<Result<_, _>>().map(Some)
    }

    fn counters(&self) -> Result<Vec<ListedCounter>, Error> {
        self.all_counters()
    }

    fn check_server(&self, is_fenced: bool) -> Result<Vec<Finding>, Error> {
        check::run(self, is_fenced)
    }
}
