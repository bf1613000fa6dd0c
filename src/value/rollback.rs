//! The policies for a clock that has gone back.
#![cfg(any(feature = "std", target_has_atomic = "64"))]

use core::time::Duration;

use crate::value::error::Refusal;

/// What a generator does while the wall clock is behind the last ID. Ticks that it has borrowed do
/// not count.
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
        Self::DEFAULT
    }
}

impl Rollback {
    pub(crate) const DEFAULT: Self = Self::Extend(Duration::from_secs(10));

    /// Whether IDs may be made while the wall clock is this far behind.
    pub(crate) fn check(self, behind_ms: u64) -> Result<(), Refusal> {
        let allowed_ms = match self {
            Self::Extend(max) | Self::Wait(max) => {
                u64::try_from(max.as_millis()).unwrap_or(u64::MAX)
            }
            Self::Reject => 0,
        };
        match self {
            _ if behind_ms > allowed_ms => Err(Refusal::Behind { behind_ms, allowed_ms }),
            Self::Wait(_) if behind_ms > 0 => Err(Refusal::CatchingUp { behind_ms }),
            _ => Ok(()),
        }
    }

    /// How far the paced time may run ahead of the wall clock.
    pub(crate) fn max_lead_us(self) -> i64 {
        match self {
            Self::Extend(max) => i64::try_from(max.as_millis() * 1000).unwrap_or(i64::MAX),
            Self::Wait(_) | Self::Reject => 0,
        }
    }
}
