//! Which nodes this process uses.

use std::{
    collections::HashMap,
    sync::{Condvar, Mutex, MutexGuard, atomic::AtomicBool},
    time::Instant,
};

use super::{guard::Guard, mark::Mark};
use crate::{
    engine::SharedState,
    layout::shape::{NodeKey, Shape},
    sys::{fork::PerProcess, thread::lock},
};

pub(super) type Nodes = HashMap<NodeKey, Node>;

#[derive(Default)]
pub(super) struct Node {
    /// The word of the fixed generators, once there has been one. It is kept for as long as the
    /// process runs.
    pub(super) word: Option<FixedWord>,
    /// How many fixed generators hold the node. They share the guard, and the last one drops it.
    pub(super) fixed: usize,
    pub(super) guard: Option<Guard>,
    /// What their clock read when the mark was last set by it, and when that was.
    pub(super) reading: Option<(u64, Instant)>,
    /// How many fixed generators are waiting for the leases to move away.
    pub(super) waiting: usize,
    /// For each lease on the node, whether it can move to another.
    pub(super) leases: Vec<bool>,
    /// The last tick that may have been used by leases which have left the node.
    pub(super) leased_until: Option<u64>,
}

/// What the fixed generators on a node share.
pub(super) struct FixedWord {
    pub(super) state: SharedState,
    /// The shape with the most time bits that can use this word.
    pub(super) shape: Shape,
    /// The most that any of the generators may borrow, and may extend through a rollback.
    pub(super) borrow_ms: u64,
    pub(super) extend_ms: u64,
    /// The mark that this process wrote last. If the file still has it, nobody has come between.
    pub(super) mark: Option<Mark>,
}

#[derive(Default)]
pub(super) struct Registry {
    nodes: Mutex<Nodes>,
    pub(super) lease_left: Condvar,
    /// Whether the thread that rewrites the marks is running.
    pub(super) is_refreshing: AtomicBool,
}

impl Registry {
    pub(super) fn get() -> &'static Self {
        static REGISTRY: PerProcess<Registry> = PerProcess::new();
        REGISTRY.get(Self::default)
    }

    pub(super) fn nodes() -> MutexGuard<'static, Nodes> {
        lock(&Self::get().nodes)
    }
}
