//! Keeps the generators on one host off each other's nodes.
//!
//! Within a process the [`registry`] does that. Between processes it is a [`guard`], which is a lock
//! on a file, and the [`mark`] in that file, which says how far the node has been used.
#![cfg(feature = "std")]

mod fixed;
mod guard;
mod leased;
mod mark;
mod registry;

pub(crate) use self::{
    fixed::{FixedNode, Joined},
    leased::LeasedNode,
};
