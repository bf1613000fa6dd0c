//! A lease's hold on its node. It keeps fixed generators away, and the leases of other stores.

use super::{
    guard::Guard,
    mark::{FIXED, Mark, Running},
    registry::Registry,
};
use crate::{
    error::Error,
    layout::shape::{NodeKey, Shape},
    state::Rules,
    store::envelope::checksum,
};

/// Dropping this says that the lease has left the node.
pub(crate) struct LeasedNode {
    key: NodeKey,
    shape: Shape,
    /// `None` only while this is dropped.
    guard: Option<Guard>,
    /// See `Mark::store`.
    store: u64,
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
    /// Takes the node on this host, for a lease from the store and namespace that have this name. If
    /// another generator stands in the way, says how.
    pub(crate) fn take(
        rules: &Rules,
        node: u64,
        store: &str,
        can_move: bool,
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
        // A mark of our own store's is left to that store, where a repair may have freed the node.
        let store = checksum(store).max(FIXED + 1);
        let is_ahead = |mark: &&Mark| mark.store != store && shape.nearest_tick(mark.last_ms) > now;
        if let Some(mark) = marks.iter().find(is_ahead).filter(|_| !is_shared) {
            return Ok(Err(format!(
                "node {node} may have been used on this host up to {} ms ahead of the clock; {}",
                mark.last_ms - now_ms,
                guard.advice_on_mark()
            )));
        }

        let marked_ms = marks.iter().map(|mark| mark.last_ms).max().unwrap_or(0);
        if !is_shared {
            guard.write(&Mark::new(store, marked_ms, None));
        }
        // Whoever locks first puts its store in the mark, and only leases of that store may join it.
        if !guard.lock_shared() || !guard.is_marked_for(store) {
            return Ok(Err(guard.refusal(node)));
        }
        let marked = shape.nearest_tick(marked_ms);
        let fixed = entry.word.as_ref().map(|word| word.state.word().tick(&word.shape));
        let is_busy = is_shared || marked > now || fixed.is_some() || !entry.leases.is_empty();
        let floor = marked.min(now).max(fixed.unwrap_or(0).min(shape.max_tick()));
        entry.leases.push(can_move);
        let (guard, borrow_ms) = (Some(guard), rules.borrow_ms());
        Ok(Ok(Self { key, shape, guard, store, can_move, borrow_ms, marked_ms, floor, is_busy }))
    }

    /// Notes that the store has granted the node up to `until_ms`. In a rollback, the time that the
    /// generator is using is ahead of the clock.
    pub(crate) fn note_grant(&self, now_ms: u64, in_use_ms: u64, until_ms: u64) {
        let lead_ms = self.borrow_ms.saturating_add(in_use_ms.saturating_sub(now_ms));
        self.write(
            self.marked_ms,
            Some(Running::new(now_ms, until_ms.saturating_sub(now_ms), lead_ms)),
        );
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
            guard.write(&Mark::new(self.store, last_ms, running));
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
