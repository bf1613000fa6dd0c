//! The statements for MySQL and MariaDB.

use std::collections::HashMap;

use sqlx::{
    AssertSqlSafe, Connection, MySqlConnection, Row,
    mysql::{MySqlConnectOptions, MySqlDatabaseError},
    query, query_as, query_scalar, raw_sql,
};

use crate::store::sql::dialect::{
    CounterRow, Dialect, RecordRow, Settings, Table, check_schema, has_code, refused,
};

pub(super) struct Session(MySqlConnection);

/// Some of the server's variables or status values, by name. One that it lacks reads as empty.
pub(super) struct Variables(HashMap<String, String>);

impl Variables {
    pub(super) fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

impl Session {
    /// The first two columns of each row, as text.
    pub(super) async fn pairs(&mut self, sql: &str) -> sqlx::Result<Vec<(String, String)>> {
        let rows = raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.0).await?;
        let text = |row: &sqlx::mysql::MySqlRow, at: usize| {
            row.try_get_unchecked::<Option<String>, _>(at).map(Option::unwrap_or_default)
        };
        rows.iter().map(|row| Ok((text(row, 0)?, text(row, 1)?))).collect()
    }

    /// `kind` is `VARIABLES` or `STATUS`. Unlike `SELECT @@name`, this works whichever of the names
    /// the server has.
    pub(super) async fn show(&mut self, kind: &str, names: &[&str]) -> sqlx::Result<Variables> {
        let sql = format!("SHOW GLOBAL {kind} WHERE Variable_name IN ('{}')", names.join("', '"));
        Ok(Variables(self.pairs(&sql).await?.into_iter().collect()))
    }

    /// Whether `leaf_alloc` has a unique index on `biz_tag` alone.
    pub(super) async fn has_unique_key(&mut self) -> sqlx::Result<bool> {
        let sql = "SELECT 1 FROM information_schema.statistics \
                   WHERE table_schema = DATABASE() AND table_name = 'leaf_alloc' AND non_unique = 0 \
                   GROUP BY index_name HAVING COUNT(*) = 1 AND MIN(column_name) = 'biz_tag'";
        Ok(!raw_sql(sql).fetch_all(&mut self.0).await?.is_empty())
    }
}

/// Every `UPDATE` here changes its row, so it counts the same whether the client asks for the rows
/// found or the rows changed.
impl Dialect for Session {
    type Connection = MySqlConnection;
    const NO_TABLE: &str = "42S02";

    async fn connect(options: MySqlConnectOptions, settings: &Settings) -> sqlx::Result<Self> {
        check_schema(
            settings,
            options.get_database().unwrap_or_default(),
            "name the database in the URL's path",
        )?;
        let options = super::tls::with_fresh_tls(options, settings).await?;
        let mut connection = MySqlConnection::connect_with(&options).await?;
        // Without a strict mode, a sum that is too great for `max_id` is stored as less.
        let seconds = settings.timeout.as_secs().max(1);
        let set = format!(
            "SET autocommit = 1, innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}, \
             sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'"
        );
        raw_sql(AssertSqlSafe(set)).execute(&mut connection).await?;
        Ok(Self(connection))
    }

    fn connection(&mut self) -> &mut MySqlConnection {
        &mut self.0
    }

    fn into_connection(self) -> MySqlConnection {
        self.0
    }

    /// Besides the standard SQLSTATE, these numbers say so: 1020 under MariaDB's snapshot isolation,
    /// 1213 for a deadlock or a conflict in Galera, and 3101 for a conflict in Group Replication.
    fn is_rolled_back(error: &sqlx::Error) -> bool {
        let ours = error.as_database_error().and_then(|error| error.try_downcast_ref());
        matches!(ours.map(MySqlDatabaseError::number), Some(1020 | 1213 | 3101))
            || has_code(error, "40001")
    }

    async fn execute(&mut self, sql: &'static str) -> sqlx::Result<()> {
        raw_sql(sql).execute(&mut self.0).await.map(drop)
    }

    async fn create_table(&mut self, table: Table) -> sqlx::Result<()> {
        self.execute(match table {
            Table::Records => include_str!("../mysql_records.sql"),
            Table::Counters => include_str!("../mysql_counters.sql"),
        })
        .await
    }

    async fn now_ms(&mut self) -> sqlx::Result<i64> {
        query_scalar("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000")
            .fetch_one(&mut self.0)
            .await
    }

    /// The cluster, if all of its members take writes, and otherwise the server.
    async fn incarnation(&mut self) -> sqlx::Result<Option<String>> {
        let names =
            ["read_only", "wsrep_on", "group_replication_group_name", "server_uuid", "server_id"];
        let server = self.show("VARIABLES", &names).await?;
        let [read_only, galera, group, uuid, id] = names.map(|name| server.get(name));
        // A primary that was demoted must not pass for the incarnation that it once was.
        if !["OFF", ""].contains(&read_only) {
            return Err(refused("the server is read-only; connect to the primary"));
        }
        Ok(Some(if galera == "ON" {
            const STATE: &str = "wsrep_cluster_state_uuid";
            format!("galera-{}", self.show("STATUS", &[STATE]).await?.get(STATE))
        } else if !group.is_empty() {
            format!("group-{group}")
        } else if !uuid.is_empty() {
            format!("mysql-{uuid}")
        } else {
            // MariaDB's `server_uid` comes from the network address, which a container's restart
            // changes. Replication makes sure that a replica has another `server_id`.
            format!("mariadb-{id}")
        }))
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
            format!("SELECT namespace, name, version, value FROM rimeid_records WHERE {filter}");
        let select = namespace
            .into_iter()
            .chain(key)
            .fold(query_as(AssertSqlSafe(sql)), |select, name| select.bind(name));
        select.fetch_all(&mut self.0).await
    }

    async fn insert(&mut self, namespace: &str, key: &str, value: &str) -> sqlx::Result<bool> {
        let insert = query(
            "INSERT INTO rimeid_records (namespace, name, version, value) VALUES (?, ?, 0, ?)",
        );
        unless_present(insert.bind(namespace).bind(key).bind(value).execute(&mut self.0).await)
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
        Ok(update.bind(old.as_bytes()).execute(&mut self.0).await?.rows_affected() == 1)
    }

    async fn select_counters(&mut self, key: Option<&str>) -> sqlx::Result<Vec<CounterRow>> {
        let sql = format!(
            "SELECT CAST(CONVERT(biz_tag USING utf8mb4) AS BINARY), CAST(max_id AS SIGNED), \
             CAST(step AS SIGNED) FROM leaf_alloc {}",
            key.map_or("", |_| "WHERE biz_tag = ?")
        );
        let select =
            key.into_iter().fold(query_as(AssertSqlSafe(sql)), |select, key| select.bind(key));
        select.fetch_all(&mut self.0).await
    }

    async fn insert_counter(&mut self, key: &str, next: i64, step: i32) -> sqlx::Result<()> {
        if self.has_unique_key().await? {
            let insert = query("INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES (?, ?, ?)");
            let insert = insert.bind(key).bind(next).bind(step);
            return unless_present(insert.execute(&mut self.0).await).map(drop);
        }
        // Under this isolation level the look for the row locks the gap where it would be. So of two
        // that race, one sees the other's row or is rolled back. A crowd can deadlock for a long
        // time, which is why this is only for a table without the index.
        self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
        let insert = query(
            "INSERT INTO leaf_alloc (biz_tag, max_id, step) SELECT ?, ?, ? FROM DUAL \
             WHERE NOT EXISTS (SELECT 1 FROM leaf_alloc WHERE biz_tag = ?)",
        );
        let insert = insert.bind(key).bind(next).bind(step).bind(key);
        unless_present(insert.execute(&mut self.0).await).map(drop)
    }

    async fn advance(&mut self, key: &str, len: i64) -> sqlx::Result<Option<u64>> {
        // The sum comes back in the statement's own reply. A `SELECT` of the row could see another's.
        let update = query(
            "UPDATE leaf_alloc SET max_id = LAST_INSERT_ID(max_id + ?) \
             WHERE biz_tag = ? AND max_id BETWEEN 0 AND ?",
        );
        let reply = update.bind(len).bind(key).bind(i64::MAX - len).execute(&mut self.0).await?;
        if reply.rows_affected() != 1 {
            return Ok(None);
        }
        // A trigger on the table takes the sum out of the reply, but the session still has it.
        let select = "SELECT CAST(LAST_INSERT_ID() AS UNSIGNED), CAST(max_id AS UNSIGNED) FROM leaf_alloc WHERE biz_tag = ?";
        let (in_session, stored): (u64, u64) =
            query_as(select).bind(key).fetch_one(&mut self.0).await?;
        let sum = if reply.last_insert_id() == 0 { in_session } else { reply.last_insert_id() };
        if stored < sum {
            return Err(refused(format_args!(
                "max_id of {key:?} is {stored} after it was set to {sum}; make it a BIGINT that no trigger changes"
            )));
        }
        Ok(Some(sum))
    }
}

/// `INSERT IGNORE` would hide more than a duplicate key.
fn unless_present<T>(inserted: sqlx::Result<T>) -> sqlx::Result<bool> {
    match inserted {
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Ok(false),
        inserted => inserted.map(|_| true),
    }
}
