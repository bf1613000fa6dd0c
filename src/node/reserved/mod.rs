//! Nodes that are taken out of leasing for good, and IDs for old rows on such a node.

pub(crate) mod backfill;
mod database;
mod progress;
mod reserve;
pub(crate) mod take;

pub(crate) use self::reserve::{reserve, reserve_for_database};
pub use self::{backfill::Backfill, reserve::ReservedNode};
