//! Whether it is quiet. After a fail-over, a node that looks free may be in use under a lease that was
//! lost. So none is given out until every such lease has run out.

use std::{ops::RangeInclusive, time::Duration};

use super::{standing::Now, view::Ledger};
use crate::{
    store::{
        Incarnation,
        records::{Era, FenceRecord, Losses},
        snapshot::Book,
    },
    value::{error::Error, time::millis},
};

/// A quiet period that is longer than this is not worth waiting for, and calls for a repair.
pub(crate) const LONG_QUIET: Duration = Duration::from_secs(900);

/// What to tell the user about such a quiet period.
pub(crate) const HOW_TO_RESET: &str = "a generator has had a long horizon, or a clock that was far \
    ahead. Stop every such generator, and run `rimeid store reset-fence --holders-stopped`";

/// What a store with the fence shows just now, and what the one who asks brings to it.
#[derive(Clone)]
pub(crate) struct Present {
    pub(crate) era: Era,
    pub(crate) incarnation: Incarnation,
    /// The store's time, read after the incarnation.
    pub(crate) store_ms: u64,
    /// The reach that the asker's options call for. It stands in if the namespace has none on record.
    pub(crate) reach_ms: u64,
    /// Whether the asker writes leases, so that the reach on record must be at least its own.
    pub(crate) is_holder: bool,
    pub(crate) max_skew: Duration,
    /// The store's time when the asker last looked, if that was in another era.
    pub(crate) left_era_ms: Option<u64>,
}

/// When the quiet periods end. Each time is 0 if there has never been one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Quiet {
    /// The one after the latest fail-over.
    pub(crate) fence_ms: u64,
    /// The one that a holder has started, having found its own record lost.
    pub(crate) reported_ms: u64,
}

impl Present {
    /// Whether this fence record already allows for every fail-over.
    pub(crate) fn is_covered_by(&self, fence: &FenceRecord) -> bool {
        // The asker may have seen a change that the record does not show: if the record itself was
        // lost, or if the store has gone back to a server that it had before.
        let has_unrecorded_change = self.left_era_ms.is_some_and(|ms| fence.floor_ms < ms);
        self.incarnation.has_name(&fence.incarnation) && !has_unrecorded_change
    }

    /// When every lease with this reach has run out, if it was written before `written_ms`. The skew is
    /// added for a new server whose clock is behind the old one's.
    fn run_out_ms(&self, written_ms: u64, reach_ms: u64) -> u64 {
        let margin_ms = millis(self.max_skew + self.incarnation.overlap);
        written_ms.saturating_add(reach_ms).saturating_add(margin_ms)
    }
}

impl Quiet {
    pub(crate) fn until_ms(self) -> u64 {
        self.fence_ms.max(self.reported_ms)
    }
}

impl Ledger {
    /// `present` is `None` on a store without the fence. Fails if a record that it needs is damaged.
    pub(crate) fn quiet(&self, present: Option<&Present>) -> Result<Quiet, Error> {
        let fence_ms = match present {
            Some(present) => self.fence_due(self.known_fence()?, present)?.floor_ms,
            None => 0,
        };
        Ok(Quiet { fence_ms, reported_ms: self.reported_ms()? })
    }

    /// For a listing: the quiet periods that are on record. A damaged record counts as none.
    pub(crate) fn recorded_quiet(&self) -> Quiet {
        let fence_ms = self.known_fence().ok().flatten().map_or(0, |fence| fence.floor_ms);
        Quiet { fence_ms, reported_ms: self.reported_ms().unwrap_or(0) }
    }

    /// How long it is until the ticks after a quiet period that ends at `until_ms` begin.
    pub(crate) fn left(&self, until_ms: u64, now: Now) -> Duration {
        Duration::from_millis(now.wait_ms(&self.shape, until_ms))
    }

    /// The namespace's fence record as it must be now, given the one that was `found`. If the two
    /// differ, a quiet period has begun that nobody has recorded yet.
    pub(crate) fn fence_due(
        &self,
        found: Option<&FenceRecord>,
        present: &Present,
    ) -> Result<FenceRecord, Error> {
        let Present { era, incarnation, store_ms, .. } = present;
        let mut due = found.cloned().unwrap_or_else(|| {
            // The record may have been lost, and every lease with it. Those leases were all written
            // before the loss was noticed, or before a store that can come back empty began.
            let began_ms = incarnation.age.map(|age| store_ms.saturating_sub(millis(age)));
            let lost_ms = began_ms.max(era.follows_loss.then_some(era.began_ms));
            let reach_ms = present.reach_ms;
            let floor_ms = lost_ms.map_or(0, |lost_ms| present.run_out_ms(lost_ms, reach_ms));
            let incarnation = incarnation.name.clone();
            FenceRecord { floor_ms, reach_ms, allowed_ms: reach_ms, incarnation }
        });
        if present.is_holder {
            due.reach_ms = due.reach_ms.max(present.reach_ms);
        }
        let has_failed_over = !present.is_covered_by(&due);
        if has_failed_over {
            due.floor_ms = due.floor_ms.max(present.run_out_ms(*store_ms, due.reach_ms));
        }
        due.incarnation.clone_from(&incarnation.name);
        if has_failed_over || found.is_none() {
            // The record that gave a node to another namespace may be lost too, so we wait for
            // that namespace's leases as well as for our own.
            for other in self.fences_of_rivals()? {
                let is_new = has_failed_over || !incarnation.has_name(&other.incarnation);
                let new_floor_ms =
                    if is_new { present.run_out_ms(*store_ms, other.reach_ms) } else { 0 };
                due.floor_ms = due.floor_ms.max(other.floor_ms).max(new_floor_ms);
            }
        }
        Ok(due)
    }

    /// The times at which any node may have been in use under a lease that was lost.
    pub(crate) fn times_in_doubt(
        &self,
        recorded: Losses,
        present: Option<&Present>,
    ) -> Result<Vec<RangeInclusive<u64>>, Error> {
        let quiet = self.quiet(present)?;
        let mut losses = match present {
            Some(present) => present.era.losses_so_far(recorded, &self.snapshot),
            None => Losses::default(),
        };
        // Nobody can tell how far back a loss goes that the server has not shown.
        losses.add_any_before(quiet.reported_ms);
        // No lost lease outlasts the quiet period.
        let spans = losses.spans().iter().map(|it| *it.start()..=quiet.until_ms().min(*it.end()));
        Ok(spans.filter(|span| !span.is_empty()).collect())
    }

    /// The namespace's fence record, if it has one.
    pub(crate) fn known_fence(&self) -> Result<Option<&FenceRecord>, Error> {
        self.fence()
            .map(|entry| entry.as_ref().map(|it| &it.value).map_err(Error::clone))
            .transpose()
    }

    fn reported_ms(&self) -> Result<u64, Error> {
        self.snapshot.quiet.clone().map_or(Ok(0), |entry| Ok(entry?.value.until_ms))
    }

    /// The fence records of the other namespaces whose layouts can make the same IDs as ours. They
    /// count for an isolated asker too, since the rest of its namespace relies on what it records.
    fn fences_of_rivals(&self) -> Result<Vec<FenceRecord>, Error> {
        // A namespace whose terms were lost may have any layout.
        let is_rival = |name: &str| {
            let terms = self.snapshot.namespaces.get(name).and_then(Book::known_terms);
            terms.is_none_or(|it| self.shape.bits_that_separate(&it.layout.shape).is_some())
        };
        let others = self.snapshot.fences.iter().filter(|(name, _)| **name != self.namespace);
        let rivals = others.filter(|(name, _)| is_rival(name));
        rivals.map(|(_, entry)| Ok(entry.clone()?.value)).collect()
    }
}
