//! A connection to MySQL or MariaDB, and how to read what the server says of itself.

use std::collections::HashMap;

use sqlx::{AssertSqlSafe, MySqlConnection, Row, mysql::MySqlRow, raw_sql};

use crate::store::sql::dialect::Settings;

pub(super) struct Session {
    pub(super) connection: MySqlConnection,
    pub(super) settings: Settings,
    /// Those of the variables that tell servers apart that this one has.
    pub(super) variables: Variables,
    /// Whether the reply to a reservation's `UPDATE` has been seen to carry the counter's new value.
    /// A trigger on the table takes that out.
    pub(super) has_sum_in_reply: bool,
}

/// Some of the server's variables or status values, by name. One that it lacks reads as empty.
#[derive(Default)]
pub(super) struct Variables(pub(super) HashMap<String, String>);

impl Variables {
    pub(super) fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

impl Session {
    /// The rows of all of these statements, which are sent in one message.
    pub(super) async fn rows(&mut self, sql: &str) -> sqlx::Result<Vec<MySqlRow>> {
        raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.connection).await
    }

    /// The rows of a query that has two columns.
    pub(super) async fn pairs(&mut self, sql: &str) -> sqlx::Result<Vec<(String, String)>> {
        let rows = self.rows(sql).await?;
        let rows = rows.iter().map(texts).collect::<sqlx::Result<Vec<_>>>()?.into_iter();
        Ok(rows.filter_map(|row| <[String; 2]>::try_from(row).ok()).map(Into::into).collect())
    }

    pub(super) fn has_variable(&self, name: &str) -> bool {
        self.variables.0.contains_key(name)
    }

    /// `kind` is `VARIABLES` or `STATUS`. Unlike `SELECT @@name`, this works whichever of the names
    /// the server has.
    pub(super) async fn show(&mut self, kind: &str, names: &[&str]) -> sqlx::Result<Variables> {
        Ok(Variables(self.pairs(&show(kind, names)).await?.into_iter().collect()))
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

/// A row whose columns are all text. A NULL is empty.
pub(super) fn texts(row: &MySqlRow) -> sqlx::Result<Vec<String>> {
    let text = |at| row.try_get_unchecked::<Option<String>, _>(at).map(Option::unwrap_or_default);
    (0..row.len()).map(text).collect()
}

pub(super) fn show(kind: &str, names: &[&str]) -> String {
    format!("SHOW GLOBAL {kind} WHERE Variable_name IN ('{}')", names.join("', '"))
}
