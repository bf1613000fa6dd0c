//! Leased nodes: a span of ticks on a node is written to a store before it is used.
#![cfg(feature = "std")]

pub(crate) mod blocked;
pub(crate) mod choice;
mod claim;
pub(crate) mod fence;
mod first_claim;
pub(crate) mod holder;
pub(crate) mod keeper;
pub(crate) mod namespace;
mod owners;
pub(crate) mod record;
pub(crate) mod skew;
pub(crate) mod terms;
