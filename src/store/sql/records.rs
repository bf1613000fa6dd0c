//! The table `rimeid_records`.

use super::{
    dialect::{Dialect, RecordRow, Table, has_code},
    pool::Pool,
    resend::while_rolled_back,
};
use crate::{
    error::Error,
    store::{backend::Record, envelope::damaged},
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

    /// Each record's namespace and key, and the record. A table that may yet be created is empty.
    pub(super) fn select(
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
}
