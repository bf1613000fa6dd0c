//! Which nodes belong to other namespaces, so that those of one store never make the same IDs.
//!
//! Before a node's first lease, a record in the namespace `_owners` names its owner. A lease record in
//! another namespace counts as well, since a build without owners may have written it. A namespace
//! gives a node up by leaving it out of its range of nodes.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    store::{
        codec::damaged,
        records::{OwnerRecord, TermsRecord},
        snapshot::{Book, Snapshot},
    },
    value::{error::Error, layout::shape::Shape},
};

/// Nodes of any layout, found by the node of ours that can make the same IDs. The outer key has the bits
/// that separate such a node from ours, and the inner key has what those bits are.
type ByBits<T> = BTreeMap<u64, BTreeMap<u64, T>>;

/// Who else has, or has had, the nodes of one layout.
pub(super) struct Others {
    shape: Shape,
    /// The names of the namespaces that have them.
    rivals: ByBits<String>,
    /// Those that other namespaces have given up, with the time until which they were used.
    given_up: ByBits<u64>,
    functions: ByBits<()>,
}

impl Others {
    pub(super) fn none(shape: Shape) -> Self {
        Self { shape, rivals: ByBits::new(), given_up: ByBits::new(), functions: ByBits::new() }
    }

    pub(super) fn of(snapshot: &Snapshot, ours: &str, shape: Shape) -> Result<Self, Error> {
        let mut others = Self::none(shape);
        let mut owned = BTreeSet::new();
        for owner in snapshot.owners.values().flatten() {
            let OwnerRecord { layout, node, namespace } = &owner.value;
            let terms = snapshot.namespaces.get(namespace).and_then(Book::known_terms);
            owned.insert((&**namespace, *node));
            if namespace != ours && terms.is_none_or(|terms| terms.nodes.contains(node)) {
                others.add_rival(&layout.shape, *node, namespace);
            }
        }
        for (name, book) in snapshot.namespaces.iter().filter(|(name, _)| *name != ours) {
            match book.known_terms() {
                Some(terms) => others.add_leases(name, terms, book),
                None => check_all_are_owned(name, book, &owned)?,
            }
        }
        Ok(others)
    }

    fn add_leases(&mut self, name: &str, terms: &TermsRecord, book: &Book) {
        let theirs = &terms.layout.shape;
        for (&node, entry) in &book.leases {
            match entry.as_ref().map(|stored| &stored.value) {
                // An isolated lease may have replaced the record of one that was not.
                Ok(lease)
                    if (lease.released || lease.is_isolated) && !terms.nodes.contains(&node) =>
                {
                    if let Some(until_ms) = place(&mut self.given_up, &self.shape, theirs, node) {
                        *until_ms = lease.until_unix_ms.max(*until_ms);
                    }
                }
                Ok(lease) if lease.is_isolated => {}
                _ => self.add_rival(theirs, node, name),
            }
        }
    }

    fn add_rival(&mut self, theirs: &Shape, node: u64, namespace: &str) {
        if let Some(rival) = place(&mut self.rivals, &self.shape, theirs, node) {
            namespace.clone_into(rival);
        }
    }

    pub(super) fn add_function(&mut self, theirs: &Shape, node: u64) {
        place(&mut self.functions, &self.shape, theirs, node);
    }

    /// Another namespace that can make the same IDs as we would on this node.
    pub(super) fn rival(&self, node: u64) -> Option<&str> {
        self.find(&self.rivals, node).next().map(String::as_str)
    }

    /// No namespace that has given this node up has used it for a later time.
    pub(super) fn given_up_ms(&self, node: u64) -> u64 {
        self.find(&self.given_up, node).copied().max().unwrap_or(0)
    }

    pub(super) fn has_function(&self, node: u64) -> bool {
        self.find(&self.functions, node).next().is_some()
    }

    fn find<'a, T>(&self, all: &'a ByBits<T>, node: u64) -> impl Iterator<Item = &'a T> {
        let bits = self.shape.node_bits(node);
        all.iter().filter_map(move |(mask, nodes)| nodes.get(&(bits & mask)))
    }
}

/// Where to note another layout's node, if it can make the same IDs as one of ours.
fn place<'a, T: Default>(
    all: &'a mut ByBits<T>,
    ours: &Shape,
    theirs: &Shape,
    node: u64,
) -> Option<&'a mut T> {
    let mask = ours.bits_that_separate(theirs)?;
    Some(all.entry(mask).or_default().entry(theirs.node_bits(node) & mask).or_default())
}

/// Without a namespace's terms, only a node's owner record shows which IDs a lease there makes. So
/// this fails if a node that may be in use has none.
fn check_all_are_owned(
    name: &str,
    book: &Book,
    owned: &BTreeSet<(&str, u64)>,
) -> Result<(), Error> {
    for (&node, entry) in &book.leases {
        let is_unused = entry.as_ref().is_ok_and(|it| it.value.is_isolated || it.value.released);
        if !is_unused && !owned.contains(&(name, node)) {
            let terms = TermsRecord::at(name);
            return Err(damaged(format_args!(
                "{terms}, which says which IDs its node {node} makes,"
            )));
        }
    }
    Ok(())
}
