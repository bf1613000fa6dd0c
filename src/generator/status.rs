use std::time::Duration;

use crate::error::Error;

/// A generator's state at one moment, from [`Generator::status`](crate::Generator::status).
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
    /// The answer for a readiness probe. It is false if the generator is closed, if the clock is
    /// out of range or further behind than the policy allows, or if a lease has less than a third
    /// of its horizon left.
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
    /// Why the latest try at renewing the lease failed, if it did or is overdue.
    pub store_error: Option<Error>,
}
