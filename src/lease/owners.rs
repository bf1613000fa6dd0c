//! Which namespace a node belongs to, so that the namespaces of one store never make the same IDs.
//!
//! Before a node's first lease, a record in the namespace `_owners` names its owner. A lease record in
//! another namespace counts as well, since a build without owners may have written it. A namespace
//! gives a node up by leaving it out of its range of nodes.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use super::{
    namespace::{self, TermsRecord},
    terms::Terms,
};
use crate::{
    error::Error,
    layout::{Layout, shape::Shape},
    store::{
        Backend, Record, Store,
        envelope::{self, field},
        lease::Lease,
        names,
    },
};

const NAMESPACE: &str = "_owners";

struct OwnerRecord {
    layout: Layout,
    node: u64,
    namespace: String,
}

/// What a store said about its nodes' owners, as far as it concerns one namespace.
pub(crate) struct Owners {
    shape: Shape,
    /// The nodes of other namespaces. The outer key has the bits that separate such a node from
    /// ours, and the inner key has what those bits are.
    rivals: BTreeMap<u64, BTreeMap<u64, String>>,
    /// The owners' records by key, each with whether it is ours.
    records: BTreeMap<String, (Record, bool)>,
    /// The keys whose records cannot be read.
    damaged: BTreeSet<String>,
    /// The nodes that other namespaces have given up. Each has the two keys of a rival, and the time
    /// until which it was used.
    given_up: Vec<(u64, u64, u64)>,
}

impl Owners {
    /// For an isolated generator this reads nothing, and finds no rival.
    pub(crate) fn read(terms: &Terms) -> Result<Self, Error> {
        match terms.is_isolated {
            true => Ok(Self::none(terms.layout.shape)),
            false => Self::of(&terms.store, &terms.namespace, terms.layout.shape),
        }
    }

    fn none(shape: Shape) -> Self {
        let (rivals, records, damaged, given_up) = Default::default();
        Self { shape, rivals, records, damaged, given_up }
    }

    /// As the namespace `ours` sees them.
    pub(crate) fn of(store: &Store, ours: &str, shape: Shape) -> Result<Self, Error> {
        let mut owners = Self::none(shape);
        // The owners are read first, so that the terms are no older than they are.
        let (records, mut others) = (store.list(NAMESPACE)?, BTreeMap::new());
        for (name, record) in store.find_in_all(namespace::KEY)?.unwrap_or_default() {
            if name != *ours && names::check("namespace", &name).is_ok() {
                others.insert(name.clone(), TermsRecord::decode(&name, &record.value).ok());
            }
        }
        let mut owned = BTreeSet::new();
        for (key, record) in records {
            let owner = store.unless_damaged(OwnerRecord::decode(&key, &record.value))?;
            let Some(OwnerRecord { layout, node, namespace }) = owner else {
                owners.damaged.insert(key);
                continue;
            };
            owners.records.insert(key, (record, namespace == *ours));
            owned.insert((namespace.clone(), node));
            if namespace == *ours || shape.bits_that_separate(&layout.shape).is_none() {
                continue;
            }
            // A back end that cannot list its namespaces has named none of them above.
            let theirs = match others.entry(namespace.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(TermsRecord::of_other(store, &namespace)?),
            };
            if theirs.as_ref().is_none_or(|theirs| theirs.nodes.contains(&node)) {
                owners.add_rival(&layout.shape, node, &namespace);
            }
        }
        for (name, theirs) in others {
            match theirs {
                Some(theirs) if shape.bits_that_separate(&theirs.layout.shape).is_none() => {}
                Some(theirs) => owners.add_leases(&name, &theirs, store.list(&name)?),
                None => check_all_are_owned(store, &name, &owned)?,
            }
        }
        Ok(owners)
    }

    fn add_leases(&mut self, name: &str, theirs: &TermsRecord, records: Vec<(String, Record)>) {
        for (key, record) in records {
            let Ok(node) = key.parse() else { continue };
            match Lease::decode(name, &key, &record) {
                Ok(lease) if lease.is_isolated => {}
                Ok(lease) if lease.released && !theirs.nodes.contains(&node) => {
                    let shape = &theirs.layout.shape;
                    let mask = self.shape.bits_that_separate(shape).unwrap_or(0);
                    self.given_up.push((mask, shape.node_bits(node) & mask, lease.until_unix_ms));
                }
                _ => self.add_rival(&theirs.layout.shape, node, name),
            }
        }
    }

    fn add_rival(&mut self, theirs: &Shape, node: u64, namespace: &str) {
        if let Some(mask) = self.shape.bits_that_separate(theirs) {
            let nodes = self.rivals.entry(mask).or_default();
            nodes.insert(theirs.node_bits(node) & mask, namespace.to_owned());
        }
    }

    /// Another namespace that can make the same IDs as we would on this node.
    pub(crate) fn rival(&self, node: u64) -> Option<&str> {
        let bits = self.shape.node_bits(node);
        self.rivals.iter().find_map(|(mask, nodes)| Some(nodes.get(&(bits & mask))?.as_str()))
    }

    /// No other namespace has used a node that it has given up for any later time.
    pub(super) fn given_up_ms(&self) -> u64 {
        self.given_up.iter().map(|(.., until_ms)| *until_ms).max().unwrap_or(0)
    }

    /// The same, for the nodes that can make the same IDs as this one.
    pub(crate) fn given_up_on(&self, node: u64) -> u64 {
        let ours = self.shape.node_bits(node);
        let same = self.given_up.iter().filter(|(mask, bits, _)| ours & mask == *bits);
        same.map(|(.., until_ms)| *until_ms).max().unwrap_or(0)
    }

    /// Whether the record that names this node's owner cannot be read.
    pub(crate) fn is_damaged(&self, node: u64) -> bool {
        !self.damaged.is_empty() && self.damaged.contains(&self.key(node))
    }

    fn key(&self, node: u64) -> String {
        self.shape.key(self.shape.node_bits(node)).to_string()
    }

    /// Makes a node that has no [`rival`](Self::rival) ours. `false` means that another writer came
    /// first. `has_lease` says that our namespace has been through this for the node before.
    pub(crate) fn acquire(&self, terms: &Terms, node: u64, has_lease: bool) -> Result<bool, Error> {
        // A damaged record keeps every claim off the node, so its holder can go on.
        if terms.is_isolated || self.is_damaged(node) {
            return Ok(true);
        }
        let key = self.key(node);
        match self.records.get(&key) {
            Some((_, true)) if has_lease => return Ok(true),
            Some((_, true)) => {}
            found => {
                let (layout, namespace) = (terms.layout.canonical(), terms.namespace.clone());
                let value = OwnerRecord { layout, node, namespace }.encode();
                let given_up = found.map(|(record, _)| record);
                if terms.store.compare_and_set(NAMESPACE, &key, given_up, &value)?.is_none() {
                    return Ok(false);
                }
            }
        }
        // A node of another layout has another key, so no compare-and-set decides between the two.
        // Each side writes first and reads afterwards, and so at least one sees the other.
        Ok(Self::read(terms)?.rival(node).is_none())
    }
}

/// Without a namespace's terms, only a node's owner record shows which IDs a lease there makes. So
/// this fails if a node that may be in use has none.
fn check_all_are_owned(
    store: &Store,
    name: &str,
    owned: &BTreeSet<(String, u64)>,
) -> Result<(), Error> {
    for (key, record) in store.list(name)? {
        let Ok(node) = key.parse() else { continue };
        let is_unused =
            Lease::decode(name, &key, &record).is_ok_and(|it| it.is_isolated || it.released);
        if !is_unused && !owned.contains(&(name.to_owned(), node)) {
            return Err(envelope::damaged(format_args!(
                "the record {:?} of namespace {name:?}, which says which IDs its node {node} makes,",
                namespace::KEY
            )));
        }
    }
    Ok(())
}

/// Tells the nodes on which the store's own database makes IDs. A migration may have installed the
/// function before there was a store to reserve its node in.
pub(crate) fn used_by_database(terms: &Terms) -> Result<impl Fn(u64) -> bool + use<>, Error> {
    let mut owners = Owners::none(terms.layout.shape);
    for (layout, node) in if terms.is_isolated { Vec::new() } else { terms.store.own_nodes()? } {
        owners.add_rival(&layout.shape, node, "");
    }
    Ok(move |node| owners.rival(node).is_some())
}

impl OwnerRecord {
    fn encode(&self) -> String {
        let Self { layout, node, namespace } = self;
        envelope::wrap("owner", format_args!("layout={layout} node={node} namespace={namespace}"))
    }

    fn decode(key: &str, value: &str) -> Result<Self, Error> {
        let place = format_args!("the record {key:?} in {NAMESPACE:?}");
        envelope::open("owner", value, place, |mut body| {
            let (layout, node) = (field(&mut body, "layout")?, field(&mut body, "node")?);
            Some(Self { layout, node, namespace: body.strip_prefix("namespace=")?.to_owned() })
        })
    }
}
