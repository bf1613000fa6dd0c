//! The table `rimeid_records`.

use super::{
    dialect::{Dialect, Filter, RecordRow, Table, has_code},
    pool::Pool,
    resend::while_rolled_back,
};
use crate::{
    store::{
        backend::{Record, Row},
        codec::damaged,
    },
    value::error::Error,
};

/// A database, and whether its tables may be created.
pub(super) struct Sql<D: Dialect> {
    pub(super) pool: Pool<D>,
    pub(super) create: bool,
}

impl<D: Dialect> Sql<D> {
    /// Runs a write, and once more after creating its table if that is missing.
    pub(super) fn write<T: Send>(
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

    /// A table that may yet be created is empty.
    pub(super) fn select(&self, filter: Filter<'_>) -> Result<Vec<Row>, Error> {
        self.pool.run(async |session| match session.select(filter).await {
            Err(error) if self.create && has_code(&error, D::NO_TABLE) => Ok(Vec::new()),
            rows => rows.map(open_rows),
        })
    }
}

pub(super) fn open_rows(rows: Vec<RecordRow>) -> Vec<Row> {
    let open = |(namespace, key, version, value): RecordRow| {
        let [namespace, key] =
            [namespace, key].map(|name| String::from_utf8_lossy(&name).into_owned());
        let record = match (u64::try_from(version), String::from_utf8(value)) {
            (Ok(version), Ok(value)) => Ok(Record { version, value }),
            _ => Err(damaged(format_args!("the row {key:?} of {namespace:?}"))),
        };
        (namespace, key, record)
    };
    rows.into_iter().map(open).collect()
}
