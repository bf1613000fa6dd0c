//! Processes on one host do not repeat each other's IDs. Each test has an epoch of its own, which
//! keeps its nodes apart from the other tests'.
#![cfg(unix)]

mod files;
pub mod process;
mod restarts;
mod sharing;

/// Two nodes with 16 IDs a tick, so that any overlap repeats an ID.
const FIELDS: &str = "time:41,node:1,seq:4";
