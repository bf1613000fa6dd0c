//! Leased nodes: a span of ticks on a node is written to a store before it is used.
//!
//! The [`keeper`] is the thread. It drives the [`holder`], which is the protocol, one round at a time. A
//! round starts at the [`fence`], may make a [`choice`] of node, and ends by writing the [`claim`].
//! In a quiet period that may be one of the [`spares`], which the holder keeps in [`stock`] at other times.

pub(crate) mod agreement;
mod blocked;
pub(crate) mod choice;
mod claim;
mod fence;
mod first_claim;
pub(crate) mod holder;
pub(crate) mod keeper;
pub(crate) mod skew;
mod spares;
mod stock;
pub(crate) mod terms;
