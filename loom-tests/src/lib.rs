//! Compiles rimeid's own source files against loom's atomics, and checks them in every schedule.
//!
//! Only `sync` and one atomic in `sys` differ from the real crate.
#![cfg(test)]
// The models use a part of what these modules offer.
#![allow(dead_code, unused_imports, clippy::enum_variant_names, clippy::wrong_self_convention)]

#[path = "../../src/backoff.rs"]
mod backoff;
#[path = "../../src/batch.rs"]
mod batch;
#[path = "../../src/clock/mod.rs"]
mod clock;
#[path = "../../src/date.rs"]
mod date;
#[path = "../../src/engine/mod.rs"]
mod engine;
#[path = "../../src/error/mod.rs"]
mod error;
#[path = "../../src/event.rs"]
mod event;
#[path = "../../src/id.rs"]
mod id;
#[path = "../../src/layout/mod.rs"]
mod layout;
#[path = "../../src/name.rs"]
mod name;
#[path = "../../src/observer/mod.rs"]
mod observer;
#[path = "../../src/segment/ranges.rs"]
mod ranges;
#[path = "../../src/state/mod.rs"]
mod state;

mod models;
mod sync;
mod sys;

use layout::Layout;
