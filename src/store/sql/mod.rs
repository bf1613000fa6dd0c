//! PostgreSQL and MySQL: one back end, and a [`Dialect`] for each.
//!
//! Every write is a single statement outside a transaction, so a process that is stopped holds no
//! lock on the server.

#[cfg(feature = "mysql")]
pub(super) mod mysql;
mod pool;
#[cfg(feature = "postgres")]
pub(super) mod postgres;

use std::{
    ops::Range,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use sqlx::Connection;

use self::pool::Pool;
use super::{
    backend::{Backend, Counter, Record, Reservation},
    envelope::damaged,
    io::failed,
};
use crate::error::{Error, ErrorKind};

/// A record's key, version and value.
type Row = (Vec<u8>, i64, Vec<u8>);

/// The statements, each with its parameters bound.
trait Dialect: Connection + 'static {
    const NO_TABLE: &str;

    async fn set_up(&mut self, timeout: Duration) -> sqlx::Result<()>;
    async fn create_table(&mut self, table: Table) -> sqlx::Result<()>;
    async fn now_ms(&mut self) -> sqlx::Result<i64>;
    /// One record, or without a key all of the namespace's.
    async fn select(&mut self, namespace: &str, key: Option<&str>) -> sqlx::Result<Vec<Row>>;
    /// Adds a record at version 0, unless there is one.
    async fn insert(&mut self, namespace: &str, key: &str, value: &str) -> sqlx::Result<bool>;
    /// Replaces a record that is at `version`, and adds 1 to that.
    async fn update(
        &mut self,
        namespace: &str,
        key: &str,
        version: i64,
        value: &str,
    ) -> sqlx::Result<bool>;
    /// `biz_tag`, `max_id` and `step`.
    async fn select_counter(&mut self, key: &str) -> sqlx::Result<Option<(Vec<u8>, i64, i64)>>;
    /// Adds a counter, unless there is one.
    async fn insert_counter(&mut self, key: &str, next: i64, step: i32) -> sqlx::Result<()>;
    /// Adds `len` to a counter between 0 and `i64::MAX - len`, and gives the sum.
    async fn advance(&mut self, key: &str, len: i64) -> sqlx::Result<Option<u64>>;
}

#[derive(Clone, Copy)]
enum Table {
    Records,
    Counters,
}

struct Sql<C: Dialect> {
    pool: Pool<C>,
    create: bool,
}

impl<C: Dialect> Sql<C> {
    /// Runs a statement, and once more after creating its table if that is missing.
    fn on<T: Send>(
        &self,
        table: Table,
        statement: impl AsyncFn(&mut C) -> sqlx::Result<T> + Sync,
    ) -> Result<T, Error> {
        self.pool.run(async |connection| match statement(connection).await {
            Err(error) if self.create && has_code(&error, C::NO_TABLE) => {
                connection.create_table(table).await?;
                statement(connection).await
            }
            outcome => outcome,
        })
    }

    fn select(&self, namespace: &str, key: Option<&str>) -> Result<Vec<(String, Record)>, Error> {
        let record = |(key, version, value): Row| {
            let key = String::from_utf8_lossy(&key).into_owned();
            match (u64::try_from(version), String::from_utf8(value)) {
                (Ok(version), Ok(value)) => Ok((key, Record { version, value })),
                _ => Err(damaged(format_args!("the row {key:?} of {namespace:?}"))),
            }
        };
        self.on(Table::Records, async |c| c.select(namespace, key).await)?
            .into_iter()
            .map(record)
            .collect()
    }

    fn counter(&self, key: &str) -> Result<Option<Counter>, Error> {
        let row = self.pool.run(async |c| match c.select_counter(key).await {
            Err(error) if has_code(&error, C::NO_TABLE) => Ok(None),
            row => row,
        })?;
        let Some((tag, next, step)) = row else { return Ok(None) };
        if tag != key.as_bytes() {
            let tag = String::from_utf8_lossy(&tag);
            let message = format_args!("the key is spelled {tag:?} in leaf_alloc, not {key:?}");
            return Err(Error::new(ErrorKind::UnknownKey, message));
        }
        let next =
            u64::try_from(next).map_err(|_| damaged(format_args!("max_id {next} of {key:?}")))?;
        Ok(Some(Counter { next, step: u64::try_from(step).unwrap_or(0) }))
    }
}

impl<C: Dialect> Backend for Sql<C> {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        Ok(self.select(namespace, Some(key))?.pop().map(|(_, record)| record))
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        self.select(namespace, None)
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<u64>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        let Ok(version) = expected.map(i64::try_from).transpose() else { return Ok(None) };
        let written = self.on(Table::Records, async |c| {
            let written = match version {
                None => c.insert(namespace, key, value).await,
                Some(version) => c.update(namespace, key, version, value).await,
            };
            // The server has rolled this statement back in favour of another.
            written.or_else(|error| if has_code(&error, "40001") { Ok(false) } else { Err(error) })
        })?;
        Ok(written.then(|| expected.map_or(0, |version| version + 1)))
    }

    fn now(&self) -> Result<Option<SystemTime>, Error> {
        let unix_ms = self.pool.run(async |c| c.now_ms().await)?;
        Ok(Some(UNIX_EPOCH + Duration::from_millis(u64::try_from(unix_ms).unwrap_or(0))))
    }

    /// Leaf's rule: add the length to `max_id`, and own the values below the sum.
    fn reserve(&self, key: &str, reservation: &Reservation) -> Result<Range<u64>, Error> {
        // The row may be missing at the first look, and close to overflow at the second.
        for _ in 0..3 {
            let Some(counter) = self.counter(key)? else {
                let counter = reservation.initial(key)?;
                let next = reservation.range(counter)?.start.cast_signed();
                let step = i32::try_from(counter.step).unwrap_or(i32::MAX);
                self.on(Table::Counters, async |c| c.insert_counter(key, next, step).await)?;
                continue;
            };
            let len = reservation.range(counter).map(|range| range.end - range.start)?;
            if let Some(end) = self.pool.run(async |c| c.advance(key, len.cast_signed()).await)? {
                return end
                    .checked_sub(len)
                    .map(|start| start..end)
                    .ok_or_else(|| failed("the server did not return the new max_id"));
            }
        }
        Err(failed(format_args!("the row of {key:?} in leaf_alloc cannot be created or updated")))
    }
}

fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|found| found == code)
}

fn bad_url(error: sqlx::Error) -> Error {
    Error::config(format_args!("the store's URL is malformed: {error}"))
}
