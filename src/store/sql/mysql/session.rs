//! The statements for MySQL and MariaDB.
//!
//! A proxy such as ProxySQL may send each message to another session, and one that starts with
//! `SELECT` to a replica. So every read is in parentheses, and a reservation is one message.

use std::{collections::HashMap, future::poll_fn};

use sqlx::{
    AssertSqlSafe, Connection, Either, FromRow, MySqlConnection, Row,
    mysql::{MySqlConnectOptions, MySqlDatabaseError, MySqlRow},
    query, query_as, query_scalar, raw_sql,
};

use super::replication::{self, IDENTITY};
use crate::store::{
    Incarnation, USUAL_SEGMENT_TABLE,
    sql::dialect::{
        CounterRow, Dialect, RecordRow, Settings, Table, check_schema, has_code, refused,
    },
};

pub(super) struct Session {
    connection: MySqlConnection,
    pub(super) settings: Settings,
    /// Those of [`IDENTITY`] that the server has.
    variables: Variables,
    /// Whether the reply to a reservation's `UPDATE` has been seen to carry the counter's new value.
    /// A trigger on the table takes that out.
    has_sum_in_reply: bool,
}

/// Some of the server's variables or status values, by name. One that it lacks reads as empty.
#[derive(Default)]
pub(super) struct Variables(HashMap<String, String>);

impl Variables {
    pub(super) fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

impl Session {
    /// The one row of a query, as text. It is prepared, since a segment asks it for each range.
    pub(super) async fn prepared_row(&mut self, sql: String) -> sqlx::Result<Vec<String>> {
        texts(&query(AssertSqlSafe(sql)).fetch_one(&mut self.connection).await?)
    }

    /// The rows of a query that has two columns.
    pub(super) async fn pairs(&mut self, sql: &str) -> sqlx::Result<Vec<(String, String)>> {
        let rows = raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.connection).await?;
        let rows = rows.iter().map(texts).collect::<sqlx::Result<Vec<_>>>()?.into_iter();
        Ok(rows.filter_map(|row| <[String; 2]>::try_from(row).ok()).map(Into::into).collect())
    }

    pub(super) fn has_variable(&self, name: &str) -> bool {
        self.variables.0.contains_key(name)
    }

    /// `kind` is `VARIABLES` or `STATUS`. Unlike `SELECT @@name`, this works whichever of the names
    /// the server has.
    pub(super) async fn show(&mut self, kind: &str, names: &[&str]) -> sqlx::Result<Variables> {
        let sql = format!("SHOW GLOBAL {kind} WHERE Variable_name IN ('{}')", names.join("', '"));
        Ok(Variables(self.pairs(&sql).await?.into_iter().collect()))
    }

    fn counters(&self) -> String {
        self.settings.quoted::<Self>(Table::Counters)
    }

    /// Whether the table of counters has a unique index on `biz_tag` alone.
    pub(super) async fn has_unique_key(&mut self) -> sqlx::Result<bool> {
        let sql = format!(
            "(SELECT 1 FROM information_schema.statistics \
                   WHERE table_schema = DATABASE() AND table_name = '{}' AND non_unique = 0 \
                   GROUP BY index_name HAVING COUNT(*) = 1 AND MIN(column_name) = 'biz_tag')",
            self.settings.counters
        );
        Ok(!raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.connection).await?.is_empty())
    }
}

/// Every `UPDATE` here changes its row, so it counts the same whether the client asks for the rows
/// found or the rows changed.
impl Dialect for Session {
    type Connection = MySqlConnection;
    const NO_TABLE: &str = "42S02";
    const QUOTE: char = '`';

    async fn connect(options: MySqlConnectOptions, settings: &Settings) -> sqlx::Result<Self> {
        check_schema(
            settings,
            options.get_database().unwrap_or_default(),
            "name the database in the URL's path",
        )?;
        let options = super::tls::with_fresh_tls(options, settings).await?;
        // Vitess refuses the mode that sqlx would set otherwise.
        let mut connection = MySqlConnection::connect_with(&options.pipes_as_concat(false)).await?;
        // Without a strict mode, a sum that is too great for `max_id` is stored as less.
        let seconds = settings.timeout.as_secs().max(1);
        let set = format!(
            "SET autocommit = 1, innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}, \
             sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'"
        );
        raw_sql(AssertSqlSafe(set)).execute(&mut connection).await?;
        let variables = Variables::default();
        let mut session =
            Self { connection, settings: settings.clone(), variables, has_sum_in_reply: false };
        session.variables = session.show("VARIABLES", &IDENTITY).await?;
        // A table's ceilings go by its name, so all processes must spell that alike.
        if settings.counters != settings.counters.to_lowercase() {
            let folds = "lower_case_table_names";
            if !["", "0"].contains(&session.show("VARIABLES", &[folds]).await?.get(folds)) {
                return Err(refused(
                    "this server ignores the case of a table's name, so give the segment table's in lower case",
                ));
            }
        }
        Ok(session)
    }

    fn into_connection(self) -> MySqlConnection {
        self.connection
    }

    /// Besides the standard SQLSTATE, these numbers say so: 1020 under MariaDB's snapshot isolation,
    /// 1213 for a deadlock or a conflict in Galera, and 3101 for a conflict in Group Replication.
    fn is_rolled_back(error: &sqlx::Error) -> bool {
        let ours = error.as_database_error().and_then(|error| error.try_downcast_ref());
        matches!(ours.map(MySqlDatabaseError::number), Some(1020 | 1213 | 3101))
            || has_code(error, "40001")
    }

    async fn execute(&mut self, sql: &str) -> sqlx::Result<()> {
        raw_sql(AssertSqlSafe(sql)).execute(&mut self.connection).await.map(drop)
    }

    async fn create_table(&mut self, table: Table) -> sqlx::Result<()> {
        let ddl = match table {
            Table::Records => include_str!("../mysql_records.sql"),
            Table::Counters => include_str!("../mysql_counters.sql"),
        };
        self.execute(&ddl.replace(USUAL_SEGMENT_TABLE, &self.counters())).await
    }

    async fn now_ms(&mut self) -> sqlx::Result<i64> {
        query_scalar("(SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)")
            .fetch_one(&mut self.connection)
            .await
    }

    async fn incarnation(&mut self) -> sqlx::Result<Incarnation> {
        replication::incarnation(self).await
    }

    async fn has_lagging_replica(&mut self) -> sqlx::Result<bool> {
        replication::has_lagging_replica(self).await
    }

    async fn select(
        &mut self,
        namespace: Option<&str>,
        key: Option<&str>,
    ) -> sqlx::Result<Vec<RecordRow>> {
        let filter = match (namespace, key) {
            (Some(_), Some(_)) => "namespace = ? AND name = ?",
            (Some(_), None) => "namespace = ?",
            (None, _) => "name = ?",
        };
        let sql =
            format!("(SELECT namespace, name, version, value FROM rimeid_records WHERE {filter})");
        let select = namespace
            .into_iter()
            .chain(key)
            .fold(query_as(AssertSqlSafe(sql)), |select, name| select.bind(name));
        select.fetch_all(&mut self.connection).await
    }

    async fn insert(&mut self, namespace: &str, key: &str, value: &str) -> sqlx::Result<bool> {
        let insert = query(
            "INSERT INTO rimeid_records (namespace, name, version, value) VALUES (?, ?, 0, ?)",
        );
        unless_present(
            insert.bind(namespace).bind(key).bind(value).execute(&mut self.connection).await,
        )
    }

    async fn update(
        &mut self,
        namespace: &str,
        key: &str,
        (version, old): (i64, &str),
        value: &str,
    ) -> sqlx::Result<bool> {
        let update = query(
            "UPDATE rimeid_records SET version = version + 1, value = ? \
             WHERE namespace = ? AND name = ? AND version = ? AND value = ?",
        );
        let update = update.bind(value).bind(namespace).bind(key).bind(version);
        Ok(update.bind(old.as_bytes()).execute(&mut self.connection).await?.rows_affected() == 1)
    }

    async fn other_counter_tables(&mut self) -> sqlx::Result<Vec<String>> {
        let sql = "(SELECT table_name, '' FROM information_schema.columns \
                   WHERE table_schema = DATABASE() AND LOWER(column_name) IN ('biz_tag', 'max_id', 'step') \
                   GROUP BY table_name HAVING COUNT(*) >= 3 ORDER BY table_name)";
        let names = self.pairs(sql).await?.into_iter().map(|(name, _)| name);
        Ok(names.filter(|name| *name != self.settings.counters).collect())
    }

    async fn select_counters(&mut self, key: Option<&str>) -> sqlx::Result<Vec<CounterRow>> {
        let sql = format!(
            "(SELECT CAST(CONVERT(biz_tag USING utf8mb4) AS BINARY), CAST(max_id AS SIGNED), \
             CAST(step AS SIGNED) FROM {} {})",
            self.counters(),
            key.map_or("", |_| "WHERE biz_tag = ?")
        );
        let select =
            key.into_iter().fold(query_as(AssertSqlSafe(sql)), |select, key| select.bind(key));
        select.fetch_all(&mut self.connection).await
    }

    async fn insert_counter(&mut self, key: &str, next: i64, step: i32) -> sqlx::Result<()> {
        let table = self.counters();
        if self.has_unique_key().await? {
            let sql = format!("INSERT INTO {table} (biz_tag, max_id, step) VALUES (?, ?, ?)");
            let insert = query(AssertSqlSafe(sql)).bind(key).bind(next).bind(step);
            return unless_present(insert.execute(&mut self.connection).await).map(drop);
        }
        // Under this isolation level the look for the row locks the gap where it would be. So of two
        // that race, one sees the other's row or is rolled back. A crowd can deadlock for a long
        // time, which is why this is only for a table without the index.
        self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
        let insert = query(AssertSqlSafe(format!(
            "INSERT INTO {table} (biz_tag, max_id, step) SELECT ?, ?, ? FROM DUAL \
             WHERE NOT EXISTS (SELECT 1 FROM {table} WHERE biz_tag = ?)"
        )));
        let insert = insert.bind(key).bind(next).bind(step).bind(key);
        unless_present(insert.execute(&mut self.connection).await).map(drop)
    }

    async fn advance(&mut self, key: &str, len: i64) -> sqlx::Result<Option<u64>> {
        let (table, most) = (self.counters(), i64::MAX - len);
        if self.has_sum_in_reply {
            let update = query(AssertSqlSafe(format!(
                "UPDATE {table} SET max_id = LAST_INSERT_ID(max_id + ?) \
                 WHERE biz_tag = ? AND max_id BETWEEN 0 AND ?"
            )));
            let reply = update.bind(len).bind(key).bind(most).execute(&mut self.connection).await?;
            if reply.rows_affected() == 1 && reply.last_insert_id() > 0 {
                return Ok(Some(reply.last_insert_id()));
            }
            // If a trigger has just been added, this range is given up.
            self.has_sum_in_reply = false;
        }
        // A message with two statements cannot have parameters, so the key is written in hex.
        let hex: String = key.bytes().map(|byte| format!("{byte:02x}")).collect();
        let row = format!("biz_tag = _utf8mb4 x'{hex}'");
        // The session keeps the sum. By the time of the `SELECT`, the row may have another's.
        let sql = format!(
            "UPDATE {table} SET max_id = LAST_INSERT_ID(max_id + {len}) WHERE {row} AND max_id BETWEEN 0 AND {most}; \
             SELECT ROW_COUNT(), CAST(LAST_INSERT_ID() AS UNSIGNED), CAST(max_id AS SIGNED) FROM {table} WHERE {row}"
        );
        let (mut in_reply, mut found) = (None, None);
        let mut parts = raw_sql(AssertSqlSafe(sql)).fetch_many(&mut self.connection);
        while let Some(part) = poll_fn(|context| parts.as_mut().poll_next(context)).await {
            match part? {
                Either::Left(reply) => in_reply = in_reply.or(Some(reply.last_insert_id())),
                Either::Right(row) => found = Some(row),
            }
        }
        self.has_sum_in_reply = in_reply > Some(0);
        let Some((1, sum, stored)) = found.as_ref().map(<(i64, u64, i64)>::from_row).transpose()?
        else {
            return Ok(None);
        };
        if i128::from(stored) < i128::from(sum) {
            return Err(refused(format_args!(
                "max_id of {key:?} is {stored} after it was set to {sum}; make it a BIGINT that no trigger changes"
            )));
        }
        Ok(Some(sum))
    }

    async fn raise(&mut self, key: &str, next: i64) -> sqlx::Result<()> {
        let table = self.counters();
        let update = query(AssertSqlSafe(format!(
            "UPDATE {table} SET max_id = ? WHERE biz_tag = ? AND max_id >= 0 AND max_id < ?"
        )));
        update.bind(next).bind(key).bind(next).execute(&mut self.connection).await.map(drop)
    }
}

/// A row whose columns are all text. A NULL is empty.
fn texts(row: &MySqlRow) -> sqlx::Result<Vec<String>> {
    let text = |at| row.try_get_unchecked::<Option<String>, _>(at).map(Option::unwrap_or_default);
    (0..row.len()).map(text).collect()
}

/// `INSERT IGNORE` would hide more than a duplicate key.
fn unless_present<T>(inserted: sqlx::Result<T>) -> sqlx::Result<bool> {
    match inserted {
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Ok(false),
        inserted => inserted.map(|_| true),
    }
}
