//! The ledger itself: the records, and who is looking at them.

use std::collections::BTreeMap;

use super::owners::Others;
use crate::{
    store::{
        records::{FenceRecord, Lease, SparesRecord, Stored},
        snapshot::{Book, Entry, Snapshot},
    },
    value::{
        error::Error,
        layout::{Layout, shape::Shape},
    },
};

pub(crate) struct Ledger {
    pub(super) namespace: String,
    pub(super) shape: Shape,
    /// Whether other namespaces' nodes play no part.
    pub(super) is_isolated: bool,
    pub(super) snapshot: Snapshot,
    pub(super) others: Others,
}

impl Ledger {
    /// Fails if damage hides which IDs another namespace makes.
    pub(crate) fn new(
        mut snapshot: Snapshot,
        namespace: &str,
        shape: Shape,
        is_isolated: bool,
    ) -> Result<Self, Error> {
        snapshot.namespaces.entry(namespace.to_owned()).or_default();
        let others = match is_isolated {
            true => Others::none(shape),
            false => Others::of(&snapshot, namespace, shape)?,
        };
        Ok(Self { namespace: namespace.to_owned(), shape, is_isolated, snapshot, others })
    }

    /// Adds the nodes, each with its layout, on which the store's own database makes IDs.
    pub(crate) fn add_functions(&mut self, functions: &[(Layout, u64)]) {
        functions.iter().for_each(|(layout, node)| self.others.add_function(&layout.shape, *node));
    }

    /// The namespace's own records.
    pub(crate) fn book(&self) -> &Book {
        &self.snapshot.namespaces[&self.namespace]
    }

    /// The node's lease in this namespace, unless it has none or that is damaged.
    pub(crate) fn lease(&self, node: u64) -> Option<&Stored<Lease>> {
        self.book().leases.get(&node)?.as_ref().ok()
    }

    /// The leases of the namespace's spares.
    pub(super) fn spare_entries(&self) -> Option<&BTreeMap<u64, Entry<Lease>>> {
        self.snapshot.spares.get(&SparesRecord::namespace(&self.namespace))
    }

    pub(super) fn fence(&self) -> Option<&Entry<FenceRecord>> {
        self.snapshot.fences.get(&self.namespace)
    }
}
