//! The repair for a quiet period that is far too long.

use super::{DEFAULT_REACH_MS, changed_meanwhile};
use crate::{
    clock::millis,
    error::Error,
    fence::{Era, FenceRecord, report},
    lease::{
        namespace::KEY,
        record::{self, Stored},
        terms::MAX_SKEW,
    },
    store::{Backend, Record, Store},
};

impl Store {
    /// Cuts every quiet period, now and after later fail-overs, to the length that the default options
    /// give. It also replaces any fence record that is damaged, and the store's record of a quiet period.
    ///
    /// A quiet period allows for the longest horizon that was ever used, and lasts for longer still if
    /// the clocks were far ahead when it began. **Every generator with more than the default horizon,
    /// skew or borrowing must have stopped,** since the store may have lost its lease. IDs that were
    /// made with times beyond the new end of the quiet period can be made again when that time comes.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) if a long lease is written meanwhile, and
    /// those of the store.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = rimeid::Store::open(&format!("file:{}", folder.path().display()))?;
    /// store.reset_fence()?;
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn reset_fence(&self) -> Result<(), Error> {
        self.with_timeout(12, |store| {
            let (fences, [_, now_ms]) = (FenceRecord::list(store)?, store.both_clocks_ms()?);
            let end_ms = now_ms + DEFAULT_REACH_MS + millis(MAX_SKEW);
            for (name, stored, fence) in fences {
                cut(store, &name, &stored, fence.ok(), end_ms)?;
            }
            let is_done = Era::begin_no_later_than(store, now_ms)? && report::cut(store, end_ms)?;
            if is_done { Ok(()) } else { Err(changed_meanwhile()) }
        })
    }
}

fn cut(
    store: &Store,
    name: &str,
    stored: &Record,
    old: Option<FenceRecord>,
    end_ms: u64,
) -> Result<(), Error> {
    // A damaged record may have hidden a fail-over, so the next generator starts a quiet period.
    let (incarnation, reach_ms) = (FenceRecord::OUTDATED.to_owned(), DEFAULT_REACH_MS);
    let fresh = FenceRecord { floor_ms: 0, reach_ms, allowed_ms: reach_ms, incarnation };
    let new = old.clone().map_or(fresh, |old| FenceRecord {
        floor_ms: old.floor_ms.min(end_ms),
        reach_ms: old.reach_ms.min(reach_ms),
        allowed_ms: old.allowed_ms.min(reach_ms),
        ..old
    });
    if old.as_ref() == Some(&new) {
        return Ok(());
    }
    // A replica that has the cut has these leases too, so they need no quiet period.
    let before = record::list(store, name)?.leases;
    if !new.put(store, name, Some(stored))? {
        return Err(changed_meanwhile());
    }

    // A claim may be under way with the old reach. Either it finds the terms rewritten, and reads the
    // fence again, or its lease is there when we look.
    let terms = store.get(name, KEY)?;
    let rewrite = |terms: &Record| store.compare_and_set(name, KEY, Some(terms), &terms.value);
    let checked = match terms.as_ref().map(rewrite).transpose()? {
        Some(None) => Err(changed_meanwhile()),
        _ => refuse_long_leases(store, name, &before),
    };
    if checked.is_err()
        && let (Some(old), Some((now, stored))) = (old, FenceRecord::get(store, name)?)
    {
        let (floor_ms, reach_ms) = (now.floor_ms.max(old.floor_ms), now.reach_ms.max(old.reach_ms));
        FenceRecord { floor_ms, reach_ms, ..now }.put(store, name, Some(&stored))?;
    }
    checked
}

fn refuse_long_leases(store: &Store, name: &str, before: &[Stored]) -> Result<(), Error> {
    let (leases, [now_ms, _]) = (record::list(store, name)?.leases, store.both_clocks_ms()?);
    let is_new = |it: &Stored| before.iter().all(|old| old.record != it.record);
    let is_long = |Stored { lease, .. }: &Stored| {
        lease.until_unix_ms > now_ms + DEFAULT_REACH_MS && lease.reservation().is_none()
    };
    let Some(Stored { lease, .. }) = leases.into_iter().find(|it| is_long(it) && is_new(it)) else {
        return Ok(());
    };
    Err(Error::config(format_args!(
        "process {} on {} has just taken a long lease in {name:?}; stop it first",
        lease.pid, lease.host
    )))
}
