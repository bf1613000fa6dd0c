//! The lease protocol, one round of store calls at a time. It never sleeps and starts no thread.
//!
//! A node's record says `until`. A claim owns the ticks after the `until` that it replaced, its
//! *floor*, up to the last `until` that the store acknowledged to it. Every write is a
//! compare-and-set, and none goes below its claim's floor or below a tick that may be used. So the
//! spans of two claims never overlap, whatever any clock says and however late a write lands.

use std::{sync::Arc, time::Duration};

use super::{
    choice::{choose, free_from_ms},
    claim::{Claim, Owner},
    namespace,
    record::{self, Lease},
    shared_node_warning,
    terms::Terms,
};
use crate::{
    clock::{
        counter::{Counter, CpuCounter},
        millis, unix_ms,
    },
    engine::{
        Engine,
        registry::{self, LeasedNode, Tenure},
    },
    error::{Error, ErrorKind},
    event::Event,
    state::{Grant, mix},
    store::Backend,
};

/// A conflict during a release may be a late write of our own, but there are few of those.
const RELEASE_TRIES: u32 = 4;

pub(crate) struct Holder<C = CpuCounter> {
    terms: Terms,
    engine: Arc<Engine<C>>,
    host: String,
    /// Whether the namespace is known to have our layout and range of nodes.
    has_checked_namespace: bool,
    claim: Option<Claim>,
    /// During a move to another node, the claim to go back to if the new one fails.
    previous_claim: Option<Claim>,
    /// The registry's entries for the node that the word is on, and for the one being claimed.
    node_in_use: Option<LeasedNode>,
    node_chosen: Option<LeasedNode>,
    /// Whether a failure or a loss has been reported, and no recovery since.
    is_troubled: bool,
    /// How many of the lowest free nodes to choose among.
    breadth: u64,
    seeds: [u64; 2],
}

/// How a round ended, if no store call failed.
#[derive(Debug)]
pub(crate) enum Outcome {
    Held,
    /// Another writer came first. The next round can start at once.
    Conflict,
    /// Every node is held, and the first may come free after this long.
    Busy(Duration),
}

impl<C: Counter> Holder<C> {
    pub(crate) fn new(terms: Terms, engine: Arc<Engine<C>>, seeds: [u64; 2]) -> Self {
        Self {
            terms,
            engine,
            host: record::host(),
            has_checked_namespace: false,
            claim: None,
            previous_claim: None,
            node_in_use: None,
            node_chosen: None,
            is_troubled: false,
            breadth: 1,
            seeds,
        }
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.terms
    }

    /// Whether a round is needed: there is no lease, a third of it has gone, or it has to move.
    pub(crate) fn is_due(&self) -> bool {
        let two_thirds_ms = millis(self.terms.horizon) * 2 / 3;
        let wanted_ms = self.engine.time_in_use_ms().saturating_add(two_thirds_ms);
        !self.claim.as_ref().is_some_and(|claim| claim.is_held_past(wanted_ms)) || self.must_move()
    }

    /// One round: renews the lease, or claims a node if there is none.
    pub(crate) fn advance(&mut self) -> Result<Outcome, Error> {
        if !self.has_checked_namespace && !namespace::agree(&self.terms, self.engine.layout())? {
            return Ok(Outcome::Conflict);
        }
        self.has_checked_namespace = true;
        self.resolve_doubt()?;
        let now_ms = self.checked_now_ms()?;
        // The clock may have jumped since it was checked, so the lease counts from that reading.
        let wanted_ms =
            self.engine.time_in_use_at(now_ms).saturating_add(millis(self.terms.horizon));
        let not_chosen =
            if self.claim.is_none() || self.must_move() { self.choose_node(now_ms)? } else { None };
        // If there is no node to move to, the old one is renewed.
        let Some(claim) = &mut self.claim else {
            return Ok(not_chosen.unwrap_or(Outcome::Conflict));
        };

        let is_new = !claim.was_granted();
        if !claim.write(&self.terms, claim.lease.until_unix_ms.max(wanted_ms), false)? {
            self.breadth = self.breadth.saturating_mul(16);
            return Ok(Outcome::Conflict);
        }
        self.breadth = 1;
        let shape = *self.engine.shape();
        let (node, last_tick) = (claim.lease.node, shape.nearest_tick(claim.lease.until_unix_ms));
        if is_new {
            let floor = shape.nearest_tick(claim.floor_ms);
            self.start_using(node, floor, last_tick);
        } else {
            self.engine.state().extend(Grant::new(&shape, shape.node_bits(node), last_tick));
        }
        Ok(Outcome::Held)
    }

    /// Raises the event for a renewal that failed, or for the first to work after trouble.
    pub(crate) fn report(&mut self, error: Option<Error>) {
        let was_troubled = std::mem::replace(&mut self.is_troubled, error.is_some());
        match error {
            Some(error) => self.engine.raise(&Event::RenewalFailed { error }),
            None if was_troubled => self.engine.raise(&Event::Recovered),
            None => {}
        }
    }

    /// Gives the unused ticks back. The word must be closed, with `last_tick` its last in use.
    pub(crate) fn release(&mut self, last_tick: u64) -> Result<(), Error> {
        for node in [self.node_in_use.take(), self.node_chosen.take()].into_iter().flatten() {
            node.leave(last_tick);
        }
        let used_ms = self.engine.shape().start_ms(last_tick);
        for _ in 0..RELEASE_TRIES {
            self.resolve_doubt()?;
            let Some(claim) = &mut self.claim else { return Ok(()) };
            let until_ms = used_ms.min(claim.lease.until_unix_ms).max(claim.floor_ms);
            if claim.write(&self.terms, until_ms, true)? {
                self.claim = None;
                return Ok(());
            }
        }
        Err(Error::new(
            ErrorKind::Store,
            "the store keeps refusing the release; the lease will run out by itself",
        ))
    }

    /// Drops the claim if its record turns out to be another's.
    fn resolve_doubt(&mut self) -> Result<(), Error> {
        let Some(claim) = &mut self.claim else { return Ok(()) };
        if claim.resolve_doubt(&self.terms)? == Owner::Another {
            if claim.was_granted() {
                self.is_troubled = true;
                self.engine.raise(&Event::Lost { node: claim.lease.node });
            }
            (self.claim, self.node_chosen) = (self.previous_claim.take(), None);
        }
        Ok(())
    }

    /// Whether a fixed generator in this process is waiting for our node.
    fn must_move(&self) -> bool {
        self.node_chosen.is_none() && self.node_in_use.as_ref().is_some_and(LeasedNode::is_wanted)
    }

    /// Prepares a claim on a free node. If there is none, gives the round's outcome.
    fn choose_node(&mut self, now_ms: u64) -> Result<Option<Outcome>, Error> {
        let (random, token) =
            (self.random(0), u128::from(self.random(0)) << 64 | u128::from(self.random(1)));
        let (Terms { store, namespace, .. }, shape) = (&self.terms, self.engine.shape());
        let (nodes, mut leases) = match self.terms.pinned {
            Some(node) => (node..=node, Vec::from_iter(record::get(store, namespace, node)?)),
            None => (self.terms.nodes.clone(), record::list(store, namespace)?),
        };
        leases.retain(|(lease, _)| nodes.contains(&lease.node));

        let is_real_time = self.engine.source().is_real_time();
        let mut fixed = if is_real_time { registry::fixed_nodes(shape) } else { Vec::new() };
        let has_choice =
            nodes.start() != nodes.end() && choose(&nodes, fixed.iter().copied(), 1, 0).is_some();
        let tenure = match &self.node_in_use {
            Some(node) => node.tenure(),
            None if !has_choice => Tenure::Pinned,
            None if shape.has_node_above_time() => Tenure::ForLife,
            None => Tenure::Movable,
        };
        // A lease avoids the nodes of fixed generators, unless it was given no other.
        if tenure == Tenure::Pinned {
            fixed.clear();
        }

        let held = leases.iter().filter(|(lease, _)| free_from_ms(shape, lease) > now_ms);
        let taken = held.clone().map(|(lease, _)| lease.node).chain(fixed);
        let Some(node) = choose(&nodes, taken, self.breadth, random) else {
            let free_ms = held.map(|(lease, _)| free_from_ms(shape, lease)).min().unwrap_or(now_ms);
            return Ok(Some(Outcome::Busy(Duration::from_millis(free_ms - now_ms))));
        };
        if is_real_time {
            self.node_chosen = LeasedNode::new(shape, shape.node_bits(node), tenure);
            if self.node_chosen.is_none() {
                return Ok(Some(Outcome::Conflict));
            }
        }

        let previous = leases.iter().find(|(lease, _)| lease.node == node);
        let until_unix_ms = previous.map_or(0, |(lease, _)| lease.until_unix_ms);
        let (host, pid) = (self.host.clone(), std::process::id());
        let lease = Lease { node, until_unix_ms, released: false, host, pid, token };
        let claim = Claim::new(lease, previous.map(|(_, version)| *version));
        self.previous_claim = self.claim.replace(claim);
        Ok(None)
    }

    /// Moves the generator to a node whose claim the store has just acknowledged.
    fn start_using(&mut self, node: u64, floor: u64, last_tick: u64) {
        let shape = self.engine.shape();
        let fixed = self.node_chosen.as_ref().and_then(|chosen| chosen.fixed_use(shape));
        let floor = floor.max(fixed.map_or(0, |fixed| fixed.last_tick));
        let used = self.engine.state().start_claim(shape, shape.node_bits(node), floor, last_tick);
        self.previous_claim = None;
        // A word that was closed meanwhile no longer shows its last tick. `release` is told that.
        if used < shape.max_tick()
            && let Some(old) = std::mem::replace(&mut self.node_in_use, self.node_chosen.take())
        {
            old.leave(used);
        }
        if shape.has_node_above_time() {
            // On a lower node, later IDs would be less than earlier ones.
            self.terms.pinned = Some(node);
        }
        self.engine.raise(&Event::Claimed { node });
        if fixed.is_some_and(|fixed| fixed.is_alive) {
            self.engine.raise(&shared_node_warning(node));
        }
    }

    /// The wall time, unless it is so wrong that a lease would block its node for long.
    fn checked_now_ms(&self) -> Result<u64, Error> {
        let wall_ms = || self.engine.source().unix_ms();
        let (now_ms, allowed_ms) = (wall_ms(), millis(self.terms.max_skew));
        self.engine
            .shape()
            .tick_at(now_ms)
            .map_err(|error| Error::new(ErrorKind::ClockOutOfRange, error))?;
        let Some(store_ms) = self.terms.store.now()?.map(unix_ms) else { return Ok(now_ms) };
        // The store read its clock between our two readings, so a slow reply does not count as skew.
        let (ahead_ms, behind_ms) =
            (now_ms.saturating_sub(store_ms), store_ms.saturating_sub(wall_ms()));
        let (skew_ms, side) = (ahead_ms, "ahead of").max((behind_ms, "behind"));
        if skew_ms > allowed_ms {
            let message = format_args!(
                "this host's clock is {skew_ms} ms {side} the store's (at most {allowed_ms} ms)"
            );
            return Err(Error::new(ErrorKind::ClockSkew, message));
        }
        Ok(now_ms)
    }

    /// The next number of one of two SplitMix64 streams.
    fn random(&mut self, stream: usize) -> u64 {
        self.seeds[stream] = self.seeds[stream].wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.seeds[stream])
    }
}
