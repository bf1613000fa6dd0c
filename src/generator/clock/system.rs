use std::time::{Duration, Instant, SystemTime};

use super::interface::{Clock, Kind};
use crate::sys::fork::PerProcess;

/// The system's clocks, read on every call.
///
/// The default clock starts in the same way, and gets faster once a thread has calibrated the CPU's
/// counter. This one starts no such thread, and never reads the counter.
///
/// ```
/// use rimeid::{Generator, Layout, SystemClock};
///
/// let ids = Generator::builder(Layout::DEFAULT).node(1).clock(SystemClock).build()?;
/// assert!(ids.next_id()? < ids.next_id()?);
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn monotonic(&self) -> Duration {
        static START: PerProcess<Instant> = PerProcess::new();
        START.get(Instant::now).elapsed()
    }

    fn is_real_time(&self) -> bool {
        true
    }

    fn kind(&self) -> Kind {
        Kind::System
    }
}
