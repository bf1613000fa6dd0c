//! The ledger's calls to the store: reading it, and the two writes that its rules ask for.

use std::time::Duration;

use super::{
    quiet::{HOW_TO_RESET, LONG_QUIET, Present},
    standing::Now,
    view::Ledger,
};
use crate::{
    store::{
        Backend, Store, Tried,
        records::{DEFAULT_REACH_MS, Era, FenceRecord, OwnerRecord},
        snapshot::{Scope, Snapshot},
    },
    value::{
        error::Error,
        layout::{Layout, shape::Shape},
        time::{millis, unix_ms},
    },
};

impl Present {
    /// For one who holds no lease. `None` if the store has no fence. `host_ms` stands in if it has no clock.
    pub(crate) fn read(
        store: &Store,
        reach: Option<Duration>,
        max_skew: Duration,
        host_ms: impl Fn() -> u64,
    ) -> Result<Option<Self>, Error> {
        let Some((era, incarnation)) = Era::enter(store, None, &host_ms)? else { return Ok(None) };
        let store_ms = store.peek_now()?.map_or_else(host_ms, unix_ms);
        Ok(Some(Self {
            era,
            incarnation,
            store_ms,
            reach_ms: reach.map_or(DEFAULT_REACH_MS, millis),
            is_holder: false,
            max_skew,
            left_era_ms: None,
        }))
    }
}

impl Ledger {
    pub(crate) fn read(
        store: &Store,
        namespace: &str,
        shape: Shape,
        is_isolated: bool,
    ) -> Result<Self, Error> {
        let scope = match is_isolated {
            true => Scope::WithFences(namespace),
            false => Scope::WithRivals(namespace, &shape),
        };
        Self::read_scope(store, scope, namespace, shape, is_isolated)
    }

    /// Reads no other namespace, so it can only show what is on record for this one.
    pub(crate) fn read_for_listing(store: &Store, namespace: &str) -> Result<Self, Error> {
        // The layout plays no part in a listing.
        Self::read_scope(store, Scope::Alone(namespace), namespace, Layout::DEFAULT.shape, true)
    }

    /// The damaged records that it passes over become the store's warnings.
    fn read_scope(
        store: &Store,
        scope: Scope<'_>,
        namespace: &str,
        shape: Shape,
        is_isolated: bool,
    ) -> Result<Self, Error> {
        let ledger = Self::new(Snapshot::read(store, scope)?, namespace, shape, is_isolated)?;
        let leases = [&ledger.book().leases].into_iter().chain(ledger.spare_entries());
        let leases = leases.flat_map(|all| all.values()).filter_map(|it| it.as_ref().err());
        let owners = ledger.snapshot.owners.values().filter_map(|it| it.as_ref().err());
        let quiet = ledger.snapshot.quiet.iter().filter_map(|it| it.as_ref().err());
        leases.chain(owners).chain(quiet).for_each(|error| store.note_damage(error));
        Ok(ledger)
    }

    /// Makes a node that has no [`rival`](Self::rival) this namespace's. `has_lease` says that the
    /// namespace has been through this for the node before.
    pub(crate) fn acquire(
        &self,
        store: &Store,
        layout: &Layout,
        node: u64,
        has_lease: bool,
    ) -> Result<Tried, Error> {
        // A damaged record keeps every claim off the node, so its holder can go on.
        if self.is_isolated || self.damage_to_owner(node).is_some() {
            return Ok(Tried::Done(()));
        }
        let at = OwnerRecord::at(&self.shape, node);
        match self.snapshot.owners.get(&at.key).and_then(|entry| entry.as_ref().ok()) {
            Some(owner) if owner.value.namespace == self.namespace && has_lease => {
                return Ok(Tried::Done(()));
            }
            Some(owner) if owner.value.namespace == self.namespace => {}
            given_up => {
                let namespace = self.namespace.clone();
                let ours = OwnerRecord { layout: layout.canonical(), node, namespace };
                if store.write(&at, given_up.map(|it| &it.record), &ours)?.is_again() {
                    return Ok(Tried::Again);
                }
            }
        }
        // A node of another layout has another key, so no compare-and-set decides between the two.
        // Each side writes first and reads afterwards, and so at least one sees the other.
        let after = Snapshot::read(store, Scope::OnlyRivals(&self.namespace, &self.shape))?;
        let after = Self::new(after, &self.namespace, self.shape, false)?;
        Ok(if after.rival(node).is_none() { Tried::Done(()) } else { Tried::Again })
    }

    /// For work that does not wait: fails in a quiet period. One that has just begun is recorded, as a
    /// claim would record it, so that it ends.
    pub(crate) fn refuse_if_quiet(
        &self,
        store: &Store,
        present: Option<&Present>,
        now: Now,
    ) -> Result<(), Error> {
        let quiet = self.quiet(present)?;
        if let Some(present) = present.filter(|_| !self.left(quiet.fence_ms, now).is_zero()) {
            let found = self.known_fence()?;
            let due = self.fence_due(found, present)?;
            if found != Some(&due) {
                let old = self.fence().and_then(|entry| Some(&entry.as_ref().ok()?.record));
                // If another writer comes first, it has recorded the same.
                let _ = store.write(&FenceRecord::at(&self.namespace), old, &due)?;
            }
        }
        let left = self.left(quiet.until_ms(), now);
        let advice = match left {
            _ if left.is_zero() => return Ok(()),
            _ if left > LONG_QUIET => format!("it is so long because {HOW_TO_RESET}"),
            _ => "try again then".to_owned(),
        };
        Err(Error::config(format_args!(
            "the store may have lost leases that are in use, so {:?} is in a quiet period for another {} s; {advice}",
            self.namespace,
            left.as_millis().div_ceil(1000)
        )))
    }
}
