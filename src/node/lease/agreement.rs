//! A namespace's generators must agree on its layout and its range of nodes.

use std::ops::RangeInclusive;

use super::terms::Terms;
use crate::{
    store::{
        Record, Tried,
        codec::Codec,
        records::{Stored, TermsRecord},
    },
    value::error::{Error, ErrorKind},
};

/// What a holder last read of its namespace's terms, which an operator can change at any time.
pub(crate) struct Agreement {
    /// The nodes that are both in our own range and in the recorded one.
    pub(super) nodes: RangeInclusive<u64>,
    recorded: Option<Stored<TermsRecord>>,
}

impl Agreement {
    pub(crate) fn new(terms: &Terms) -> Self {
        Self { nodes: terms.nodes.clone(), recorded: None }
    }

    /// For a first claim: records our terms, or checks that they are those recorded.
    pub(crate) fn make(&mut self, terms: &Terms) -> Result<Tried, Error> {
        let at = TermsRecord::at(&terms.namespace);
        let ours = record_of(terms);
        match terms.store.read(&at)? {
            Some(theirs) if theirs.value != ours => Err(mismatch(terms, &theirs.value)),
            Some(theirs) => {
                self.adopt(terms, theirs);
                Ok(Tried::Done(()))
            }
            None => {
                // A namespace that has an epoch in seconds keeps it, but no new one gets one.
                terms.layout.check_epoch()?;
                let written = terms.store.write(&at, None, &ours)?;
                Ok(written.map(|record| self.adopt(terms, Stored { value: ours, record })))
            }
        }
    }

    /// For a later claim: checks that the recorded terms still leave us a node. Damaged ones may have
    /// left any out.
    pub(super) fn renew(&mut self, terms: &Terms) -> Result<(), Error> {
        if let Some(theirs) = terms.store.read(&TermsRecord::at(&terms.namespace))? {
            self.adopt(terms, theirs);
        }
        let has_node = terms.pinned.map_or(!self.nodes.is_empty(), |it| self.nodes.contains(&it));
        match &self.recorded {
            Some(theirs) if !has_node => Err(mismatch(terms, &theirs.value)),
            _ => Ok(()),
        }
    }

    /// Takes in the record that was `found` after a write, and says whether the terms have changed. If
    /// they are lost or damaged, a node that is held stays so. They are never written back, since an
    /// operator may have changed them just before.
    pub(super) fn has_changed(&mut self, terms: &Terms, found: Option<Record>) -> bool {
        let known = self.recorded.as_ref().map(|it| &it.record);
        let Some(record) = found.filter(|it| Some(it) != known) else { return false };
        let Ok(theirs) = TermsRecord::at(&terms.namespace).stored(record) else { return false };
        self.adopt(terms, theirs);
        true
    }

    fn adopt(&mut self, terms: &Terms, theirs: Stored<TermsRecord>) {
        let TermsRecord { layout, nodes } = &theirs.value;
        let first = *terms.nodes.start().max(nodes.start());
        let last = *terms.nodes.end().min(nodes.end());
        let none = RangeInclusive::new(1, 0);
        self.nodes = if *layout == terms.layout.canonical() { first..=last } else { none };
        self.recorded = Some(theirs);
    }
}

fn record_of(terms: &Terms) -> TermsRecord {
    TermsRecord { layout: terms.layout.canonical(), nodes: terms.nodes.clone() }
}

fn mismatch(terms: &Terms, theirs: &TermsRecord) -> Error {
    let namespace = &terms.namespace;
    let ours = record_of(terms);
    let advice = match theirs.layout == ours.layout {
        true => format!(
            "give it the same range of nodes, or change that with `rimeid store set-nodes {}-{} --namespace \
             {namespace:?}`. If that was done just before a fail-over or since a backup, it may be lost, so run it again",
            ours.nodes.start(),
            ours.nodes.end()
        ),
        false => "give it the same layout, or another namespace, as with --namespace".to_owned(),
    };
    let theirs = theirs.body();
    let ours = ours.body();
    let message = format_args!(
        "namespace {namespace:?} was set up with {theirs}, but this generator has {ours}; {advice}"
    );
    Error::new(ErrorKind::NamespaceMismatch, message)
}
