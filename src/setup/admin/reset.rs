//! The repair for a quiet period that is far too long.

use super::common::{both_clocks_ms, changed_meanwhile, once};
use crate::{
    node::{lease::terms::MAX_SKEW, ledger::Ledger},
    store::{
        Backend, Record, Store,
        records::{
            DEFAULT_REACH_MS, Era, FenceRecord, Lease, QuietRecord, SparesRecord, Stored,
            TermsRecord, spares::GRACE_MS,
        },
    },
    value::{error::Error, time::millis},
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
            let fences = store.list(FenceRecord::NAMESPACE)?;
            let [_, now_ms] = both_clocks_ms(store)?;
            let end_ms = now_ms + DEFAULT_REACH_MS + millis(MAX_SKEW);
            for (name, stored) in fences {
                cut(store, &name, &stored, end_ms)?;
                cut_spares(store, &name, end_ms + GRACE_MS)?;
            }
            once(Era::begin_no_later_than(store, now_ms)?)?;
            cut_reported(store, end_ms)
        })
    }
}

/// Makes the store's own quiet period end by this time. In place of a damaged record, it lasts until then.
fn cut_reported(store: &Store, end_ms: u64) -> Result<(), Error> {
    let at = QuietRecord::at();
    match store.read_raw(&at)? {
        Some(old) if !at.open(&old).is_ok_and(|quiet| quiet.until_ms <= end_ms) => {
            once(store.write(&at, Some(&old), &QuietRecord { until_ms: end_ms })?)
        }
        _ => Ok(()),
    }
}

/// Lets the spares be used after this time, which no lease within the default reach outlasts.
fn cut_spares(store: &Store, name: &str, end_ms: u64) -> Result<(), Error> {
    let at = SparesRecord::at(name);
    let found = store.unless_damaged(store.read(&at))?.flatten();
    let Some(Stored { value: old, record }) = found.filter(|it| it.value.until_ms > end_ms) else {
        return Ok(());
    };
    let cut = SparesRecord { from_ms: end_ms, until_ms: end_ms, seen_ms: 0, ..old };
    once(store.write(&at, Some(&record), &cut)?)
}

fn cut(store: &Store, name: &str, stored: &Record, end_ms: u64) -> Result<(), Error> {
    let at = FenceRecord::at(name);
    let old = at.open(stored).ok();
    // A damaged record may have hidden a fail-over, so the next generator starts a quiet period.
    let incarnation = FenceRecord::OUTDATED.to_owned();
    let reach_ms = DEFAULT_REACH_MS;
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
    let before = leases(store, name)?;
    once(store.write(&at, Some(stored), &new)?)?;

    // A claim may be under way with the old reach. Either it finds the terms rewritten, and reads the
    // fence again, or its lease is there when we look.
    let terms = store.get(name, TermsRecord::KEY)?;
    let rewrite =
        |terms: &Record| store.compare_and_set(name, TermsRecord::KEY, Some(terms), &terms.value);
    let checked = match terms.as_ref().map(rewrite).transpose()? {
        Some(None) => Err(changed_meanwhile()),
        _ => refuse_long_leases(store, name, &before),
    };
    if checked.is_err()
        && let (Some(old), Some(Stored { value: now, record })) = (old, store.read(&at)?)
    {
        let floor_ms = now.floor_ms.max(old.floor_ms);
        let reach_ms = now.reach_ms.max(old.reach_ms);
        // If another writer comes first, it is the holder, which raises the reach itself.
        let _ = store.write(&at, Some(&record), &FenceRecord { floor_ms, reach_ms, ..now })?;
    }
    checked
}

fn leases(store: &Store, name: &str) -> Result<Vec<Stored<Lease>>, Error> {
    let ledger = Ledger::read_for_listing(store, name)?;
    Ok(ledger.book().known_leases().cloned().collect())
}

fn refuse_long_leases(store: &Store, name: &str, before: &[Stored<Lease>]) -> Result<(), Error> {
    let after = leases(store, name)?;
    let [now_ms, _] = both_clocks_ms(store)?;
    let is_new = |it: &Stored<Lease>| before.iter().all(|old| old.record != it.record);
    let is_long = |lease: &Lease| {
        lease.until_unix_ms > now_ms + DEFAULT_REACH_MS && lease.reservation().is_none()
    };
    let Some(Stored { value: lease, .. }) =
        after.iter().find(|it| is_long(&it.value) && is_new(it))
    else {
        return Ok(());
    };
    Err(Error::config(format_args!(
        "process {} on {} has just taken a long lease in {name:?}; stop it first",
        lease.pid, lease.host
    )))
}
