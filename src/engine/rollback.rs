use std::time::Duration;

/// What a generator does while the wall clock is behind its last ID, borrowing aside.
///
/// No policy repeats an ID. Beyond its bound each gives a
/// [`ClockBehind`](crate::ErrorKind::ClockBehind) error, and recovers by itself once the clock is
/// back within it.
///
/// ```
/// use rimeid::{Generator, Layout, ManualClock, Rollback};
/// use std::time::Duration;
///
/// let clock = ManualClock::new(1_700_000_000_100);
/// let ids = Generator::builder(Layout::DEFAULT)
///     .node(1)
///     .clock(clock.clone())
///     .rollback(Rollback::Wait(Duration::from_millis(5)))
///     .build()?;
/// let first = ids.next_id()?;
///
/// clock.set(1_700_000_000_094);
/// assert!(ids.next_id().is_err());
/// clock.set(1_700_000_000_095);
/// assert!(ids.next_id()? > first);
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rollback {
    /// Carry on from the last ID, at full speed, if the clock is at most this far behind.
    ///
    /// A full tick gives way to the next at the pace of the monotonic clock, so the lead over the
    /// wall clock does not grow. This is the default, with 10 seconds.
    Extend(Duration),
    /// Sleep until the clock has caught up, if it is at most this far behind.
    Wait(Duration),
    /// Give no ID until the clock has caught up.
    Reject,
}

impl Default for Rollback {
    fn default() -> Self {
        Self::Extend(Duration::from_secs(10))
    }
}
