//! Times and durations as plain numbers.
#![cfg(feature = "std")]

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Microseconds since 1970, negative before it.
pub(crate) fn unix_us(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => micros(after),
        Err(before) => -micros(before.duration()),
    }
}

/// Milliseconds since 1970, or 0 before it.
pub(crate) fn unix_ms(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, millis)
}

/// What is left of the millisecond that holds this time: 1 to 1,000,000 ns.
pub(crate) fn rest_of_ms_ns(time: SystemTime) -> u64 {
    let since_1970 = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    1_000_000 - u64::from(since_1970.subsec_nanos() % 1_000_000)
}

pub(crate) fn micros(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}

pub(crate) fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
