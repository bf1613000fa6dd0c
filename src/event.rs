#![cfg(feature = "std")]

use std::{fmt, time::Duration};

use crate::error::Error;

/// Something to log or raise an alarm for, passed to [`on_event`](crate::Builder::on_event).
///
/// ```
/// use rimeid::{Event, Generator, Layout, ManualClock};
///
/// let (sender, events) = std::sync::mpsc::channel();
/// let clock = ManualClock::new(1_700_000_000_000);
/// let ids = Generator::builder(Layout::DEFAULT)
///     .node(1)
///     .clock(clock.clone())
///     .on_event(move |event| drop(sender.send(event.clone())))
///     .build()?;
///
/// clock.set(1_699_999_999_750);
/// ids.next_id()?;
/// assert!(matches!(events.try_recv(), Ok(Event::Rollback { by, .. }) if by.as_millis() == 250));
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The wall clock went back. Raised once for each step that a call sees, whatever the policy.
    #[non_exhaustive]
    Rollback {
        /// How much earlier it reads than at the reading before.
        by: Duration,
    },
    /// A node was leased.
    #[non_exhaustive]
    Claimed {
        /// The node.
        node: u64,
    },
    /// A lease could not be renewed or replaced. It will be tried again.
    #[non_exhaustive]
    RenewalFailed {
        /// Why.
        error: Error,
    },
    /// The lease ran out, and another holder has taken the node.
    #[non_exhaustive]
    Lost {
        /// The node.
        node: u64,
    },
    /// A segment could not fetch its next range.
    #[non_exhaustive]
    FetchFailed {
        /// The segment's key.
        key: String,
        /// Why.
        error: Error,
    },
    /// The lease or the segment works again after a failure or a loss.
    #[non_exhaustive]
    Recovered,
    /// Something in the set-up is allowed, but may be a mistake that repeats IDs.
    #[non_exhaustive]
    Warning {
        /// What it is, and what to do about it.
        message: String,
    },
}

impl Event {
    /// A fixed name for the kind of event, to use as a label: `rollback`, `claimed`,
    /// `renewal_failed`, `lost`, `fetch_failed`, `recovered` or `warning`.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Rollback { .. } => "rollback",
            Self::Claimed { .. } => "claimed",
            Self::RenewalFailed { .. } => "renewal_failed",
            Self::Lost { .. } => "lost",
            Self::FetchFailed { .. } => "fetch_failed",
            Self::Recovered => "recovered",
            Self::Warning { .. } => "warning",
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rollback { by } => write!(f, "the clock went back by {} ms", by.as_millis()),
            Self::Claimed { node } => write!(f, "claimed node {node}"),
            Self::RenewalFailed { error } => write!(f, "could not renew the lease: {error}"),
            Self::Lost { node } => write!(f, "lost node {node} to another holder"),
            Self::FetchFailed { key, error } => {
                write!(f, "could not fetch a range for {key:?}: {error}")
            }
            Self::Recovered => f.write_str("recovered"),
            Self::Warning { message } => f.write_str(message),
        }
    }
}
