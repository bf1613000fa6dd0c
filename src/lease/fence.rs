//! The fail-over fence, which keeps leases safe when a store loses its last few writes.
//!
//! Each namespace has one fence record. It names the store's *incarnation*, and says how far ahead
//! of the store's clock a lease may *reach*. Whoever finds that the incarnation has changed records
//! a *floor* that lies beyond every lease that may have been lost. Until then the namespace is in a
//! *quiet period*, in which no node is claimed. docs/design.md has the rules with their reasons.

use super::{namespace::TermsRecord, skew, terms::Terms};
use crate::{
    clock::{millis, unix_ms},
    error::Error,
    store::{
        Backend, Incarnation, Store,
        envelope::{self, field},
    },
};

/// The released version reads every key of a lease's namespace as a lease, so the fence records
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
    /// The record with its version.
    pub(crate) fn get(store: &Store, namespace: &str) -> Result<Option<(Self, u64)>, Error> {
        let Some(record) = store.get(NAMESPACE, namespace)? else { return Ok(None) };
        Ok(Some((Self::decode(namespace, &record.value)?, record.version)))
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

    /// Replaces the record at `version`. `false` means that another writer came first.
    fn put(&self, store: &Store, namespace: &str, version: Option<u64>) -> Result<bool, Error> {
        let Self { floor_ms: floor, reach_ms: reach, allowed_ms: allowed, incarnation } = self;
        let body =
            format_args!("floor={floor} reach={reach} allowed={allowed} incarnation={incarnation}");
        let value = envelope::wrap("fence", body);
        Ok(store.compare_and_set(NAMESPACE, namespace, version, &value)?.is_some())
    }

    /// Cuts the reach back to that of the default options. No holder may be running. A fail-over
    /// that has not been noticed yet still needs the old reach, so then nothing changes.
    pub(crate) fn forget_reach(store: &Store, namespace: &str) -> Result<(), Error> {
        let current = store.incarnation()?;
        if let Some((record, version)) = Self::get(store, namespace)?
            && current.as_ref() == Some(&record.incarnation)
        {
            let [reach_ms, allowed_ms] =
                [record.reach_ms, record.allowed_ms].map(|ms| ms.min(DEFAULT_REACH_MS));
            Self { reach_ms, allowed_ms, ..record }.put(store, namespace, Some(version))?;
        }
        Ok(())
    }
}

/// One holder's side of the fence.
#[derive(Default)]
pub(super) struct Fence {
    /// What the last look found.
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

pub(super) enum Look {
    /// The store reports no incarnation, or the fence is turned off.
    Unfenced,
    Fenced(View),
    /// Another writer changed the record first. Look again.
    Conflict,
}

impl Fence {
    /// Reads the fence record, and brings it up to date. `host_ms` stands in for the store's time
    /// if the store has no clock.
    pub(super) fn look(&mut self, terms: &Terms, host_ms: impl Fn() -> u64) -> Result<Look, Error> {
        let (Terms { store, namespace, .. }, Some(needed_ms)) = (terms, terms.reach.map(millis))
        else {
            return Ok(Look::Unfenced);
        };
        let Some(incarnation) = store.incarnation()? else { return Ok(Look::Unfenced) };
        let (found, version) = FenceRecord::get(store, namespace)?.unzip();
        let before_ms = host_ms();
        let store_ms = store.now()?.map_or_else(&host_ms, unix_ms);
        // A floor that was set by a wrong clock would block the whole namespace.
        skew::check(before_ms, store_ms, host_ms(), millis(terms.max_skew))?;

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
        let only_we_know = self
            .last
            .as_ref()
            .is_some_and(|last| last.incarnation != incarnation && record.floor_ms < last.store_ms);
        let has_failed_over = record.incarnation != incarnation || only_we_know;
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
        if found.as_ref() != Some(&record) && !record.put(store, namespace, version)? {
            return Ok(Look::Conflict);
        }

        let latest_until_ms = store_ms.saturating_add(record.allowed_ms);
        let view = View { incarnation, store_ms, floor_ms: record.floor_ms, latest_until_ms };
        Ok(Look::Fenced(self.last.insert(view).clone()))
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
