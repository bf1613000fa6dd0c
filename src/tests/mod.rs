//! Tests that need the crate's insides. They live here, not in the modules, because `loom-tests`
//! compiles those modules too.

mod counter;
mod simulation;
mod sizing;
mod step;
mod wake_up;
