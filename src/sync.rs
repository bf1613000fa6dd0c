//! The primitives of the lock-free code. `loom-tests` compiles that code against its own version
//! of this file.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use crossbeam_utils::Backoff;

/// What a thread does after it has lost a compare-and-swap. It spins, and never yields or sleeps.
#[derive(Default)]
pub(crate) struct Contention(Backoff);

impl Contention {
    /// Moving the word's cache line costs as much as dozens of IDs, so a short pause does no good.
    const FIRST_STEPS: u32 = 6;

    pub(crate) fn pause(&self) {
        for _ in 0..Self::FIRST_STEPS {
            self.0.spin();
        }
    }
}
