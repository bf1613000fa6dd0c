//! Noticing that a store has lost writes, and recording the era that begins then. Leases and segments
//! both rest on this.

use super::{
    backend::{Backend, Record},
    codec::checksum,
    handle::Store,
    incarnation::Incarnation,
    records::{DEFAULT_REACH_MS, Era, FenceRecord, LAG_MS, Losses, RestoreRecord, Sighting},
    snapshot::{Scope, Snapshot},
    tried::Tried,
};
use crate::value::{
    error::{Error, ErrorKind},
    time::unix_ms,
};

/// A new era takes a write, perhaps another for a sign that appears with the table, one for its
/// sighting, and a read.
const TRIES: u32 = 10;

impl Era {
    /// The present era, which is recorded if it is new. `None` means that the store has no fence.
    ///
    /// `previous` is the era that the caller saw last. `host_ms` stands in if the store has no clock.
    pub(crate) fn enter(
        store: &Store,
        previous: Option<&Self>,
        host_ms: impl Fn() -> u64,
    ) -> Result<Option<(Self, Incarnation)>, Error> {
        for _ in 0..TRIES {
            let Some(now) = still_shown(store.incarnation()?, previous)? else { return Ok(None) };
            let stored = store.read_raw(&Self::at())?;
            let found = with_sighting(store, stored.as_ref(), &now, previous)?;
            let era = match found.clone().filter(|era| era.goes_on(&now, previous)) {
                Some(era) if era.signs != now.signs => Self { signs: now.signs, ..era },
                Some(era) if era.has_sighting_of(&now) => return Ok(Some((era, now))),
                Some(era) => {
                    record_sighting(store, &era, now, &host_ms)?;
                    continue;
                }
                None => {
                    let ended = Ended { stored: stored.as_ref(), found: found.as_ref(), previous };
                    match begin(store, &ended, now, &host_ms)? {
                        Tried::Done(era) => era,
                        Tried::Again => continue,
                    }
                }
            };
            // The next read shows whether this was written.
            let _ = store.write(&Self::at(), stored.as_ref(), &era)?;
        }
        Err(Error::new(ErrorKind::Store, "the store keeps failing over, or its era stays locked"))
    }

    /// The era on record, if [`enter`](Self::enter) would have nothing to write.
    pub(crate) fn up_to_date(
        store: &Store,
        stored: Option<&Record>,
        now: &Incarnation,
        previous: Option<&Self>,
    ) -> Result<Option<Self>, Error> {
        let found = with_sighting(store, stored, now, previous)?;
        Ok(found.filter(|era| {
            era.goes_on(now, previous) && era.signs == now.signs && era.has_sighting_of(now)
        }))
    }

    /// Whether the store has lost writes that nobody has noticed yet. This writes nothing.
    pub(crate) fn has_ended(store: &Store, now: &Incarnation) -> Result<bool, Error> {
        Ok(match store.read_raw(&Self::at())? {
            Some(record) => !with_sighting(store, Some(&record), now, None)?
                .is_some_and(|era| era.goes_on(now, None)),
            None => now.was_emptied,
        })
    }

    /// Whether the store has been restored from a dump, and nobody has noticed yet. This writes nothing.
    pub(crate) fn has_unseen_restore(store: &Store, now: &Incarnation) -> Result<bool, Error> {
        let found = with_sighting(store, store.read_raw(&Self::at())?.as_ref(), now, None)?;
        Ok(found.is_some_and(|era| era.was_restored(now)))
    }

    /// Moves the start of an era that a clock far ahead has recorded back to this time.
    pub(crate) fn begin_no_later_than(store: &Store, began_ms: u64) -> Result<Tried, Error> {
        let stored = store.read_raw(&Self::at())?;
        match decode(stored.as_ref()).filter(|era| era.began_ms > began_ms) {
            Some(era) => {
                Ok(store.write(&Self::at(), stored.as_ref(), &Self { began_ms, ..era })?.map(drop))
            }
            None => Ok(Tried::Done(())),
        }
    }

    /// Whether the store is still in this era.
    pub(crate) fn is_present(&self, store: &Store) -> Result<bool, Error> {
        Ok(store.incarnation()?.is_some_and(|now| self.includes(&now)))
    }

    /// Whether this is the era on record. After a fail-over and the fail-back, only that has changed.
    pub(crate) fn is_recorded(&self, store: &Store) -> Result<bool, Error> {
        Ok(decode(store.read_raw(&Self::at())?.as_ref()).is_some_and(|era| era.id == self.id))
    }

    /// The losses on record, and those up to this era that an earlier release has noticed, and so has
    /// not recorded.
    pub(crate) fn losses_so_far(&self, mut recorded: Losses, snapshot: &Snapshot) -> Losses {
        if self.follows_loss {
            recorded.add_later(lost_until_ms(snapshot, self.began_ms));
        } else {
            // A release without eras has only left its floors.
            let floors = snapshot.fences.values().flatten().map(|it| it.value.floor_ms);
            recorded.add_any_before(floors.max().unwrap_or(0));
        }
        recorded
    }

    /// Whether there is no sign that this era, which is the one on record, has ended.
    fn goes_on(&self, now: &Incarnation, previous: Option<&Self>) -> bool {
        // The record of the caller's era may have gone, and nobody has taken that for a loss yet.
        let was_wiped = |it: &Self| it.id != self.id && !self.follows_loss && it.includes(now);
        self.includes(now) && !previous.is_some_and(was_wiped)
    }
}

/// What is known of the era that has just ended, if there was one.
struct Ended<'a> {
    stored: Option<&'a Record>,
    /// What `stored` holds, unless it is damaged.
    found: Option<&'a Era>,
    /// The era that the caller saw last.
    previous: Option<&'a Era>,
}

/// A store that has shown an incarnation must go on doing so.
pub(crate) fn still_shown(
    now: Option<Incarnation>,
    previous: Option<&Era>,
) -> Result<Option<Incarnation>, Error> {
    if now.is_none() && previous.is_some() {
        let message =
            "the store has stopped showing its incarnation, so a fail-over could not be noticed";
        return Err(Error::new(ErrorKind::Store, message));
    }
    Ok(now)
}

/// A damaged record gives `None`, and so starts a new era. That is always safe.
fn decode(stored: Option<&Record>) -> Option<Era> {
    Era::at().open(stored?).ok()
}

/// The era that is `stored`, with its sighting. That is read only if the caller does not have it.
fn with_sighting(
    store: &Store,
    stored: Option<&Record>,
    now: &Incarnation,
    previous: Option<&Era>,
) -> Result<Option<Era>, Error> {
    let Some(era) = decode(stored) else { return Ok(None) };
    let sighting = match previous.filter(|it| it.id == era.id && it.has_sighting_of(now)) {
        Some(known) => known.sighting.clone(),
        None if !now.needs_sighting() => None,
        None => match Record::or_damage(store.read(&Sighting::at()))? {
            Ok(found) => found.map(|it| it.value).filter(|it| it.era == era.id),
            // It may have shown a loss, so the era counts as damaged too.
            Err(_) => return Ok(None),
        },
    };
    Ok(Some(Era { sighting, ..era }))
}

fn record_sighting(
    store: &Store,
    era: &Era,
    now: Incarnation,
    host_ms: impl Fn() -> u64,
) -> Result<(), Error> {
    let old = store.read_raw(&Sighting::at())?;
    // A sighting that another process has written meanwhile may show that the era has ended.
    let found = old.as_ref().and_then(|it| Sighting::at().open(it).ok());
    if found.filter(|it| it.era == era.id) == era.sighting {
        let seen_ms = store.now()?.map_or_else(host_ms, unix_ms).max(now.origin.created_ms);
        let Incarnation { view, run, origin, .. } = now;
        let sighting = Sighting { era: era.id, seen_ms, view, table: origin.table, run };
        // The caller's next read shows whether this was written.
        let _ = store.write(&Sighting::at(), old.as_ref(), &sighting)?;
    }
    Ok(())
}

/// Makes a new era. All else that a loss calls for is written first, so that a crash cannot leave it
/// half done.
fn begin(
    store: &Store,
    ended: &Ended<'_>,
    now: Incarnation,
    host_ms: impl Fn() -> u64,
) -> Result<Tried<Era>, Error> {
    let Ended { stored, found, previous } = *ended;
    // The record may be newer than our reading of the incarnation.
    let is_same = |it: Incarnation| it.continues(&now) && it.signs == now.signs;
    if !store.incarnation()?.is_some_and(is_same) {
        return Ok(Tried::Again);
    }
    let now_ms = || Ok::<_, Error>(store.now()?.map_or_else(&host_ms, unix_ms));
    let follows_loss = stored.is_some() || previous.is_some() || now.was_emptied;
    if follows_loss {
        let snapshot = Snapshot::read(store, Scope::Everything)?;
        let restored = found.or(previous).filter(|era| era.was_restored(&now));
        // If another process has done this already, a quiet period may have begun, and must not restart.
        if store.read_raw(&Era::at())?.as_ref() != stored
            || outdate_fences(store, &snapshot, found, &now)?.is_again()
            || record_loss(store, &snapshot, found, now_ms()?)?.is_again()
        {
            return Ok(Tried::Again);
        }
        if let Some(era) = restored
            && record_restore(store, era, &now, now_ms()?)?.is_again()
        {
            return Ok(Tried::Again);
        }
        if now.needs_sighting() && found.is_none() && forget_sighting(store)?.is_again() {
            return Ok(Tried::Again);
        }
    }
    Ok(Tried::Done(Era::new(now, now_ms()?, follows_loss)))
}

/// Replaces a sighting that is damaged with one that belongs to no era.
fn forget_sighting(store: &Store) -> Result<Tried, Error> {
    let at = Sighting::at();
    let Some(old) = store.read_raw(&at)?.filter(|it| at.open(it).is_err()) else {
        return Ok(Tried::Done(()));
    };
    Ok(store.write(&at, Some(&old), &Sighting::default())?.map(drop))
}

/// Notes that the counters may have gone back by any amount, so that segments stop.
fn record_restore(
    store: &Store,
    restored: &Era,
    now: &Incarnation,
    noticed_ms: u64,
) -> Result<Tried, Error> {
    // Every process that notices this restore works out the same ID.
    let id = checksum(&format!("{} {} {} {now}", restored.id, now.signs, now.origin.created_ms));
    let at = RestoreRecord::at();
    let stored = store.read_raw(&at)?;
    if stored.as_ref().is_some_and(|it| at.open(it).is_ok_and(|it| it.id == id)) {
        return Ok(Tried::Done(()));
    }
    Ok(store.write(&at, stored.as_ref(), &RestoreRecord { id, noticed_ms })?.map(drop))
}

/// Makes every namespace see a fail-over, even if the incarnation has or gets back its old name.
fn outdate_fences(
    store: &Store,
    snapshot: &Snapshot,
    ended: Option<&Era>,
    now: &Incarnation,
) -> Result<Tried, Error> {
    // With the hash in it, this differs from what an earlier loss wrote. So a write that was meant to
    // replace that, and was held up, cannot end this one too.
    let name = format!("{} {:x}", FenceRecord::OUTDATED, checksum(&format!("{} {now}", now.signs)));
    let has_new_name = ended.is_some_and(|era| !now.has_name(&era.name));
    for (namespace, stored) in &snapshot.fences {
        // A damaged record stops its namespace anyway. One with the new name was written after the
        // loss, by an earlier release.
        let Ok(stored) = stored else { continue };
        if has_new_name && now.has_name(&stored.value.incarnation) {
            continue;
        }
        let outdated = FenceRecord { incarnation: name.clone(), ..stored.value.clone() };
        if store.write(&FenceRecord::at(namespace), Some(&stored.record), &outdated)?.is_again() {
            return Ok(Tried::Again);
        }
    }
    Ok(Tried::Done(()))
}

/// Notes the times at which a lease that has just been lost may have been in use, for backfills.
fn record_loss(
    store: &Store,
    snapshot: &Snapshot,
    ended: Option<&Era>,
    now_ms: u64,
) -> Result<Tried, Error> {
    // No node is reserved on such a store.
    if store.loses_writes() {
        return Ok(Tried::Done(()));
    }
    let stored = store.read_raw(&Losses::at())?;
    let until_ms = lost_until_ms(snapshot, now_ms);
    let mut losses = Losses::default();
    match (stored.as_ref().map(|it| Losses::at().open(it)).transpose(), ended) {
        (Ok(recorded), Some(ended)) => {
            losses = ended.losses_so_far(recorded.unwrap_or_default(), snapshot);
            losses.add(lost_since_ms(snapshot, ended, now_ms)..=until_ms);
        }
        _ => losses.add_any_before(until_ms),
    }
    Ok(store.write(&Losses::at(), stored.as_ref(), &losses)?.map(drop))
}

/// The earliest time that a lost lease can have covered.
///
/// A replica has a prefix of the writes. So a lost lease came after every write that is still there,
/// except for one that was under way during the fail-over, and that is within the lag. A lease was
/// written at most a reach before its end, and its holder's clock was at most a reach behind.
fn lost_since_ms(snapshot: &Snapshot, ended: &Era, now_ms: u64) -> u64 {
    let reach_ms = longest_reach_ms(snapshot);
    let leases = snapshot.namespaces.values().flat_map(|book| book.known_leases());
    let written_ms = leases.map(|it| it.value.until_unix_ms.saturating_sub(reach_ms));
    // A reservation, or a lease from a wrong clock, ends so late that it shows nothing.
    let latest_ms = written_ms.chain([ended.began_ms]).filter(|&ms| ms <= now_ms).max();
    latest_ms.unwrap_or(0).saturating_sub(reach_ms.saturating_add(LAG_MS))
}

/// The latest time that a lease can have covered, if its loss was noticed at `noticed_ms`. The second
/// reach allows for a new server whose clock is behind the old one's.
fn lost_until_ms(snapshot: &Snapshot, noticed_ms: u64) -> u64 {
    noticed_ms.saturating_add(longest_reach_ms(snapshot).saturating_mul(2))
}

/// A namespace whose first write was lost has left no reach, so this is at least the default one.
fn longest_reach_ms(snapshot: &Snapshot) -> u64 {
    snapshot.fences.values().flatten().map(|it| it.value.reach_ms).fold(DEFAULT_REACH_MS, u64::max)
}
