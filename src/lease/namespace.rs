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
    pub(crate) fn decode(namespace: &str, value: &str) -> Result<Self, Error> {
        let place = format_args!("the record of namespace {namespace:?}");
        envelope::open("terms", value, place, |mut body| {
            let layout = field(&mut body, "layout")?;
            let (first, last) = body.strip_prefix("nodes=")?.split_once('-')?;
            Some(Self { layout, nodes: first.parse().ok()?..=last.parse().ok()? })
        })
    }

    /// The terms of a namespace other than ours. If they are damaged, that is for its own users to
    /// find, and must not stop all the others.
    pub(super) fn of_other(store: &Store, namespace: &str) -> Result<Option<Self>, Error> {
        let record = store.get(namespace, KEY)?;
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

/// Records our terms, or checks them against those recorded. `false` means try again.
pub(super) fn agree(terms: &Terms) -> Result<bool, Error> {
    let Terms { store, namespace, layout, nodes, .. } = terms;
    let ours = TermsRecord { layout: layout.canonical(), nodes: nodes.clone() };
    let Some(record) = store.get(namespace, KEY)? else {
        // A namespace that has an epoch in seconds keeps it, but no new one gets one.
        layout.check_epoch()?;
        return ours.put(store, namespace, None);
    };
    let theirs = TermsRecord::decode(namespace, &record.value)?;
    if theirs != ours {
        let advice = match theirs.layout == ours.layout {
            true => "give it the same range of nodes, or change that with `rimeid store set-nodes`",
            false => "give it the same layout, or another namespace",
        };
        let message = format_args!(
            "namespace {namespace:?} was set up with {theirs}, but this generator has {ours}; {advice}"
        );
        return Err(Error::new(ErrorKind::NamespaceMismatch, message));
    }
    Ok(true)
}
