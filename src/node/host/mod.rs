//! Keeps the generators on one host off each other's nodes.
//!
//! Within a process the [`registry`] does that. Between processes it is a [`guard`], which is a lock
//! on a node's files, and the [`mark`] in those files, which says how far the node may have been used.
//! No tick is used before a mark covers it, so a holder can be killed at any moment.
#![cfg(feature = "std")]

mod file;
mod fixed;
mod guard;
mod held;
mod lease_files;
mod leased;
mod mark;
mod marker;
mod registry;

pub(crate) use self::{
    fixed::{FixedNode, isolated_word},
    leased::{Claimant, LeasedNode},
};
