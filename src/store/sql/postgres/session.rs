//! The statements for PostgreSQL.
//!
//! They must work behind a pooler in transaction mode, where each transaction may run on another of
//! the server's sessions, and other clients use those sessions in between. So each call is one
//! message of plain SQL, which the server runs as one transaction. It prepares no statement, and
//! changes settings for that transaction only.

use std::time::Duration;

use sqlx::{
    AssertSqlSafe, Connection, FromRow, PgConnection,
    postgres::{PgConnectOptions, PgRow},
    raw_sql,
};

use crate::store::{
    Incarnation, USUAL_SEGMENT_TABLE,
    sql::dialect::{
        CounterRow, Dialect, RecordRow, Settings, Table, check_schema, has_code, refused,
    },
};

/// Makes writers of one kind take turns, until the end of the transaction.
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(hashtext('rimeid'))";

/// Raises `synchronous_commit` for this transaction. With `off` a crash loses acknowledged writes,
/// and with `local` a fail-over does. Gives the number of standbys that a commit waits for.
const COMMIT_DURABLY: &str = "
    SELECT CASE WHEN current_setting('synchronous_standby_names') ~ '^ *$' THEN 0 ELSE coalesce(substring(
               lower(current_setting('synchronous_standby_names')) FROM '^ *(?:first|any)? *([0-9]+) *[(]')::bigint, 1) END,
           set_config('synchronous_commit', CASE WHEN current_setting('synchronous_commit') IN ('off', 'local')
               THEN 'on' ELSE current_setting('synchronous_commit') END, true)";

pub(super) struct Session {
    connection: PgConnection,
    pub(super) settings: Settings,
}

impl Session {
    /// Runs statements as one transaction, and gives the rows of all of them.
    async fn run(&mut self, sql: &str) -> sqlx::Result<Vec<PgRow>> {
        let ms = self.settings.timeout.as_millis();
        let sql = format!(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {ms}; \
             SET LOCAL lock_timeout = {ms}; {sql}"
        );
        // `fetch_all` waits for the end of the reply, which comes only after the commit.
        raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.connection).await
    }

    pub(super) async fn rows<T: for<'r> FromRow<'r, PgRow>>(
        &mut self,
        sql: &str,
    ) -> sqlx::Result<Vec<T>> {
        self.run(sql).await?.iter().map(T::from_row).collect()
    }

    pub(super) async fn row<T: for<'r> FromRow<'r, PgRow>>(
        &mut self,
        sql: &str,
    ) -> sqlx::Result<T> {
        self.rows(sql).await?.pop().ok_or(sqlx::Error::RowNotFound)
    }

    /// For a query that reads no table, and so needs none of the settings of [`run`](Self::run).
    pub(super) async fn row_without_locks<T: for<'r> FromRow<'r, PgRow>>(
        &mut self,
        sql: &str,
    ) -> sqlx::Result<T> {
        let row = raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.connection).await?.pop();
        T::from_row(&row.ok_or(sqlx::Error::RowNotFound)?)
    }

    /// Runs a write that returns one number for each row, and makes sure that it is durable.
    async fn write(&mut self, sql: &str) -> sqlx::Result<Vec<i64>> {
        let rows = self.rows::<(i64,)>(&format!("{sql}; {COMMIT_DURABLY}")).await?;
        let mut numbers: Vec<i64> = rows.into_iter().map(|(number,)| number).collect();
        let standbys = numbers.pop().unwrap_or(0);
        if standbys > 0 && !numbers.is_empty() {
            self.wait_for_standbys(standbys).await?;
        }
        Ok(numbers)
    }

    /// A commit whose wait for the standby is cancelled still ends in success. So this asks whether
    /// the standbys have all that the server has written.
    async fn wait_for_standbys(&mut self, needed: i64) -> sqlx::Result<()> {
        let (written,): (String,) = self.row("SELECT pg_current_wal_flush_lsn()::text").await?;
        // A role without pg_read_all_stats sees that a standby is connected, and nothing more.
        let sql = format!(
            "SELECT count(*) FILTER (WHERE sync_state IS NULL), \
                    count(*) FILTER (WHERE sync_state IN ('sync', 'quorum')), \
                    count(*) FILTER (WHERE sync_state IN ('sync', 'quorum') AND write_lsn >= {}::pg_lsn) \
             FROM pg_stat_replication",
            quote(&written)
        );
        // The store's time-out ends this loop.
        loop {
            let (hidden, synchronous, caught_up): (i64, i64, i64) = self.row(&sql).await?;
            if hidden > 0 {
                self.settings.warnings.add(
                    "this role cannot see how far the standby is, so a commit that was cancelled \
                     while it waited may pass for replicated; grant it pg_read_all_stats",
                );
            }
            if hidden + caught_up >= needed {
                return Ok(());
            } else if hidden + synchronous < needed {
                return Err(refused(
                    "the write has not reached the synchronous standby, which is not connected",
                ));
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    fn counters(&self) -> String {
        self.settings.quoted::<Self>(Table::Counters)
    }

    /// The schemas that have a table of this name, apart from the one that our search path finds.
    pub(super) async fn other_copies(&mut self, table: Table) -> sqlx::Result<Vec<String>> {
        let sql = format!(
            "SELECT schema::text FROM ({}) AS copies",
            copies_sql(self.settings.name(table))
        );
        Ok(self.rows::<(String,)>(&sql).await?.into_iter().map(|(schema,)| schema).collect())
    }

    /// Whether the search path was given for this connection, and so says where the store is.
    pub(super) async fn has_chosen_schema(&mut self) -> sqlx::Result<bool> {
        Ok(self.row::<(bool,)>(&format!("SELECT {HAS_CHOSEN_SCHEMA}")).await?.0)
    }
}

const HAS_CHOSEN_SCHEMA: &str =
    "(SELECT source = 'client' FROM pg_settings WHERE name = 'search_path')";

fn copies_sql(name: &str) -> String {
    format!(
        "SELECT relnamespace::regnamespace AS schema FROM pg_class \
         WHERE relname = '{name}' AND relkind IN ('r', 'p') AND oid IS DISTINCT FROM to_regclass('\"{name}\"')"
    )
}

/// What to do about a second copy of a table.
pub(super) const ONE_COPY: &str = "to use one store, give every role the same search_path, USAGE on that schema and the \
    rights on its tables; to keep \
    two on purpose, add options=-csearch_path%3DSCHEMA to the URL";

impl Dialect for Session {
    type Connection = PgConnection;
    const NO_TABLE: &str = "42P01";
    const QUOTE: char = '"';

    async fn connect(options: PgConnectOptions, settings: &Settings) -> sqlx::Result<Self> {
        let options = super::tls::with_fresh_tls(options, settings).await?;
        // PgBouncer refuses this start-up parameter, and we read no floats.
        let connected = PgConnection::connect_with(&options.extra_float_digits(None)).await;
        let connection = connected.map_err(|error| match error.to_string() {
            text if text.contains("unsupported startup parameter") => refused(format_args!(
                "{text}; this server is a pooler such as PgBouncer, so set that on the role instead"
            )),
            _ => error,
        })?;
        let mut session = Self { connection, settings: settings.clone() };
        if settings.schema.is_some() {
            let (actual,): (String,) =
                session.row("SELECT coalesce(current_schema()::text, '')").await?;
            check_schema(
                settings,
                &actual,
                "write options=-csearch_path%3DSCHEMA for a store in another schema",
            )?;
        }
        for table in [Table::Records, Table::Counters] {
            if let Some(schema) = session.other_copies(table).await?.first()
                && !session.has_chosen_schema().await?
            {
                let name = settings.name(table);
                settings.warnings.add(format!("the schema {schema} has another {name}, whose users can get the same values as we do; {ONE_COPY}"));
            }
        }
        Ok(session)
    }

    fn into_connection(self) -> PgConnection {
        self.connection
    }

    /// The codes are those of a serialization failure and of a deadlock.
    fn is_rolled_back(error: &sqlx::Error) -> bool {
        has_code(error, "40001") || has_code(error, "40P01")
    }

    async fn execute(&mut self, sql: &str) -> sqlx::Result<()> {
        self.run(sql).await.map(drop)
    }

    /// `IF NOT EXISTS` still fails when two sessions race, so they take turns. A role with a schema
    /// of its own would get a table of its own, and the same nodes as another role. That is refused.
    async fn create_table(&mut self, table: Table) -> sqlx::Result<()> {
        let name = self.settings.name(table);
        let (copies, advice) = (copies_sql(name), quote(ONE_COPY));
        let ddl = match table {
            Table::Records => include_str!("../postgres_records.sql"),
            Table::Counters => include_str!("../postgres_counters.sql"),
        };
        let ddl = ddl.replace(USUAL_SEGMENT_TABLE, &self.counters());
        let sql = format!(
            "{TAKE_TURN}; DO $$ DECLARE other text := (SELECT min(schema::text) FROM ({copies}) AS copies); BEGIN
                 IF to_regclass('\"{name}\"') IS NOT NULL THEN RETURN; END IF;
                 IF other IS NOT NULL AND NOT {HAS_CHOSEN_SCHEMA} THEN
                     RAISE EXCEPTION '{name} is in the schema %, where this role does not look; %', other, {advice};
                 END IF;
                 {ddl}
             END $$"
        );
        self.run(&sql).await.map(drop)
    }

    async fn now_ms(&mut self) -> sqlx::Result<i64> {
        Ok(self
            .row::<(i64,)>("SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint")
            .await?
            .0)
    }

    async fn incarnation(&mut self) -> sqlx::Result<Incarnation> {
        super::replication::incarnation(self).await
    }

    async fn has_lagging_replica(&mut self) -> sqlx::Result<bool> {
        super::replication::has_lagging_replica(self).await
    }

    /// This reads the catalogue, so that it needs no right to the function's schema.
    async fn function_nodes(&mut self) -> sqlx::Result<Vec<(String, String)>> {
        if self.row::<(bool,)>("SELECT to_regnamespace('rimeid') IS NULL").await?.0 {
            return Ok(Vec::new());
        }
        self.rows(
            "SELECT split_part(pg_get_functiondef(pg_proc.oid), chr(39), 2), substr(relname, 9) \
             FROM pg_proc JOIN pg_class ON relnamespace = pronamespace \
             WHERE pronamespace = to_regnamespace('rimeid') AND proname = 'layout' \
                 AND relkind = 'S' AND relname ~ '^counter_[0-9]+$'",
        )
        .await
    }

    async fn select(
        &mut self,
        namespace: Option<&str>,
        key: Option<&str>,
    ) -> sqlx::Result<Vec<RecordRow>> {
        let sql = format!(
            "SELECT namespace, name, version, value FROM rimeid_records WHERE {} AND {}",
            equals("namespace", namespace),
            equals("name", key)
        );
        let rows = self.rows::<(String, String, i64, String)>(&sql).await?.into_iter();
        Ok(rows
            .map(|(namespace, key, version, value)| {
                (namespace.into(), key.into(), version, value.into())
            })
            .collect())
    }

    async fn insert(&mut self, namespace: &str, key: &str, value: &str) -> sqlx::Result<bool> {
        let [namespace, key, value] = [namespace, key, value].map(quote);
        let sql = format!(
            "INSERT INTO rimeid_records (namespace, name, version, value) \
             VALUES ({namespace}, {key}, 0, {value}) ON CONFLICT DO NOTHING RETURNING version"
        );
        Ok(self.write(&sql).await?.len() == 1)
    }

    async fn update(
        &mut self,
        namespace: &str,
        key: &str,
        (version, old): (i64, &str),
        value: &str,
    ) -> sqlx::Result<bool> {
        let [namespace, key, old, value] = [namespace, key, old, value].map(quote);
        let sql = format!(
            "UPDATE rimeid_records SET version = version + 1, value = {value} \
             WHERE namespace = {namespace} AND name = {key} AND version = {version} AND value = {old} RETURNING version"
        );
        Ok(self.write(&sql).await?.len() == 1)
    }

    /// A store that has a schema of its own on purpose does not look into the others.
    async fn other_counter_tables(&mut self) -> sqlx::Result<Vec<String>> {
        let sql = format!(
            "SELECT relname::text FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid \
             WHERE relkind IN ('r', 'p') AND NOT relispartition AND relname <> '{}' \
                 AND attname IN ('biz_tag', 'max_id', 'step') \
                 AND (pg_table_is_visible(pg_class.oid) OR NOT {HAS_CHOSEN_SCHEMA}) \
             GROUP BY pg_class.oid, relname HAVING count(*) = 3 ORDER BY 1",
            self.settings.counters
        );
        Ok(self.rows::<(String,)>(&sql).await?.into_iter().map(|(name,)| name).collect())
    }

    async fn select_counters(&mut self, key: Option<&str>) -> sqlx::Result<Vec<CounterRow>> {
        let sql = format!(
            "SELECT biz_tag::text, max_id::bigint, step::bigint FROM {} WHERE {}",
            self.counters(),
            equals("biz_tag", key)
        );
        let rows = self.rows::<(String, i64, i64)>(&sql).await?.into_iter();
        Ok(rows.map(|(tag, next, step)| (tag.into(), next, step)).collect())
    }

    async fn insert_counter(&mut self, key: &str, next: i64, step: i32) -> sqlx::Result<()> {
        // This need not be durable by itself: the write that takes a range comes after it.
        let (table, key) = (self.counters(), quote(key));
        let sql = format!(
            "{TAKE_TURN}; INSERT INTO {table} (biz_tag, max_id, step) SELECT {key}, {next}, {step} \
             WHERE NOT EXISTS (SELECT FROM {table} WHERE biz_tag = {key}) ON CONFLICT DO NOTHING"
        );
        self.run(&sql).await.map(drop)
    }

    async fn advance(&mut self, key: &str, len: i64) -> sqlx::Result<Option<u64>> {
        let (table, key, most) = (self.counters(), quote(key), i64::MAX - len);
        let sql = format!(
            "UPDATE {table} SET max_id = max_id + {len} \
             WHERE biz_tag = {key} AND max_id BETWEEN 0 AND {most} RETURNING max_id::bigint"
        );
        Ok(match self.write(&sql).await?[..] {
            [sum] => Some(sum.unsigned_abs()),
            _ => None,
        })
    }

    async fn raise(&mut self, key: &str, next: i64) -> sqlx::Result<()> {
        let (table, key) = (self.counters(), quote(key));
        let sql = format!(
            "UPDATE {table} SET max_id = {next} \
             WHERE biz_tag = {key} AND max_id >= 0 AND max_id < {next} RETURNING max_id::bigint"
        );
        self.write(&sql).await.map(drop)
    }
}

/// Text as a SQL literal. Every ASCII character but a letter or a digit is written as an escape, so
/// nothing in it can end the literal, whatever the server's settings.
fn quote(text: &str) -> String {
    let spell = |c: char| match c.is_ascii() && !c.is_ascii_alphanumeric() {
        true => format!("\\x{:02x}", u32::from(c)),
        false => c.to_string(),
    };
    format!("E'{}'", text.chars().map(spell).collect::<String>())
}

/// A condition on a column, which any row meets if there is no value.
fn equals(column: &str, value: Option<&str>) -> String {
    value.map_or_else(|| "true".to_owned(), |value| format!("{column} = {}", quote(value)))
}
