//! What a PostgreSQL database shows of the function that `rimeid sql` installs. docs/formats.md has the details.

use crate::value::layout::Layout;

/// What the function's `database()` gives if the database has chosen its own node.
pub(crate) const OWN_NODE: &str = "own";

#[derive(Debug)]
pub struct Database {
    /// It stays the same across a fail-over, and differs in a restored dump and in a clone.
    pub(crate) identity: String,
    /// The identity that the installed file was printed for. It may be [`OWN_NODE`], or empty.
    pub(crate) printed_for: String,
    /// The layout and the node that `rimeid.next_id()` uses now.
    pub(crate) function: Option<(Layout, u64)>,
    /// Whether the function refuses, since the database is a copy. `None` if this role may not know.
    pub(crate) is_copy: Option<bool>,
}
