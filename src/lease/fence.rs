//! A holder's side of the fail-over fence, which keeps leases safe when a store loses its last few writes.
//!
//! Each namespace has one fence record. It names the store's *incarnation*, and says how far ahead
//! of the store's clock a lease may *reach*. Whoever finds that the incarnation has changed records
//! a *floor* that lies beyond every lease that may have been lost. Until then the namespace is in a
//! *quiet period*, in which no node is claimed. docs/design.md has the rules with their reasons.

use super::{namespace::TermsRecord, terms::Terms};
use crate::{
    clock::millis,
    error::Error,
    fence::{Era, FenceRecord},
    store::{Incarnation, Record},
};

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
    pub(super) era: Era,
    /// Whether the store is of a kind that can come back empty.
    pub(super) may_be_empty: bool,
    /// The store's time, read after the incarnation.
    pub(super) store_ms: u64,
    pub(super) floor_ms: u64,
    /// No lease may be written to end later than this.
    pub(super) latest_until_ms: u64,
    /// How long it is until leases may reach as far as this holder needs.
    pub(super) short_for_ms: u64,
}

/// What the store says about the fence. It is read before the store's clock.
pub(super) struct Reading {
    era: Era,
    incarnation: Incarnation,
    record: Option<(FenceRecord, Record)>,
    /// The reach that this holder needs.
    needed_ms: u64,
}

impl Fence {
    /// `None` if the store reports no incarnation, or the fence is turned off.
    pub(super) fn read(
        &self,
        terms: &Terms,
        host_ms: impl Fn() -> u64,
    ) -> Result<Option<Reading>, Error> {
        let previous = self.last.as_ref().map(|last| &last.era);
        let Some((era, incarnation)) = Era::enter(&terms.store, previous, host_ms)? else {
            return Ok(None);
        };
        let needed_ms = terms.reach.map(millis).ok_or_else(|| {
            Error::config(
                "a max_skew above an hour is too much for the fail-over fence, and this store is not \
                 safe without it; lower max_skew, or, if the store never loses a write, use \
                 --no-fence, RIMEID_NO_FENCE=true or StoreOptions::fence(false)",
            )
        })?;
        let record = FenceRecord::get(&terms.store, &terms.namespace)?;
        Ok(Some(Reading { era, incarnation, record, needed_ms }))
    }

    /// Brings the fence record up to date. `None` means that another writer changed it first.
    pub(super) fn update(
        &mut self,
        terms: &Terms,
        reading: Reading,
        store_ms: u64,
    ) -> Result<Option<View>, Error> {
        let Terms { store, namespace, .. } = terms;
        let Reading { era, incarnation, record, needed_ms } = reading;
        let (found, stored) = record.unzip();

        // The skew is added for a new server whose clock is behind the old one's.
        let margin_ms = millis(terms.max_skew + incarnation.overlap);
        // If there is no record, it may have been lost, and every lease with it. Those leases were all
        // written before the loss was noticed, or before a store that can come back empty began.
        let began_ms = incarnation.age.map(|age| store_ms.saturating_sub(millis(age)));
        let lost_ms = began_ms.max(era.follows_loss.then_some(era.began_ms));
        let mut record = found.clone().unwrap_or_else(|| FenceRecord {
            floor_ms: lost_ms.map_or(0, |lost_ms| lost_ms.saturating_add(needed_ms + margin_ms)),
            reach_ms: needed_ms,
            allowed_ms: needed_ms,
            incarnation: incarnation.name.clone(),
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
            .is_some_and(|last| last.era.id != era.id && record.floor_ms < last.store_ms);
        let has_failed_over = !incarnation.has_name(&record.incarnation) || has_unrecorded_change;
        let quiet_until_ms =
            |fence: &FenceRecord| store_ms.saturating_add(fence.reach_ms).saturating_add(margin_ms);
        if has_failed_over {
            record.floor_ms = record.floor_ms.max(quiet_until_ms(&record));
        }
        record.incarnation.clone_from(&incarnation.name);
        if has_failed_over || found.is_none() {
            // The record that gave a node to another namespace may be lost too, so we wait for
            // that namespace's leases as well as for our own.
            for other in fences_of_rivals(terms)? {
                let is_new = has_failed_over || !incarnation.has_name(&other.incarnation);
                let new_floor_ms = if is_new { quiet_until_ms(&other) } else { 0 };
                record.floor_ms = record.floor_ms.max(other.floor_ms).max(new_floor_ms);
            }
        }
        let is_short = record.allowed_ms < needed_ms;
        let short_for_ms =
            if is_short { self.wait_ms(&record, found.as_ref(), store_ms) } else { 0 };
        if is_short && short_for_ms == 0 {
            record.allowed_ms = record.reach_ms;
        }
        if found.as_ref() != Some(&record) && !record.put(store, namespace, stored.as_ref())? {
            return Ok(None);
        }

        let view = View {
            era,
            may_be_empty: incarnation.age.is_some(),
            store_ms,
            floor_ms: record.floor_ms,
            latest_until_ms: store_ms.saturating_add(record.allowed_ms),
            short_for_ms,
        };
        Ok(Some(self.last.insert(view).clone()))
    }

    /// How long it is until we have seen `record` unchanged in the store for the length of its
    /// `allowed_ms`. Its greater `reach_ms` has then had that long to get to the replicas.
    fn wait_ms(&mut self, record: &FenceRecord, found: Option<&FenceRecord>, now_ms: u64) -> u64 {
        self.waiting_for_reach.take_if(|(seen, _)| seen != record);
        if found == Some(record) {
            self.waiting_for_reach.get_or_insert_with(|| (record.clone(), now_ms));
        }
        let since_ms = self.waiting_for_reach.as_ref().map_or(now_ms, |(_, since_ms)| *since_ms);
        record.allowed_ms.saturating_sub(now_ms.saturating_sub(since_ms))
    }
}

/// The fence records of the other namespaces whose layouts can make the same IDs as ours.
fn fences_of_rivals(terms: &Terms) -> Result<Vec<FenceRecord>, Error> {
    let Terms { store, namespace, layout, is_isolated, .. } = terms;
    let is_rival = |it: TermsRecord| layout.shape.bits_that_separate(&it.layout.shape).is_some();
    let mut fences = Vec::new();
    for (name, _, fence) in if *is_isolated { Vec::new() } else { FenceRecord::list(store)? } {
        // A namespace whose terms were lost may have any layout.
        if name != *namespace && TermsRecord::of_other(store, &name)?.is_none_or(is_rival) {
            fences.push(fence?);
        }
    }
    Ok(fences)
}
