//! Tests that need the crate's insides. They are compiled as a module of the library.
#![cfg(feature = "std")]

mod counter;
mod fetcher;
mod ledger;
mod simulation;
mod sizing;
mod step;
