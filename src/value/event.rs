#![cfg(feature = "std")]

use std::{fmt, ops::RangeInclusive, time::Duration};

use crate::value::error::Error;

/// Something to log or raise an alarm for, passed to [`on_event`](crate::Builder::on_event).
///
/// With neither a handler nor a `tracing` subscriber, all but `Rollback`, `Claimed` and `Recovered`
/// are printed on standard error: at most five of each kind in a minute.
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
    /// The node's record is no longer ours, and the generator has stopped using the node.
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
    /// The store has lost a write that it had acknowledged, so values may have been given out twice.
    /// This needs a person: raise an alarm, and check your data.
    #[non_exhaustive]
    LostWrite {
        /// For a lease, its node.
        node: Option<u64>,
        /// For a segment, its key.
        key: Option<String>,
        /// What may have repeated: for a lease the IDs' times in Unix milliseconds, and for a
        /// segment its values.
        span: RangeInclusive<u64>,
    },
    /// `build` cannot have a node yet and goes on trying, which is raised once for each cause. Or a
    /// segment's next range is waiting for the store's replicas.
    #[non_exhaustive]
    Waiting {
        /// What it is waiting for.
        reason: String,
        /// How much longer it will wait at most.
        limit: Duration,
    },
    /// Something in the set-up may be a mistake that repeats IDs, or the store needs a look.
    #[non_exhaustive]
    Warning {
        /// What it is, and what to do about it.
        message: String,
    },
}

impl Event {
    /// A fixed name for the kind of event, to use as a label: `rollback`, `claimed`,
    /// `renewal_failed`, `lost`, `fetch_failed`, `recovered`, `lost_write`, `waiting` or `warning`.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Rollback { .. } => "rollback",
            Self::Claimed { .. } => "claimed",
            Self::RenewalFailed { .. } => "renewal_failed",
            Self::Lost { .. } => "lost",
            Self::FetchFailed { .. } => "fetch_failed",
            Self::Recovered => "recovered",
            Self::LostWrite { .. } => "lost_write",
            Self::Waiting { .. } => "waiting",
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
            Self::LostWrite { node, key, span } => {
                f.write_str("the store has lost a write: ")?;
                match (node, key) {
                    (Some(node), _) => write!(f, "IDs of node {node} with times from Unix ms")?,
                    (_, key) => {
                        write!(f, "values of {:?} from", key.as_deref().unwrap_or_default())?
                    }
                }
                write!(f, " {} to {} may have repeated", span.start(), span.end())
            }
            Self::Waiting { reason, limit } => {
                write!(f, "waiting for up to {} s: {reason}", limit.as_secs_f64().ceil())
            }
            Self::Warning { message } => f.write_str(message),
        }
    }
}
