//! The CPU's counter: quick to read, and trusted for one millisecond at a time.

use std::sync::OnceLock;

use crate::fork::Process;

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
    pub(crate) fn get(process: Process) -> Option<Self> {
        static CALIBRATOR: OnceLock<Process> = OnceLock::new();
        static COUNTER: OnceLock<CpuCounter> = OnceLock::new();
        if COUNTER.get().is_none() && *CALIBRATOR.get_or_init(|| process) != process {
            return None;
        }
        Some(COUNTER.get_or_init(Self::calibrate).clone())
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
