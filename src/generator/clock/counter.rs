//! The CPU's counter: quick to read, and trusted for one millisecond at a time.

use std::{
    sync::{
        OnceLock,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Release},
        },
    },
    time::{Duration, Instant},
};

use crate::sys::{cpu::timestamp_counter, fork::PerProcess};

pub(crate) trait Counter {
    fn read(&self) -> u64;
    fn counts_per_ms(&self) -> u64;
}

#[derive(Clone)]
pub(crate) struct CpuCounter {
    clock: quanta::Clock,
    /// Whether quanta has found the time-stamp counter reliable, and reads that. Reading it
    /// directly then saves a call into quanta, which is about 7% of the time for an ID.
    reads_tsc: bool,
    counts_per_ms: u64,
}

impl CpuCounter {
    /// Calibrates on first use. A child that was forked during its parent's calibration gets
    /// `None`, since the thread that would finish it does not exist there.
    pub(crate) fn get() -> Option<Self> {
        static STARTED: AtomicBool = AtomicBool::new(false);
        static STARTED_HERE: PerProcess<bool> = PerProcess::new();
        static COUNTER: OnceLock<CpuCounter> = OnceLock::new();
        // Acquire and Release: a thread that sees `STARTED` also sees this process's `STARTED_HERE`.
        // So `ours` is false only if it was a parent that started.
        let ours = *STARTED_HERE.get(|| !STARTED.load(Acquire));
        STARTED.store(true, Release);
        if ours {
            Some(COUNTER.get_or_init(Self::calibrate).clone())
        } else {
            COUNTER.get().cloned()
        }
    }

    fn calibrate() -> Self {
        // quanta's own ratio is not used. It stays wrong if the process is paused at a bad moment.
        let clock = quanta::Clock::new();
        let start = Instant::now();
        let counts_per_ms = measure_counts_per_ms(|| clock.raw(), || start.elapsed());
        let readings = [timestamp_counter(), Some(clock.raw()), timestamp_counter()];
        Self { clock, reads_tsc: readings[0].is_some() && readings.is_sorted(), counts_per_ms }
    }
}

/// Measures a counter's rate against the monotonic clock, in about a millisecond.
///
/// Too high a rate would keep windows open after their millisecond, so a pause of the process must
/// not affect the result. Each count is therefore read between two readings of the clock, and only
/// the try in which those lie closest together is used. Of three such measurements the median is
/// taken, in case the counter jumps during one.
pub(crate) fn measure_counts_per_ms(count: impl Fn() -> u64, time: impl Fn() -> Duration) -> u64 {
    const SPAN: Duration = Duration::from_micros(300);
    let time_and_count = || {
        let mut tries = [(); 8].map(|()| (time(), count(), time()));
        tries.sort_unstable_by_key(|&(before, _, after)| after - before);
        let (before, count, after) = tries[0];
        ((before + after) / 2, count)
    };
    let mut rates = [(); 3].map(|()| {
        let (start, first) = time_and_count();
        while time() < start + SPAN {}
        let (end, last) = time_and_count();
        u128::from(last.saturating_sub(first)) * 1_000_000 / (end - start).as_nanos()
    });
    rates.sort_unstable();
    u64::try_from(rates[1]).unwrap_or(0)
}

impl Counter for CpuCounter {
    /// `quanta`'s `now` freezes after a counter reset, so this is `raw`.
    #[inline]
    fn read(&self) -> u64 {
        self.reads_tsc.then(timestamp_counter).flatten().unwrap_or_else(|| self.clock.raw())
    }

    #[inline]
    fn counts_per_ms(&self) -> u64 {
        self.counts_per_ms
    }
}
