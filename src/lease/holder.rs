//! The lease protocol, one round of store calls at a time. It never sleeps and starts no thread.
//!
//! A node's record says `until`. A claim owns the ticks after the `until` that it replaced, its
//! *floor*, up to the last `until` that the store acknowledged to it. Every write is a
//! compare-and-set, and none goes below its claim's floor or below a tick that may be used. So the
//! spans of two claims never overlap, whatever any clock says and however late a write lands.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use super::{
    choice::{choose, free_from_ms},
    namespace,
    record::{self, Lease},
    terms::Terms,
};
use crate::{
    clock::{millis, unix_ms},
    engine::{Engine, step::mix},
    error::{Error, ErrorKind},
    event::Event,
    store::Backend,
};

pub(crate) struct Holder {
    pub(crate) terms: Terms,
    pub(crate) engine: Arc<Engine>,
    host: String,
    agreed: bool,
    claim: Option<Claim>,
    /// Whether a failure or a loss has been reported, and no recovery since.
    troubled: bool,
    breadth: u64,
    seeds: [u64; 2],
}

struct Claim {
    /// Our record. Its `until` is the latest that the store is known to hold.
    lease: Lease,
    floor_ms: u64,
    version: Option<u64>,
    /// Whether a write may have landed, or another's has, since `version` was current.
    unsure: bool,
    /// Whether the claim itself was sent, and neither acknowledged nor refused.
    in_flight: bool,
    installed: bool,
}

#[derive(Debug)]
pub(crate) enum Outcome {
    Held,
    /// Another writer came first. The next round can start at once.
    Conflict,
    /// Every node is held, and the first may come free after this long.
    Busy(Duration),
}

impl Holder {
    pub(crate) fn new(terms: Terms, engine: Arc<Engine>, seeds: [u64; 2]) -> Self {
        Self {
            terms,
            engine,
            host: record::host(),
            agreed: false,
            claim: None,
            troubled: false,
            breadth: 1,
            seeds,
        }
    }

    /// Whether a round is needed: there is no lease, or a third of it has gone.
    pub(crate) fn is_due(&self) -> bool {
        let used_ms =
            self.in_use_ms(self.now_ms()).saturating_add(millis(self.terms.horizon) * 2 / 3);
        !self.claim.as_ref().is_some_and(|claim| {
            claim.installed && !claim.unsure && claim.lease.until_unix_ms > used_ms
        })
    }

    /// Renews the lease, or claims a node if there is none.
    pub(crate) fn advance(&mut self) -> Result<Outcome, Error> {
        self.agreed = self.agreed || namespace::agree(&self.terms, &self.engine.layout)?;
        if !self.agreed {
            return Ok(Outcome::Conflict);
        }
        self.settle()?;
        let now_ms = self.checked_now_ms()?;
        if self.claim.is_none()
            && let Some(wait) = self.pick(now_ms)?
        {
            return Ok(Outcome::Busy(wait));
        }
        let wanted_ms = self.in_use_ms(now_ms).saturating_add(millis(self.terms.horizon));
        if !self.write(|claim| Lease {
            until_unix_ms: claim.lease.until_unix_ms.max(wanted_ms),
            ..claim.lease.clone()
        })? {
            return Ok(Outcome::Conflict);
        }
        self.grant();
        Ok(Outcome::Held)
    }

    /// Raises the event for a renewal that failed, or for the first to work after trouble.
    pub(crate) fn report(&mut self, error: Option<Error>) {
        let was_troubled = std::mem::replace(&mut self.troubled, error.is_some());
        match error {
            Some(error) => self.engine.observer.raise(&Event::RenewalFailed { error }),
            None if was_troubled => self.engine.observer.raise(&Event::Recovered),
            None => {}
        }
    }

    /// Gives the unused ticks back. The word must be sealed, with `last_tick` its last in use.
    pub(crate) fn release(&mut self, last_tick: u64) -> Result<(), Error> {
        let used_ms = self.engine.shape().start_ms(last_tick);
        // A conflict may be our own late write, but there are few of those.
        for _ in 0..4 {
            self.settle()?;
            let lower = |claim: &Claim| Lease {
                until_unix_ms: used_ms.min(claim.lease.until_unix_ms).max(claim.floor_ms),
                released: true,
                ..claim.lease.clone()
            };
            if self.claim.is_none() || self.write(lower)? {
                self.claim = None;
                return Ok(());
            }
        }
        Err(Error::new(
            ErrorKind::Store,
            "the store keeps refusing the release; the lease will run out by itself",
        ))
    }

    /// After a conflict or an unknown outcome, reads the record to learn whose it is.
    fn settle(&mut self) -> Result<(), Error> {
        let Some(claim) = self.claim.as_mut().filter(|claim| claim.unsure) else { return Ok(()) };
        let node = claim.lease.node;
        match record::get(&self.terms.store, &self.terms.namespace, node)? {
            Some((lease, version)) if lease.token == claim.lease.token => {
                claim.lease.until_unix_ms = lease.until_unix_ms.max(claim.lease.until_unix_ms);
                claim.version = Some(version);
            }
            // A claim whose outcome is unknown may still land, so it is sent again with its token.
            found
                if claim.in_flight
                    && found.as_ref().map(|(_, version)| *version) == claim.version => {}
            _ => {
                if claim.installed {
                    self.troubled = true;
                    self.engine.observer.raise(&Event::Lost { node });
                }
                self.claim = None;
                return Ok(());
            }
        }
        claim.unsure = false;
        Ok(())
    }

    /// Prepares a claim on a free node, or says how long it may be until there is one.
    fn pick(&mut self, now_ms: u64) -> Result<Option<Duration>, Error> {
        let (random, token) =
            (self.random(0), u128::from(self.random(0)) << 64 | u128::from(self.random(1)));
        let (Terms { store, namespace, .. }, shape) = (&self.terms, self.engine.shape());
        let (nodes, mut leases) = match self.terms.pinned {
            Some(node) => (node..=node, Vec::from_iter(record::get(store, namespace, node)?)),
            None => (self.terms.nodes.clone(), record::list(store, namespace)?),
        };
        leases.retain(|(lease, _)| nodes.contains(&lease.node));
        let Some(node) = choose(shape, &nodes, &leases, now_ms, self.breadth, random) else {
            let free_ms = leases.iter().map(|(lease, _)| free_from_ms(shape, lease)).min();
            return Ok(Some(Duration::from_millis(free_ms.unwrap_or(0).saturating_sub(now_ms))));
        };
        let previous = leases.iter().find(|(lease, _)| lease.node == node);
        let floor_ms = previous.map_or(0, |(lease, _)| lease.until_unix_ms);
        let (host, pid) = (self.host.clone(), std::process::id());
        let lease = Lease { node, until_unix_ms: floor_ms, released: false, host, pid, token };
        let version = previous.map(|(_, version)| *version);
        self.claim = Some(Claim {
            lease,
            floor_ms,
            version,
            unsure: false,
            in_flight: false,
            installed: false,
        });
        Ok(None)
    }

    /// One compare-and-set on the claimed node. `true` means that the store acknowledged it.
    fn write(&mut self, change: impl FnOnce(&Claim) -> Lease) -> Result<bool, Error> {
        let Some(claim) = &mut self.claim else { return Ok(false) };
        let lease = change(claim);
        let Terms { store, namespace, .. } = &self.terms;
        let written = store.compare_and_set(
            namespace,
            &lease.node.to_string(),
            claim.version,
            &lease.encode(),
        );
        (claim.unsure, claim.in_flight) = (true, written.is_err() && !claim.installed);
        let Some(version) = written? else {
            self.breadth = self.breadth.saturating_mul(16);
            return Ok(false);
        };
        (claim.lease, claim.version, claim.unsure) = (lease, Some(version), false);
        self.breadth = 1;
        Ok(true)
    }

    /// Lets the generator use what the store has just acknowledged.
    fn grant(&mut self) {
        let Some(claim) = &mut self.claim else { return };
        let (word, shape, node) = (&self.engine.word, self.engine.shape(), claim.lease.node);
        let last_tick = shape.nearest_tick(claim.lease.until_unix_ms);
        if claim.installed {
            word.extend(shape, shape.node_bits(node), last_tick);
        } else {
            word.install(
                shape,
                shape.node_bits(node),
                shape.nearest_tick(claim.floor_ms),
                last_tick,
            );
            claim.installed = true;
            self.engine.observer.raise(&Event::Claimed { node });
        }
    }

    /// The wall time, unless it is so wrong that a lease would block its node for long.
    fn checked_now_ms(&self) -> Result<u64, Error> {
        let (now_ms, allowed_ms) = (self.now_ms(), millis(self.terms.max_skew));
        self.engine
            .shape()
            .tick_at(now_ms)
            .map_err(|error| Error::new(ErrorKind::ClockOutOfRange, error))?;
        let Some(store_ms) = self.terms.store.now()?.map(unix_ms) else { return Ok(now_ms) };
        // The store read its clock between our two readings, so a slow reply is no skew.
        let (ahead_ms, behind_ms) =
            (now_ms.saturating_sub(store_ms), store_ms.saturating_sub(self.now_ms()));
        let (skew_ms, side) = (ahead_ms, "ahead of").max((behind_ms, "behind"));
        if skew_ms > allowed_ms {
            let message = format_args!(
                "this host's clock is {skew_ms} ms {side} the store's (at most {allowed_ms} ms)"
            );
            return Err(Error::new(ErrorKind::ClockSkew, message));
        }
        Ok(now_ms)
    }

    /// The later of `now_ms` and the last ID's time.
    fn in_use_ms(&self, now_ms: u64) -> u64 {
        let shape = self.engine.shape();
        // Relaxed: a stale word only makes the lease shorter.
        let tick = shape.tick(self.engine.word.last.load(Relaxed));
        // A sealed word is in the last tick there is, and wants no lease up to there.
        if tick == shape.max_tick() { now_ms } else { now_ms.max(shape.start_ms(tick)) }
    }

    fn now_ms(&self) -> u64 {
        unix_ms(self.engine.source.clock.now())
    }

    fn random(&mut self, stream: usize) -> u64 {
        self.seeds[stream] = self.seeds[stream].wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.seeds[stream])
    }
}
