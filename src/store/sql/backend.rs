//! The calls of a back end, on either dialect.

use std::{
    ops::Range,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::{
    check::{self, Check},
    dialect::{Filter, Settings, Table, has_code},
    pool::Pool,
    records::{Sql, open_rows},
    url::Checked,
};
use crate::{
    store::{
        Finding, Incarnation, Store, StoreOptions, USUAL_SEGMENT_TABLE,
        backend::{Backend, ListedCounter, Private, Record, Row, Together},
        counter::Reservation,
        database::Database,
        io::CONNECTION_LIFE,
        names,
        warnings::Warnings,
    },
    value::{
        error::{Error, ErrorKind},
        layout::Layout,
    },
};

/// A store that connects with whatever `connect` gives at the time.
pub(super) fn store<D: Check>(
    options: &StoreOptions,
    label: String,
    url: Option<Checked>,
    warnings: Warnings,
    connect: impl Fn() -> D::Options + Send + Sync + 'static,
) -> Result<Store, Error> {
    let mut parameters = url.iter().flat_map(|checked| checked.url.query_pairs());
    let other_host =
        parameters.find(|(name, _)| name == "hostaddr" || name == "tls-sni-servername");
    let other_host = other_host.map(|(_, host)| host.into_owned());
    let (schema, ca) = url.map(|url| (url.schema, url.ca)).unwrap_or_default();
    let timeout = options.timeout;
    let theirs = warnings.clone();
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
        self.select(Filter::Keys(&[(namespace, key)]))?
            .pop()
            .map(|(_, _, record)| record)
            .transpose()
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        let found = self.select(Filter::Namespace(namespace))?.into_iter();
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
        Ok(Some(time_of(unix_ms)))
    }

    fn incarnation(&self) -> Result<Option<Incarnation>, Error> {
        let incarnation = self.pool.run(async |session| session.incarnation().await)?;
        Ok(Some(with_overlap(incarnation)))
    }

    fn max_counter(&self) -> Result<u64, Error> {
        self.greatest_max_id()
    }

    fn own_nodes(&self) -> Result<Vec<(Layout, u64)>, Error> {
        let found = self.pool.run(async |session| session.function_nodes().await)?;
        found.into_iter().map(function_node).collect()
    }

    fn database(&self, _: Private) -> Result<Option<Database>, Error> {
        let found = self.pool.run(async |session| session.database().await)?;
        let Some((identity, printed_for, layout, node, is_copy)) = found else { return Ok(None) };
        let function = layout.zip(node).map(function_node).transpose()?;
        Ok(Some(Database { identity, printed_for, function, is_copy }))
    }

    fn reserve(&self, key: &str, reservation: &Reservation) -> Result<Range<u64>, Error> {
        self.take_range(key, reservation)
    }

    fn find_in_all(&self, key: &str) -> Result<Option<Vec<(String, Record)>>, Error> {
        let found = self.select(Filter::Key(key))?.into_iter();
        let found = found.map(|(namespace, _, record)| Ok((namespace, Record::or_blank(record)?)));
        found.collect::<Result<_, _>>().map(Some)
    }

    fn counters(&self) -> Result<Vec<ListedCounter>, Error> {
        self.all_counters()
    }

    fn check_server(&self, is_fenced: bool) -> Result<Vec<Finding>, Error> {
        check::run(self, is_fenced)
    }

    fn read_together(&self, keys: &[(&str, &str)], _: Private) -> Result<Option<Together>, Error> {
        let read = self.pool.run(async |session| {
            match session.read_together(Filter::Keys(keys)).await {
                // The separate calls know what a missing table means.
                Err(error) if has_code(&error, D::NO_TABLE) => Ok(None),
                read => read.map(Some),
            }
        })?;
        Ok(read.map(|(rows, incarnation, unix_ms)| Together {
            rows: open_rows(rows),
            incarnation: incarnation.map(with_overlap),
            now: time_of(unix_ms),
        }))
    }

    fn list_nodes(&self, _: Private) -> Result<Option<Vec<Row>>, Error> {
        self.select(Filter::OfNodes).map(Some)
    }
}

fn function_node((layout, node): (String, String)) -> Result<(Layout, u64), Error> {
    layout.parse().ok().zip(node.parse().ok()).ok_or_else(|| {
                let message = format_args!(
                    "the schema rimeid has a function on node {node:?} with the layout {layout:?}, which \
                     this rimeid cannot read, so it cannot keep off that node; upgrade rimeid, or run the \
                     file from `rimeid sql` again"
                );
                Error::new(ErrorKind::BadRecord, message)
            })
}

fn time_of(unix_ms: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(u64::try_from(unix_ms).unwrap_or(0))
}

fn with_overlap(incarnation: Incarnation) -> Incarnation {
    Incarnation { overlap: CONNECTION_LIFE, ..incarnation }
}
