//! Choosing a node that nobody is using. A wrong choice costs a wait, and never repeats an ID.

use std::{collections::BTreeSet, ops::RangeInclusive};

use super::record::Lease;
use crate::layout::shape::Shape;

/// When the ticks after a lease's last begin.
pub(super) fn free_from_ms(shape: &Shape, lease: &Lease) -> u64 {
    shape.start_ms(shape.nearest_tick(lease.until_unix_ms) + 1)
}

/// One of the lowest `breadth` free nodes. `taken` has those that are not free, in any order.
///
/// Taking low nodes keeps the records few. The breadth grows with each conflict, so that a crowd
/// of claimants spreads out.
pub(super) fn choose(
    nodes: &RangeInclusive<u64>,
    taken: impl Iterator<Item = u64>,
    breadth: u64,
    random: u64,
) -> Option<u64> {
    let taken: BTreeSet<u64> = taken.filter(|node| nodes.contains(node)).collect();
    let free = nodes.end() - nodes.start() + 1 - taken.len() as u64;
    let nth = random.checked_rem(free.min(breadth))?;
    // Each taken node at or below the candidate pushes it up by one.
    Some(taken.iter().fold(nodes.start() + nth, |node, &taken| node + u64::from(taken <= node)))
}
