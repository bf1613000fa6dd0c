//! What a generator says about itself.
#![cfg(feature = "std")]

use std::time::Duration;

use super::Generator;
use crate::{generator::observer::Count, value::error::Error};

/// A generator's state at one moment, from [`Generator::status`].
///
/// The counts run from when the generator was built, and cover its clones and `Local`s.
///
/// ```
/// let status = rimeid::Generator::new(rimeid::Layout::DEFAULT, 7)?.status();
/// assert_eq!((status.node, status.ready, status.rollbacks), (7, true, 0));
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The node in use.
    pub node: u64,
    /// The answer for a readiness probe. It is true if `next_id` would give an ID now, and a lease
    /// has at least a third of its horizon left.
    pub ready: bool,
    /// How far the last ID's time is ahead of the wall clock, after a rollback or by borrowing.
    pub lead: Duration,
    /// How often the wall clock was seen to go back.
    pub rollbacks: u64,
    /// How often a try found its tick full.
    pub full_ticks: u64,
    /// How often a try failed for any other reason.
    pub refusals: u64,
    /// How long IDs can still be made if the lease is never renewed. `None` without a store.
    pub lease_left: Option<Duration>,
    /// Why the latest try at renewing the lease failed, if it did or is overdue. On a fixed node, why
    /// the host guard's files cannot be used.
    pub store_error: Option<Error>,
}

impl Generator {
    /// The node, the lead over the clock, the counts and the state of the lease.
    pub fn status(&self) -> Status {
        let engine = &self.engine;
        let is_usable = engine.check_usable().is_ok();
        let unless_closed = |duration| if is_usable { duration } else { Duration::ZERO };
        // A forked child must not touch the hold's lock.
        let hold = self.hold.as_ref().filter(|_| is_usable);
        Status {
            node: engine.node(),
            ready: engine.is_ready(hold.and_then(|hold| hold.horizon())),
            lead: unless_closed(engine.lead()),
            rollbacks: engine.count(Count::Rollbacks),
            full_ticks: engine.count(Count::FullTicks),
            refusals: engine.count(Count::Refusals),
            lease_left: self.is_leased().then(|| unless_closed(engine.grant_left())),
            store_error: hold.and_then(|hold| hold.error()),
        }
    }
}
