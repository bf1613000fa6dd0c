//! Compiles rimeid's own source files against loom's atomics, and checks them in every schedule.
//!
//! Only `sync` differs from the real crate.
#![cfg(test)]
// The models use a part of what these modules offer.
#![allow(dead_code, unused_imports, clippy::enum_variant_names, clippy::wrong_self_convention)]

#[path = "../../src/batch.rs"]
mod batch;
#[path = "../../src/clock/mod.rs"]
mod clock;
#[path = "../../src/engine/mod.rs"]
mod engine;
#[path = "../../src/error/mod.rs"]
mod error;
#[path = "../../src/event.rs"]
mod event;
#[path = "../../src/fork.rs"]
mod fork;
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
#[path = "../../src/thread.rs"]
mod thread;

mod models;
mod sync;

use layout::Layout;
