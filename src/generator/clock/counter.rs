//! The CPU's counter: quick to read, and trusted for one millisecond at a time.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use crate::sys::{
    cpu::timestamp_counter,
    fork::{Delay, PerProcess},
    thread::spawn,
};

/// A process that ends sooner than this after its first `build` spends no time on calibrating.
const CALIBRATE_AFTER: Duration = Duration::from_millis(100);

pub(crate) trait Counter {
    /// `None` while the counter is not calibrated.
    fn read(&self) -> Option<Reading>;
}

#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) count: u64,
    pub(crate) counts_per_ms: u64,
}

/// The process's one counter. Until it is calibrated, every call reads the system's clock.
#[derive(Clone, Copy)]
pub(crate) struct CpuCounter;

static CALIBRATED: OnceLock<Calibrated> = OnceLock::new();

impl CpuCounter {
    /// The first call in a process leaves the calibration to a thread, since quanta spins for up to
    /// 200 ms. If no thread can be started, IDs are slower and no less right.
    pub(crate) fn calibrate_soon() {
        static HAS_THREAD: PerProcess<AtomicBool> = PerProcess::new();
        if CALIBRATED.get().is_none() && !HAS_THREAD.get(AtomicBool::default).swap(true, Relaxed) {
            let _ = spawn("rimeid-counter", || {
                thread::sleep(CALIBRATE_AFTER);
                calibrate();
            });
        }
    }
}

impl Counter for CpuCounter {
    #[inline]
    fn read(&self) -> Option<Reading> {
        let Calibrated { clock, reads_tsc, counts_per_ms } = CALIBRATED.get()?;
        // `quanta`'s `now` freezes after a counter reset, so this is `raw`.
        let count = reads_tsc.then(timestamp_counter).flatten().unwrap_or_else(|| clock.raw());
        Some(Reading { count, counts_per_ms: *counts_per_ms })
    }
}

struct Calibrated {
    clock: quanta::Clock,
    /// Whether quanta has found the time-stamp counter reliable, and reads that. Reading it
    /// directly then saves a call into quanta, which is about 7% of the time for an ID.
    reads_tsc: bool,
    counts_per_ms: u64,
}

/// quanta holds a lock while it calibrates. A child that was forked meanwhile would hang on that
/// lock, in our code or in the program's own, so forks are held back. If one comes all the same, the
/// child finds that the calibration has begun, and goes on reading the system's clock.
fn calibrate() {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    let _forks_wait = Delay::new();
    if HAS_BEGUN.swap(true, Relaxed) {
        return;
    }
    CALIBRATED.get_or_init(|| {
        // quanta's own ratio is not used. It stays wrong if the process is paused at a bad moment.
        let clock = quanta::Clock::new();
        let start = Instant::now();
        let counts_per_ms = measure_counts_per_ms(|| clock.raw(), || start.elapsed());
        let readings = [timestamp_counter(), Some(clock.raw()), timestamp_counter()];
        let reads_tsc = readings[0].is_some() && readings.is_sorted();
        Calibrated { clock, reads_tsc, counts_per_ms }
    });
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
