//! The fail-over fence, which keeps leases safe when a store loses its last few writes.
//!
//! Each namespace has one fence record. It names the store's *incarnation*, and says how far ahead
//! of the store's clock a lease may *reach*. Whoever finds that the incarnation has changed records
//! a *floor* that lies beyond every lease that may have been lost. Until then the namespace is in a
//! *quiet period*, in which no node is claimed. docs/design.md has the rules with their reasons.

use super::{namespace::TermsRecord, terms::Terms};
use crate::{
    clock::millis,
    error::Error,
    store::{
        Backend, Incarnation, Record, Store,
        envelope::{self, field},
    },
};

/// Every release reads every key of a lease's namespace as a lease, so the fence records
/// have a namespace of their own. Their keys are the names of the namespaces that they guard.
const NAMESPACE: &str = "_fence";
/// The default horizon, skew and rollback bound, and a tick.
const DEFAULT_REACH_MS: u64 = 85_001;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct FenceRecord {
    /// The end of the latest quiet period, or 0. New claims own only later ticks.
    pub(crate) floor_ms: u64,
    /// The longest reach that any holder has asked for. A quiet period allows for this.
    pub(crate) reach_ms: u64,
    /// The reach that leases may use. It is raised some time after `reach_ms`, so that a replica
    /// which lags already has the longer reach when the first lease uses it.
    allowed_ms: u64,
    pub(crate) incarnation: Incarnation,
}

impl FenceRecord {
    /// The record, also as it is stored.
    pub(crate) fn get(store: &Store, namespace: &str) -> Result<Option<(Self, Record)>, Error> {
        let Some(record) = store.get(NAMESPACE, namespace)? else { return Ok(None) };
        Ok(Some((Self::decode(namespace, &record.value)?, record)))
    }

    fn decode(namespace: &str, value: &str) -> Result<Self, Error> {
        let place = format_args!("the fence record of namespace {namespace:?}");
        envelope::open("fence", value, place, |mut body| {
            Some(Self {
                floor_ms: field(&mut body, "floor")?,
                reach_ms: field(&mut body, "reach")?,
                allowed_ms: field(&mut body, "allowed")?,
                incarnation: Incarnation::new(body.strip_prefix("incarnation=")?),
            })
        })
    }

    /// Replaces the `old` record. `false` means that another writer came first.
    fn put(&self, store: &Store, namespace: &str, old: Option<&Record>) -> Result<bool, Error> {
        let Self { floor_ms: floor, reach_ms: reach, allowed_ms: allowed, incarnation } = self;
        let body =
            format_args!("floor={floor} reach={reach} allowed={allowed} incarnation={incarnation}");
        let value = envelope::wrap("fence", body);
        Ok(store.compare_and_set(NAMESPACE, namespace, old, &value)?.is_some())
    }

    /// Cuts the reach back to that of the default options. No holder may be running. A fail-over
    /// that has not been noticed yet still needs the old reach, so then nothing changes.
    pub(crate) fn forget_reach(store: &Store, namespace: &str) -> Result<(), Error> {
        let current = store.incarnation()?;
        if let Some((record, stored)) = Self::get(store, namespace)?
            && current.as_ref() == Some(&record.incarnation)
        {
            let [reach_ms, allowed_ms] =
                [record.reach_ms, record.allowed_ms].map(|ms| ms.min(DEFAULT_REACH_MS));
            Self { reach_ms, allowed_ms, ..record }.put(store, namespace, Some(&stored))?;
        }
        Ok(())
    }
}

/// One holder's side of the fence.
#[derive(Default)]
pub(super) struct Fence {
    /// What the last round found.
    last: Option<View>,
    /// A record whose `allowed_ms` is less than we need, and the store's time when we first read it.
    waiting_for_reach: Option<(FenceRecord, u64)>,
}

/// What a round has to know about the fence.
#[derive(Clone)]
pub(super) struct View {
    pub(super) incarnation: Incarnation,
    /// The store's time, read after the incarnation.
    pub(super) store_ms: u64,
    pub(super) floor_ms: u64,
    /// No lease may be written to end later than this.
    pub(super) latest_until_ms: u64,
}

/// What the store says about the fence. It is read before the store's clock.
pub(super) struct Reading {
    incarnation: Incarnation,
    record: Option<(FenceRecord, Record)>,
    /// The reach that this holder needs.
    needed_ms: u64,
}

impl Reading {
    /// `None` if the store reports no incarnation, or the fence is turned off.
    pub(super) fn take(terms: &Terms) -> Result<Option<Self>, Error> {
        let Some(needed_ms) = terms.reach.map(millis) else { return Ok(None) };
        let Some(incarnation) = terms.store.incarnation()? else { return Ok(None) };
        let record = FenceRecord::get(&terms.store, &terms.namespace)?;
        Ok(Some(Self { incarnation, record, needed_ms }))
    }
}

impl Fence {
    /// Brings the fence record up to date. `None` means that another writer changed it first.
    pub(super) fn update(
        &mut self,
        terms: &Terms,
        reading: Reading,
        store_ms: u64,
    ) -> Result<Option<View>, Error> {
        let (Terms { store, namespace, .. }, Reading { incarnation, record, needed_ms }) =
            (terms, reading);
        let (found, stored) = record.unzip();

        // A store that can come back empty may have lost the record, and every lease with it. Those
        // leases were all written before this incarnation began.
        let first_floor_ms = incarnation.age.map_or(0, |age| {
            store_ms.saturating_sub(millis(age)).saturating_add(needed_ms + millis(terms.max_skew))
        });
        let mut record = found.clone().unwrap_or_else(|| FenceRecord {
            floor_ms: first_floor_ms,
            reach_ms: needed_ms,
            allowed_ms: needed_ms,
            incarnation: incarnation.clone(),
        });
        if incarnation.age.is_some() && record.reach_ms != needed_ms {
            store.add_warning(format!(
                "generators in namespace {namespace:?} have had different values of horizon, max_skew, \
                 borrow or rollback; if this store comes back empty while they differ, IDs can repeat"
            ));
        }
        record.reach_ms = record.reach_ms.max(needed_ms);
        // We may have seen a change that the record does not show: if the record itself was lost,
        // or if the store has gone back to a server that it had before.
        let has_unrecorded_change = self
            .last
            .as_ref()
            .is_some_and(|last| last.incarnation != incarnation && record.floor_ms < last.store_ms);
        let has_failed_over = record.incarnation != incarnation || has_unrecorded_change;
        // The skew is added for a new server whose clock is behind the old one's.
        let quiet_until_ms = |fence: &FenceRecord| {
            store_ms.saturating_add(fence.reach_ms).saturating_add(millis(terms.max_skew))
        };
        if has_failed_over {
            record.floor_ms = record.floor_ms.max(quiet_until_ms(&record));
            record.incarnation = incarnation.clone();
        }
        if has_failed_over || found.is_none() {
            // The record that gave a node to another namespace may be lost too, so we wait for
            // that namespace's leases as well as for our own.
            for other in fences_of_rivals(terms)? {
                let is_new = has_failed_over || other.incarnation != incarnation;
                let new_floor_ms = if is_new { quiet_until_ms(&other) } else { 0 };
                record.floor_ms = record.floor_ms.max(other.floor_ms).max(new_floor_ms);
            }
        }
        if record.allowed_ms < needed_ms && self.has_waited_for(&record, found.as_ref(), store_ms) {
            record.allowed_ms = record.reach_ms;
        }
        if found.as_ref() != Some(&record) && !record.put(store, namespace, stored.as_ref())? {
            return Ok(None);
        }

        let latest_until_ms = store_ms.saturating_add(record.allowed_ms);
        let view = View { incarnation, store_ms, floor_ms: record.floor_ms, latest_until_ms };
        Ok(Some(self.last.insert(view).clone()))
    }

    /// Whether we have seen `record` unchanged in the store for the length of its `allowed_ms`. Its
    /// greater `reach_ms` has then had that long to get to the replicas.
    fn has_waited_for(
        &mut self,
        record: &FenceRecord,
        found: Option<&FenceRecord>,
        now_ms: u64,
    ) -> bool {
        self.waiting_for_reach.take_if(|(seen, _)| seen != record);
        if found == Some(record) {
            self.waiting_for_reach.get_or_insert_with(|| (record.clone(), now_ms));
        }
        let since_ms = self.waiting_for_reach.as_ref().map_or(now_ms, |(_, since_ms)| *since_ms);
        now_ms.saturating_sub(since_ms) >= record.allowed_ms
    }
}

/// The fence records of the other namespaces whose layouts can make the same IDs as ours.
fn fences_of_rivals(terms: &Terms) -> Result<Vec<FenceRecord>, Error> {
    let Terms { store, namespace, layout, is_isolated, .. } = terms;
    let is_rival = |it: TermsRecord| layout.shape.bits_that_separate(&it.layout.shape).is_some();
    let mut fences = Vec::new();
    for (name, record) in if *is_isolated { Vec::new() } else { store.list(NAMESPACE)? } {
        if name != *namespace && TermsRecord::of_other(store, &name)?.is_some_and(is_rival) {
            fences.push(FenceRecord::decode(&name, &record.value)?);
        }
    }
    Ok(fences)
}
