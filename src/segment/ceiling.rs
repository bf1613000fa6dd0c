//! A key's ceiling, which keeps its values unique when a fail-over loses its counter's last writes.
//!
//! No value is given out above a ceiling that the replicas have had time to receive, and in a new
//! era the counter is raised to the ceiling first. docs/design-segments.md has the rules with their reasons.

use std::{
    ops::Range,
    time::{Duration, Instant, SystemTime},
};

use super::restore::Restores;
use crate::{
    store::{
        Backend, Counter, Reservation, Store, Tried,
        records::{CeilingRecord, Era, LAG_MS, Stored, ceiling::allowance},
    },
    value::{
        error::{Error, ErrorKind},
        time::unix_ms,
    },
};

/// No store fails over and back within this time, so the era's record need not be read more often.
const ERA_FRESH: Duration = Duration::from_secs(1);
/// Each further try means that the store has failed over, or that another process wrote first.
const TRIES: u32 = 16;

/// The longest that a range waits, unless others keep using up the ceiling: once for the present
/// ceiling to age, and once for the next.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_millis(2 * LAG_MS);

/// One process's side of a key's ceiling. It never sleeps.
pub(crate) struct Ceiling {
    key: String,
    /// What to create the counter from if a fail-over has lost it.
    create: Option<Counter>,
    /// The key cannot have been used before this time, so no earlier loss concerns it.
    not_before_ms: u64,
    /// Whether an operator is saying how far the key had got, so that a restore does not stop it.
    is_repair: bool,
    era: Option<Era>,
    /// When we last began to read the era's record.
    era_read: Instant,
    /// The record as we last saw it in `era`. `None` means that the era must be read again.
    record: Option<CeilingRecord>,
    /// A range that was reserved in `era`, and has not passed the checks yet.
    reserved: Option<Range<u64>>,
    /// Where we have raised the counter to after a loss, until the caller reports that.
    skipped_to: Option<u64>,
}

pub(crate) enum Taken {
    Range(Range<u64>),
    /// A range is reserved, and can be had by asking again after this time.
    Wait(Duration),
}

impl Ceiling {
    pub(crate) fn new(key: &str, create: Option<Counter>) -> Self {
        let key = key.to_owned();
        Self {
            key,
            create,
            not_before_ms: 0,
            is_repair: false,
            era: None,
            era_read: Instant::now(),
            record: None,
            reserved: None,
            skipped_to: None,
        }
    }

    pub(crate) fn not_before(self, unix_ms: u64) -> Self {
        Self { not_before_ms: unix_ms, ..self }
    }

    pub(crate) fn for_repair(self) -> Self {
        Self { is_repair: true, ..self }
    }

    /// Reserves a range that no fail-over can give out again.
    pub(crate) fn take(
        &mut self,
        store: &Store,
        reservation: &Reservation,
    ) -> Result<Taken, Error> {
        for _ in 0..TRIES {
            let (Some(era), Some(record)) = (self.era.clone(), self.record) else {
                self.era_read = Instant::now();
                let entered = match store.loses_writes() {
                    true => None,
                    false => Era::enter(store, self.era.as_ref(), host_ms)?,
                };
                let Some((era, _)) = entered else {
                    return self.reserve(store, reservation).map(Taken::Range);
                };
                self.record = match self.enter(store, &era)? {
                    Tried::Done(record) => Some(record),
                    Tried::Again => None,
                };
                self.era = Some(era);
                self.reserved = None;
                continue;
            };
            let range =
                match self.reserved.clone().map_or_else(|| self.reserve(store, reservation), Ok) {
                    Ok(range) => self.reserved.insert(range).clone(),
                    Err(error)
                        if error.kind() == ErrorKind::UnknownKey && !era.is_present(store)? =>
                    {
                        self.record = None;
                        continue;
                    }
                    Err(error) => return Err(error),
                };
            let (record, wait_ms) = match record.has_room_after(range.end) {
                true => (Some(record), 0),
                false => self.look_ahead(store, &era, range.end)?,
            };
            // The range may be from a new server, whose counter nobody has raised yet.
            self.record = if self.is_still_in(store, &era)? { record } else { None };
            match self.record {
                Some(record) if range.end <= record.aged => {
                    self.reserved = None;
                    // Beyond its allowance, a key is on the replicas. If it vanishes then, the loss
                    // is greater than any skip makes up for, and it must not start again.
                    let allowance = allowance(&self.key);
                    self.create.take_if(|create| range.end.saturating_sub(create.next) > allowance);
                    return Ok(Taken::Range(range));
                }
                Some(_) if wait_ms > 0 => return Ok(Taken::Wait(Duration::from_millis(wait_ms))),
                _ => {}
            }
        }
        let message = format_args!("the ceiling of {:?} stays locked, or keeps changing", self.key);
        Err(Error::new(ErrorKind::Store, message))
    }

    pub(crate) fn why_it_waits(&self) -> String {
        let key = &self.key;
        format!(
            "the next range of {key:?} is held back until the store's replicas have had time to learn of \
             it, as after a fail-over, a burst or a high start"
        )
    }

    /// What to tell the user, if the counter has skipped ahead since this was last asked.
    pub(crate) fn take_warning(&mut self) -> Option<String> {
        let key = &self.key;
        let next = self.skipped_to.take()?;
        Some(format!(
            "the store has failed over, crashed or been restored at some time, so {key:?} \
             skips to {next}, past any values that were lost then; after a restore from an older backup, follow \
             \"Restoring a store\" in rimeid's manual"
        ))
    }

    /// A counter that is only raised gives an empty range, at its next value.
    fn reserve(&self, store: &Store, reservation: &Reservation) -> Result<Range<u64>, Error> {
        match reservation.raise_to {
            Some(next) => store.raise(&self.key, next, reservation.create).map(|next| next..next),
            None => store.reserve(&self.key, reservation),
        }
    }

    fn is_still_in(&mut self, store: &Store, era: &Era) -> Result<bool, Error> {
        if self.era_read.elapsed() >= ERA_FRESH {
            let began = Instant::now();
            if !era.is_recorded(store)? {
                return Ok(false);
            }
            self.era_read = began;
        }
        era.is_present(store)
    }

    /// Gives the key's record for this era, and writes it if need be.
    fn enter(&mut self, store: &Store, era: &Era) -> Result<Tried<CeilingRecord>, Error> {
        let mut least_value = 0;
        if era.follows_loss && !self.is_repair {
            let restores = Restores::read(store)?;
            restores.check(store, &self.key, self.not_before_ms)?;
            least_value = restores.least_value(self.not_before_ms);
        }
        let at = CeilingRecord::at(store.segment_table(), &self.key);
        let (found, stored) = store.read(&at)?.map(|it| (it.value, it.record)).unzip();
        let (used_to, room) = match found {
            Some(record) if record.era == era.id => return Ok(Tried::Done(record)),
            Some(record) => (record.ceiling, record.room),
            None => {
                let first = self.first_record(store, era)?;
                // The record comes before the counter, so another process's may be there by now.
                if store.read(&at)?.is_some() {
                    return Ok(Tried::Again);
                }
                // Any loss may have taken a record of this key, however long ago that was.
                let may_be_lost = era.follows_loss && self.not_before_ms <= era.began_ms;
                if !may_be_lost {
                    return Ok(store.write(&at, None, &first)?.map(|_| first));
                }
                (first.ceiling.max(least_value), first.room)
            }
        };
        // The counter is raised first. Whoever reads the new record takes ranges without more ado.
        let next = store.raise(&self.key, used_to, self.create)?;
        let record = CeilingRecord::above(era, next, room, store.max_counter()?);
        let written = store.write(&at, stored.as_ref(), &record)?;
        if !written.is_again() && !self.is_repair {
            self.skipped_to.get_or_insert(next);
        }
        Ok(written.map(|_| record))
    }

    /// The record for a key that has none.
    fn first_record(&self, store: &Store, era: &Era) -> Result<CeilingRecord, Error> {
        let (next, kept) = match (store.raise(&self.key, 0, None), self.create) {
            // If the counter is lost too, whoever creates it again may start at 1.
            (Err(error), Some(create)) if error.kind() == ErrorKind::UnknownKey => {
                (create.next.max(1), 1)
            }
            (next, _) => next.map(|next| (next, next))?,
        };
        Ok(CeilingRecord::first(era, &self.key, next, kept, now_ms(store)?))
    }

    /// Ages the ceiling and, if there is no room after `end`, raises it. Gives the record, unless it is
    /// of another era, with how long it is until its ceiling has aged.
    fn look_ahead(
        &self,
        store: &Store,
        era: &Era,
        end: u64,
    ) -> Result<(Option<CeilingRecord>, u64), Error> {
        let at = CeilingRecord::at(store.segment_table(), &self.key);
        for _ in 0..TRIES {
            let found = store.read(&at)?.filter(|it| it.value.era == era.id);
            let Some(Stored { value: found, record: stored }) = found else {
                return Ok((None, 0));
            };
            // The clock is read after the record, so the ceiling was there at this time.
            let now_ms = now_ms(store)?;
            let mut record = found.seen_at(now_ms);
            // A ceiling is replaced only when it has aged, or under load none ever would.
            if record.aged == record.ceiling && !record.has_room_after(end) {
                // Going by the counter covers the ranges that other processes are waiting with.
                let next = store.raise(&self.key, 0, None)?.max(end);
                record =
                    record.extended(next, allowance(&self.key) / 2, store.max_counter()?, now_ms);
            }
            if record == found {
                return Ok((Some(record), record.ages_in_ms(now_ms)));
            }
            // The next read shows whether this was written.
            let _ = store.write(&at, Some(&stored), &record)?;
        }
        Ok((self.record, 0))
    }
}

fn host_ms() -> u64 {
    unix_ms(SystemTime::now())
}

fn now_ms(store: &Store) -> Result<u64, Error> {
    Ok(store.now()?.map_or_else(host_ms, unix_ms))
}
