//! The lease protocol, one round of store calls at a time. It never sleeps and starts no thread.
//!
//! A node's record says `until`. A claim owns the ticks after the `until` that it replaced, its
//! *floor*, up to the last `until` that the store acknowledged to it. Every write is a
//! compare-and-set, and none goes below its claim's floor or below a tick that may be used. So the
//! spans of two claims never overlap, whatever any clock says and however late a write lands.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use super::{
    choice::{Blocked, Choice, Chooser, Free},
    claim::{Claim, Owner},
    fence::{Fence, Look, View},
    namespace,
    owners::Owners,
    record::{self, Lease},
    skew::{Clocks, read_clocks},
    terms::Terms,
};
use crate::{
    clock::{
        counter::{Counter, CpuCounter},
        millis,
    },
    engine::Engine,
    error::{Error, ErrorKind},
    event::Event,
    host::LeasedNode,
    state::{Grant, mix},
};

/// A conflict during a release may be a late write of our own, but there are few of those.
const RELEASE_TRIES: u32 = 4;

pub(crate) struct Holder<C = CpuCounter> {
    terms: Terms,
    engine: Arc<Engine<C>>,
    host: String,
    fence: Fence,
    claim: Option<Claim>,
    /// During a move to another node, the claim to go back to if the new one fails.
    previous_claim: Option<Claim>,
    /// Our holds, on this host, on the node that the word is on and on the one being claimed.
    node_in_use: Option<LeasedNode>,
    node_chosen: Option<LeasedNode>,
    /// The nodes that were claimed in vain since the last claim that succeeded.
    tried: BTreeSet<u64>,
    /// The horizon of the latest write. The fence may keep it below the one that was asked for.
    horizon: Duration,
    /// The wall time of the latest write that the store acknowledged.
    written_at_ms: u64,
    /// After a lost write, only our own node is claimed until this monotonic time.
    wary_until: Duration,
    /// Whether a failure or a loss has been reported, and no recovery since.
    is_troubled: bool,
    seeds: [u64; 2],
}

/// How a round ended, if no store call failed.
#[derive(Debug)]
pub(crate) enum Outcome {
    Held,
    /// Another writer, or a fail-over, came first. The next round can start at once.
    Conflict,
    Blocked(Blocked),
}

impl<C: Counter> Holder<C> {
    pub(crate) fn new(terms: Terms, engine: Arc<Engine<C>>, seeds: [u64; 2]) -> Self {
        Self {
            horizon: terms.horizon,
            terms,
            engine,
            host: record::host(),
            fence: Fence::default(),
            claim: None,
            previous_claim: None,
            node_in_use: None,
            node_chosen: None,
            tried: BTreeSet::new(),
            written_at_ms: 0,
            wary_until: Duration::ZERO,
            is_troubled: false,
            seeds,
        }
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.terms
    }

    pub(crate) fn horizon(&self) -> Duration {
        self.horizon
    }

    /// Whether a round is needed: there is no lease, a third of it has gone, it is far too long,
    /// or it has to move.
    pub(crate) fn is_due(&self) -> bool {
        let in_use_ms = self.engine.time_in_use_ms();
        let enough_ms = in_use_ms.saturating_add(millis(self.horizon) * 2 / 3);
        let is_good = |claim: &Claim| {
            !claim.is_in_doubt()
                && claim.granted_ms() > Some(enough_ms)
                && !self.is_too_long(claim, in_use_ms)
        };
        !self.claim.as_ref().is_some_and(is_good) || self.must_move()
    }

    /// One round: renews the lease, or claims a node if there is none.
    pub(crate) fn advance(&mut self) -> Result<Outcome, Error> {
        if self.claim.is_none() && !namespace::agree(&self.terms)? {
            return Ok(Outcome::Conflict);
        }
        let clocks = read_clocks(&self.terms, &self.engine)?;
        let fence = match self.review_claim(clocks)? {
            Look::Unfenced => None,
            Look::Fenced(view) => Some(view),
            Look::Conflict => return Ok(Outcome::Conflict),
        };
        if !self.keep_ownership()? {
            return Ok(Outcome::Conflict);
        }
        let not_chosen = match self.claim.is_none() || self.must_move() {
            true => self.choose_node(clocks.host_ms, fence.as_ref())?,
            false => None,
        };
        // If there is no node to move to, the old one is renewed.
        let Some(mut claim) = self.claim.take() else {
            return Ok(not_chosen.unwrap_or(Outcome::Conflict));
        };
        let may_be_lost = claim.may_be_lost();
        let outcome = self.write(&mut claim, clocks.host_ms, fence.as_ref());
        self.claim = Some(claim);
        if may_be_lost && matches!(outcome, Ok(Outcome::Held)) {
            // The namespace's own record may be lost too. No ID of ours depends on it.
            let _ = namespace::agree(&self.terms);
        }
        outcome
    }

    /// Writes the lease to reach a horizon ahead, and lets the generator use what is acknowledged.
    fn write(
        &mut self,
        claim: &mut Claim,
        now_ms: u64,
        fence: Option<&View>,
    ) -> Result<Outcome, Error> {
        let (shape, node) = (*self.engine.shape(), claim.lease.node);
        let grant =
            |until_ms| Grant::new(&shape, shape.node_bits(node), shape.nearest_tick(until_ms));
        // The clock may have jumped since it was checked, so the lease counts from that reading.
        let in_use_ms = self.engine.time_in_use_at(now_ms);
        let wanted_ms = in_use_ms.saturating_add(millis(self.terms.horizon));
        let wanted_ms = wanted_ms.min(fence.map_or(u64::MAX, |fence| fence.latest_until_ms));
        if self.is_too_long(claim, in_use_ms) {
            let used = self.engine.state().shorten(&shape, grant(wanted_ms));
            claim.shorten(wanted_ms.max(shape.start_ms(used)));
        }

        let (is_new, until_ms) =
            (claim.granted_ms().is_none(), claim.lease.until_unix_ms.max(wanted_ms));
        if !claim.write(&self.terms, until_ms, false)? {
            return Ok(Outcome::Conflict);
        }
        self.horizon = Duration::from_millis(wanted_ms.saturating_sub(in_use_ms));
        self.written_at_ms = now_ms;
        if is_new {
            self.start_using(
                node,
                shape.nearest_tick(claim.floor_ms),
                shape.nearest_tick(until_ms),
            );
        } else {
            self.engine.state().extend(grant(until_ms));
        }
        if let Some(node) = &self.node_in_use {
            node.note_grant(self.engine.source().unix_ms(), until_ms);
        }
        Ok(Outcome::Held)
    }

    /// Whether the lease was written while the clock was far ahead. If this process then crashed,
    /// the node would be blocked until that time.
    fn is_too_long(&self, claim: &Claim, in_use_ms: u64) -> bool {
        let longest = (self.terms.horizon + self.engine.layout().tick() * 3)
            .saturating_add(self.terms.max_skew);
        claim.granted_ms() > Some(in_use_ms.max(claim.floor_ms).saturating_add(millis(longest)))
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
            if self.claim.as_ref().is_some_and(Claim::is_in_doubt) {
                let host_ms = self.engine.source().unix_ms();
                if let Look::Conflict = self.review_claim(Clocks { host_ms, store_ms: None })? {
                    continue;
                }
            }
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

    /// Looks at the fence and, if need be, at our record, and drops a claim that cannot go on.
    fn review_claim(&mut self, clocks: Clocks) -> Result<Look, Error> {
        let look = self.fence.look(&self.terms, || self.engine.source().unix_ms())?;
        let fence = match &look {
            Look::Unfenced => None,
            Look::Fenced(view) => Some(view),
            Look::Conflict => return Ok(look),
        };
        while let Some(claim) = &mut self.claim {
            if claim.follow(fence, &self.terms) {
                let Owner::NotUs(their_until_ms) = claim.resolve_doubt(&self.terms)? else { break };
                if claim.has_failed_over(&self.terms)? {
                    return Ok(Look::Conflict);
                }
                if let Some(until_ms) = claim.granted_ms() {
                    // A rightful successor starts after our lease has ended, and ends later still.
                    // Without the fence it goes by its own clock, which may be ahead of the store's.
                    let margin = self.terms.max_skew.min(self.terms.horizon / 2);
                    let margin_ms = if fence.is_some() { 0 } else { millis(margin) };
                    let now_ms = clocks.store_ms_at(self.engine.source().unix_ms());
                    let is_early = now_ms.saturating_add(margin_ms) < until_ms
                        || their_until_ms < Some(until_ms);
                    let (node, floor_ms) = (claim.lease.node, claim.floor_ms);
                    self.lose(node, floor_ms, is_early);
                }
            }
            // If only the fence ended the claim, the generator may use up the grant that it has.
            (self.claim, self.node_chosen) = (self.previous_claim.take(), None);
        }
        Ok(look)
    }

    /// A fail-over may have lost the record that gives our node to our namespace. This writes it
    /// again, or, if another namespace has taken the node, drops the claim. `false` means try again.
    fn keep_ownership(&mut self) -> Result<bool, Error> {
        let Some(claim) = self.claim.as_ref().filter(|it| it.may_be_lost()) else {
            return Ok(true);
        };
        let (owners, node) = (Owners::read(&self.terms)?, claim.lease.node);
        if owners.rival(node).is_some() {
            // That namespace has waited for our grant to end, so the generator may use it up.
            (self.claim, self.node_chosen) = (self.previous_claim.take(), None);
            return Ok(false);
        }
        owners.acquire(&self.terms, node, false)
    }

    /// Stops the generator, whose node is no longer ours, and says so.
    fn lose(&mut self, node: u64, floor_ms: u64, is_early: bool) {
        let (shape, source) = (self.engine.shape(), self.engine.source());
        self.engine.state().revoke(shape);
        source.wait_for_windows_to_shut();
        self.is_troubled = true;
        self.engine.raise(&Event::Lost { node });
        if is_early {
            // Other holders may have lost their records too. Within a horizon they notice.
            self.wary_until = source.monotonic() + self.terms.horizon;
            // The record was ours at our last write, so another's IDs start no earlier than that.
            let first_ms =
                floor_ms.max(self.written_at_ms.saturating_sub(millis(self.terms.max_skew)));
            let last_ms = self.engine.time_in_use_ms().max(source.unix_ms()).max(first_ms);
            let first_ms = shape.start_ms(shape.nearest_tick(first_ms));
            self.engine.raise(&Event::LostWrite {
                node: Some(node),
                key: None,
                span: first_ms..=last_ms,
            });
        }
    }

    /// Whether a fixed generator in this process is waiting for our node.
    fn must_move(&self) -> bool {
        self.node_chosen.is_none() && self.node_in_use.as_ref().is_some_and(LeasedNode::is_wanted)
    }

    /// Prepares a claim on a free node. If there is none, gives the round's outcome.
    fn choose_node(&mut self, now_ms: u64, fence: Option<&View>) -> Result<Option<Outcome>, Error> {
        let (random, token) =
            (self.random(0), u128::from(self.random(0)) << 64 | u128::from(self.random(1)));
        let source = self.engine.source();
        let wary_for = self.wary_until.saturating_sub(source.monotonic());
        let own_node = (!wary_for.is_zero()).then(|| self.engine.node());
        let clock = || source.unix_ms();
        let chooser = Chooser {
            terms: &self.terms,
            rules: self.engine.rules(),
            fence,
            now_ms,
            only: self.terms.pinned.or(own_node),
            host_clock: (source.is_real_time() && !self.terms.is_isolated).then_some(&clock),
            tried: &self.tried,
            random,
        };
        let free = match chooser.choose()? {
            Choice::Free(free) => free,
            Choice::Conflict => return Ok(Some(Outcome::Conflict)),
            Choice::Blocked(Blocked::Held(_) | Blocked::Owned(_))
                if own_node.is_some() && self.terms.pinned.is_none() =>
            {
                return Ok(Some(Outcome::Blocked(Blocked::LostWrite(wary_for))));
            }
            Choice::Blocked(blocked) => return Ok(Some(Outcome::Blocked(blocked))),
        };
        let Free { node, previous, floor_ms: until_unix_ms, on_host } = *free;
        let (host, pid, is_isolated) =
            (self.host.clone(), std::process::id(), self.terms.is_isolated);
        let lease = Lease { node, until_unix_ms, released: false, is_isolated, host, pid, token };
        self.node_chosen = on_host;
        self.tried.insert(node);
        self.previous_claim = self.claim.replace(Claim::new(lease, previous, fence));
        Ok(None)
    }

    /// Moves the generator to a node whose claim the store has just acknowledged.
    fn start_using(&mut self, node: u64, floor: u64, last_tick: u64) {
        let shape = self.engine.shape();
        let floor = floor.max(self.node_chosen.as_ref().map_or(0, |chosen| chosen.floor));
        let used = self.engine.state().start_claim(shape, shape.node_bits(node), floor, last_tick);
        self.previous_claim = None;
        self.tried.clear();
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
    }

    /// The next number of one of two SplitMix64 streams.
    fn random(&mut self, stream: usize) -> u64 {
        self.seeds[stream] = self.seeds[stream].wrapping_add(0x9e37_79b9_7f4a_7c15);
        mix(self.seeds[stream])
    }
}
