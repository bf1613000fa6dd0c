//! The record that says which node a name has, and how far its backfill has got.

use super::progress::Progress;
use crate::{
    error::Error,
    fence::Era,
    lease::terms::Terms,
    store::{
        Backend, Incarnation, Record,
        envelope::{self, field},
    },
};

const NAMESPACE: &str = "_reserved";

#[derive(Clone, Copy)]
pub(super) struct NameRecord {
    pub(super) node: u64,
    /// Generators may have used the node up to this time. It is 0 if none has ever leased it.
    pub(super) floor_ms: u64,
    /// When the node was reserved, by the store's clock. It is no earlier than the floor.
    pub(super) since_ms: u64,
    /// The ID of the store's era at that time, or 0 if the store has no fence.
    pub(super) era: u64,
    pub(super) progress: Progress,
}

impl NameRecord {
    pub(super) fn new(
        node: u64,
        floor_ms: u64,
        since_ms: u64,
        era: Option<&(Era, Incarnation)>,
    ) -> Self {
        let era = era.map_or(0, |(era, _)| era.id);
        Self { node, floor_ms, since_ms, era, progress: Progress::default() }
    }

    /// The record, also as it is stored.
    pub(super) fn get(terms: &Terms, name: &str) -> Result<Option<(Self, Record)>, Error> {
        let key = key(terms, name);
        let Some(stored) = terms.store.get(NAMESPACE, &key)? else { return Ok(None) };
        let place = format_args!("the record {key:?} in {NAMESPACE:?}");
        let record = envelope::open("reserved", &stored.value, place, |mut body| {
            let mut next = |name| field(&mut body, name);
            Some(Self {
                node: next("node")?,
                floor_ms: next("floor")?,
                since_ms: next("since")?,
                era: next("era")?,
                progress: Progress {
                    asked: next("asked")?,
                    tick: next("tick")?,
                    seq: next("seq")?,
                    base: next("base")?,
                    unused: next("unused")?,
                },
            })
        })?;
        Ok(Some((record, stored)))
    }

    /// Replaces the `old` record. `false` means that another writer came first.
    pub(super) fn put(
        &self,
        terms: &Terms,
        name: &str,
        old: Option<&Record>,
    ) -> Result<bool, Error> {
        let Self { node, floor_ms: floor, since_ms: since, era, progress } = self;
        let Progress { asked, tick, seq, base, unused } = progress;
        let body = format_args!(
            "node={node} floor={floor} since={since} era={era} asked={asked} tick={tick} seq={seq} \
             base={base} unused={unused}"
        );
        let value = envelope::wrap("reserved", body);
        Ok(terms.store.compare_and_set(NAMESPACE, &key(terms, name), old, &value)?.is_some())
    }
}

/// The namespace's own name could make the key too long.
fn key(terms: &Terms, name: &str) -> String {
    format!("{name}-{:016x}", envelope::checksum(&terms.namespace))
}
