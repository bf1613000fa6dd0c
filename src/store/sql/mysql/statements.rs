//! The statements for MySQL and MariaDB.
//!
//! A proxy such as ProxySQL may send each message to another session, and one that starts with
//! `SELECT` to a replica. So every read is in parentheses, and a reservation is one message.
//! Those of a
//! renewal are not prepared, which would take one more round trip each on a new connection.

use std::future::poll_fn;

use sqlx::{
    AssertSqlSafe, Connection, Either, FromRow, MySqlConnection, Row,
    mysql::{MySqlConnectOptions, MySqlDatabaseError, MySqlRow},
    query, query_as, raw_sql,
};

use super::{
    replication::{self, IDENTITY, NOW_MS},
    session::{Session, Variables},
};
use crate::store::{
    Incarnation, USUAL_SEGMENT_TABLE,
    sql::dialect::{
        CounterRow, Dialect, Filter, OtherTable, RecordRow, Settings, Table, check_schema,
        has_code, refused,
    },
};

/// Every `UPDATE` here changes its row, so it counts the same whether the client asks for the rows
/// found or the rows changed.
impl Dialect for Session {
    type Connection = MySqlConnection;
    type Options = MySqlConnectOptions;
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
        self.execute(
            &ddl.replace(USUAL_SEGMENT_TABLE, &self.settings.quoted::<Self>(Table::Counters)),
        )
        .await
    }

    async fn now_ms(&mut self) -> sqlx::Result<i64> {
        self.rows(NOW_MS).await?.pop().ok_or(sqlx::Error::RowNotFound)?.try_get(0)
    }

    async fn incarnation(&mut self) -> sqlx::Result<Incarnation> {
        let mut rows = self.rows(&replication::query(self)).await.map_err(replication::explain)?;
        Ok(replication::read(&mut rows)?.0)
    }

    async fn is_standby(&mut self) -> sqlx::Result<bool> {
        Ok(replication::is_read_only(self))
    }

    async fn select(&mut self, filter: Filter<'_>) -> sqlx::Result<Vec<RecordRow>> {
        records(&self.rows(&format!("({})", filter.query(hex))).await?)
    }

    async fn read_together(
        &mut self,
        filter: Filter<'_>,
    ) -> sqlx::Result<(Vec<RecordRow>, Option<Incarnation>, i64)> {
        let is_fenced = self.settings.is_fenced;
        let rest = if is_fenced { replication::query(self) } else { NOW_MS.to_owned() };
        let sql = format!("({}); {rest}", filter.query(hex));
        let mut rows = self.rows(&sql).await.map_err(replication::explain)?;
        let (incarnation, now_ms) = match is_fenced {
            true => replication::read(&mut rows).map(|(it, now_ms)| (Some(it), now_ms))?,
            false => (None, rows.pop().ok_or(sqlx::Error::RowNotFound)?.try_get(0)?),
        };
        Ok((records(&rows)?, incarnation, now_ms))
    }

    async fn insert(&mut self, namespace: &str, key: &str, value: &str) -> sqlx::Result<bool> {
        let [namespace, key, value] = [namespace, key, value].map(hex);
        let sql = format!(
            "INSERT INTO rimeid_records (namespace, name, version, value) VALUES ({namespace}, {key}, 0, {value})"
        );
        unless_present(self.execute(&sql).await)
    }

    async fn update(
        &mut self,
        namespace: &str,
        key: &str,
        (version, old): (i64, &str),
        value: &str,
    ) -> sqlx::Result<bool> {
        let [namespace, key, old, value] = [namespace, key, old, value].map(hex);
        let sql = format!(
            "UPDATE rimeid_records SET version = version + 1, value = {value} \
             WHERE namespace = {namespace} AND name = {key} AND version = {version} AND value = {old}"
        );
        Ok(raw_sql(AssertSqlSafe(sql)).execute(&mut self.connection).await?.rows_affected() == 1)
    }

    async fn other_counter_tables(&mut self) -> sqlx::Result<Vec<OtherTable>> {
        let sql = "(SELECT table_name, '' FROM information_schema.columns \
                   WHERE table_schema = DATABASE() AND LOWER(column_name) IN ('biz_tag', 'max_id', 'step') \
                   GROUP BY table_name HAVING COUNT(*) >= 3 ORDER BY table_name)";
        let names = self.pairs(sql).await?.into_iter().map(|(name, _)| name);
        let table =
            |name: String| OtherTable { quoted: format!("`{}`", name.replace('`', "``")), name };
        Ok(names.filter(|name| *name != self.settings.counters).map(table).collect())
    }

    async fn max_id_type(&mut self) -> sqlx::Result<Option<String>> {
        let sql = format!(
            "(SELECT column_name, LOWER(column_type) FROM information_schema.columns \
             WHERE table_schema = DATABASE() AND table_name = '{}' AND column_name = 'max_id')",
            self.settings.counters
        );
        Ok(self.pairs(&sql).await?.pop().map(|(_, name)| name))
    }

    async fn has_counter(&mut self, table: &OtherTable, key: &str) -> sqlx::Result<bool> {
        let sql = format!("(SELECT 1 FROM {} WHERE biz_tag = ?)", table.quoted);
        let rows = query(AssertSqlSafe(sql)).bind(key).fetch_all(&mut self.connection).await?;
        Ok(!rows.is_empty())
    }

    async fn select_counters(&mut self, key: Option<&str>) -> sqlx::Result<Vec<CounterRow>> {
        let sql = format!(
            "(SELECT CAST(CONVERT(biz_tag USING utf8mb4) AS BINARY), CAST(max_id AS SIGNED), \
             CAST(step AS SIGNED) FROM {} {})",
            self.settings.quoted::<Self>(Table::Counters),
            key.map_or("", |_| "WHERE biz_tag = ?")
        );
        let select =
            key.into_iter().fold(query_as(AssertSqlSafe(sql)), |select, key| select.bind(key));
        select.fetch_all(&mut self.connection).await
    }

    async fn insert_counter(
        &mut self,
        key: &str,
        next: i64,
        step: i32,
        others: &[OtherTable],
    ) -> sqlx::Result<()> {
        let table = self.settings.quoted::<Self>(Table::Counters);
        if others.is_empty() && self.has_unique_key().await? {
            let sql = format!("INSERT INTO {table} (biz_tag, max_id, step) VALUES (?, ?, ?)");
            let insert = query(AssertSqlSafe(sql)).bind(key).bind(next).bind(step);
            return unless_present(insert.execute(&mut self.connection).await).map(drop);
        }
        // Under this isolation level the look for the row locks the gap where it would be. So of two
        // that race, one sees the other's row or is rolled back. A crowd can deadlock for a long
        // time, which is why this is only for what an index cannot decide.
        self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
        let tables = [&table].into_iter().chain(others.iter().map(|other| &other.quoted));
        let lacks = |table| format!("NOT EXISTS (SELECT 1 FROM {table} WHERE biz_tag = ?)");
        let conditions: Vec<_> = tables.map(lacks).collect();
        let insert = query(AssertSqlSafe(format!(
            "INSERT INTO {table} (biz_tag, max_id, step) SELECT ?, ?, ? FROM DUAL WHERE {}",
            conditions.join(" AND ")
        )));
        let insert = insert.bind(key).bind(next).bind(step);
        let insert = conditions.iter().fold(insert, |insert, _| insert.bind(key));
        unless_present(insert.execute(&mut self.connection).await).map(drop)
    }

    async fn advance(&mut self, key: &str, len: i64) -> sqlx::Result<Option<u64>> {
        let table = self.settings.quoted::<Self>(Table::Counters);
        let most = i64::MAX - len;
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
        let row = format!("biz_tag = _utf8mb4 {}", hex(key));
        // The session keeps the sum. By the time of the `SELECT`, the row may have another's.
        let sql = format!(
            "UPDATE {table} SET max_id = LAST_INSERT_ID(max_id + {len}) WHERE {row} AND max_id BETWEEN 0 AND {most}; \
             SELECT ROW_COUNT(), CAST(LAST_INSERT_ID() AS UNSIGNED), CAST(max_id AS SIGNED) FROM {table} WHERE {row}"
        );
        let mut in_reply = None;
        let mut found = None;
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
        let table = self.settings.quoted::<Self>(Table::Counters);
        let update = query(AssertSqlSafe(format!(
            "UPDATE {table} SET max_id = ? WHERE biz_tag = ? AND max_id >= 0 AND max_id < ?"
        )));
        update.bind(next).bind(key).bind(next).execute(&mut self.connection).await.map(drop)
    }
}

/// `INSERT IGNORE` would hide more than a duplicate key.
fn unless_present<T>(inserted: sqlx::Result<T>) -> sqlx::Result<bool> {
    match inserted {
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Ok(false),
        inserted => inserted.map(|_| true),
    }
}

/// Text as a literal that nothing in it can end.
fn hex(text: &str) -> String {
    format!("x'{}'", text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>())
}

fn records(rows: &[MySqlRow]) -> sqlx::Result<Vec<RecordRow>> {
    rows.iter().map(RecordRow::from_row).collect()
}
