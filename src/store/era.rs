//! Noticing that a store has lost writes, and recording the era that begins then. Leases and segments
//! both rest on this.

use super::{
    backend::{Backend, Record},
    codec::checksum,
    handle::Store,
    incarnation::Incarnation,
    records::{DEFAULT_REACH_MS, Era, FenceRecord, LAG_MS, Losses},
    snapshot::{Scope, Snapshot},
    tried::Tried,
};
use crate::value::{
    error::{Error, ErrorKind},
    time::unix_ms,
};

/// A new era takes a write, perhaps another for a sign that appears with the table, and a read.
const TRIES: u32 = 8;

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
            let era = match Self::goes_on(stored.as_ref(), &now, previous) {
                Some(era) if era.signs == now.signs => return Ok(Some((era, now))),
                Some(era) => Self { signs: now.signs, ..era },
                None => match begin(store, stored.as_ref(), now, previous, &host_ms)? {
                    Tried::Done(era) => era,
                    Tried::Again => continue,
                },
            };
            // The next read shows whether this was written.
            let _ = store.write(&Self::at(), stored.as_ref(), &era)?;
        }
        Err(Error::new(ErrorKind::Store, "the store keeps failing over, or its era stays locked"))
    }

    /// The era on record, if [`enter`](Self::enter) would have nothing to write.
    pub(crate) fn up_to_date(
        stored: Option<&Record>,
        now: &Incarnation,
        previous: Option<&Self>,
    ) -> Option<Self> {
        Self::goes_on(stored, now, previous).filter(|era| era.signs == now.signs)
    }

    /// Whether the store has lost writes that nobody has noticed yet. This writes nothing.
    pub(crate) fn has_ended(store: &Store, now: &Incarnation) -> Result<bool, Error> {
        Ok(match store.read_raw(&Self::at())? {
            Some(record) => Self::goes_on(Some(&record), now, None).is_none(),
            None => now.was_emptied,
        })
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

    /// The era on record, unless there is a sign that it has ended.
    fn goes_on(
        stored: Option<&Record>,
        now: &Incarnation,
        previous: Option<&Self>,
    ) -> Option<Self> {
        let found = decode(stored);
        let was_wiped = previous.is_some_and(|it| it.was_wiped(found.as_ref(), now));
        found.filter(|era| era.includes(now) && !was_wiped)
    }

    /// Whether this era's record has gone, and nobody has taken that for a loss yet.
    fn was_wiped(&self, found: Option<&Self>, now: &Incarnation) -> bool {
        found.is_none_or(|it| it.id != self.id && !it.follows_loss && self.includes(now))
    }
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

/// Makes a new era. All else that a loss calls for is written first, so that a crash cannot leave it
/// half done.
fn begin(
    store: &Store,
    stored: Option<&Record>,
    now: Incarnation,
    previous: Option<&Era>,
    host_ms: impl Fn() -> u64,
) -> Result<Tried<Era>, Error> {
    // The record may be newer than our reading of the incarnation.
    let is_same = |it: Incarnation| it.has_name(&now.name) && it.signs == now.signs;
    if !store.incarnation()?.is_some_and(is_same) {
        return Ok(Tried::Again);
    }
    let now_ms = || Ok::<_, Error>(store.now()?.map_or_else(&host_ms, unix_ms));
    let follows_loss = stored.is_some() || previous.is_some() || now.was_emptied;
    if follows_loss {
        let snapshot = Snapshot::read(store, Scope::Everything)?;
        // If another process has done this already, a quiet period may have begun, and must not restart.
        let ended = decode(stored);
        if store.read_raw(&Era::at())?.as_ref() != stored
            || outdate_fences(store, &snapshot, ended.as_ref(), &now)?.is_again()
            || record_loss(store, &snapshot, ended.as_ref(), now_ms()?)?.is_again()
        {
            return Ok(Tried::Again);
        }
    }
    Ok(Tried::Done(Era::new(now, now_ms()?, follows_loss)))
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
