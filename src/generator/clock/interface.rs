//! What a generator asks of a clock.

use std::time::{Duration, SystemTime};

use crate::value::time::unix_ms;

/// A source of time, for [`Builder::clock`](crate::Builder::clock).
///
/// A generator reads it on every call, and repeats none of its own IDs whatever it says.
///
/// ```
/// use rimeid::{Clock, Generator, Layout, SystemClock};
/// use std::time::{Duration, SystemTime};
///
/// /// The system's clock, less the error that a time server has reported.
/// struct Corrected(Duration);
///
/// impl Clock for Corrected {
///     fn now(&self) -> SystemTime {
///         SystemTime::now() - self.0
///     }
///
///     fn monotonic(&self) -> Duration {
///         SystemClock.monotonic()
///     }
/// }
///
/// let builder = Generator::builder(Layout::DEFAULT).node(1).clock(Corrected(Duration::from_secs(2)));
/// let (one, other) = (builder.clone().build()?, builder.build()?);
/// assert!(one.next_id()? < other.next_id()?);
/// # Ok::<(), rimeid::Error>(())
/// ```
pub trait Clock: Send + Sync + 'static {
    /// The wall time, which may jump either way.
    fn now(&self) -> SystemTime;

    /// The time since any fixed moment, which never jumps. It paces a generator while the wall
    /// time is behind, and measures how long a call has waited.
    fn monotonic(&self) -> Duration;

    /// Lets time pass. By default the thread sleeps. The async forms use tokio's timer instead.
    ///
    /// On `wasm32-unknown-unknown` a thread cannot sleep, so the default polls
    /// [`monotonic`](Self::monotonic) there.
    fn sleep(&self, duration: Duration) {
        if crate::sys::HAS_OS {
            return std::thread::sleep(duration);
        }
        // The count of polls is bounded, since some hosts stop their clocks during a request.
        let end = self.monotonic().saturating_add(duration);
        let _ = (0..100_000).find(|_| self.monotonic() >= end);
    }

    /// Whether this clock follows real time, and not a test's or a simulation's. It is asked once,
    /// at `build`. By default it does if it is within a day of the system's clock, or there is none.
    ///
    /// Generators on real time are kept from repeating each other's IDs, in the process and on the
    /// host. A generator on any other clock shares nothing, and guards no node.
    fn is_real_time(&self) -> bool {
        const DAY_MS: u64 = 86_400_000;
        !crate::sys::HAS_OS || unix_ms(self.now()).abs_diff(unix_ms(SystemTime::now())) < DAY_MS
    }

    /// Tells the built-in clocks from a user's. No other crate can name the type, and so override this.
    #[doc(hidden)]
    fn kind(&self) -> Kind {
        Kind::Custom
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    System,
    /// A sleep on this one takes no real time.
    Manual,
    Custom,
}
