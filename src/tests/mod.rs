//! Tests that need the crate's insides. They live here, not in the modules, because `loom-tests`
//! compiles those modules too.
#![cfg(feature = "std")]

mod counter;
mod fetcher;
mod simulation;
mod sizing;
mod step;
