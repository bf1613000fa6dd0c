//! Nodes that are taken out of leasing for good, and IDs for old rows on such a node.

pub(crate) mod backfill;
mod progress;
mod reserve;
pub(crate) mod take;

pub(crate) use self::reserve::reserve;
pub use self::{backfill::Backfill, reserve::ReservedNode};
