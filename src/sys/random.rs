//! Numbers that differ between calls, processes and hosts. They are not secret.

use std::{
    hash::{BuildHasher, RandomState},
    time::SystemTime,
};

pub(crate) fn next() -> u64 {
    // The keys come from the operating system. A fork copies them, so the pid and time go in too.
    RandomState::new().hash_one((std::process::id(), SystemTime::now()))
}

/// A number less than `limit`, which is not 0.
pub(crate) fn below(limit: u64) -> u64 {
    next() % limit
}
