//! The CPU's counter: quick to read, and trusted for one millisecond at a time.

use std::sync::{
    OnceLock,
    atomic::{
        AtomicBool,
        Ordering::{Acquire, Release},
    },
};

use crate::fork::PerProcess;

pub(crate) trait Counter {
    fn read(&self) -> u64;
    fn counts_per_ms(&self) -> u64;
}

#[derive(Clone)]
pub(crate) struct CpuCounter {
    clock: quanta::Clock,
    counts_per_ms: u64,
}

impl CpuCounter {
    /// Calibrates on first use. Gives `None` in a child that was forked during its parent's
    /// calibration, whose end it would wait for in vain.
    pub(crate) fn get() -> Option<Self> {
        static STARTED: AtomicBool = AtomicBool::new(false);
        static STARTED_HERE: PerProcess<bool> = PerProcess::new();
        static COUNTER: OnceLock<CpuCounter> = OnceLock::new();
        // The answer is published (Release) before the flag is set, so it is "no" only in a child.
        let ours = *STARTED_HERE.get(|| !STARTED.load(Acquire));
        STARTED.store(true, Release);
        if ours {
            Some(COUNTER.get_or_init(Self::calibrate).clone())
        } else {
            COUNTER.get().cloned()
        }
    }

    fn calibrate() -> Self {
        const SAMPLE: u64 = 1 << 32;
        let clock = quanta::Clock::new();
        let counts_per_ms = SAMPLE * 1_000_000 / clock.delta_as_nanos(0, SAMPLE).max(1);
        Self { clock, counts_per_ms }
    }
}

impl Counter for CpuCounter {
    /// `quanta`'s `now` freezes after a counter reset, so this is `raw`.
    #[inline]
    fn read(&self) -> u64 {
        self.clock.raw()
    }

    #[inline]
    fn counts_per_ms(&self) -> u64 {
        self.counts_per_ms
    }
}
