//! The start of a round: the clocks, and a holder's side of the fail-over fence.
//!
//! Each namespace has one fence record. It names the store's *incarnation*, and says how far ahead
//! of the store's clock a lease may *reach*. Whoever finds that the incarnation has changed records
//! a time beyond every lease that may have been lost, in the field `floor`. Until then the namespace is in a
//! *quiet period*, in which only spare nodes are claimed. docs/design-nodes.md has the rules with their reasons.

use super::{
    skew::{Clocks, check_clocks},
    spares::{self, Window},
    terms::Terms,
};
use crate::{
    node::ledger::Present,
    store::{
        Glance, Tried,
        era::still_shown,
        records::{Era, FenceRecord, Stored},
    },
    value::{
        error::Error,
        time::{millis, unix_ms},
    },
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
    pub(super) present: Present,
    /// When the latest quiet period ends.
    pub(super) quiet_until_ms: u64,
    /// No lease may be written to end later than this.
    pub(super) latest_until_ms: u64,
    /// How long it is until leases may reach as far as this holder needs.
    pub(super) short_for_ms: u64,
    /// When the spares can be used, if the store's clock says that it is quiet.
    pub(super) spares: Option<Window>,
}

impl View {
    /// What tells the latest quiet period from every other.
    pub(super) fn period(&self) -> (u64, u64) {
        (self.present.era.id, self.quiet_until_ms)
    }

    /// No lease of a spare may be made to end later than this.
    pub(super) fn spares_until_ms(&self) -> u64 {
        match self.spares {
            Some(Ok(spares)) if spares.ages_in_ms(self.present.store_ms) == 0 => spares.until_ms,
            _ => 0,
        }
    }
}

/// What the clocks read, and the fence, unless the store has none or it is turned off.
pub(super) type Start = (Clocks, Option<View>);

impl Fence {
    /// What the last round found.
    pub(super) fn last(&self) -> Option<&View> {
        self.last.as_ref()
    }

    /// Reads the clocks, and brings the era and the fence record up to date.
    pub(super) fn start(
        &mut self,
        terms: &Terms,
        host_ms: impl Fn() -> u64,
        is_release: bool,
    ) -> Result<Tried<Start>, Error> {
        let at = FenceRecord::at(&terms.namespace);
        let previous = self.last.as_ref().map(|last| &last.present.era);
        // The second look comes after a new era has been recorded.
        for _ in 0..2 {
            let before_ms = host_ms();
            let Glance { incarnation, records: [era, record], now } =
                terms.store.glance_before([Era::at().names(), at.names()])?;
            let store_ms = now.map(unix_ms);
            let clocks = Clocks { host_ms: before_ms, store_ms: store_ms.unwrap_or(before_ms) };
            let incarnation = still_shown(incarnation, previous)?;
            // Without the fence, a release is safe whatever the clocks say.
            if incarnation.is_some() || !is_release {
                check_clocks(terms, before_ms, store_ms, host_ms())?;
            }
            let Some(incarnation) = incarnation else { return Ok(Tried::Done((clocks, None))) };
            let Some(era) = Era::up_to_date(&terms.store, era?.as_ref(), &incarnation, previous)?
            else {
                Era::enter(&terms.store, previous, &host_ms)?;
                continue;
            };
            let left_era = self.last.as_ref().filter(|last| last.present.era.id != era.id);
            let present = Present {
                era,
                incarnation,
                store_ms: clocks.store_ms,
                reach_ms: needed_reach_ms(terms)?,
                is_holder: true,
                max_skew: terms.max_skew,
                left_era_ms: left_era.map(|last| last.present.store_ms),
            };
            let found = record?.map(|record| at.stored(record)).transpose()?;
            return Ok(self
                .update(terms, present, found, host_ms)?
                .map(|view| (clocks, Some(view))));
        }
        Ok(Tried::Again)
    }

    fn update(
        &mut self,
        terms: &Terms,
        present: Present,
        stored: Option<Stored<FenceRecord>>,
        host_ms: impl Fn() -> u64,
    ) -> Result<Tried<View>, Error> {
        let Terms { store, namespace, .. } = terms;
        let found = stored.as_ref().map(|it| &it.value);
        let needed_ms = present.reach_ms;
        if present.incarnation.age.is_some() && found.is_some_and(|it| it.reach_ms != needed_ms) {
            store.add_warning(format!(
                "generators in namespace {namespace:?} have had different values of horizon, max_skew, \
                 borrow or rollback; if this store comes back empty while they differ, IDs can repeat"
            ));
        }
        let mut record = match found {
            Some(found) if present.is_covered_by(found) => found.clone(),
            _ => terms.ledger()?.fence_due(found, &present)?,
        };
        record.reach_ms = record.reach_ms.max(needed_ms);
        record.incarnation.clone_from(&present.incarnation.name);
        let is_short = record.allowed_ms < needed_ms;
        let short_for_ms =
            if is_short { self.wait_ms(&record, found, present.store_ms) } else { 0 };
        if is_short && short_for_ms == 0 {
            record.allowed_ms = record.reach_ms;
        }
        let old = stored.as_ref().map(|it| &it.record);
        if found != Some(&record)
            && store.write(&FenceRecord::at(namespace), old, &record)?.is_again()
        {
            return Ok(Tried::Again);
        }

        let latest_until_ms = present.store_ms.saturating_add(record.allowed_ms);
        let quiet_until_ms = record.floor_ms;
        let mut spares = None;
        if present.store_ms <= quiet_until_ms {
            let Tried::Done(window) = spares::enter(terms, &present, quiet_until_ms, host_ms)?
            else {
                return Ok(Tried::Again);
            };
            spares = Some(window);
        }
        let view = View { present, quiet_until_ms, latest_until_ms, short_for_ms, spares };
        Ok(Tried::Done(self.last.insert(view).clone()))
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

fn needed_reach_ms(terms: &Terms) -> Result<u64, Error> {
    terms.reach.map(millis).ok_or_else(|| {
        Error::config(
            "a max_skew above an hour is too much for the fail-over fence, and this store is not \
             safe without it; lower max_skew, or, if the store never loses a write, use \
             --no-fence, RIMEID_NO_FENCE=true or StoreOptions::fence(false)",
        )
    })
}
