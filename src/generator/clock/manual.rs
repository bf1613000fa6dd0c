use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::interface::{Clock, Kind};
use crate::value::time::micros;

/// The clock stops here, shortly before the year 30000, which every platform's `SystemTime` reaches.
const LATEST_US: u64 = 884_000_000_000_000_000;

/// A clock for tests, which moves only when told to, or when a generator waits on it.
///
/// A generator on this clock shares nothing with others and uses the current tick at once, so a
/// test gets the same IDs on every run. Clones show the same time.
///
/// ```
/// use rimeid::{Generator, Layout, ManualClock};
/// use std::time::Duration;
///
/// let clock = ManualClock::new(1_700_000_000_000);
/// let ids = Generator::builder(Layout::DEFAULT).node(1).clock(clock.clone()).build()?;
/// assert_eq!(ids.next_id()?, Layout::DEFAULT.compose(1_700_000_000_000, 1, 0)?);
///
/// clock.advance(Duration::from_secs(1));
/// assert_eq!(ids.next_id()?, Layout::DEFAULT.compose(1_700_000_001_000, 1, 0)?);
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Times>);

/// Two independent values that publish nothing else, so every access is `Relaxed`.
#[derive(Debug, Default)]
struct Times {
    unix_us: AtomicU64,
    steady_us: AtomicU64,
}

impl ManualClock {
    /// A clock that shows this time.
    pub fn new(unix_ms: u64) -> Self {
        let clock = Self(Arc::default());
        clock.set(unix_ms);
        clock
    }

    /// Steps the wall time, forwards or back, with no time passing.
    pub fn set(&self, unix_ms: u64) {
        self.0.unix_us.store(unix_ms.saturating_mul(1000).min(LATEST_US), Relaxed);
    }

    /// Lets time pass.
    pub fn advance(&self, duration: Duration) {
        let us = micros(duration).unsigned_abs().min(LATEST_US);
        for time in [&self.0.unix_us, &self.0.steady_us] {
            time.fetch_add(us, Relaxed);
            time.fetch_min(LATEST_US, Relaxed);
        }
    }
}

impl Clock for ManualClock {
    fn now(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_micros(self.0.unix_us.load(Relaxed).min(LATEST_US))
    }

    fn monotonic(&self) -> Duration {
        Duration::from_micros(self.0.steady_us.load(Relaxed))
    }

    fn sleep(&self, duration: Duration) {
        self.advance(duration);
    }

    fn is_real_time(&self) -> bool {
        false
    }

    fn kind(&self) -> Kind {
        Kind::Manual
    }
}
