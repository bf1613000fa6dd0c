//! Which node is polite to take. Uniqueness does not rest on this.

use std::ops::RangeInclusive;

use super::record::Lease;
use crate::layout::shape::Shape;

/// When the ticks after a lease's last begin.
pub(super) fn free_from_ms(shape: &Shape, lease: &Lease) -> u64 {
    shape.start_ms(shape.nearest_tick(lease.until_unix_ms) + 1)
}

/// One of the lowest `breadth` free nodes. `leases` are those of `nodes`, in order.
///
/// Taking low nodes keeps the records few. The breadth grows with each conflict, so that a crowd
/// of claimants spreads out.
pub(super) fn choose(
    shape: &Shape,
    nodes: &RangeInclusive<u64>,
    leases: &[(Lease, u64)],
    now_ms: u64,
    breadth: u64,
    random: u64,
) -> Option<u64> {
    let held: Vec<u64> = leases
        .iter()
        .filter(|(lease, _)| free_from_ms(shape, lease) > now_ms)
        .map(|(lease, _)| lease.node)
        .collect();
    let free = (nodes.end() - nodes.start() + 1).saturating_sub(held.len() as u64);
    let nth = random.checked_rem(free.min(breadth))?;
    Some(held.iter().fold(nodes.start() + nth, |node, &held| node + u64::from(held <= node)))
}
