//! The store's era, which changes whenever any sign says that writes may have been lost.
//!
//! A fence record has room for the incarnation's name only. The era's record has all of the other
//! signs too, and there is one for the whole store.

use super::record::FenceRecord;
use crate::{
    clock::unix_ms,
    error::{Error, ErrorKind},
    store::{
        Backend, Incarnation, Record, Store,
        envelope::{self, field},
    },
};

const NAMESPACE: &str = "_store";
const KEY: &str = "era";
/// A new era takes a write, perhaps another for a sign that appears with the table, and a read.
const TRIES: u32 = 8;

#[derive(Clone)]
pub(crate) struct Era {
    /// It differs from that of every other era.
    pub(crate) id: u64,
    /// The store's time when the era was first noticed, which is after any loss.
    pub(crate) began_ms: u64,
    /// If not, this is the store's first use, as far as anyone can tell.
    pub(crate) follows_loss: bool,
    signs: String,
    name: String,
}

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
            let now = match (store.incarnation()?, previous) {
                (Some(now), _) => now,
                (None, None) => return Ok(None),
                (None, Some(_)) => {
                    let message = "the store has stopped showing its incarnation, so a fail-over could not be noticed";
                    return Err(Error::new(ErrorKind::Store, message));
                }
            };
            let stored = store.get(NAMESPACE, KEY)?;
            let found = stored.as_ref().and_then(Self::decode);
            let was_wiped = previous.is_some_and(|it| it.was_wiped(found.as_ref(), &now));
            let era = match found {
                Some(era) if era.includes(&now) && !was_wiped => match era.signs == now.signs {
                    true => return Ok(Some((era, now))),
                    false => Self { signs: now.signs, ..era },
                },
                found => {
                    // The record may be newer than our reading of the incarnation.
                    let is_same = |it: Incarnation| it.has_name(&now.name) && it.signs == now.signs;
                    if !store.incarnation()?.is_some_and(is_same) {
                        continue;
                    }
                    let follows_loss = stored.is_some() || was_wiped || now.was_emptied;
                    let has_new_name = found.is_some_and(|era| !now.has_name(&era.name));
                    // A record with the new name was written after the loss, by an earlier release.
                    let is_stale =
                        |fence: &FenceRecord| !has_new_name || !now.has_name(&fence.incarnation);
                    if follows_loss && !outdate_fences(store, stored.as_ref(), &now, is_stale)? {
                        continue;
                    }
                    Self::new(now, store.now()?.map_or_else(&host_ms, unix_ms), follows_loss)
                }
            };
            era.put(store, stored.as_ref())?;
        }
        Err(Error::new(ErrorKind::Store, "the store keeps failing over, or its era stays locked"))
    }

    /// Whether the store has lost writes that nobody has noticed yet. This writes nothing.
    pub(crate) fn has_ended(store: &Store, now: &Incarnation) -> Result<bool, Error> {
        Ok(match store.get(NAMESPACE, KEY)? {
            Some(record) => Self::decode(&record).is_none_or(|era| !era.includes(now)),
            None => now.was_emptied,
        })
    }

    /// Moves the start of an era that a clock far ahead has recorded back to this time.
    pub(crate) fn begin_no_later_than(store: &Store, began_ms: u64) -> Result<bool, Error> {
        let stored = store.get(NAMESPACE, KEY)?;
        match stored.as_ref().and_then(Self::decode).filter(|era| era.began_ms > began_ms) {
            Some(era) => Self { began_ms, ..era }.put(store, stored.as_ref()),
            None => Ok(true),
        }
    }

    /// Whether the store is still in this era.
    pub(crate) fn is_present(&self, store: &Store) -> Result<bool, Error> {
        Ok(store.incarnation()?.is_some_and(|now| self.includes(&now)))
    }

    /// Whether this is the era on record. After a fail-over and the fail-back, only that has changed.
    pub(crate) fn is_recorded(&self, store: &Store) -> Result<bool, Error> {
        let found = store.get(NAMESPACE, KEY)?;
        Ok(found.as_ref().and_then(Self::decode).is_some_and(|era| era.id == self.id))
    }

    fn new(incarnation: Incarnation, began_ms: u64, follows_loss: bool) -> Self {
        let Incarnation { name, signs, .. } = incarnation;
        let id = envelope::checksum(&format!("{began_ms} {follows_loss} {signs} {name}"));
        Self { id, began_ms, follows_loss, signs, name }
    }

    fn includes(&self, now: &Incarnation) -> bool {
        now.continues(&self.name, &self.signs) && now.started_ms <= self.began_ms
    }

    /// Whether this era's record has gone, and nobody has taken that for a loss yet.
    fn was_wiped(&self, found: Option<&Self>, now: &Incarnation) -> bool {
        found.is_none_or(|it| it.id != self.id && !it.follows_loss && self.includes(now))
    }

    /// A damaged record gives `None`, and so starts a new era. That is always safe.
    fn decode(record: &Record) -> Option<Self> {
        let read = |mut body: &str| {
            Some(Self {
                id: field(&mut body, "id")?,
                began_ms: field(&mut body, "began")?,
                follows_loss: field(&mut body, "loss")?,
                signs: field::<String>(&mut body, "signs")?.replace("%20", " "),
                name: body.strip_prefix("incarnation=")?.to_owned(),
            })
        };
        envelope::open("era", &record.value, KEY, read).ok()
    }

    fn put(&self, store: &Store, old: Option<&Record>) -> Result<bool, Error> {
        let Self { id, began_ms: began, follows_loss: loss, signs, name } = self;
        let signs = signs.replace(' ', "%20");
        let body =
            format_args!("id={id} began={began} loss={loss} signs={signs} incarnation={name}");
        Ok(store.compare_and_set(NAMESPACE, KEY, old, &envelope::wrap("era", body))?.is_some())
    }
}

/// Makes every namespace see a fail-over, even if the incarnation has or gets back its old name. This
/// comes before the era's record is written, so a crash cannot leave it half done. `false` means try again.
fn outdate_fences(
    store: &Store,
    era: Option<&Record>,
    now: &Incarnation,
    is_stale: impl Fn(&FenceRecord) -> bool,
) -> Result<bool, Error> {
    let fences = FenceRecord::list(store)?;
    // If another process has done this already, a quiet period may have begun, and must not restart.
    if store.get(NAMESPACE, KEY)?.as_ref() != era {
        return Ok(false);
    }
    // With the hash in it, this differs from what an earlier loss wrote. So a write that was meant to
    // replace that, and was held up, cannot end this one too.
    let name = format!(
        "{} {:x}",
        FenceRecord::OUTDATED,
        envelope::checksum(&format!("{} {now}", now.signs))
    );
    for (namespace, stored, fence) in fences {
        if let Some(fence) = fence.ok().filter(&is_stale)
            && !(FenceRecord { incarnation: name.clone(), ..fence }).put(
                store,
                &namespace,
                Some(&stored),
            )?
        {
            return Ok(false);
        }
    }
    Ok(true)
}
