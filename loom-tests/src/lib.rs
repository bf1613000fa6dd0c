//! Compiles rimeid's own source files against loom's atomics, and checks them in every schedule.
//!
//! Only the atomics in `sys` differ from the real crate.
#![cfg(test)]
// The models use a part of what these modules offer.
#![allow(dead_code, unused_imports, clippy::enum_variant_names, clippy::wrong_self_convention)]

#[path = "../../src/generator/mod.rs"]
mod generator;
#[path = "../../src/segment/ranges.rs"]
mod ranges;
#[path = "../../src/value/mod.rs"]
mod value;

mod models;
mod sync;
mod sys;

use value::layout::Layout;
