//! How a store shows that it may have lost writes.

use std::{fmt, time::Duration};

/// The name of a stretch of a store's life in which no acknowledged write was lost.
///
/// ```
/// use rimeid::store::Incarnation;
///
/// assert_ne!(Incarnation::new("cluster-7-term-1"), Incarnation::new("cluster-7-term-2"));
/// ```
#[derive(Clone, Debug)]
pub struct Incarnation {
    /// Fence records hold this name, and every release must spell it alike. Otherwise two releases
    /// would start each other's quiet periods for ever. So any new sign goes into another field.
    pub(crate) name: String,
    /// More values that change when writes may have been lost, each followed by a comma. One that
    /// does not exist yet may be left off the end.
    pub(crate) signs: String,
    /// If the server can prove that it has lost nothing under its earlier names, how those start.
    pub(crate) earlier_names: Option<String>,
    /// If it may have begun with an empty store, the least time that has passed since.
    pub(crate) age: Option<Duration>,
    /// Whether it may have begun with data that is older than a replica's would be, as from a snapshot.
    pub(crate) may_have_old_data: bool,
    /// If the server's latest start may have lost writes, when that was, by its own clock. Otherwise 0.
    pub(crate) started_ms: u64,
    /// If the server can prove that it has lost nothing since it started, a name for that start. While
    /// this stays the same, neither `started_ms` nor the first of the signs shows a loss.
    pub(crate) run: String,
    /// If writes may be lost whenever a cluster's members change, a name for the present ones.
    pub(crate) view: String,
    /// Whether the server shows that the records have been emptied or rewritten at some time.
    pub(crate) was_emptied: bool,
    pub(crate) origin: Origin,
    /// How long a client may go on using the old server after the address has moved.
    pub(crate) overlap: Duration,
}

/// What a server shows of where its table of records came from. A restore from a dump is told by this.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    /// If a server and all of its replicas have names that start alike, how they do.
    pub(crate) lineage: Option<String>,
    /// A name for the table that its replicas share, and that it keeps when it is rewritten. It may be empty.
    pub(crate) table: String,
    /// Whether the last of the signs stands for a table that was filled afresh, and not just rewritten.
    pub(crate) is_loaded: bool,
    /// On a cluster, whose members differ in this, when the table was created. Otherwise 0.
    pub(crate) created_ms: u64,
}

impl Incarnation {
    /// An incarnation with this name, which is one line of at most 512 bytes.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            signs: String::new(),
            earlier_names: None,
            age: None,
            may_have_old_data: false,
            started_ms: 0,
            run: String::new(),
            view: String::new(),
            was_emptied: false,
            origin: Origin::default(),
            overlap: Duration::ZERO,
        }
    }

    /// Says that the store may have lost all of its data when this incarnation began, which was at
    /// least `age` ago.
    ///
    /// A namespace with no records then waits out a quiet period, counted from that moment. All of
    /// its generators must have the same options, since none can learn the others' from the store.
    /// Versions must not come back even then, so start each record at a random one.
    pub fn maybe_empty(self, age: Duration) -> Self {
        Self { age: Some(age), may_have_old_data: true, ..self }
    }

    /// Whether a recorded name stands for this incarnation.
    pub(crate) fn has_name(&self, name: &str) -> bool {
        name == self.name || self.earlier_names.as_ref().is_some_and(|it| name.starts_with(it))
    }

    /// Whether this is in every way the incarnation that was read `before`.
    pub(crate) fn continues(&self, before: &Self) -> bool {
        self.has_name(&before.name)
            && self.signs.starts_with(&before.signs)
            && (&self.run, &self.view) == (&before.run, &before.view)
    }

    /// Whether the server shows anything that an era's own record has no room for.
    pub(crate) fn needs_sighting(&self) -> bool {
        !self.run.is_empty() || !self.view.is_empty() || self.origin.created_ms > 0
    }
}

/// Two incarnations are equal if their names are.
impl PartialEq for Incarnation {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Incarnation {}

impl fmt::Display for Incarnation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
