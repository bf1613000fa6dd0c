//! After a restore from a dump, a counter may have gone back by any amount, and its ceiling with it. So
//! its key refuses until an operator has said how far it had got.

use crate::{
    store::{
        Store, Tried,
        records::{RestoreRecord, ResumedRecord},
    },
    value::error::{Error, ErrorKind},
};

/// What to tell the user to do.
pub(crate) const HOW_TO_RESUME: &str = "give a key's next value with `rimeid store raise-counter KEY \
    NEXT`, or let every key go on with `rimeid store resume-counters` and --next VALUE or \
    --nothing-lost; see \"Restoring a store\" in rimeid's manual";

/// What the records say about restores, for the store's table of counters.
#[derive(Clone, Copy)]
pub(crate) struct Restores {
    latest: Option<RestoreRecord>,
    /// What has been said of all keys.
    all: ResumedRecord,
}

impl Restores {
    pub(crate) fn read(store: &Store) -> Result<Self, Error> {
        let latest = RestoreRecord::read(store)?;
        let all = store.read(&ResumedRecord::at(store.segment_table(), None))?;
        Ok(Self { latest, all: all.map(|it| it.value).unwrap_or_default() })
    }

    /// The same, for one who is about to replace a record that is damaged.
    pub(crate) fn read_to_repair(store: &Store) -> Result<Self, Error> {
        match store.unless_damaged(Self::read(store))? {
            Some(restores) => Ok(restores),
            None => Ok(Self { latest: RestoreRecord::read(store)?, all: ResumedRecord::default() }),
        }
    }

    /// Whether there has been a restore, and no word on all keys since.
    pub(crate) fn is_pending(&self) -> bool {
        self.latest.is_some_and(|restore| restore.id != self.all.restore)
    }

    /// Whether a restore is pending, and there has been word on this key.
    pub(crate) fn has_resumed(&self, store: &Store, key: &str) -> Result<bool, Error> {
        let Some(restore) = self.latest.filter(|_| self.is_pending()) else { return Ok(false) };
        let own = store.read(&ResumedRecord::at(store.segment_table(), Some(key)));
        Ok(store.unless_damaged(own)?.flatten().is_some_and(|it| it.value.restore == restore.id))
    }

    /// Fails if a key that has existed since `not_before_ms`, at the earliest, may not go on.
    pub(super) fn check(&self, store: &Store, key: &str, not_before_ms: u64) -> Result<(), Error> {
        let is_newer = self.latest.is_some_and(|restore| not_before_ms > restore.noticed_ms);
        if !self.is_pending() || is_newer || self.has_resumed(store, key)? {
            return Ok(());
        }
        let message = format_args!(
            "the store's tables have been restored or created anew, so {key:?} may have gone back, and \
             would repeat its values; {HOW_TO_RESUME}"
        );
        Err(Error::new(ErrorKind::BadRecord, message))
    }

    /// The least value that such a key may give out, if the dump had no ceiling for it.
    pub(super) fn least_value(&self, not_before_ms: u64) -> u64 {
        if not_before_ms <= self.all.said_ms { self.all.next } else { 0 }
    }

    /// Lets one key go on, or all of them, which have just been raised to `next` unless that is 0.
    pub(crate) fn resume(
        &self,
        store: &Store,
        key: Option<&str>,
        next: u64,
        now_ms: u64,
    ) -> Result<Tried, Error> {
        let restore = self.latest.map_or(0, |restore| restore.id);
        let record = match key {
            Some(_) if !self.is_pending() => return Ok(Tried::Done(())),
            Some(_) => ResumedRecord { restore, ..ResumedRecord::default() },
            None if next == 0 => ResumedRecord { restore, ..self.all },
            None => ResumedRecord { restore, next: next.max(self.all.next), said_ms: now_ms },
        };
        let at = ResumedRecord::at(store.segment_table(), key);
        Ok(store.write(&at, store.read_raw(&at)?.as_ref(), &record)?.map(drop))
    }
}
