//! The statements for PostgreSQL.

use sqlx::{
    FromRow, PgConnection,
    postgres::{PgConnectOptions, PgRow},
};

use super::{
    function, hosts, replication,
    session::{HAS_CHOSEN_SCHEMA, ONE_COPY, Session, copies_sql, quote},
};
use crate::store::{
    Incarnation, USUAL_SEGMENT_TABLE,
    sql::dialect::{
        CounterRow, DatabaseRow, Dialect, Filter, OtherTable, RecordRow, Settings, Table,
        check_schema, has_code,
    },
};

const NOW_MS: &str = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint";
/// Makes writers of one kind take turns, until the end of the transaction.
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(hashtext('rimeid'))";

impl Dialect for Session {
    type Connection = PgConnection;
    type Options = Vec<PgConnectOptions>;
    const NO_TABLE: &str = "42P01";
    const QUOTE: char = '"';

    async fn connect(hosts: Vec<PgConnectOptions>, settings: &Settings) -> sqlx::Result<Self> {
        let connection = hosts::connect_to_primary(hosts, settings).await?;
        let mut session = Self { connection, settings: settings.clone(), is_aurora: false };
        if settings.schema.is_some() {
            let (actual,): (String,) =
                session.row("SELECT coalesce(current_schema()::text, '')").await?;
            check_schema(
                settings,
                &actual,
                "write options=-csearch_path%3DSCHEMA for a store in another schema",
            )?;
        }
        let copies = [Table::Records, Table::Counters].map(|table| {
            let name = settings.name(table);
            format!("SELECT '{name}', min(schema::text) FROM ({}) AS copies HAVING count(*) > 0 AND NOT {HAS_CHOSEN_SCHEMA}", copies_sql(name))
        });
        for (name, schema) in session.rows::<(String, String)>(&copies.join("; ")).await? {
            settings.warnings.add(format!("the schema {schema} has another {name}, whose users can get the same values as we do; {ONE_COPY}"));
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
        let copies = copies_sql(name);
        let advice = quote(ONE_COPY);
        let ddl = match table {
            Table::Records => include_str!("../postgres_records.sql"),
            Table::Counters => include_str!("../postgres_counters.sql"),
        };
        let ddl = ddl.replace(USUAL_SEGMENT_TABLE, &self.settings.quoted::<Self>(Table::Counters));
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
        Ok(self.row::<(i64,)>(NOW_MS).await?.0)
    }

    async fn incarnation(&mut self) -> sqlx::Result<Incarnation> {
        replication::incarnation(self).await
    }

    async fn is_standby(&mut self) -> sqlx::Result<bool> {
        Ok(hosts::primary_name(&mut self.connection).await?.is_none())
    }

    async fn function_nodes(&mut self) -> sqlx::Result<Vec<(String, String)>> {
        function::nodes(self).await
    }

    async fn database(&mut self) -> sqlx::Result<Option<DatabaseRow>> {
        function::database(self).await.map(Some)
    }

    async fn select(&mut self, filter: Filter<'_>) -> sqlx::Result<Vec<RecordRow>> {
        records(&self.run(&filter.query(quote)).await?)
    }

    async fn read_together(
        &mut self,
        filter: Filter<'_>,
    ) -> sqlx::Result<(Vec<RecordRow>, Option<Incarnation>, i64)> {
        let is_fenced = self.settings.is_fenced;
        let signs = if is_fenced { replication::query(self) } else { String::new() };
        let sql = format!("{}; {signs}; {NOW_MS}", filter.query(quote));
        let mut rows = match self.run(&sql).await {
            // If it is the incarnation that is not to be had, this says what to do.
            Err(error) if is_fenced && replication::is_unavailable(&error) => {
                return Err(self.incarnation().await.err().unwrap_or(error));
            }
            rows => rows?,
        };
        let mut last = || rows.pop().ok_or(sqlx::Error::RowNotFound);
        let (now_ms,) = FromRow::from_row(&last()?)?;
        let incarnation =
            if is_fenced { Some(replication::read(FromRow::from_row(&last()?)?)?) } else { None };
        Ok((records(&rows)?, incarnation, now_ms))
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
    async fn other_counter_tables(&mut self) -> sqlx::Result<Vec<OtherTable>> {
        let sql = format!(
            "SELECT relname::text, pg_class.oid::regclass::text \
             FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid \
             WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't' \
                 AND pg_class.oid IS DISTINCT FROM to_regclass('\"{}\"') \
                 AND attname IN ('biz_tag', 'max_id', 'step') \
                 AND (pg_table_is_visible(pg_class.oid) OR NOT {HAS_CHOSEN_SCHEMA}) \
             GROUP BY pg_class.oid, relname HAVING count(*) = 3 ORDER BY 1",
            self.settings.counters
        );
        let found = self.rows::<(String, String)>(&sql).await?.into_iter();
        Ok(found.map(|(name, quoted)| OtherTable { name, quoted }).collect())
    }

    async fn max_id_type(&mut self) -> sqlx::Result<Option<String>> {
        let sql = format!(
            "SELECT format_type(atttypid, NULL) FROM pg_attribute \
             WHERE attrelid = to_regclass('\"{}\"') AND attname = 'max_id'",
            self.settings.counters
        );
        Ok(self.rows::<(String,)>(&sql).await?.pop().map(|(name,)| name))
    }

    async fn has_counter(&mut self, table: &OtherTable, key: &str) -> sqlx::Result<bool> {
        let sql = format!("SELECT FROM {} WHERE biz_tag = {}", table.quoted, quote(key));
        Ok(!self.run(&sql).await?.is_empty())
    }

    async fn select_counters(&mut self, key: Option<&str>) -> sqlx::Result<Vec<CounterRow>> {
        let sql = format!(
            "SELECT biz_tag::text, max_id::bigint, step::bigint FROM {} WHERE {}",
            self.settings.quoted::<Self>(Table::Counters),
            equals("biz_tag", key)
        );
        let rows = self.rows::<(String, i64, i64)>(&sql).await?.into_iter();
        Ok(rows.map(|(tag, next, step)| (tag.into(), next, step)).collect())
    }

    async fn insert_counter(
        &mut self,
        key: &str,
        next: i64,
        step: i32,
        others: &[OtherTable],
    ) -> sqlx::Result<()> {
        // This need not be durable by itself: the write that takes a range comes after it.
        let table = self.settings.quoted::<Self>(Table::Counters);
        let key = quote(key);
        let tables = [&table].into_iter().chain(others.iter().map(|other| &other.quoted));
        let lacks = |table| format!("NOT EXISTS (SELECT FROM {table} WHERE biz_tag = {key})");
        let is_new = Vec::from_iter(tables.map(lacks)).join(" AND ");
        let sql = format!(
            "{TAKE_TURN}; INSERT INTO {table} (biz_tag, max_id, step) SELECT {key}, {next}, {step} \
             WHERE {is_new} ON CONFLICT DO NOTHING"
        );
        self.run(&sql).await.map(drop)
    }

    async fn advance(&mut self, key: &str, len: i64) -> sqlx::Result<Option<u64>> {
        let table = self.settings.quoted::<Self>(Table::Counters);
        let key = quote(key);
        let most = i64::MAX - len;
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
        let table = self.settings.quoted::<Self>(Table::Counters);
        let key = quote(key);
        let sql = format!(
            "UPDATE {table} SET max_id = {next} \
             WHERE biz_tag = {key} AND max_id >= 0 AND max_id < {next} RETURNING max_id::bigint"
        );
        self.write(&sql).await.map(drop)
    }
}

/// A condition on a column, which any row meets if there is no value.
fn equals(column: &str, value: Option<&str>) -> String {
    value.map_or_else(|| "true".to_owned(), |value| format!("{column} = {}", quote(value)))
}

fn records(rows: &[PgRow]) -> sqlx::Result<Vec<RecordRow>> {
    let record = |row| {
        let (namespace, key, version, value) = <(String, String, i64, String)>::from_row(row)?;
        Ok((namespace.into(), key.into(), version, value.into()))
    };
    rows.iter().map(record).collect()
}
