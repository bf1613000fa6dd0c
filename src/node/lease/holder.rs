//! The lease protocol, one round of store calls at a time. It starts no thread, runs no event
//! handler, and leaves the waits between rounds to its caller.
//!
//! A node's record says `until`. A claim owns the ticks after the `until` that it replaced, its
//! *floor*, up to the last `until` that the store acknowledged to it. Every write is a
//! compare-and-set, and none goes below its claim's floor or below a tick that may be used. So the
//! spans of two claims never overlap, whatever any clock says and however late a write lands.

use std::{sync::Arc, time::Duration};

use super::{
    agreement::Agreement,
    blocked::Blocked,
    choice::{Choice, Chooser, Round},
    claim::{Claim, Granted, Whose},
    fence::{Fence, Start, View},
    skew::Clocks,
    spares, stock,
    terms::Terms,
};
use crate::{
    generator::{
        clock::counter::{Counter, CpuCounter},
        engine::Engine,
        state::Grant,
    },
    node::{host::LeasedNode, ledger::Now},
    store::{
        Backend, Glance, Tried,
        records::{QuietRecord, TermsRecord},
    },
    value::{
        error::{Error, ErrorKind},
        event::Event,
        time::millis,
    },
};

/// A conflict during a release may be a late write of our own, but there are few of those.
const RELEASE_TRIES: u32 = 4;

pub(crate) struct Holder<C = CpuCounter> {
    terms: Terms,
    engine: Arc<Engine<C>>,
    agreement: Agreement,
    fence: Fence,
    chooser: Chooser,
    claim: Option<Claim>,
    /// During a move to another node, the claim to go back to if the new one fails.
    previous_claim: Option<Claim>,
    /// Our hold, on this host, on the node that the word is on.
    node_in_use: Option<LeasedNode>,
    /// Whether the generator has ever had a grant.
    has_started: bool,
    /// Whether we have found that the store lost a write, and have yet to tell its other users.
    has_loss_to_report: bool,
    /// The quiet period after which we have last seen the namespace with enough spares, since our claim.
    stocked_after: Option<(u64, u64)>,
    /// What has happened, for the caller to report.
    events: Vec<Event>,
}

/// How a round ended, if no store call failed.
#[derive(Debug)]
pub(crate) enum Outcome {
    /// The lease was written to reach this far ahead. The fence may keep that below the horizon.
    Held(Duration),
    /// Another writer, or a fail-over, came first. The next round can start at once.
    Conflict,
    Blocked(Blocked),
}

impl<C: Counter> Holder<C> {
    pub(crate) fn new(terms: Terms, engine: Arc<Engine<C>>, chooser: Chooser) -> Self {
        Self {
            agreement: Agreement::new(&terms),
            terms,
            engine,
            fence: Fence::default(),
            chooser,
            claim: None,
            previous_claim: None,
            node_in_use: None,
            has_started: false,
            has_loss_to_report: false,
            stocked_after: None,
            events: Vec::new(),
        }
    }

    /// Takes over the claim and the grant of another holder, as a copy of its process would.
    #[cfg(test)]
    pub(crate) fn copy_claim(&mut self, original: &Self) -> Option<(u64, u64)> {
        let mut claim = original.claim.as_ref()?.duplicate();
        let last_tick = self.engine.shape().nearest_tick(claim.granted()?.until_ms);
        self.start_using(&mut claim, last_tick);
        Some((self.claim.insert(claim).lease.node, last_tick))
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.terms
    }

    /// The events since the last call.
    pub(crate) fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    /// Whether a round is needed: there is no lease, a third of it has gone, it is far too long,
    /// it has to move, or there is a loss to report.
    pub(crate) fn is_due(&self) -> bool {
        if self.node_in_use.as_ref().is_some_and(|node| node.check().is_err()) {
            return true;
        }
        let in_use_ms = self.engine.time_in_use_ms();
        let is_good = |claim: &Claim| {
            let has_enough = |granted: Granted| {
                granted.until_ms > in_use_ms.saturating_add(granted.horizon_ms * 2 / 3)
            };
            !claim.is_in_doubt()
                && claim.granted().is_some_and(has_enough)
                && !self.is_too_long(claim, in_use_ms)
        };
        !self.claim.as_ref().is_some_and(is_good)
            || self.must_move()
            || self.must_leave_spare(Now::of_host(self.engine.source().unix_ms()))
            || self.has_loss_to_report
    }

    /// One round: renews the lease, or claims a node if there is none.
    pub(crate) fn advance(&mut self) -> Result<Outcome, Error> {
        if self.leave_node_lost_on_host() {
            return Ok(Outcome::Conflict);
        }
        if self.claim.is_none() && self.has_started {
            self.agreement.renew(&self.terms)?;
        } else if self.claim.is_none() && self.agreement.make(&self.terms)?.is_again() {
            return Ok(Outcome::Conflict);
        }
        let Tried::Done((clocks, fence)) = self.start_round(false)? else {
            return Ok(Outcome::Conflict);
        };
        if self.report_loss(clocks)?.is_again() || self.keep_node(clocks)?.is_again() {
            return Ok(Outcome::Conflict);
        }
        if let Some(blocked) = fence.as_ref().and_then(|it| self.short_reach(clocks, it)) {
            return Ok(Outcome::Blocked(blocked));
        }
        let now = Now { host_ms: clocks.host_ms, store_ms: Some(clocks.store_ms) };
        if self.must_leave_spare(now)
            && self.claim.as_ref().is_some_and(|it| it.granted().is_none())
        {
            self.claim = self.previous_claim.take();
            return Ok(Outcome::Conflict);
        }
        let not_chosen =
            match self.claim.is_none() || self.must_move() || self.must_leave_spare(now) {
                true => self.choose_node(clocks.host_ms, fence.as_ref())?,
                false => None,
            };
        // If there is no node to move to, the old one is renewed, unless it is a spare whose time is up.
        let is_stuck = self.must_leave_spare(now);
        let Some(mut claim) = self.claim.take_if(|_| !is_stuck) else {
            return Ok(not_chosen.unwrap_or(Outcome::Conflict));
        };
        let outcome = self.write(&mut claim, clocks.host_ms, fence.as_ref());
        self.claim = Some(claim);
        // If this fails, the next round is due at once and tries again.
        let _ = self.report_loss(clocks);
        outcome
    }

    /// Sets spare nodes aside, if the namespace may lack some. Call this after a round that held.
    pub(crate) fn stock_spares(&mut self) -> Result<(), Error> {
        let Some(fence) = self.fence.last().filter(|it| Some(it.period()) != self.stocked_after)
        else {
            return Ok(());
        };
        if spares::check_options(&self.terms).is_ok() {
            let engine = &*self.engine;
            let round = Round {
                terms: &self.terms,
                engine,
                fence: Some(fence),
                nodes: &self.agreement.nodes,
                held: None,
                now_ms: engine.source().unix_ms(),
            };
            if !stock::replenish(&round, fence, &mut self.chooser)?.is_again() {
                self.stocked_after = Some(fence.period());
            }
        }
        Ok(())
    }

    /// Gives the unused ticks back. The word must be closed, with `last_tick` its last in use.
    pub(crate) fn release(&mut self, last_tick: u64) -> Result<(), Error> {
        let chosen = self.claim.as_mut().and_then(|claim| claim.on_host.take());
        for node in [self.node_in_use.take(), chosen].into_iter().flatten() {
            node.leave(last_tick);
        }
        let used_ms = self.engine.shape().start_ms(last_tick);
        for _ in 0..RELEASE_TRIES {
            if self.claim.as_ref().is_some_and(Claim::is_in_doubt)
                && self.start_round(true)?.is_again()
            {
                continue;
            }
            let Some(claim) = &mut self.claim else { return Ok(()) };
            let until_ms = used_ms.min(claim.lease.until_unix_ms).max(claim.floor_ms);
            if !claim.release(&self.terms, until_ms, self.chooser.random())?.is_again() {
                self.claim = None;
                return Ok(());
            }
        }
        Err(Error::new(
            ErrorKind::Store,
            "the store keeps refusing the release; the lease will run out by itself",
        ))
    }

    /// Reads the fence, the clocks and, if need be, our record, and drops a claim that cannot go on.
    fn start_round(&mut self, is_release: bool) -> Result<Tried<Start>, Error> {
        let started =
            self.fence.start(&self.terms, || self.engine.source().unix_ms(), is_release)?;
        let Tried::Done((clocks, fence)) = started else { return Ok(Tried::Again) };
        while let Some(claim) = &mut self.claim {
            // If only the fence ends the claim, the generator may use up the grant that it has.
            if !claim.follow(fence.as_ref(), &self.terms) {
                self.claim = self.previous_claim.take();
                continue;
            }
            let (their_until_ms, is_explained) = match claim.resolve_doubt(&self.terms)? {
                Whose::Us => break,
                Whose::NotUs { their_until_ms, is_explained } => (their_until_ms, is_explained),
                // The generator may use up its grant here too, and then goes on with another node.
                Whose::Unknown => {
                    self.claim = self.previous_claim.take();
                    continue;
                }
            };
            if claim.has_failed_over(self.terms.store.incarnation()?.as_ref()) {
                return Ok(Tried::Again);
            }
            let lost = std::mem::replace(&mut self.claim, self.previous_claim.take());
            if let Some((granted, lost)) = lost.and_then(|lost| Some((lost.granted()?, lost))) {
                // A rightful successor starts after our lease has ended, and ends later still.
                // Without the fence it goes by its own clock, which may be ahead of the store's.
                let margin = self.terms.max_skew.min(self.terms.horizon / 2);
                let margin_ms = if fence.is_some() { 0 } else { millis(margin) };
                let now_ms = clocks.store_ms_at(self.engine.source().unix_ms());
                let is_early = now_ms.saturating_add(margin_ms) < granted.until_ms
                    || their_until_ms < Some(granted.until_ms);
                self.lose(&lost, is_early.then_some(granted));
                self.has_loss_to_report |= is_early && !is_explained;
                // The loss is reported before any further call to the store, which may hang.
                return Ok(Tried::Again);
            }
        }
        Ok(Tried::Done((clocks, fence)))
    }

    /// Gives up a node that another generator on this host has got, and says whether there was one.
    fn leave_node_lost_on_host(&mut self) -> bool {
        let chosen = self.claim.as_ref().and_then(|claim| claim.on_host.as_ref());
        if chosen.is_some_and(|node| node.check().is_err()) {
            self.claim = self.previous_claim.take();
        }
        let Some(Err(error)) = self.node_in_use.as_ref().map(LeasedNode::check) else {
            return false;
        };
        let shape = self.engine.shape();
        let state = self.engine.state();
        self.events.push(Event::Warning { message: error.to_string() });
        state.revoke(shape);
        let used = state.shorten(shape, state.grant());
        self.events.push(Event::Lost { node: self.engine.node() });
        // A word that was closed meanwhile no longer shows its last tick, so the mark stays as it is.
        if let Some(node) = self.node_in_use.take().filter(|_| used < shape.max_tick()) {
            node.leave(used);
        }
        let in_use = self.claim.take_if(|claim| claim.on_host.is_none());
        if let Some(mut claim) = self.previous_claim.take().or(in_use) {
            let until_ms = shape.start_ms(used).min(claim.lease.until_unix_ms).max(claim.floor_ms);
            // If this fails, the lease runs out by itself.
            let _ = claim.release(&self.terms, until_ms, self.chooser.random());
        }
        true
    }

    /// Starts a quiet period for the whole store, if we have found a write lost. Other holders may
    /// have lost their records too, and not know it yet.
    fn report_loss(&mut self, clocks: Clocks) -> Result<Tried, Error> {
        if !self.has_loss_to_report {
            return Ok(Tried::Done(()));
        }
        let Terms { store, reach, horizon, max_skew, .. } = &self.terms;
        let length = reach.map_or(*horizon, |reach| reach + *max_skew);
        let quiet = QuietRecord { until_ms: clocks.store_ms.saturating_add(millis(length)) };
        let at = QuietRecord::at();
        let reported = match store.unless_damaged(store.read(&at))? {
            Some(old) if old.as_ref().is_none_or(|it| it.value.until_ms < quiet.until_ms) => {
                store.write(&at, old.as_ref().map(|it| &it.record), &quiet)?.map(drop)
            }
            // A damaged record stops every claim until it is repaired.
            _ => Tried::Done(()),
        };
        self.has_loss_to_report = reported.is_again();
        Ok(reported)
    }

    /// After a fail-over or a change to the terms, makes sure that the node is still our namespace's,
    /// and otherwise drops the claim.
    fn keep_node(&mut self, clocks: Clocks) -> Result<Tried, Error> {
        let Some(claim) = self.claim.as_mut().filter(|it| it.may_be_lost() || it.has_new_terms)
        else {
            return Ok(Tried::Done(()));
        };
        let node = claim.lease.node;
        let granted = claim.granted();
        if !self.agreement.nodes.contains(&node) {
            // The record keeps the ticks that were granted, so the generator may use them up.
            let until_ms = granted.map_or(claim.floor_ms, |granted| granted.until_ms);
            if !claim.release(&self.terms, until_ms, self.chooser.random())?.is_again() {
                self.claim = self.previous_claim.take();
            }
            return Ok(Tried::Again);
        }
        let ledger = self.terms.ledger()?;
        if claim.is_spare && ledger.ready_spare(node).is_none() {
            // It may be leased as an ordinary node after the quiet period, by which time our grant has ended.
            self.claim = self.previous_claim.take();
            return Ok(Tried::Again);
        }
        if ledger.rival(node).is_none() {
            // A fail-over may have lost the record that names us as the owner.
            return ledger.acquire(&self.terms.store, &self.terms.layout, node, false);
        }
        // A rival that has waited out a quiet period comes only after our grant has ended.
        let is_early =
            |granted: &Granted| claim.may_be_lost() && clocks.store_ms < granted.until_ms;
        let early = granted.filter(is_early);
        let dropped = std::mem::replace(&mut self.claim, self.previous_claim.take());
        if let (Some(dropped), Some(_)) = (dropped, early) {
            self.lose(&dropped, early);
        }
        Ok(Tried::Again)
    }

    /// Why no lease is worth writing, if the fence would have it end before it is of any use.
    fn short_reach(&self, clocks: Clocks, fence: &View) -> Option<Blocked> {
        let least_ms = (fence.latest_until_ms - fence.present.store_ms) / 10;
        let left_ms =
            fence.latest_until_ms.saturating_sub(self.engine.time_in_use_at(clocks.host_ms));
        (fence.short_for_ms > 0 && left_ms <= least_ms)
            .then(|| Blocked::ShortReach(Duration::from_millis(fence.short_for_ms)))
    }

    /// Whether a fixed generator in this process is waiting for our node, and no other is chosen yet.
    fn must_move(&self) -> bool {
        self.claim.as_ref().is_none_or(|claim| claim.on_host.is_none())
            && self.node_in_use.as_ref().is_some_and(LeasedNode::is_wanted)
    }

    /// Whether we are on a spare, and the quiet period is over.
    fn must_leave_spare(&self, now: Now) -> bool {
        let is_over = |fence: &View| now.wait_ms(self.engine.shape(), fence.quiet_until_ms) == 0;
        self.claim.as_ref().is_some_and(|claim| claim.is_spare)
            && self.fence.last().is_some_and(is_over)
    }

    /// Prepares a claim on a free node. If there is none, gives the round's outcome.
    fn choose_node(&mut self, now_ms: u64, fence: Option<&View>) -> Result<Option<Outcome>, Error> {
        let terms = &self.terms;
        let engine = &*self.engine;
        let nodes = &self.agreement.nodes;
        let held = self.node_in_use.as_ref().filter(|it| !it.is_wanted()).map(|_| engine.node());
        Ok(match self.chooser.choose(&Round { terms, engine, fence, nodes, held, now_ms })? {
            Choice::Free(claim) => {
                self.previous_claim = self.claim.replace(*claim);
                None
            }
            Choice::Conflict => Some(Outcome::Conflict),
            Choice::Blocked(blocked) => Some(Outcome::Blocked(blocked)),
        })
    }

    /// Writes the lease to reach a horizon ahead, and lets the generator use what is acknowledged.
    fn write(
        &mut self,
        claim: &mut Claim,
        now_ms: u64,
        fence: Option<&View>,
    ) -> Result<Outcome, Error> {
        let shape = *self.engine.shape();
        let node = claim.lease.node;
        let grant =
            |until_ms| Grant::new(&shape, shape.node_bits(node), shape.nearest_tick(until_ms));
        // The clock may have jumped since it was checked, so the lease counts from that reading.
        let in_use_ms = self.engine.time_in_use_at(now_ms);
        let wanted_ms = in_use_ms.saturating_add(millis(self.terms.horizon));
        let mut latest_ms = fence.map_or(u64::MAX, |fence| fence.latest_until_ms);
        if claim.is_spare {
            let held_ms = claim.granted().map_or(0, |granted| granted.until_ms);
            latest_ms = latest_ms.min(fence.map_or(0, View::spares_until_ms).max(held_ms));
        }
        let wanted_ms = wanted_ms.min(latest_ms);
        if self.is_too_long(claim, in_use_ms) {
            let used = self.engine.state().shorten(&shape, grant(wanted_ms));
            claim.shorten(wanted_ms.max(shape.start_ms(used)));
        }

        let is_new = claim.granted().is_none();
        // An earlier write that was never granted may reach further than the fence now allows.
        let least_ms = claim.granted().map_or(claim.floor_ms, |granted| granted.until_ms);
        let until_ms = claim.lease.until_unix_ms.max(wanted_ms).min(latest_ms.max(least_ms));
        let horizon_ms = wanted_ms.saturating_sub(in_use_ms);
        let Tried::Done(written) =
            claim.write_until(&self.terms, until_ms, self.chooser.random())?
        else {
            return Ok(Outcome::Conflict);
        };
        if std::mem::take(&mut claim.has_gone_back) {
            self.has_loss_to_report = true;
            let message = format!(
                "the record of node {node} has gone back, as after a restore, so other leases may be \
                 lost; new generators now wait out a quiet period"
            );
            self.events.push(Event::Warning { message });
        }
        // A repair writes the terms and then reads the leases. We do the reverse, so one sees the other.
        let Terms { store, namespace, .. } = &self.terms;
        let Glance { records: [recorded], incarnation, .. } =
            store.glance_after([TermsRecord::at(namespace).names()])?;
        if self.agreement.has_changed(&self.terms, store.unless_damaged(recorded)?.flatten()) {
            claim.has_new_terms = true;
            self.stocked_after = None;
            self.previous_claim.iter_mut().for_each(|previous| previous.has_new_terms = true);
            return Ok(Outcome::Conflict);
        }
        // The write may have gone to a new server, which has not been through the fence's rules.
        if claim.has_failed_over(incarnation.as_ref()) {
            return Ok(Outcome::Conflict);
        }
        // The host's mark must cover a tick before it is used, just as the store's record must.
        let claim_id = claim.lease.claim_id();
        if let Some(on_host) = claim.on_host.as_mut().or(self.node_in_use.as_mut()) {
            let Ok(warning) = on_host.mark(claim_id, until_ms) else {
                return Ok(Outcome::Conflict);
            };
            self.events.extend(warning.map(|message| Event::Warning { message }));
        }
        claim.confirm(written, Granted { until_ms, written_at_ms: now_ms, horizon_ms });
        if is_new {
            self.start_using(claim, shape.nearest_tick(until_ms));
        } else {
            self.engine.state().extend(grant(until_ms));
        }
        Ok(Outcome::Held(Duration::from_millis(horizon_ms)))
    }

    /// Whether the lease was written while the clock was far ahead. If this process then crashed,
    /// the node would be blocked until that time.
    fn is_too_long(&self, claim: &Claim, in_use_ms: u64) -> bool {
        let longest = (self.terms.horizon + self.engine.layout().tick() * 3)
            .saturating_add(self.terms.max_skew);
        let latest_ms = in_use_ms.max(claim.floor_ms).saturating_add(millis(longest));
        claim.granted().is_some_and(|granted| granted.until_ms > latest_ms)
    }

    /// Moves the generator to a node whose claim the store has just acknowledged.
    fn start_using(&mut self, claim: &mut Claim, last_tick: u64) {
        let shape = self.engine.shape();
        let node = claim.lease.node;
        let on_host = claim.on_host.as_ref().map_or(0, |chosen| chosen.floor);
        let floor = shape.nearest_tick(claim.floor_ms).max(on_host);
        let used = self.engine.state().start_claim(shape, shape.node_bits(node), floor, last_tick);
        self.previous_claim = None;
        self.has_started = true;
        self.stocked_after = None;
        self.chooser.note_success();
        // A word that was closed meanwhile no longer shows its last tick. `release` is told that.
        if used < shape.max_tick()
            && let Some(old) = claim.on_host.take().and_then(|new| self.node_in_use.replace(new))
        {
            old.leave(used);
        }
        if shape.has_node_above_time() {
            // On a lower node, later IDs would be less than earlier ones.
            self.terms.pinned = Some(node);
        }
        self.events.push(Event::Claimed { node });
    }

    /// Stops the generator, whose node is no longer ours. If it was taken before its lease ended, IDs
    /// may have repeated, and `early` is the last write that was acknowledged to us.
    fn lose(&mut self, claim: &Claim, early: Option<Granted>) {
        let shape = self.engine.shape();
        let source = self.engine.source();
        let node = claim.lease.node;
        self.engine.state().revoke(shape);
        source.wait_for_windows_to_shut();
        self.events.push(Event::Lost { node });
        let Some(Granted { written_at_ms: still_ours_ms, until_ms, .. }) = early else { return };
        // Other holders may have lost their records too. Within a horizon they notice.
        self.chooser.keep_to_own_node(source.monotonic() + self.terms.horizon, until_ms);
        let first_ms =
            claim.floor_ms.max(still_ours_ms.saturating_sub(millis(self.terms.max_skew)));
        let last_ms = self.engine.time_in_use_ms().max(source.unix_ms()).max(first_ms);
        let span = shape.start_ms(shape.nearest_tick(first_ms))..=last_ms;
        self.events.push(Event::LostWrite { node: Some(node), key: None, span });
    }
}
