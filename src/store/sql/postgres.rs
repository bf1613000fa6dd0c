use std::time::Duration;

use sqlx::{PgConnection, postgres::PgConnectOptions, query, query_as, query_scalar, raw_sql};

use super::{Dialect, Row, Sql, Table, bad_url, pool::Pool};
use crate::{
    error::Error,
    store::{Store, StoreOptions},
};

/// Ends a write. With `synchronous_commit = off` a crash loses acknowledged writes, so this turns
/// it on, and leaves stronger settings alone. Being in the statement, it holds behind any proxy.
macro_rules! durably_returning {
    ($statement:literal, $column:literal) => {
        concat!(
            $statement,
            " RETURNING ",
            $column,
            ", set_config('synchronous_commit', CASE current_setting('synchronous_commit') \
             WHEN 'off' THEN 'on' ELSE current_setting('synchronous_commit') END, true)"
        )
    };
}

/// `IF NOT EXISTS` still fails when two sessions race, so they take turns.
macro_rules! in_turn {
    ($file:literal) => {
        concat!("SELECT pg_advisory_xact_lock(hashtext('rimeid'));", include_str!($file))
    };
}

pub(in crate::store) fn open(options: &StoreOptions, url: &str) -> Result<Store, Error> {
    let connect: PgConnectOptions = url.parse().map_err(bad_url)?;
    store(options, move || connect.clone())
}

fn store(
    options: &StoreOptions,
    connect: impl Fn() -> PgConnectOptions + Send + Sync + 'static,
) -> Result<Store, Error> {
    let to = connect();
    let label = format!(
        "postgres://{}:{}/{}",
        to.get_host(),
        to.get_port(),
        to.get_database().unwrap_or_default()
    );
    let pool = Pool::<PgConnection>::new(options.timeout, connect)?;
    Ok(options.server(Sql { pool, create: options.create }, label))
}

#[cfg(feature = "sqlx-0_9")]
impl StoreOptions {
    /// A store in the database of the application's pool. `Store::try_from(&pool)` does the same
    /// with the default options.
    ///
    /// The store opens up to four connections of its own, with the pool's connect options as they
    /// are at that moment. So a full pool or a blocked runtime cannot hold up a renewal. The pool's
    /// `after_connect` hook does not run; set a `search_path` in the connect options instead.
    ///
    /// # Errors
    ///
    /// [`System`](crate::ErrorKind::System) if the store's runtime cannot be set up.
    pub fn postgres_pool(&self, pool: &sqlx::PgPool) -> Result<Store, Error> {
        let pool = pool.clone();
        store(self, move || PgConnectOptions::clone(&pool.connect_options()))
    }
}

#[cfg(feature = "sqlx-0_9")]
impl TryFrom<&sqlx::PgPool> for Store {
    type Error = Error;

    fn try_from(pool: &sqlx::PgPool) -> Result<Self, Error> {
        StoreOptions::new().postgres_pool(pool)
    }
}

impl Dialect for PgConnection {
    const NO_TABLE: &str = "42P01";

    /// The server gives up when we do, so abandoned statements do not pile up behind a lock.
    async fn set_up(&mut self, timeout: Duration) -> sqlx::Result<()> {
        let settings = "SELECT set_config('statement_timeout', $1, false), \
                        set_config('default_transaction_isolation', 'read committed', false)";
        query(settings).bind(timeout.as_millis().to_string()).execute(self).await.map(drop)
    }

    async fn create_table(&mut self, table: Table) -> sqlx::Result<()> {
        let ddl = match table {
            Table::Records => in_turn!("postgres_records.sql"),
            Table::Counters => in_turn!("postgres_counters.sql"),
        };
        raw_sql(ddl).execute(self).await.map(drop)
    }

    async fn now_ms(&mut self) -> sqlx::Result<i64> {
        query_scalar("SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint")
            .fetch_one(self)
            .await
    }

    async fn select(&mut self, namespace: &str, key: Option<&str>) -> sqlx::Result<Vec<Row>> {
        let select = match key {
            Some(key) => query_as("SELECT name, version, value FROM rimeid_records WHERE namespace = $1 AND name = $2").bind(namespace).bind(key),
            None => query_as("SELECT name, version, value FROM rimeid_records WHERE namespace = $1").bind(namespace),
        };
        let rows: Vec<(String, i64, String)> = select.fetch_all(self).await?;
        Ok(rows
            .into_iter()
            .map(|(key, version, value)| (key.into(), version, value.into()))
            .collect())
    }

    async fn insert(&mut self, namespace: &str, key: &str, value: &str) -> sqlx::Result<bool> {
        let insert = query(durably_returning!(
            "INSERT INTO rimeid_records (namespace, name, version, value) VALUES ($1, $2, 0, $3) \
             ON CONFLICT DO NOTHING",
            "version"
        ));
        Ok(insert.bind(namespace).bind(key).bind(value).execute(self).await?.rows_affected() == 1)
    }

    async fn update(
        &mut self,
        namespace: &str,
        key: &str,
        version: i64,
        value: &str,
    ) -> sqlx::Result<bool> {
        let update = query(durably_returning!(
            "UPDATE rimeid_records SET version = version + 1, value = $1 \
             WHERE namespace = $2 AND name = $3 AND version = $4",
            "version"
        ));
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
        let select = "SELECT convert_to(biz_tag::text, 'UTF8'), max_id::bigint, step::bigint \
                      FROM leaf_alloc WHERE biz_tag = $1";
        query_as(select).bind(key).fetch_optional(self).await
    }

    async fn insert_counter(&mut self, key: &str, next: i64, step: i32) -> sqlx::Result<()> {
        // This need not be durable by itself: the write that takes a range comes after it.
        let insert = "INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        query(insert).bind(key).bind(next).bind(step).execute(self).await.map(drop)
    }

    async fn advance(&mut self, key: &str, len: i64) -> sqlx::Result<Option<u64>> {
        let update = query_scalar(durably_returning!(
            "UPDATE leaf_alloc SET max_id = max_id + $1 WHERE biz_tag = $2 AND max_id BETWEEN 0 AND $3",
            "max_id::bigint"
        ));
        // `fetch_all` waits for the end of the reply, which comes only after the commit.
        let sums: Vec<i64> =
            update.bind(len).bind(key).bind(i64::MAX - len).fetch_all(self).await?;
        Ok(sums.into_iter().next().map(i64::unsigned_abs))
    }
}
