//! Leased nodes: a span of ticks on a node is written to a store before it is used.

mod choice;
pub(crate) mod holder;
pub(crate) mod keeper;
mod namespace;
pub(crate) mod record;
pub(crate) mod terms;
