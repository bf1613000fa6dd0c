//! The primitives of the lock-free code. `loom-tests` compiles that code against its own version
//! of this file.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use crossbeam_utils::Backoff;

/// What a call does after it has lost a compare-and-swap. It spins, and never yields or sleeps.
#[derive(Default)]
pub(crate) struct Contention {
    pauses: u32,
}

impl Contention {
    /// That is 255 spin hints.
    const MAX_STEPS: u32 = 9;

    /// `lost_by` is how many values others took during a try for `count`.
    ///
    /// One try's worth is a chance collision, and the next try will most likely win. More means
    /// that the others call flat out, and all get on fastest if they keep the cache line for a
    /// while. Moving it costs as much as dozens of IDs, so under 31 spin hints do no good.
    pub(crate) fn pause(&mut self, lost_by: u64, count: u64) {
        if lost_by / 2 < count {
            return;
        }
        let steps = if lost_by / 3 < count { 5 } else { 6 };
        let backoff = Backoff::new();
        (0..Self::MAX_STEPS.min(steps + self.pauses)).for_each(|_| backoff.spin());
        self.pauses = Self::MAX_STEPS.min(self.pauses + 1);
    }
}
