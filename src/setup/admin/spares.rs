//! Making spare nodes ordinary ones again.
//!
//! That takes two steps. A spare is first *retired*, so that nobody claims it in a quiet period. Only when
//! the replicas have that is its reservation released. Otherwise a fail-over could lose both the release
//! and an ordinary lease on the node, which would then look like a spare that is free.

use std::{
    thread,
    time::{Duration, SystemTime},
};

use super::common::{changed_meanwhile, once, terms_of};
use crate::{
    node::{
        lease::terms::MAX_SKEW,
        ledger::{Ledger, Now, Present, Spare, most_spares},
    },
    store::{
        Backend, Store,
        records::{Era, LAG_MS, Lease, SparesRecord, Stored, TermsRecord, spares::GRACE_MS},
    },
    value::{error::Error, time::unix_ms},
};

/// Each spare takes a call or two, which is soon done, but there can be thousands of them.
const CALLS: u32 = 30;

impl Store {
    /// Limits a namespace's spare nodes, which new generators use in the quiet period after a fail-over.
    /// Those beyond the limit become ordinary nodes, which takes 10 s. This is safe while generators run.
    ///
    /// There are never more than an eighth of the range, so `u64::MAX` brings the default back. With fewer
    /// spares than generators, some wait out the whole quiet period.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) if the namespace does not exist or is in a
    /// quiet period, and those of the store.
    ///
    /// ```
    /// use rimeid::{Generator, Layout, Store};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = Store::open(&format!("file:{}", folder.path().display()))?;
    /// let _ids = Generator::builder(Layout::JS).store(&store).build()?;
    /// store.set_spares("default", 0)?;
    /// assert!(store.namespace("default")?.unwrap().spares.is_empty());
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn set_spares(&self, namespace: &str, most: u64) -> Result<(), Error> {
        self.give_spares_back(namespace, Some(most))
    }

    /// Gives back the spares that the namespace's range and limit do not allow, after setting the limit.
    pub(super) fn give_spares_back(&self, namespace: &str, most: Option<u64>) -> Result<(), Error> {
        let host_ms = || unix_ms(SystemTime::now());
        let name = namespace.to_owned();
        let try_to_retire = || {
            let name = name.clone();
            self.with_timeout(CALLS, move |store| retire(store, &name, most, host_ms))
        };
        let mut step = try_to_retire()?;
        if let Step::InUse(left) = step {
            thread::sleep(left);
            step = try_to_retire()?;
        }
        match step {
            Step::Done => Ok(()),
            Step::InUse(_) => Err(changed_meanwhile()),
            Step::Retired(retired) => {
                thread::sleep(retired.wait);
                self.with_timeout(CALLS, move |store| retired.release(store, &name))
            }
        }
    }
}

pub(crate) enum Step {
    /// No spare is to be given back.
    Done,
    /// A quiet period has just ended, and spares may be held for this much longer.
    InUse(Duration),
    Retired(Retired),
}

/// Spares that nobody will claim, unless a fail-over comes before the replicas know that.
pub(crate) struct Retired {
    /// How long the replicas may need.
    pub(crate) wait: Duration,
    era: Option<Era>,
    /// Each reservation, with the latest time for which the node may have been used.
    spares: Vec<(Stored<Lease>, u64)>,
}

impl Retired {
    /// The second step. Call this when the wait is over.
    pub(crate) fn release(self, store: &Store, name: &str) -> Result<(), Error> {
        if let Some(era) = &self.era
            && !era.is_present(store)?
        {
            return Err(changed_meanwhile());
        }
        for (Stored { value: reservation, record }, used_ms) in &self.spares {
            let at = Lease::at(name, reservation.node);
            once(store.write(&at, Some(record), &reservation.former_spare(*used_ms))?)?;
        }
        Ok(())
    }
}

/// The first step.
pub(crate) fn retire(
    store: &Store,
    name: &str,
    most: Option<u64>,
    host_ms: impl Fn() -> u64,
) -> Result<Step, Error> {
    let TermsRecord { layout, nodes } = terms_of(store, name)?.value;
    let present = Present::read(store, None, MAX_SKEW, &host_ms)?;
    let now_ms = store.peek_now()?.map_or_else(&host_ms, unix_ms);
    let ledger = Ledger::read(store, name, layout.shape, true)?;
    if most.is_none() && ledger.spares().next().is_none() {
        return Ok(Step::Done);
    }
    ledger.refuse_if_quiet(store, present.as_ref(), Now::of_host(now_ms))?;

    let at = SparesRecord::at(name);
    let stored = store.read_raw(&at)?;
    let found = stored.as_ref().and_then(|record| at.open(record).ok());
    // In place of one that is damaged: no lease of a spare outlasts the last quiet period by much.
    let era = present.as_ref().map_or(0, |present| present.era.id);
    let period = (era, ledger.quiet(present.as_ref())?.fence_ms);
    let fresh = SparesRecord { seen_ms: now_ms, ..SparesRecord::NEW.closed(period) };
    let mut spares = found.unwrap_or(fresh);
    spares.most = most.unwrap_or(spares.most);
    if found != Some(spares) {
        once(store.write(&at, stored.as_ref(), &spares)?)?;
    }

    let surplus = ledger.surplus_spares(&nodes, most_spares(&nodes, &spares));
    if surplus.is_empty() {
        return Ok(Step::Done);
    } else if now_ms <= spares.until_ms {
        return Ok(Step::InUse(Duration::from_millis(
            (spares.until_ms - now_ms).min(GRACE_MS) + 1,
        )));
    }
    let mut retired = Retired {
        wait: Duration::from_millis(LAG_MS),
        era: present.map(|present| present.era),
        spares: Vec::new(),
    };
    for stored in surplus {
        let reservation = &stored.value;
        let at = Lease::of_spare_at(name, reservation.node);
        let old = match ledger.spare(reservation) {
            Spare::Damaged => store.read_raw(&at)?,
            _ => ledger.spare_record(reservation.node).map(|it| it.record.clone()),
        };
        once(store.write(&at, old.as_ref(), &reservation.retired_spare(spares.until_ms))?)?;
        retired.spares.push((stored.clone(), spares.until_ms));
    }
    Ok(Step::Retired(retired))
}
