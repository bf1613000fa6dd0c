//! What differs between PostgreSQL and MySQL.

use std::{fmt::Display, path::PathBuf, time::Duration};

use sqlx::Connection;

use crate::{
    store::{
        Incarnation,
        records::{FenceRecord, OwnerRecord, QuietRecord, spares},
        warnings::Warnings,
    },
    value::error::Error,
};

pub(super) const STANDBY: &str = "the server is a standby, or is read-only; connect to the primary";

/// A record's namespace, key, version and value.
pub(super) type RecordRow = (Vec<u8>, Vec<u8>, i64, Vec<u8>);
/// A counter's `biz_tag`, `max_id` and `step`.
pub(super) type CounterRow = (Vec<u8>, i64, i64);

/// The database's identity, the one that its function was printed for, that function's layout and node, and
/// whether it is in a copy.
pub(super) type DatabaseRow = (String, String, Option<String>, Option<String>, Option<bool>);

/// Another table of counters in the same database.
pub(super) struct OtherTable {
    pub(super) name: String,
    /// How a statement names it.
    pub(super) quoted: String,
}

/// What a new connection is set up with.
#[derive(Clone)]
pub(super) struct Settings {
    /// The server gives up when we do, so abandoned statements do not pile up behind a lock.
    pub(super) timeout: Duration,
    pub(super) is_fenced: bool,
    /// The name of the table of counters. It has been checked, and needs no escaping.
    pub(super) counters: String,
    /// The schema or database that the URL's parameters say the tables are in.
    pub(super) schema: Option<String>,
    /// The file of the only CAs to trust.
    pub(super) ca: Option<PathBuf>,
    /// What the URL gives in place of the host: its address, or the name in its certificate.
    pub(super) other_host: Option<String>,
    #[cfg_attr(not(feature = "postgres-own-tls"), expect(dead_code, reason = "MySQL has none"))]
    pub(super) warnings: Warnings,
}

/// One connection, and the statements that it runs.
pub(super) trait Dialect: Sized + Send + 'static {
    type Connection: Connection;
    /// Where to connect to, and how.
    type Options: Send;
    const NO_TABLE: &str;
    /// What goes round a name.
    const QUOTE: char;

    async fn connect(options: Self::Options, settings: &Settings) -> sqlx::Result<Self>;
    fn into_connection(self) -> Self::Connection;
    /// Whether the server has undone a statement in favour of another client's.
    fn is_rolled_back(error: &sqlx::Error) -> bool;

    /// Runs a statement that has no parameters, and whose rows are not wanted.
    async fn execute(&mut self, sql: &str) -> sqlx::Result<()>;
    async fn create_table(&mut self, table: Table) -> sqlx::Result<()>;
    async fn now_ms(&mut self) -> sqlx::Result<i64>;
    async fn incarnation(&mut self) -> sqlx::Result<Incarnation>;
    /// Whether the server refuses every write, as a standby does.
    async fn is_standby(&mut self) -> sqlx::Result<bool>;
    /// The layout and the node of each installation of `rimeid.next_id()` in this database.
    async fn function_nodes(&mut self) -> sqlx::Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }
    async fn database(&mut self) -> sqlx::Result<Option<DatabaseRow>> {
        Ok(None)
    }
    async fn select(&mut self, filter: Filter<'_>) -> sqlx::Result<Vec<RecordRow>>;
    /// In one round trip: the records, then the incarnation if the fence is on, and the server's time.
    async fn read_together(
        &mut self,
        filter: Filter<'_>,
    ) -> sqlx::Result<(Vec<RecordRow>, Option<Incarnation>, i64)>;
    /// Adds a record at version 0, unless there is one.
    async fn insert(&mut self, namespace: &str, key: &str, value: &str) -> sqlx::Result<bool>;
    /// Replaces a record that has this version and value, and adds 1 to its version.
    async fn update(
        &mut self,
        namespace: &str,
        key: &str,
        expected: (i64, &str),
        value: &str,
    ) -> sqlx::Result<bool>;
    /// The tables that have the columns of the table of counters, apart from that one.
    async fn other_counter_tables(&mut self) -> sqlx::Result<Vec<OtherTable>>;
    /// The SQL type of `max_id`, in lower case, if the table of counters exists.
    async fn max_id_type(&mut self) -> sqlx::Result<Option<String>>;
    /// Whether another table has a row for this key.
    async fn has_counter(&mut self, table: &OtherTable, key: &str) -> sqlx::Result<bool>;
    /// The rows of one counter, or of all.
    async fn select_counters(&mut self, key: Option<&str>) -> sqlx::Result<Vec<CounterRow>>;
    /// Adds a counter, unless there is one here or in any of the `others`. That must hold even without
    /// a unique index.
    async fn insert_counter(
        &mut self,
        key: &str,
        next: i64,
        step: i32,
        others: &[OtherTable],
    ) -> sqlx::Result<()>;
    /// Adds `len` to a counter between 0 and `i64::MAX - len`, and gives the sum.
    async fn advance(&mut self, key: &str, len: i64) -> sqlx::Result<Option<u64>>;
    /// Sets a counter to `next`, if it is from 0 to just below that.
    async fn raise(&mut self, key: &str, next: i64) -> sqlx::Result<()>;
}

#[derive(Clone, Copy)]
pub(super) enum Table {
    Records,
    Counters,
}

/// Which records to read.
#[derive(Clone, Copy)]
pub(super) enum Filter<'a> {
    /// Those with these namespaces and keys.
    Keys(&'a [(&'a str, &'a str)]),
    Namespace(&'a str),
    /// This key in every namespace.
    Key(&'a str),
    /// All that bear on nodes.
    OfNodes,
}

impl Filter<'_> {
    /// The query. `quote` writes a text as a literal.
    pub(super) fn query(self, quote: fn(&str) -> String) -> String {
        let condition = match self {
            Self::Keys(keys) => {
                let is = |(namespace, key): &(&str, &str)| {
                    format!("namespace = {} AND name = {}", quote(namespace), quote(key))
                };
                keys.iter().map(is).collect::<Vec<_>>().join(" OR ")
            }
            Self::Namespace(namespace) => format!("namespace = {}", quote(namespace)),
            Self::Key(key) => format!("name = {}", quote(key)),
            Self::OfNodes => {
                let quiet = QuietRecord::at().namespace;
                let ours = [OwnerRecord::NAMESPACE, FenceRecord::NAMESPACE, &quiet].map(quote);
                format!(
                    "left(namespace, 1) <> {} OR namespace IN ({}) OR left(namespace, {}) = {}",
                    quote("_"),
                    ours.join(", "),
                    spares::PREFIX.len(),
                    quote(spares::PREFIX)
                )
            }
        };
        format!("SELECT namespace, name, version, value FROM rimeid_records WHERE {condition}")
    }
}

impl Settings {
    pub(super) fn name(&self, table: Table) -> &str {
        match table {
            Table::Records => "rimeid_records",
            Table::Counters => &self.counters,
        }
    }

    /// The table's name as it is written in a statement.
    pub(super) fn quoted<D: Dialect>(&self, table: Table) -> String {
        format!("{0}{1}{0}", D::QUOTE, self.name(table))
    }
}

pub(super) fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|found| found == code)
}

/// An error of our own, inside a call that gives sqlx's.
pub(super) fn refused(message: impl Display) -> sqlx::Error {
    sqlx::Error::InvalidArgument(message.to_string())
}

/// Whether the error is one that [`refused`] has made.
pub(super) fn is_refusal(error: &sqlx::Error) -> bool {
    matches!(error, sqlx::Error::InvalidArgument(_))
}

/// Only the connection decides where the tables are, so a parameter that says otherwise is refused.
pub(super) fn check_schema(settings: &Settings, actual: &str, advice: &str) -> sqlx::Result<()> {
    match &settings.schema {
        Some(wanted) if wanted.split(',').next().map(str::trim) != Some(actual) => {
            Err(refused(format_args!(
                "a parameter of the store's URL names a schema or database other than {actual:?}, which \
             is the one in use; remove it to keep the tables there, or {advice}"
            )))
        }
        _ => Ok(()),
    }
}

pub(super) fn bad_url(error: impl Display) -> Error {
    Error::config(format_args!("the store's URL is malformed: {error}"))
}
