//! Which nodes this process uses.

use std::{
    collections::HashMap,
    sync::{Arc, Condvar, Mutex, MutexGuard},
    thread::Thread,
};

use super::{
    held::{Held, Left},
    lease_files::LeaseFiles,
};
use crate::{
    generator::engine::SharedState,
    sys::{fork::PerProcess, thread::lock},
    value::layout::shape::NodeKey,
};

#[derive(Default)]
pub(super) struct Node {
    /// The node as fixed generators hold it, while there are any.
    pub(super) held: Option<Box<Held>>,
    /// Where the last of them stopped, once they have all gone.
    pub(super) left: Option<Left>,
    /// How many fixed generators are waiting for the leases to move away.
    pub(super) waiting: usize,
    /// The files of each lease on the node. Their lock is taken after the registry's, never before.
    pub(super) leases: Vec<Arc<Mutex<LeaseFiles>>>,
    /// The last tick that may have been used by leases which have left the node.
    pub(super) leased_until: u64,
    /// The word of the isolated generators. It is kept for as long as the process runs.
    pub(super) isolated: Option<SharedState>,
}

#[derive(Default)]
pub(super) struct Table {
    nodes: HashMap<NodeKey, Node>,
    /// The thread that moves the fixed nodes' marks, while it runs.
    pub(super) marker: Option<Thread>,
    pub(super) has_exit_handler: bool,
}

#[derive(Default)]
pub(super) struct Registry {
    pub(super) table: Mutex<Table>,
    pub(super) lease_left: Condvar,
}

impl Registry {
    pub(super) fn get() -> &'static Self {
        static REGISTRY: PerProcess<Registry> = PerProcess::new();
        REGISTRY.get(Self::default)
    }

    pub(super) fn lock() -> MutexGuard<'static, Table> {
        lock(&Self::get().table)
    }
}

impl Table {
    pub(super) fn node(&mut self, key: NodeKey) -> &mut Node {
        self.nodes.entry(key).or_default()
    }

    pub(super) fn all_leases(&self) -> impl Iterator<Item = &Mutex<LeaseFiles>> {
        self.nodes.values().flat_map(|node| &node.leases).map(|files| &**files)
    }

    pub(super) fn all_held(&mut self) -> impl Iterator<Item = &mut Held> {
        self.nodes.values_mut().filter_map(|node| node.held.as_deref_mut())
    }
}
