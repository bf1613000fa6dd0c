//! The record that ties a namespace to one layout and one range of nodes.

use std::{fmt, ops::RangeInclusive};

use super::{
    record::{self, Lease},
    terms::Terms,
};
use crate::{
    error::{Error, ErrorKind},
    layout::Layout,
    store::{
        Backend, Store,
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
    pub(crate) fn decode(namespace: &str, value: &str) -> Result<Self, Error> {
        let place = format_args!("the record of namespace {namespace:?}");
        envelope::open("terms", value, place, |mut body| {
            let layout = field(&mut body, "layout")?;
            let (first, last) = body.strip_prefix("nodes=")?.split_once('-')?;
            Some(Self { layout, nodes: first.parse().ok()?..=last.parse().ok()? })
        })
    }

    /// Replaces the record at `version`. `false` means that another writer came first.
    pub(crate) fn put(
        &self,
        store: &Store,
        namespace: &str,
        version: Option<u64>,
    ) -> Result<bool, Error> {
        Ok(store
            .compare_and_set(namespace, KEY, version, &envelope::wrap("terms", self))?
            .is_some())
    }

    /// Whether generators in the two namespaces can make the same IDs.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.layout.shape.makes_the_same_ids_as(&other.layout.shape)
            && self.nodes.start() <= other.nodes.end()
            && other.nodes.start() <= self.nodes.end()
    }

    fn of(terms: &Terms, layout: &Layout) -> Self {
        Self { layout: layout.canonical(), nodes: terms.nodes.clone() }
    }
}

impl fmt::Display for TermsRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "layout={} nodes={}-{}", self.layout, self.nodes.start(), self.nodes.end())
    }
}

/// Records our terms, or checks them against those recorded. `false` means try again.
pub(super) fn agree(terms: &Terms, layout: &Layout) -> Result<bool, Error> {
    let (Terms { store, namespace, .. }, ours) = (terms, TermsRecord::of(terms, layout));
    let Some(record) = store.get(namespace, KEY)? else { return ours.put(store, namespace, None) };
    let theirs = TermsRecord::decode(namespace, &record.value)?;
    if theirs != ours {
        let advice = match theirs.layout == ours.layout {
            true => "give it the same range of nodes",
            false => "give it the same layout, or another namespace",
        };
        let message = format_args!(
            "namespace {namespace:?} was set up with {theirs}, but this generator has {ours}; {advice}"
        );
        return Err(Error::new(ErrorKind::NamespaceMismatch, message));
    }
    Ok(true)
}

/// A warning if other namespaces of the store can make the same IDs as ours. It is only advice, so
/// records that cannot be read are passed over.
pub(super) fn overlap_warning(terms: &Terms, layout: &Layout, now_ms: u64) -> Option<String> {
    let ours = TermsRecord::of(terms, layout);
    let overlaps = |(name, value): &(String, String)| {
        *name != terms.namespace
            && TermsRecord::decode(name, value).is_ok_and(|it| it.overlaps(&ours))
    };
    let is_used = |(name, _): &(String, String)| {
        let leases = record::list(&terms.store, name).unwrap_or_default().into_iter();
        is_in_use(&Vec::from_iter(leases.map(|stored| stored.lease)), now_ms)
    };
    let mut others = terms.store.find_in_all(KEY).ok()?.into_iter().filter(overlaps);
    others.find(is_used).map(|(other, _)| describe_overlap(&terms.namespace, &other))
}

/// Whether a namespace has had a lease within the last week. One that was made by a typing mistake
/// is then not warned of for ever.
pub(crate) fn is_in_use(leases: &[Lease], now_ms: u64) -> bool {
    const WEEK_MS: u64 = 7 * 86_400_000;
    // A holder that made no ID leaves an `until` of 0, and so says nothing about when it ran.
    leases.iter().any(|lease| {
        lease.until_unix_ms == 0 || lease.until_unix_ms.saturating_add(WEEK_MS) > now_ms
    })
}

pub(crate) fn describe_overlap(one: &str, other: &str) -> String {
    format!(
        "the namespaces {one:?} and {other:?} have the same layout and nodes in common, so they \
         can make the same IDs; if those must differ, use one namespace, or give each its own nodes"
    )
}
