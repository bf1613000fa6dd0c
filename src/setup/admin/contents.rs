//! Reading what a store holds. Nothing here writes or creates anything.

use std::{
    ops::RangeInclusive,
    time::{Duration, SystemTime},
};

use crate::{
    node::ledger::Ledger,
    store::{
        Backend, Counter, Store,
        records::{Era, Lease, SparesRecord, TermsRecord},
    },
    value::{
        error::{Error, ErrorKind},
        layout::Layout,
        time::unix_ms,
    },
};

/// A namespace and its leases, from [`Store::namespaces`], which has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Namespace {
    /// Its name.
    pub name: String,
    /// Its layout, in [canonical](Layout::canonical) form.
    pub layout: Layout,
    /// The nodes that can be leased.
    pub nodes: RangeInclusive<u64>,
    /// Every node that was ever leased or reserved, in order. A spare is here only while it is held.
    pub leases: Vec<Lease>,
    /// The nodes that are leased only in a quiet period, in order.
    pub spares: Vec<u64>,
    /// The end of the latest quiet period, if the store has ever failed over. Only spares are
    /// claimed before this time.
    pub quiet_until_unix_ms: Option<u64>,
    /// Whether the store has failed over since a generator last looked. The next one to look starts
    /// a quiet period.
    pub unseen_fail_over: bool,
    /// How far ahead of the store's clock its leases can reach, if it is fenced. A quiet period
    /// lasts this long, plus the allowed skew.
    pub reach: Option<Duration>,
}

impl Store {
    /// Every namespace, in order of name. A damaged record is left out here and in the other lists,
    /// and named in the store's [`warnings`](Self::warnings).
    ///
    /// # Errors
    ///
    /// If the store fails or does not answer in time.
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) on a back end that cannot
    /// list its namespaces.
    ///
    /// ```
    /// use rimeid::{Generator, Layout, Store};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = Store::open(&format!("file:{}", folder.path().display()))?;
    /// let _ids = Generator::builder(Layout::JS).store(&store).namespace("orders").build()?;
    /// let found = store.namespaces()?;
    /// assert_eq!((&*found[0].name, found[0].nodes.clone(), found[0].leases.len()), ("orders", 0..=31, 1));
    /// assert_eq!(store.namespace("typo")?, None);
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn namespaces(&self) -> Result<Vec<Namespace>, Error> {
        let mut names: Vec<_> = self
            .with_timeout(2, |store| store.find_in_all(TermsRecord::KEY))?
            .ok_or_else(|| Error::config("this back end cannot list its namespaces"))?
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        names.retain(|name| !name.starts_with('_'));
        names.sort_unstable();
        let found = names.iter().map(|name| self.unless_damaged(self.namespace(name)));
        Ok(found.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().flatten().collect())
    }

    /// One namespace, or `None` if no generator has used it.
    ///
    /// # Errors
    ///
    /// If the store fails or does not answer in time, or its terms are damaged.
    pub fn namespace(&self, name: &str) -> Result<Option<Namespace>, Error> {
        let name = name.to_owned();
        self.with_timeout(4, move |store| {
            let Some(terms) = store.read(&TermsRecord::at(&name))? else { return Ok(None) };
            let TermsRecord { layout, nodes } = terms.value;
            let ledger = Ledger::read_for_listing(store, &name)?;
            let fence = store.unless_damaged(ledger.known_fence())?.flatten();
            // A standby has no incarnation, and can still be read.
            let unseen_fail_over = match (fence, store.incarnation()) {
                (Some(fence), Ok(Some(now))) => {
                    !now.has_name(&fence.incarnation) || Era::has_ended(store, &now)?
                }
                _ => false,
            };
            if ledger.spares().next().is_some() {
                store.unless_damaged(store.read(&SparesRecord::at(&name)))?;
            }
            let quiet = ledger.recorded_quiet();
            Ok(Some(Namespace {
                layout,
                nodes,
                leases: leases(&ledger),
                spares: ledger.spares().map(|stored| stored.value.node).collect(),
                quiet_until_unix_ms: Some(quiet.until_ms()).filter(|&ms| ms > 0),
                unseen_fail_over,
                reach: fence.map(|fence| Duration::from_millis(fence.reach_ms)),
                name,
            }))
        })
    }

    /// Every node of a namespace that was ever leased, in order. See [`Store`] for an example.
    ///
    /// # Errors
    ///
    /// If the store fails or does not answer in time.
    pub fn leases(&self, namespace: &str) -> Result<Vec<Lease>, Error> {
        let namespace = namespace.to_owned();
        self.with_timeout(2, move |store| Ok(leases(&Ledger::read_for_listing(store, &namespace)?)))
    }

    /// Every segment's key and counter, in order of key. [`raise_counter`](Self::raise_counter) has
    /// an example.
    ///
    /// # Errors
    ///
    /// If the store fails or does not answer in time.
    pub fn counters(&self) -> Result<Vec<(String, Counter)>, Error> {
        let mut counters = Vec::new();
        let listed = match self.with_timeout(2, <Store as Backend>::counters) {
            // The counters may be in another table, which must not stop a listing of the leases.
            Err(error) if error.kind() == ErrorKind::InvalidConfig => {
                self.add_warning(error.to_string());
                Vec::new()
            }
            listed => listed?,
        };
        for (key, counter) in listed {
            counters.extend(self.unless_damaged(counter)?.map(|counter| (key, counter)));
        }
        counters.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(counters)
    }
}

fn leases(ledger: &Ledger) -> Vec<Lease> {
    let now_ms = unix_ms(SystemTime::now());
    let shown = |lease: &Lease| match lease.is_spare() {
        true => ledger
            .spare_record(lease.node)
            .map(|it| it.value.clone())
            .filter(|it| it.is_held_at(now_ms)),
        false => Some(lease.clone()),
    };
    ledger.book().known_leases().filter_map(|stored| shown(&stored.value)).collect()
}
