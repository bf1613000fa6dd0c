//! Reserving a node: first a lease that never ends, which every release respects, and then the name.

use std::time::Duration;

use crate::{
    generator::clock::Clock,
    node::{
        lease::{agreement::Agreement, choice::shuffled, skew::check_clocks, terms::Terms},
        ledger::{HOW_TO_GET_SPARES, Ledger, Now, Present, Standing},
    },
    store::{
        Backend, Tried,
        records::{Era, LAG_MS, Lease, NameRecord, Progress, Stored, lease::reservation_end_ms},
    },
    value::{
        error::{Error, ErrorKind},
        time::unix_ms,
    },
};

const TRIES: u64 = 30;
/// This many tries take about half a second.
const PATIENCE: u64 = 20;

/// One caller's work on one name. The simulation gives it a clock and random numbers of its own.
pub(crate) struct Reserver<'a> {
    pub(crate) terms: &'a Terms,
    pub(crate) name: &'a str,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) random: &'a dyn Fn() -> u64,
}

/// A reservation that a fail-over could still undo.
pub(crate) struct Pending {
    record: NameRecord,
    /// The era in which it was found to hold.
    era: Option<Era>,
    /// How long the replicas may yet need to receive it.
    pub(crate) wait: Duration,
}

impl Pending {
    /// Gives the name's record. Call this when the wait is over.
    pub(crate) fn confirm(self, terms: &Terms) -> Result<NameRecord, Error> {
        match self.era {
            Some(era) if !era.is_present(&terms.store)? => {
                Err(Error::new(ErrorKind::Store, "the store has failed over meanwhile; try again"))
            }
            _ => Ok(self.record),
        }
    }
}

impl Reserver<'_> {
    pub(crate) fn find_or_take(&self) -> Result<Pending, Error> {
        let Self { terms: terms @ Terms { store, namespace, .. }, name, .. } = self;
        let at = NameRecord::at(namespace, name);
        for tries in 1..=TRIES {
            // After a write of ours, this is also the read that notices a change to the range of nodes.
            if Agreement::new(terms).make(terms)?.is_again() {
                continue;
            }
            let present = self.present()?;
            if let Some(Stored { value: record, .. }) = store.read(&at)? {
                let stored = self.check(record.node)?;
                // Equal times mark a record that was written, below, for a node that another caller took.
                if record.floor_ms == record.since_ms && self.keep(&stored)?.is_again() {
                    continue;
                }
                return self.pending(record, present);
            }
            let mut ledger = terms.ledger()?;
            if !terms.is_isolated {
                ledger.add_functions(&store.own_nodes()?);
            }
            match (self.take(&ledger, present.as_ref()), self.unnamed(&ledger)) {
                // Another process may be half-way through. If it never finishes, we do. The node's past
                // is not known then, so a backfill gets none of it.
                (Err(error), Some(node)) if error.kind() == ErrorKind::NoFreeNode => {
                    if tries > PATIENCE {
                        let now_ms = self.store_ms()?;
                        // The next try reads whose record has won.
                        let _ = store.write(
                            &at,
                            None,
                            &new_record(node, now_ms, now_ms, present.as_ref()),
                        )?;
                    }
                }
                (taken, _) => taken?,
            }
            self.clock.sleep(Duration::from_micros((self.random)() % (5000 * tries)));
        }
        Err(Error::new(ErrorKind::Store, "other processes keep changing the records"))
    }

    /// What the store shows now, if it has the fence.
    pub(crate) fn present(&self) -> Result<Option<Present>, Error> {
        let Terms { store, reach, max_skew, .. } = self.terms;
        Present::read(store, *reach, *max_skew, || self.host_ms())
    }

    fn pending(&self, record: NameRecord, present: Option<Present>) -> Result<Pending, Error> {
        let wait_ms = match &present {
            None => 0,
            // The name's record may have reached a new server without its lease. The lease that is
            // there now can then be of any age.
            Some(present) if present.era.id != record.era => LAG_MS,
            Some(_) => (record.since_ms + LAG_MS).saturating_sub(self.store_ms()?).min(LAG_MS),
        };
        Ok(Pending { record, era: present.map(|it| it.era), wait: Duration::from_millis(wait_ms) })
    }

    /// A node that is reserved under this name, although the name has no record.
    fn unnamed(&self, ledger: &Ledger) -> Option<u64> {
        let leases = ledger.book().known_leases().map(|stored| &stored.value);
        let mut named = leases.filter(|it| it.reservation() == Some(self.name)).map(|it| it.node);
        named.find(|&node| self.terms.pinned.is_none_or(|pinned| pinned == node))
    }

    /// Checks that the node of a name is still kept from the generators, and is the one that was asked for.
    fn check(&self, node: u64) -> Result<Stored<Lease>, Error> {
        let Self { terms, name, .. } = self;
        let stored = terms.store.read(&Lease::at(&terms.namespace, node))?;
        let problem = match stored.filter(|it| it.value.reservation() == Some(name)) {
            None => "which has since been freed or lost; stop using it, and reserve another name",
            Some(_) if !terms.nodes.contains(&node) => {
                "which is no longer among the namespace's; stop using it, and reserve another name"
            }
            Some(_) if terms.pinned.is_some_and(|pinned| pinned != node) => {
                "and not the one that was asked for; use another name for that"
            }
            Some(stored) => return Ok(stored),
        };
        Err(Error::config(format_args!("the name {name:?} has node {node}, {problem}")))
    }

    /// Rewrites a lease once, so that the caller that took it can no longer free it. That caller may have
    /// seen the name with another node, in a record that a fail-over has since lost.
    fn keep(&self, Stored { value: lease, record }: &Stored<Lease>) -> Result<Tried, Error> {
        let kept = Lease { token: lease.token | 1, ..lease.clone() };
        if kept.token == lease.token {
            return Ok(Tried::Done(()));
        }
        let at = Lease::at(&self.terms.namespace, lease.node);
        Ok(self.terms.store.write(&at, Some(record), &kept)?.map(drop))
    }

    /// Tries once to reserve a node. It gives `Ok` even if another writer came first, so the caller reads
    /// the name's record to learn what happened.
    fn take(&self, ledger: &Ledger, present: Option<&Present>) -> Result<(), Error> {
        let Self { terms: Terms { store, namespace, layout, is_isolated, .. }, name, .. } = self;
        let now = self.now()?;
        ledger.refuse_if_quiet(store, present, now)?;
        let node = self.choose(ledger, now)?;
        let previous = ledger.lease(node).map(|stored| &stored.record);
        if ledger.acquire(store, layout, node, previous.is_some())?.is_again() {
            return Ok(());
        }
        let until_ms = reservation_end_ms(layout);
        let lease = Lease::reserved(name, node, until_ms, (self.random)(), *is_isolated);
        let lease_at = Lease::at(namespace, node);
        let Tried::Done(written) = store.write(&lease_at, previous, &lease)? else { return Ok(()) };

        let floor_ms = ledger.used_until_ms(node);
        let since_ms = self.store_ms()?.max(floor_ms);
        // A function keeps no record of its past, so a backfill gets none of it.
        let used_ms = if ledger.has_function(node) { since_ms } else { floor_ms };
        let record = new_record(node, used_ms, since_ms, present);
        let at = NameRecord::at(namespace, name);
        // A write also fails while another writer has the name locked. To start again then would take a
        // second node for good.
        for _ in 0..TRIES {
            // If the lease went to a new server, it may have replaced one that was lost.
            if let Some(present) = present
                && !present.era.is_present(store)?
            {
                return Ok(());
            }
            if !store.write(&at, None, &record)?.is_again() {
                return Ok(());
            }
            let Some(named) = store.read(&at)? else { continue };
            // A name never changes its node. So if it has another, nobody can come to rely on this one.
            if named.value.node != node {
                let freed = Lease { until_unix_ms: floor_ms, released: true, ..lease };
                // If this fails, another caller has kept the node.
                let _ = store.write(&lease_at, Some(&written), &freed)?;
            }
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Store,
            format_args!("the record of the name {name:?} stays locked"),
        ))
    }

    /// A free node. One that was never used is best, since a backfill can then have all of its past.
    fn choose(&self, ledger: &Ledger, now: Now) -> Result<u64, Error> {
        let Terms { namespace, nodes: all, pinned, .. } = self.terms;
        let nodes = pinned.map_or(all.clone(), |node| node..=node);
        let is_free = |node| match ledger.standing(node, now) {
            // A function's node is reserved only by one who names it.
            Standing::Function => pinned.is_some(),
            standing => standing.is_free(),
        };
        let free =
            shuffled(&nodes, (self.random)()).filter(|node| all.contains(node) && is_free(*node));
        free.min_by_key(|&node| ledger.used_until_ms(node)).ok_or_else(|| {
            let which = pinned.map_or("none".to_owned(), |node| format!("node {node} is not one that"));
            let is_spare = shuffled(&nodes, 0).any(|node| ledger.standing(node, now) == Standing::Spare);
            let or_spares = if is_spare { format!(". Some are spares; {HOW_TO_GET_SPARES}") } else { String::new() };
            let message = format_args!(
                "of the nodes {all:?} of namespace {namespace:?}, {which} is free; `rimeid store` shows who has them{or_spares}"
            );
            Error::new(ErrorKind::NoFreeNode, message)
        })
    }

    /// The earlier of this host's time and the store's. A wrong time would stay with the node for good.
    fn now(&self) -> Result<Now, Error> {
        let before_ms = self.host_ms();
        let store_ms = self.store_ms()?;
        check_clocks(self.terms, before_ms, Some(store_ms), self.host_ms())?;
        Ok(Now::of_host(before_ms.min(store_ms)))
    }

    fn host_ms(&self) -> u64 {
        unix_ms(self.clock.now())
    }

    /// The host's time stands in if the store has no clock.
    fn store_ms(&self) -> Result<u64, Error> {
        Ok(self.terms.store.peek_now()?.map_or_else(|| self.host_ms(), unix_ms))
    }
}

fn new_record(node: u64, floor_ms: u64, since_ms: u64, present: Option<&Present>) -> NameRecord {
    let era = present.map_or(0, |present| present.era.id);
    NameRecord { node, floor_ms, since_ms, era, progress: Progress::default() }
}
