//! A lease's hold on its node. It keeps fixed generators away, and the leases of other stores.

use super::{
    guard::Guard,
    mark::{Mark, Running},
    registry::Registry,
};
use crate::{
    error::Error,
    layout::shape::{NodeKey, Shape},
    state::Rules,
};

/// A lease waits for a mark that is ahead of the clock by less than this.
const SOON_MS: u64 = 60_000;

/// Dropping this says that the lease has left the node.
pub(crate) struct LeasedNode {
    key: NodeKey,
    shape: Shape,
    /// `None` only while this is dropped.
    guard: Option<Guard>,
    can_move: bool,
    borrow_ms: u64,
    /// The latest time in the marks that earlier holders have left.
    marked_ms: u64,
    /// The last tick that others on this host may have used, and that the store does not know of.
    pub(crate) floor: u64,
    /// Whether another generator on this host may come back to the node. A lease that has a choice
    /// takes another.
    pub(crate) is_busy: bool,
}

impl LeasedNode {
    /// Takes the node on this host. If another generator stands in the way, says how. `is_own` says
    /// that the same holder has the node already, and is claiming it again.
    pub(crate) fn take(
        rules: &Rules,
        node: u64,
        can_move: bool,
        is_own: bool,
        clock: impl Fn() -> u64,
    ) -> Result<Result<Self, String>, Error> {
        let (shape, key) = (rules.shape, rules.shape.key(rules.shape.node_bits(node)));
        let mut nodes = Registry::nodes();
        let entry = nodes.entry(key).or_default();
        if entry.fixed > 0 || entry.waiting > 0 {
            return Ok(Err(format!("node {node} is in use in this process, as a fixed node")));
        }
        let guard = Guard::open(key)?;
        let marks = guard.lock_alone(&clock);
        let (is_shared, now_ms) = (marks.is_none(), clock());
        let (marks, now) = (marks.unwrap_or_else(|| guard.marks()), shape.nearest_tick(now_ms));
        // Our store says that the node is free, so a lease that is running here has another store.
        // Only one that has run out, as when its process is stopped, does not count.
        let has_run_out = || marks.iter().any(|mark| mark.has_run_out(now_ms));
        if (is_shared && !is_own && !has_run_out()) || !guard.lock_shared() {
            return Ok(Err(guard.refusal(node)));
        }
        // A lease's mark that is far ahead is left to the store, where a repair may have freed the node.
        let is_ahead = |mark: &&Mark| {
            shape.nearest_tick(mark.last_ms) > now
                && (mark.is_fixed || mark.last_ms - now_ms < SOON_MS)
        };
        if let Some(mark) = marks.iter().filter(|_| !is_own).find(is_ahead) {
            return Ok(Err(format!(
                "node {node} may have been used on this host up to {} ms ahead of the clock; {}",
                mark.last_ms - now_ms,
                guard.advice_on_mark()
            )));
        }

        let marked_ms = marks.iter().map(|mark| mark.last_ms).max().unwrap_or(0);
        let marked = shape.nearest_tick(marked_ms);
        let fixed = entry.word.as_ref().map(|word| word.state.word().tick(&word.shape));
        let is_busy = is_shared || marked > now || fixed.is_some() || !entry.leases.is_empty();
        let floor = marked.min(now).max(fixed.unwrap_or(0).min(shape.max_tick()));
        entry.leases.push(can_move);
        let (guard, borrow_ms) = (Some(guard), rules.borrow_ms());
        Ok(Ok(Self { key, shape, guard, can_move, borrow_ms, marked_ms, floor, is_busy }))
    }

    /// Notes that the store has granted the node up to `until_ms`.
    pub(crate) fn note_grant(&self, now_ms: u64, until_ms: u64) {
        let running = Running::new(now_ms, until_ms.saturating_sub(now_ms), self.borrow_ms);
        self.write(self.marked_ms, Some(running));
    }

    /// Whether a fixed generator in this process is waiting for the lease to move away.
    pub(crate) fn is_wanted(&self) -> bool {
        self.can_move && Registry::nodes()[&self.key].waiting > 0
    }

    /// Leaves a node on which ticks up to `last_tick` were used.
    pub(crate) fn leave(self, last_tick: u64) {
        self.write(self.marked_ms.max(self.shape.start_ms(last_tick)), None);
        let mut nodes = Registry::nodes();
        let node = nodes.entry(self.key).or_default();
        node.leased_until = node.leased_until.max(Some(last_tick));
    }

    fn write(&self, last_ms: u64, running: Option<Running>) {
        if let Some(guard) = &self.guard {
            guard.write(&Mark::new(false, last_ms, running));
        }
    }
}

impl Drop for LeasedNode {
    fn drop(&mut self) {
        let guard = self.guard.take();
        // If the lease's thread dies, the generator still uses the node until its grant ends.
        if std::thread::panicking() {
            return std::mem::forget(guard);
        }
        // The lock ends first, since a fixed generator that is woken below takes it at once.
        drop(guard);
        let mut nodes = Registry::nodes();
        let leases = &mut nodes.entry(self.key).or_default().leases;
        if let Some(at) = leases.iter().position(|&can_move| can_move == self.can_move) {
            leases.swap_remove(at);
        }
        Registry::get().lease_left.notify_all();
    }
}
