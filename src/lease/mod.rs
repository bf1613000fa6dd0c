//! Leased nodes: a span of ticks on a node is written to a store before it is used.
#![cfg(feature = "std")]

pub(crate) mod blocked;
pub(crate) mod choice;
mod claim;
mod fence;
mod first_claim;
pub(crate) mod holder;
pub(crate) mod keeper;
pub(crate) mod namespace;
pub(crate) mod owners;
pub(crate) mod record;
pub(crate) mod skew;
pub(crate) mod terms;
