//! Which nodes this process uses, so that its own generators do not repeat each other's IDs.
//!
//! Generators on the same fixed node share one word, which is kept for as long as the process runs.
//! A lease has a word of its own. So it avoids the fixed nodes, and moves to another node if a
//! fixed generator comes later and wants the one that it holds.

use std::{
    collections::HashMap,
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

use super::{SharedState, share};
use crate::{
    error::Error,
    layout::shape::Shape,
    state::{Grant, State, Word},
    sys::{fork::PerProcess, thread::lock},
};

/// How long a fixed generator waits for a lease to move off its node.
const MOVE_TIMEOUT: Duration = Duration::from_secs(10);

/// What decides which IDs a node makes. Layouts that differ only in what they call the other bits,
/// or in how many time bits they have, make the same IDs and so have the same key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    node_bits: u64,
    seq_mask: u64,
    time_shift: u32,
    epoch_ms: u64,
    tick_ms: u64,
}

impl Key {
    fn new(shape: &Shape, node_bits: u64) -> Self {
        let Shape { seq_mask, epoch_ms, tick_ms, .. } = *shape;
        Self {
            node_bits,
            seq_mask,
            time_shift: shape.time_mask.trailing_zeros(),
            epoch_ms,
            tick_ms,
        }
    }
}

/// Whether a lease can leave its node to a fixed generator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tenure {
    /// It can move to another node.
    Movable,
    /// It chose the node itself, but its layout does not allow a change of node.
    ForLife,
    /// The user asked for this very node.
    Pinned,
}

#[derive(Default)]
struct Node {
    /// The word of the fixed generators, once there has been one.
    fixed: Option<SharedState>,
    leases: Vec<Tenure>,
    /// How many fixed generators are waiting for the leases to move away.
    waiting: usize,
    /// The last tick that may have been used by leases which have left the node.
    leased_until: Option<u64>,
}

#[derive(Default)]
struct Registry {
    nodes: Mutex<HashMap<Key, Node>>,
    lease_left: Condvar,
}

fn registry() -> &'static Registry {
    static REGISTRY: PerProcess<Registry> = PerProcess::new();
    REGISTRY.get(Registry::default)
}

/// A fixed generator's share in its node.
pub(crate) struct Joined {
    pub(crate) state: SharedState,
    /// See `Rules::overflow_mask`.
    pub(crate) overflow_mask: u64,
    /// Whether a lease in this process is pinned to the same node.
    pub(crate) is_also_leased: bool,
}

/// Gives the word of a fixed node. A new word starts with `tick` used up.
pub(crate) fn join(shape: &Shape, node_bits: u64, tick: u64) -> Result<Joined, Error> {
    let (Registry { nodes, lease_left }, key) = (registry(), Key::new(shape, node_bits));
    let mut nodes = lock(nodes);
    nodes.entry(key).or_default().waiting += 1;
    let waited = lease_left
        .wait_timeout_while(nodes, MOVE_TIMEOUT, |all| all[&key].leases.contains(&Tenure::Movable));
    let mut nodes = waited.unwrap_or_else(PoisonError::into_inner).0;
    let node = nodes.entry(key).or_default();
    node.waiting -= 1;
    if node.leases.iter().any(|&tenure| tenure != Tenure::Pinned) {
        return Err(Error::config(format_args!(
            "node {} is leased by another generator in this process, which cannot move to another; \
             keep the fixed nodes out of its .nodes(..)",
            shape.node(node_bits)
        )));
    }

    let word = Word::used_up(shape, node_bits, tick);
    let state = node.fixed.get_or_insert_with(|| share(State::new(shape, word, Grant::UNLIMITED)));
    let widest = widest(shape, node_bits);
    if let Some(tick) = node.leased_until.take() {
        state.skip_to(&widest, node_bits, tick);
    }
    Ok(Joined {
        state: state.clone(),
        overflow_mask: widest.time_mask & !shape.time_mask,
        is_also_leased: !node.leases.is_empty(),
    })
}

/// The shape with the most time bits that can share this node's word. Its time reaches up to the
/// first node bit that is set, or to the top.
fn widest(shape: &Shape, node_bits: u64) -> Shape {
    let from_time_up = u64::MAX << shape.time_mask.trailing_zeros();
    let above = node_bits & from_time_up;
    Shape { time_mask: from_time_up & above.wrapping_sub(1) & !above, ..*shape }
}

/// The nodes that fixed generators in this process use, have used or are waiting for.
pub(crate) fn fixed_nodes(shape: &Shape) -> Vec<u64> {
    let is_fixed = |(key, node): &(&Key, &Node)| {
        **key == Key::new(shape, key.node_bits & shape.node_mask)
            && (node.fixed.is_some() || node.waiting > 0)
    };
    let nodes = lock(&registry().nodes);
    nodes.iter().filter(is_fixed).map(|(key, _)| shape.node(key.node_bits)).collect()
}

/// A lease's entry in the registry. Dropping it says that the lease has left the node.
pub(crate) struct LeasedNode {
    key: Key,
    tenure: Tenure,
}

/// What fixed generators have done on a node.
#[derive(Clone, Copy)]
pub(crate) struct FixedUse {
    pub(crate) last_tick: u64,
    /// Whether one of them still exists.
    pub(crate) is_alive: bool,
}

impl LeasedNode {
    /// Gives `None` if the lease chose this node, and a fixed generator has taken it meanwhile.
    pub(crate) fn new(shape: &Shape, node_bits: u64, tenure: Tenure) -> Option<Self> {
        let key = Key::new(shape, node_bits);
        let mut nodes = lock(&registry().nodes);
        let node = nodes.entry(key).or_default();
        if tenure != Tenure::Pinned && (node.fixed.is_some() || node.waiting > 0) {
            return None;
        }
        node.leases.push(tenure);
        Some(Self { key, tenure })
    }

    pub(crate) fn tenure(&self) -> Tenure {
        self.tenure
    }

    /// Whether a fixed generator is waiting for the lease to move away.
    pub(crate) fn is_wanted(&self) -> bool {
        self.tenure == Tenure::Movable && lock(&registry().nodes)[&self.key].waiting > 0
    }

    pub(crate) fn fixed_use(&self, shape: &Shape) -> Option<FixedUse> {
        let nodes = lock(&registry().nodes);
        let state = nodes[&self.key].fixed.as_ref()?;
        let tick = state.word().tick(&widest(shape, self.key.node_bits));
        let is_alive = SharedState::strong_count(state) > 1;
        Some(FixedUse { last_tick: tick.min(shape.max_tick()), is_alive })
    }

    /// Leaves a node on which ticks up to `last_tick` were used.
    pub(crate) fn leave(self, last_tick: u64) {
        let record = |node: &mut Node| node.leased_until = node.leased_until.max(Some(last_tick));
        lock(&registry().nodes).entry(self.key).and_modify(record);
    }
}

impl Drop for LeasedNode {
    fn drop(&mut self) {
        // If the lease's thread dies, the generator still uses the node until its grant ends.
        if std::thread::panicking() {
            return;
        }
        let mut nodes = lock(&registry().nodes);
        let node = nodes.entry(self.key).or_default();
        if let Some(at) = node.leases.iter().position(|&tenure| tenure == self.tenure) {
            node.leases.swap_remove(at);
        }
        registry().lease_left.notify_all();
    }
}
