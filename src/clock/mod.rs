//! What time it is.

pub(crate) mod counter;
mod manual;
pub(crate) mod source;
mod system;
pub(crate) mod ticker;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use self::{manual::ManualClock, system::SystemClock};

/// A source of time, for [`Builder::clock`](crate::Builder::clock).
///
/// A generator reads it on every call, and repeats no ID whatever it says. On a clock of your own
/// each generator keeps its state to itself, so give each a node of its own.
///
/// ```
/// use rimeid::{Clock, Generator, Layout, SystemClock};
/// use std::time::{Duration, SystemTime};
///
/// struct Yesterday;
///
/// impl Clock for Yesterday {
///     fn now(&self) -> SystemTime {
///         SystemTime::now() - Duration::from_secs(86_400)
///     }
///
///     fn monotonic(&self) -> Duration {
///         SystemClock.monotonic()
///     }
/// }
///
/// let id = Generator::builder(Layout::DEFAULT).node(1).clock(Yesterday).build()?.next_id()?;
/// assert!(Layout::DEFAULT.decode(id)?.system_time() <= Yesterday.now());
/// # Ok::<(), rimeid::Error>(())
/// ```
pub trait Clock: Send + Sync + 'static {
    /// The wall time, which may jump either way.
    fn now(&self) -> SystemTime;

    /// Steady time since any fixed moment. It paces a generator while the wall time is behind.
    fn monotonic(&self) -> Duration;

    /// Lets time pass. By default the thread sleeps. The async forms use tokio's timer instead.
    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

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

/// What is left of the millisecond that holds this microsecond: 1 to 1,000.
pub(crate) fn rest_of_ms_us(unix_us: i64) -> u64 {
    1000 - unix_us.rem_euclid(1000).unsigned_abs()
}

pub(crate) fn micros(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}

pub(crate) fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
