//! Numbers that differ between calls, processes and hosts. They are not secret.

use std::{
    fs::File,
    hash::{BuildHasher, RandomState},
    io::Read,
    time::SystemTime,
};

pub(crate) fn next() -> u64 {
    // The keys come from the operating system. A fork copies them, so the pid and time go in too.
    RandomState::new().hash_one((std::process::id(), SystemTime::now()))
}

/// A number that differs even between two copies of one process, which share all of their memory.
/// Where the operating system has no `/dev/urandom`, that rests on the time alone.
pub(crate) fn fresh() -> u64 {
    let mut bytes = [0; 8];
    let _ = File::open("/dev/urandom").and_then(|mut source| source.read_exact(&mut bytes));
    next() ^ u64::from_ne_bytes(bytes)
}

/// A number less than `limit`, which is not 0.
pub(crate) fn below(limit: u64) -> u64 {
    next() % limit
}
