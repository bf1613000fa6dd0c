//! The record that ties a namespace to one layout and one range of nodes.

use std::{fmt, ops::RangeInclusive};

use super::terms::Terms;
use crate::{
    error::{Error, ErrorKind},
    layout::Layout,
    store::{
        Backend, Record, Store,
        envelope::{self, field},
    },
};

/// Nodes have numbers for keys, so this is free.
pub(crate) const KEY: &str = "terms";

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct TermsRecord {
    /// In its canonical form.
    pub(crate) layout: Layout,
    pub(crate) nodes: RangeInclusive<u64>,
}

impl TermsRecord {
    fn of(terms: &Terms) -> Self {
        Self { layout: terms.layout.canonical(), nodes: terms.nodes.clone() }
    }

    pub(crate) fn decode(namespace: &str, value: &str) -> Result<Self, Error> {
        let place = format_args!("the record {KEY:?} of namespace {namespace:?}");
        envelope::open("terms", value, place, |mut body| {
            let layout = field(&mut body, "layout")?;
            let (first, last) = body.strip_prefix("nodes=")?.split_once('-')?;
            Some(Self { layout, nodes: first.parse().ok()?..=last.parse().ok()? })
        })
    }

    /// The terms of a namespace other than ours. If they are damaged, that is for its own users to
    /// find, and must not stop all the others.
    pub(crate) fn of_other(store: &Store, namespace: &str) -> Result<Option<Self>, Error> {
        let record = store.unless_damaged(store.get(namespace, KEY))?.flatten();
        Ok(record.and_then(|record| Self::decode(namespace, &record.value).ok()))
    }

    /// Replaces the `old` record. `false` means that another writer came first.
    pub(crate) fn put(
        &self,
        store: &Store,
        namespace: &str,
        old: Option<&Record>,
    ) -> Result<bool, Error> {
        Ok(store.compare_and_set(namespace, KEY, old, &envelope::wrap("terms", self))?.is_some())
    }
}

impl fmt::Display for TermsRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "layout={} nodes={}-{}", self.layout, self.nodes.start(), self.nodes.end())
    }
}

/// What a holder last read of its namespace's terms, which an operator can change at any time.
pub(crate) struct Agreement {
    /// The nodes that are both in our own range and in the recorded one.
    pub(super) nodes: RangeInclusive<u64>,
    record: Option<Record>,
}

impl Agreement {
    pub(crate) fn new(terms: &Terms) -> Self {
        Self { nodes: terms.nodes.clone(), record: None }
    }

    /// For a first claim: records our terms, or checks that they are those recorded. `false` means
    /// try again.
    pub(crate) fn make(&mut self, terms: &Terms) -> Result<bool, Error> {
        let Terms { store, namespace, layout, .. } = terms;
        let ours = TermsRecord::of(terms);
        let Some(record) = store.get(namespace, KEY)? else {
            // A namespace that has an epoch in seconds keeps it, but no new one gets one.
            layout.check_epoch()?;
            let value = envelope::wrap("terms", &ours);
            let version = store.compare_and_set(namespace, KEY, None, &value)?;
            *self = Self {
                nodes: ours.nodes,
                record: version.map(|version| Record { version, value }),
            };
            return Ok(version.is_some());
        };
        let theirs = TermsRecord::decode(namespace, &record.value)?;
        if theirs != ours {
            return Err(mismatch(terms, &theirs));
        }
        *self = Self { nodes: ours.nodes, record: Some(record) };
        Ok(true)
    }

    /// For a later claim: checks that the recorded terms still leave us a node.
    pub(super) fn renew(&mut self, terms: &Terms) -> Result<(), Error> {
        // Damaged terms may have left any of our nodes out.
        if let Some(record) = terms.store.get(&terms.namespace, KEY)? {
            self.adopt(terms, TermsRecord::decode(&terms.namespace, &record.value)?, record);
        }
        let has_node = terms.pinned.map_or(!self.nodes.is_empty(), |it| self.nodes.contains(&it));
        match self.record.as_ref().filter(|_| !has_node) {
            Some(record) => {
                Err(mismatch(terms, &TermsRecord::decode(&terms.namespace, &record.value)?))
            }
            None => Ok(()),
        }
    }

    /// Says whether the terms have changed. If they are lost or damaged, a node that is held stays so.
    /// They are never written back, since an operator may have changed them just before.
    pub(super) fn reread(&mut self, terms: &Terms) -> Result<bool, Error> {
        let Terms { store, namespace, .. } = terms;
        let found = store.unless_damaged(store.get(namespace, KEY))?.flatten();
        let Some(record) = found.filter(|it| Some(it) != self.record.as_ref()) else {
            return Ok(false);
        };
        let Ok(theirs) = TermsRecord::decode(namespace, &record.value) else { return Ok(false) };
        self.adopt(terms, theirs, record);
        Ok(true)
    }

    fn adopt(&mut self, terms: &Terms, theirs: TermsRecord, record: Record) {
        let first = *terms.nodes.start().max(theirs.nodes.start());
        let last = *terms.nodes.end().min(theirs.nodes.end());
        let none = RangeInclusive::new(1, 0);
        let nodes = if theirs.layout == terms.layout.canonical() { first..=last } else { none };
        *self = Self { nodes, record: Some(record) };
    }
}

fn mismatch(terms: &Terms, theirs: &TermsRecord) -> Error {
    let (namespace, ours) = (&terms.namespace, TermsRecord::of(terms));
    let advice = match theirs.layout == ours.layout {
        true => "give it the same range of nodes, or change that with `rimeid store set-nodes`",
        false => "give it the same layout, or another namespace, as with --namespace",
    };
    let message = format_args!(
        "namespace {namespace:?} was set up with {theirs}, but this generator has {ours}; {advice}"
    );
    Error::new(ErrorKind::NamespaceMismatch, message)
}
