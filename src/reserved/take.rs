//! Reserving a node: first a lease that never ends, which every release respects, and then the name.

use std::{thread, time::Duration};

use super::name::NameRecord;
use crate::{
    admin::repair::refuse_in_quiet_period,
    clock::{Clock, SystemClock, millis, unix_ms},
    error::{Error, ErrorKind},
    fence::{Era, FenceRecord},
    lease::{
        choice::shuffled,
        namespace::Agreement,
        owners::{Owners, used_by_database},
        record::{self, Listing, Stored},
        skew,
        terms::Terms,
    },
    store::{Backend, Incarnation, Record, Store, lease::Lease},
    sys::random,
};

const TRIES: u64 = 30;
/// This many tries take about half a second.
const PATIENCE: u64 = 20;
/// Late in the year 9999. Many programs cannot show a later time.
const LATEST_MS: u64 = 253_402_000_000_000;

/// The name's record, and the era in which it was found to hold.
pub(super) fn find_or_take(terms: &Terms, name: &str) -> Result<(NameRecord, Option<Era>), Error> {
    for tries in 1..=TRIES {
        // After a write of ours, this is also the read that notices a change to the range of nodes.
        if !Agreement::new(terms).make(terms)? {
            continue;
        }
        let era = present_era(&terms.store)?;
        if let Some((record, _)) = NameRecord::get(terms, name)? {
            let stored = check(terms, name, record.node)?;
            // Equal times mark a record that was written, below, for a node that another caller took.
            if record.floor_ms == record.since_ms && !keep(terms, &stored)? {
                continue;
            }
            return Ok((record, era.map(|(era, _)| era)));
        }
        let listing = record::list(&terms.store, &terms.namespace)?;
        match (take(terms, name, era.as_ref(), &listing), unnamed(terms, name, &listing)) {
            // Another process may be half-way through. If it never finishes, we do. The node's past
            // is not known then, so a backfill gets none of it.
            (Err(error), Some(node)) if error.kind() == ErrorKind::NoFreeNode => {
                if tries > PATIENCE {
                    let now_ms = terms.store.time_ms()?;
                    NameRecord::new(node, now_ms, now_ms, era.as_ref()).put(terms, name, None)?;
                }
            }
            (taken, _) => taken?,
        }
        thread::sleep(Duration::from_micros(random::below(5000 * tries)));
    }
    Err(Error::new(ErrorKind::Store, "other processes keep changing the records"))
}

pub(super) fn present_era(store: &Store) -> Result<Option<(Era, Incarnation)>, Error> {
    Era::enter(store, None, || unix_ms(SystemClock.now()))
}

/// A node that is reserved under this name, although the name has no record.
fn unnamed(terms: &Terms, name: &str, listing: &Listing) -> Option<u64> {
    let named = listing.leases.iter().filter(|it| it.lease.reservation() == Some(name));
    named.map(|it| it.lease.node).find(|&node| terms.pinned.is_none_or(|pinned| pinned == node))
}

/// Checks that the node of a name is still kept from the generators, and is the one that was asked for.
fn check(terms: &Terms, name: &str, node: u64) -> Result<Stored, Error> {
    let stored = record::get(&terms.store, &terms.namespace, node)?;
    let problem = match stored.filter(|it| it.lease.reservation() == Some(name)) {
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
/// seen the name with another node, in a record that a fail-over has since lost. `false` means that the
/// lease has changed meanwhile.
fn keep(terms: &Terms, Stored { lease, record }: &Stored) -> Result<bool, Error> {
    let kept = Lease { token: lease.token | 1, ..lease.clone() };
    let (key, value) = (lease.node.to_string(), kept.encode());
    Ok(kept.token == lease.token
        || terms.store.compare_and_set(&terms.namespace, &key, Some(record), &value)?.is_some())
}

/// Tries once to reserve a node. It gives `Ok` even if another writer came first, so the caller reads
/// the name's record to learn what happened.
fn take(
    terms: &Terms,
    name: &str,
    era: Option<&(Era, Incarnation)>,
    listing: &Listing,
) -> Result<(), Error> {
    let Terms { store, namespace, layout, .. } = terms;
    let now_ms = read_clocks(terms)?;
    refuse_in_quiet_period(store, namespace, era, now_ms)?;
    // A fail-over may have lost the record that gave a node to another namespace, too.
    for (other, ..) in FenceRecord::list(store)? {
        if other != *namespace && !terms.is_isolated {
            refuse_in_quiet_period(store, &other, era, now_ms)?;
        }
    }

    let owners = Owners::read(terms)?;
    let (node, floor_ms, previous) = choose(terms, listing, &owners, now_ms)?;
    if !owners.acquire(terms, node, previous.is_some())? {
        return Ok(());
    }
    let (until_ms, key) = (layout.end_unix_ms().min(LATEST_MS), node.to_string());
    let lease = Lease::reserved(name, node, until_ms, random::fresh(), terms.is_isolated);
    let value = lease.encode();
    let Some(version) = store.compare_and_set(namespace, &key, previous, &value)? else {
        return Ok(());
    };

    let record = NameRecord::new(node, floor_ms, store.time_ms()?.max(floor_ms), era);
    // A write also fails while another writer has the name locked. To start again then would take a
    // second node for good.
    for _ in 0..TRIES {
        // If the lease went to a new server, it may have replaced one that was lost.
        if let Some((era, _)) = era
            && !era.is_present(store)?
        {
            return Ok(());
        }
        if record.put(terms, name, None)? {
            return Ok(());
        }
        let Some((named, _)) = NameRecord::get(terms, name)? else { continue };
        // A name never changes its node. So if it has another, nobody can come to rely on this one.
        if named.node != node {
            let freed = Lease { until_unix_ms: floor_ms, released: true, ..lease }.encode();
            store.compare_and_set(namespace, &key, Some(&Record { version, value }), &freed)?;
        }
        return Ok(());
    }
    Err(Error::new(ErrorKind::Store, format_args!("the record of the name {name:?} stays locked")))
}

/// The earlier of this host's time and the store's. A wrong time would stay with the node for good.
fn read_clocks(terms: &Terms) -> Result<u64, Error> {
    let before_ms = unix_ms(SystemClock.now());
    let store_ms = terms.store.time_ms()?;
    skew::check(before_ms, store_ms, unix_ms(SystemClock.now()), millis(terms.max_skew))?;
    terms
        .layout
        .shape
        .tick_at(store_ms)
        .map_err(|it| Error::new(ErrorKind::ClockOutOfRange, it))?;
    Ok(before_ms.min(store_ms))
}

/// A free node, the time until which it has been used, and its record. A node that was never used is
/// best, since a backfill can then have all of its past.
fn choose<'a>(
    terms: &Terms,
    Listing { leases, damaged }: &'a Listing,
    owners: &Owners,
    now_ms: u64,
) -> Result<(u64, u64, Option<&'a Record>), Error> {
    let nodes = terms.pinned.map_or(terms.nodes.clone(), |node| node..=node);
    let with_floor = |node: u64| {
        let at = leases.binary_search_by_key(&node, |stored| stored.lease.node);
        let stored: Option<&Stored> = at.ok().map(|at| &leases[at]);
        let floor_ms = stored.map_or(0, |it| it.lease.until_unix_ms).max(owners.given_up_on(node));
        (node, floor_ms, stored.map(|it| &it.record))
    };
    let has_function = used_by_database(terms)?;
    let free = shuffled(&nodes, random::fresh())
        .filter(|node| terms.nodes.contains(node) && !damaged.contains(node))
        .filter(|&node| owners.rival(node).is_none() && !owners.is_damaged(node))
        // A function's node is reserved only by one who names it.
        .filter(|&node| terms.pinned.is_some() || !has_function(node))
        .map(with_floor)
        .filter(|(_, floor_ms, _)| *floor_ms < now_ms);
    free.min_by_key(|(_, floor_ms, _)| *floor_ms).ok_or_else(|| {
        let (namespace, all) = (&terms.namespace, &terms.nodes);
        let which = terms.pinned.map_or("none".to_owned(), |node| format!("node {node} is not one that"));
        let message = format_args!(
            "of the nodes {all:?} of namespace {namespace:?}, {which} is free; `rimeid store` shows who has them"
        );
        Error::new(ErrorKind::NoFreeNode, message)
    })
}
