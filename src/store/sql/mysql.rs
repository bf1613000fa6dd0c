use std::time::Duration;

use sqlx::{
    AssertSqlSafe, MySqlConnection, mysql::MySqlConnectOptions, query, query_as, query_scalar,
    raw_sql,
};

use super::{Dialect, Row, Sql, Table, bad_url, pool::Pool};
use crate::{
    error::Error,
    store::{Store, StoreOptions},
};

pub(in crate::store) fn open(options: &StoreOptions, url: &str) -> Result<Store, Error> {
    let connect: MySqlConnectOptions = url.parse().map_err(bad_url)?;
    store(options, move || connect.clone())
}

fn store(
    options: &StoreOptions,
    connect: impl Fn() -> MySqlConnectOptions + Send + Sync + 'static,
) -> Result<Store, Error> {
    let to = connect();
    let label = format!(
        "mysql://{}:{}/{}",
        to.get_host(),
        to.get_port(),
        to.get_database().unwrap_or_default()
    );
    let pool = Pool::<MySqlConnection>::new(options.timeout, connect)?;
    Ok(options.server(Sql { pool, create: options.create }, label))
}

#[cfg(feature = "sqlx-0_9")]
impl StoreOptions {
    /// A store in the database of the application's pool. `Store::try_from(&pool)` does the same
    /// with the default options.
    ///
    /// The store opens up to four connections of its own, with the pool's connect options as they
    /// are at that moment. So a full pool or a blocked runtime cannot hold up a renewal. The pool's
    /// `after_connect` hook does not run.
    ///
    /// # Errors
    ///
    /// [`System`](crate::ErrorKind::System) if the store's runtime cannot be set up.
    pub fn mysql_pool(&self, pool: &sqlx::MySqlPool) -> Result<Store, Error> {
        let pool = pool.clone();
        store(self, move || MySqlConnectOptions::clone(&pool.connect_options()))
    }
}

#[cfg(feature = "sqlx-0_9")]
impl TryFrom<&sqlx::MySqlPool> for Store {
    type Error = Error;

    fn try_from(pool: &sqlx::MySqlPool) -> Result<Self, Error> {
        StoreOptions::new().mysql_pool(pool)
    }
}

/// Every `UPDATE` here changes its row, so it counts the same whether the client asks for the rows
/// found or the rows changed.
impl Dialect for MySqlConnection {
    const NO_TABLE: &str = "42S02";

    /// The server gives up when we do, so abandoned statements do not pile up behind a lock.
    async fn set_up(&mut self, timeout: Duration) -> sqlx::Result<()> {
        let seconds = timeout.as_secs().max(1);
        let settings = format!(
            "SET autocommit = 1, innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}"
        );
        raw_sql(AssertSqlSafe(settings)).execute(self).await.map(drop)
    }

    async fn create_table(&mut self, table: Table) -> sqlx::Result<()> {
        let ddl = match table {
            Table::Records => include_str!("mysql_records.sql"),
            Table::Counters => include_str!("mysql_counters.sql"),
        };
        raw_sql(ddl).execute(self).await.map(drop)
    }

    async fn now_ms(&mut self) -> sqlx::Result<i64> {
        query_scalar("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000")
            .fetch_one(self)
            .await
    }

    async fn select(&mut self, namespace: &str, key: Option<&str>) -> sqlx::Result<Vec<Row>> {
        let select = match key {
            Some(key) => query_as(
                "SELECT name, version, value FROM rimeid_records WHERE namespace = ? AND name = ?",
            )
            .bind(namespace)
            .bind(key),
            None => query_as("SELECT name, version, value FROM rimeid_records WHERE namespace = ?")
                .bind(namespace),
        };
        select.fetch_all(self).await
    }

    async fn insert(&mut self, namespace: &str, key: &str, value: &str) -> sqlx::Result<bool> {
        let insert = query(
            "INSERT INTO rimeid_records (namespace, name, version, value) VALUES (?, ?, 0, ?)",
        );
        unless_present(insert.bind(namespace).bind(key).bind(value).execute(self).await)
    }

    async fn update(
        &mut self,
        namespace: &str,
        key: &str,
        version: i64,
        value: &str,
    ) -> sqlx::Result<bool> {
        let update = query(
            "UPDATE rimeid_records SET version = version + 1, value = ? \
             WHERE namespace = ? AND name = ? AND version = ?",
        );
        Ok(update
            .bind(value)
            .bind(namespace)
            .bind(key)
            .bind(version)
            .execute(self)
            .await?
            .rows_affected()
            == 1)
    }

    async fn select_counter(&mut self, key: &str) -> sqlx::Result<Option<(Vec<u8>, i64, i64)>> {
        let select = "SELECT CAST(CONVERT(biz_tag USING utf8mb4) AS BINARY), CAST(max_id AS SIGNED), \
                      CAST(step AS SIGNED) FROM leaf_alloc WHERE biz_tag = ?";
        query_as(select).bind(key).fetch_optional(self).await
    }

    async fn insert_counter(&mut self, key: &str, next: i64, step: i32) -> sqlx::Result<()> {
        let insert = query("INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES (?, ?, ?)");
        unless_present(insert.bind(key).bind(next).bind(step).execute(self).await).map(drop)
    }

    async fn advance(&mut self, key: &str, len: i64) -> sqlx::Result<Option<u64>> {
        // The sum comes back in the statement's own reply. A `SELECT` could see another's.
        let update = query(
            "UPDATE leaf_alloc SET max_id = LAST_INSERT_ID(max_id + ?) \
             WHERE biz_tag = ? AND max_id BETWEEN 0 AND ?",
        );
        let reply = update.bind(len).bind(key).bind(i64::MAX - len).execute(self).await?;
        Ok((reply.rows_affected() == 1).then(|| reply.last_insert_id()))
    }
}

/// `INSERT IGNORE` would hide more than a duplicate key.
fn unless_present<T>(inserted: sqlx::Result<T>) -> sqlx::Result<bool> {
    match inserted {
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Ok(false),
        inserted => inserted.map(|_| true),
    }
}
