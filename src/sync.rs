//! The primitives of the lock-free code. `loom-tests` compiles that code against its own version
//! of this file.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use crossbeam_utils::Backoff;

/// These come to 255 spin hints. Moving the word's cache line costs as much as dozens of IDs, so
/// a short pause does no good.
const BACKOFF_STEPS: u32 = 9;

/// What a thread does after a try for `count` values, during which others took `lost_by`.
///
/// A try's worth or two is a chance collision, and the next try will most likely win. More means
/// that the others call flat out, and all get on fastest if they keep the cache line for a while.
/// This spins then, and never yields or sleeps.
#[inline]
pub(crate) fn back_off(lost_by: u64, count: u64) {
    if lost_by > count.saturating_mul(2) {
        let backoff = Backoff::new();
        (0..BACKOFF_STEPS).for_each(|_| backoff.spin());
    }
}
