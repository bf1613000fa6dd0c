#![cfg(any(feature = "std", target_has_atomic = "64"))]
// Without `std` there are no waits, leases or segments to be refused by.
#![cfg_attr(not(feature = "std"), allow(dead_code))]

use core::{fmt, time::Duration};

use super::kind::ErrorKind;

/// Why a call gave no ID. Making one allocates nothing.
///
/// ```
/// use rimeid::{ErrorKind, Generator, Id, Layout, ManualClock};
/// use std::time::Duration;
///
/// let clock = ManualClock::new(1_700_000_000_000);
/// let ids = Generator::builder(Layout::JS).node(1).clock(clock).build()?;
/// ids.fill(&mut [Id::new(0); 128])?;
///
/// let error = ids.try_next_id().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::TickFull);
/// assert_eq!(error.retry_after(), Some(Duration::from_millis(1)));
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GenerateError {
    refusal: Refusal,
    written: usize,
}

/// The cause of a [`GenerateError`], with the values for its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Full { wait_us: u64 },
    CatchingUp { behind_ms: u64 },
    Behind { behind_ms: u64, allowed_ms: u64 },
    BeforeEpoch { unix_ms: i64, epoch_ms: u64 },
    PastEnd { unix_ms: u64, end_ms: u64 },
    NoGrant { node: u64, end_ms: u64 },
    NoMark { node: u64 },
    Stalled { limit_ms: u64 },
    Closed,
    Forked,
    NotInstalled,
    OtherLayout,
    SegmentEmpty,
    SegmentLate { limit_ms: u64 },
    FetchFailed { kind: ErrorKind },
}

/// A fair pause before asking again for what a background thread is getting from a store.
const STORE_RETRY: Duration = Duration::from_millis(100);

impl GenerateError {
    #[cold]
    pub(crate) const fn new(refusal: Refusal) -> Self {
        Self { refusal, written: 0 }
    }

    pub(crate) const fn after_writing(self, written: usize) -> Self {
        Self { written, ..self }
    }

    /// How long a waiting call sleeps before it tries again, if it does.
    pub(crate) fn wait(&self) -> Option<Duration> {
        let is_short = matches!(
            self.refusal,
            Refusal::Full { .. } | Refusal::CatchingUp { .. } | Refusal::NoMark { .. }
        );
        self.retry_after().filter(|_| is_short)
    }

    /// The kind of error.
    pub const fn kind(&self) -> ErrorKind {
        match self.refusal {
            Refusal::Full { .. } => ErrorKind::TickFull,
            Refusal::CatchingUp { .. } | Refusal::Behind { .. } => ErrorKind::ClockBehind,
            Refusal::BeforeEpoch { .. } | Refusal::PastEnd { .. } => ErrorKind::ClockOutOfRange,
            Refusal::NoGrant { .. } | Refusal::NoMark { .. } => ErrorKind::LeaseExpired,
            Refusal::Stalled { .. } | Refusal::SegmentLate { .. } => ErrorKind::TimedOut,
            Refusal::Closed => ErrorKind::Closed,
            Refusal::Forked => ErrorKind::Forked,
            Refusal::NotInstalled | Refusal::OtherLayout => ErrorKind::InvalidConfig,
            Refusal::SegmentEmpty => ErrorKind::SegmentEmpty,
            Refusal::FetchFailed { kind } => kind,
        }
    }

    /// When the call is worth making again, or `None` if time alone is not expected to help.
    pub const fn retry_after(&self) -> Option<Duration> {
        match self.refusal {
            Refusal::Full { wait_us } => Some(Duration::from_micros(wait_us)),
            Refusal::CatchingUp { behind_ms } => Some(Duration::from_millis(behind_ms)),
            Refusal::Behind { behind_ms, allowed_ms } => {
                Some(Duration::from_millis(behind_ms - allowed_ms))
            }
            Refusal::SegmentEmpty | Refusal::NoMark { .. } => Some(Duration::from_millis(1)),
            Refusal::NoGrant { .. }
            | Refusal::SegmentLate { .. }
            | Refusal::FetchFailed { kind: ErrorKind::Store } => Some(STORE_RETRY),
            _ => None,
        }
    }

    /// How many IDs `fill` wrote to the front of the buffer before it failed. They are good.
    pub const fn written(&self) -> usize {
        self.written
    }
}

impl fmt::Display for GenerateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.refusal {
            Refusal::Full { wait_us } => write!(f, "this tick is full; the next is {wait_us} µs away"),
            Refusal::CatchingUp { behind_ms } => {
                write!(f, "the clock is {behind_ms} ms behind the last ID; wait for it to catch up")
            }
            Refusal::Behind { behind_ms, allowed_ms } if behind_ms > 3_600_000 => write!(
                f,
                "the clock is {behind_ms} ms behind the last ID (the rollback policy allows {allowed_ms} ms); \
                 correct it, or, if it was far ahead when that ID was made, start again on another node"
            ),
            Refusal::Behind { behind_ms, allowed_ms } => write!(
                f,
                "the clock is {behind_ms} ms behind the last ID (the rollback policy allows {allowed_ms} ms)"
            ),
            Refusal::BeforeEpoch { unix_ms, epoch_ms } => {
                write!(f, "the clock reads Unix ms {unix_ms}, before the layout's epoch, {epoch_ms}")
            }
            Refusal::PastEnd { unix_ms, end_ms } => write!(
                f,
                "Unix ms {unix_ms} is past the layout's end date (at most {}); check the clock",
                end_ms - 1
            ),
            Refusal::NoGrant { node, end_ms } => write!(
                f,
                "the lease on node {node} ends at Unix ms {end_ms} and is not renewed yet; status() has the store's last error"
            ),
            Refusal::NoMark { node } => write!(
                f,
                "the host guard's files do not cover the present time on node {node} yet, as after a jump of \
                 the clock; if that lasts, status() has the cause"
            ),
            Refusal::Stalled { limit_ms } => write!(
                f,
                "no ID came free within {limit_ms} ms; the clock stands still, or the node is overloaded"
            ),
            Refusal::Closed => f.write_str("the generator is closed"),
            Refusal::Forked => {
                f.write_str("this handle was inherited through fork; build a new one in the child")
            }
            Refusal::NotInstalled => {
                f.write_str("there is no global generator; call rimeid::global::install first")
            }
            Refusal::OtherLayout => {
                f.write_str("the global generator has another layout than this ID type; install one with the type's layout")
            }
            Refusal::SegmentEmpty => f.write_str("the segment's next range has not arrived yet"),
            Refusal::SegmentLate { limit_ms } => {
                write!(f, "the store gave the segment no range within {limit_ms} ms")
            }
            Refusal::FetchFailed { .. } => f.write_str(
                "the segment is used up and fetching a range failed; status() has the store's last error",
            ),
        }
    }
}

impl core::error::Error for GenerateError {}
