//! A connection to PostgreSQL, and how statements are sent on it.
//!
//! They must work behind a pooler in transaction mode, where each transaction may run on another of
//! the server's sessions, and other clients use those sessions in between. So each call is one
//! message of plain SQL, which the server runs as one transaction. It prepares no statement, and
//! changes settings for that transaction only.

use std::time::Duration;

use sqlx::{AssertSqlSafe, FromRow, PgConnection, postgres::PgRow, raw_sql};

use crate::store::sql::dialect::{Settings, Table, refused};

/// Raises `synchronous_commit` for this transaction. With `off` a crash loses acknowledged writes,
/// and with `local` a fail-over does. Gives the number of standbys that a commit waits for.
const COMMIT_DURABLY: &str = "
    SELECT CASE WHEN current_setting('synchronous_standby_names') ~ '^ *$' THEN 0 ELSE coalesce(substring(
               lower(current_setting('synchronous_standby_names')) FROM '^ *(?:first|any)? *([0-9]+) *[(]')::bigint, 1) END,
           set_config('synchronous_commit', CASE WHEN current_setting('synchronous_commit') IN ('off', 'local')
               THEN 'on' ELSE current_setting('synchronous_commit') END, true)";

pub(super) struct Session {
    pub(super) connection: PgConnection,
    pub(super) settings: Settings,
    /// Whether the server has been found to be Aurora, which shows no timeline.
    pub(super) is_aurora: bool,
}

impl Session {
    /// Runs statements as one transaction, and gives the rows of all of them.
    pub(super) async fn run(&mut self, sql: &str) -> sqlx::Result<Vec<PgRow>> {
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
    pub(super) async fn write(&mut self, sql: &str) -> sqlx::Result<Vec<i64>> {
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
        let mut written = "pg_current_wal_flush_lsn()".to_owned();
        // The store's time-out ends this loop.
        loop {
            // A role without pg_read_all_stats sees that a standby is connected, and nothing more.
            let sql = format!(
                "WITH ours AS (SELECT {written} AS lsn) SELECT (SELECT lsn::text FROM ours), \
                        count(*) FILTER (WHERE sync_state IS NULL), \
                        count(*) FILTER (WHERE sync_state IN ('sync', 'quorum')), \
                        count(*) FILTER (WHERE sync_state IN ('sync', 'quorum') AND write_lsn >= (SELECT lsn FROM ours)) \
                 FROM pg_stat_replication"
            );
            let (lsn, hidden, synchronous, caught_up): (String, i64, i64, i64) =
                self.row(&sql).await?;
            written = format!("{}::pg_lsn", quote(&lsn));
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

/// A path of several schemas, such as a tenant's, can share tables with other paths.
pub(super) const HAS_CHOSEN_SCHEMA: &str =
    "(SELECT source = 'client' AND setting !~ ',' FROM pg_settings WHERE name = 'search_path')";

pub(super) fn copies_sql(name: &str) -> String {
    format!(
        "SELECT relnamespace::regnamespace AS schema FROM pg_class \
         WHERE relname = '{name}' AND relkind IN ('r', 'p') AND oid IS DISTINCT FROM to_regclass('\"{name}\"')"
    )
}

/// What to do about a second copy of a table.
pub(super) const ONE_COPY: &str = "to use one store, give every role the same search_path, USAGE on that schema and the \
    rights on its tables; to keep \
    two on purpose, add options=-csearch_path%3DSCHEMA to the URL";

/// Text as a SQL literal. Every ASCII character but a letter or a digit is written as an escape, so
/// nothing in it can end the literal, whatever the server's settings.
pub(super) fn quote(text: &str) -> String {
    let spell = |c: char| match c.is_ascii() && !c.is_ascii_alphanumeric() {
        true => format!("\\x{:02x}", u32::from(c)),
        false => c.to_string(),
    };
    format!("E'{}'", text.chars().map(spell).collect::<String>())
}
