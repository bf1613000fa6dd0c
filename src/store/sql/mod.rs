//! PostgreSQL and MySQL: one back end, and a [`Dialect`] for each.
//!
//! Every write is sent whole, and commits without another word from us. So a process that is
//! stopped holds no row lock on the server.

mod authority;
mod check;
#[cfg(feature = "mysql-own-tls")]
pub(super) mod mysql;
mod pool;
#[cfg(feature = "postgres-own-tls")]
pub(super) mod postgres;
mod resend;
mod url;

use std::{
    fmt::Display,
    ops::Range,
    path::PathBuf,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use sqlx::Connection;

use self::{pool::Pool, resend::while_rolled_back, url::Checked};
use super::{
    Finding, Store, StoreOptions,
    backend::{Backend, Counter, Incarnation, Record, Reservation},
    builtin::{Builtin, Warnings},
    envelope::damaged,
    io::failed,
};
use crate::error::{Error, ErrorKind};

/// A record's namespace, key, version and value.
type RecordRow = (Vec<u8>, Vec<u8>, i64, Vec<u8>);
/// A counter's `biz_tag`, `max_id` and `step`.
type CounterRow = (Vec<u8>, i64, i64);

/// What a new connection is set up with.
#[derive(Clone)]
struct Settings {
    /// The server gives up when we do, so abandoned statements do not pile up behind a lock.
    timeout: Duration,
    /// The schema or database that the URL's parameters say the tables are in.
    schema: Option<String>,
    /// The file of the only CAs to trust.
    ca: Option<PathBuf>,
    /// What the URL gives in place of the host: its address, or the name in its certificate.
    other_host: Option<String>,
    #[cfg_attr(not(feature = "postgres-own-tls"), expect(dead_code, reason = "MySQL has none"))]
    warnings: Warnings,
}

/// One connection, and the statements that it runs.
trait Dialect: Sized + Send + 'static {
    type Connection: Connection;
    const NO_TABLE: &str;

    async fn connect(
        options: <Self::Connection as Connection>::Options,
        settings: &Settings,
    ) -> sqlx::Result<Self>;
    fn connection(&mut self) -> &mut Self::Connection;
    fn into_connection(self) -> Self::Connection;
    /// Whether the server has undone a statement in favour of another client's.
    fn is_rolled_back(error: &sqlx::Error) -> bool;

    /// Runs a statement that has no parameters, and whose rows are not wanted.
    async fn execute(&mut self, sql: &'static str) -> sqlx::Result<()>;
    async fn create_table(&mut self, table: Table) -> sqlx::Result<()>;
    async fn now_ms(&mut self) -> sqlx::Result<i64>;
    async fn incarnation(&mut self) -> sqlx::Result<Option<String>>;
    /// The records with this namespace and this key. One of the two may be left out.
    async fn select(
        &mut self,
        namespace: Option<&str>,
        key: Option<&str>,
    ) -> sqlx::Result<Vec<RecordRow>>;
    /// Adds a record at version 0, unless there is one.
    async fn insert(&mut self, namespace: &str, key: &str, value: &str) -> sqlx::Result<bool>;
    /// Replaces a record that is as expected, and adds 1 to its version.
    async fn update(
        &mut self,
        namespace: &str,
        key: &str,
        expected: Expected<'_>,
        value: &str,
    ) -> sqlx::Result<bool>;
    /// The rows of one counter, or of all.
    async fn select_counters(&mut self, key: Option<&str>) -> sqlx::Result<Vec<CounterRow>>;
    /// Adds a counter, unless there is one. That must hold even without a unique index.
    async fn insert_counter(&mut self, key: &str, next: i64, step: i32) -> sqlx::Result<()>;
    /// Adds `len` to a counter between 0 and `i64::MAX - len`, and gives the sum.
    async fn advance(&mut self, key: &str, len: i64) -> sqlx::Result<Option<u64>>;
    /// Tests the server's settings and the tables' definitions.
    async fn check(&mut self, usage: check::Usage) -> sqlx::Result<Vec<Finding>>;
}

/// What a record must hold for an update to go through.
#[derive(Clone, Copy)]
struct Expected<'a> {
    version: i64,
    value: Option<&'a str>,
}

#[derive(Clone, Copy)]
enum Table {
    Records,
    Counters,
}

impl Table {
    const fn name(self) -> &'static str {
        match self {
            Self::Records => "rimeid_records",
            Self::Counters => "leaf_alloc",
        }
    }
}

struct Sql<D: Dialect> {
    pool: Pool<D>,
    create: bool,
}

/// A store that connects with whatever `connect` gives at the time.
fn store<D: Dialect>(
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
    let settings = Settings { timeout, schema, ca, other_host, warnings: theirs };
    let pool = Pool::<D>::new(settings, connect)?;
    Ok(options.server(Sql { pool, create: options.create }, label, warnings))
}

impl<D: Dialect> Sql<D> {
    /// Runs a write, and once more after creating its table if that is missing.
    fn write<T: Send>(
        &self,
        table: Table,
        statement: impl AsyncFn(&mut D) -> sqlx::Result<T> + Sync,
    ) -> Result<T, Error> {
        let write = async |session: &mut D| match statement(session).await {
            Err(error) if self.create && has_code(&error, D::NO_TABLE) => {
                session.create_table(table).await?;
                statement(session).await
            }
            outcome => outcome,
        };
        self.pool.run(async |session| while_rolled_back(session, &write).await)
    }

    /// Each record's namespace and key, and the record. A table that may yet be created is empty.
    fn select(
        &self,
        namespace: Option<&str>,
        key: Option<&str>,
    ) -> Result<Vec<(String, String, Record)>, Error> {
        let rows = self.pool.run(async |session| match session.select(namespace, key).await {
            Err(error) if self.create && has_code(&error, D::NO_TABLE) => Ok(Vec::new()),
            rows => rows,
        })?;
        let read = |(namespace, key, version, value): RecordRow| {
            let [namespace, key] =
                [namespace, key].map(|name| String::from_utf8_lossy(&name).into_owned());
            match (u64::try_from(version), String::from_utf8(value)) {
                (Ok(version), Ok(value)) => Ok((namespace, key, Record { version, value })),
                _ => Err(damaged(format_args!("the row {key:?} of {namespace:?}"))),
            }
        };
        rows.into_iter().map(read).collect()
    }

    fn put(
        &self,
        namespace: &str,
        key: &str,
        version: Option<u64>,
        old: Option<&str>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        let Ok(signed) = version.map(i64::try_from).transpose() else { return Ok(None) };
        let written = self.write(Table::Records, async |session| match signed {
            None => session.insert(namespace, key, value).await,
            Some(version) => {
                session.update(namespace, key, Expected { version, value: old }, value).await
            }
        })?;
        Ok(written.then(|| version.map_or(0, |version| version + 1)))
    }

    fn counter_rows(&self, key: Option<&str>) -> Result<Vec<CounterRow>, Error> {
        self.pool.run(async |session| match session.select_counters(key).await {
            Err(error) if has_code(&error, D::NO_TABLE) => Ok(Vec::new()),
            rows => rows,
        })
    }

    fn counter(&self, key: &str) -> Result<Option<Counter>, Error> {
        let mut rows = self.counter_rows(Some(key))?;
        if rows.len() > 1 {
            let message = format_args!(
                "leaf_alloc has {} rows for {key:?}; keep only the one with the greatest max_id, \
                 and add a unique index on biz_tag",
                rows.len()
            );
            return Err(Error::new(ErrorKind::BadRecord, message));
        }
        let Some((tag, counter)) = rows.pop().map(read_counter).transpose()? else {
            return Ok(None);
        };
        if tag != key {
            let message = format_args!("the key is spelled {tag:?} in leaf_alloc, not {key:?}");
            return Err(Error::new(ErrorKind::UnknownKey, message));
        }
        Ok(Some(counter))
    }
}

fn read_counter((tag, next, step): CounterRow) -> Result<(String, Counter), Error> {
    let tag = String::from_utf8_lossy(&tag).into_owned();
    let next =
        u64::try_from(next).map_err(|_| damaged(format_args!("max_id {next} of {tag:?}")))?;
    Ok((tag, Counter { next, step: u64::try_from(step).unwrap_or(0) }))
}

impl<D: Dialect> Backend for Sql<D> {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        Ok(self.select(Some(namespace), Some(key))?.pop().map(|(_, _, record)| record))
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        Ok(self
            .select(Some(namespace), None)?
            .into_iter()
            .map(|(_, key, record)| (key, record))
            .collect())
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<u64>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        self.put(namespace, key, expected, None, value)
    }

    fn now(&self) -> Result<Option<SystemTime>, Error> {
        let unix_ms = self.pool.run(async |session| session.now_ms().await)?;
        Ok(Some(UNIX_EPOCH + Duration::from_millis(u64::try_from(unix_ms).unwrap_or(0))))
    }

    fn incarnation(&self) -> Result<Option<Incarnation>, Error> {
        Ok(self.pool.run(async |session| session.incarnation().await)?.map(Incarnation::new))
    }

    /// Leaf's rule: add the length to `max_id`, and own the values below the sum.
    fn reserve(&self, key: &str, reservation: &Reservation) -> Result<Range<u64>, Error> {
        // The row may be missing at the first look, and close to overflow at the second.
        for _ in 0..3 {
            let Some(counter) = self.counter(key)? else {
                let counter = reservation.initial(key)?;
                let next = reservation.range(counter)?.start.cast_signed();
                let step = i32::try_from(counter.step).unwrap_or(i32::MAX);
                self.write(Table::Counters, async |session| {
                    session.insert_counter(key, next, step).await
                })?;
                continue;
            };
            let least = reservation.range(counter)?;
            let len = least.end - least.start;
            let advance = async |session: &mut D| session.advance(key, len.cast_signed()).await;
            match self.pool.run(async |session| while_rolled_back(session, &advance).await)? {
                Some(end) if end >= least.end => return Ok(end - len..end),
                Some(end) => {
                    return Err(failed(format_args!(
                        "max_id of {key:?} was {}, and is {end} after adding {len}; a trigger or a proxy may interfere",
                        least.start
                    )));
                }
                None => {}
            }
        }
        Err(failed(format_args!("the row of {key:?} in leaf_alloc cannot be created or updated")))
    }
}

impl<D: Dialect> Builtin for Sql<D> {
    fn replace(
        &self,
        namespace: &str,
        key: &str,
        expected: &Record,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        self.put(namespace, key, Some(expected.version), Some(&expected.value), value)
    }

    fn find_in_all(&self, key: &str) -> Result<Option<Vec<(String, String)>>, Error> {
        let found = self.select(None, Some(key))?.into_iter();
        Ok(Some(found.map(|(namespace, _, record)| (namespace, record.value)).collect()))
    }

    fn counters(&self) -> Result<Vec<(String, Counter)>, Error> {
        self.counter_rows(None)?.into_iter().map(read_counter).collect()
    }

    fn check(&self, is_fenced: bool) -> Result<Vec<Finding>, Error> {
        check::run(self, is_fenced)
    }
}

fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|found| found == code)
}

/// An error of our own, inside a call that gives sqlx's.
fn refused(message: impl Display) -> sqlx::Error {
    sqlx::Error::InvalidArgument(message.to_string())
}

/// Earlier versions ignored such a parameter, so honouring it now could move a store.
fn check_schema(settings: &Settings, actual: &str, advice: &str) -> sqlx::Result<()> {
    match &settings.schema {
        Some(wanted) if wanted.split(',').next().map(str::trim) != Some(actual) => {
            Err(refused(format_args!(
                "a parameter of the store's URL names a schema or database other than {actual:?}, which \
             is the one in use; remove it to keep the tables there, or {advice}"
            )))
        }
        _ => Ok(()),
    }
}

fn bad_url(error: impl Display) -> Error {
    Error::config(format_args!("the store's URL is malformed: {error}"))
}
