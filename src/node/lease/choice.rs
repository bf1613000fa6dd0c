//! Choosing a node to claim. All of a holder's randomness is here.

use std::{collections::BTreeSet, ops::RangeInclusive, time::Duration};

use super::{blocked::Blocked, claim::Claim, fence::View, spares::NoSpare, terms::Terms};
use crate::{
    generator::{clock::counter::Counter, engine::Engine, state::mix},
    node::{
        host::{Claimant, LeasedNode},
        ledger::{Ledger, Now, Quiet, Standing, range_len},
    },
    store::records::{Lease, Stored, lease},
    value::error::Error,
};

/// In a longer range of nodes, this many are tried.
const MAX_TRIES: u64 = 1 << 16;

/// No new node is taken while this many are released, or this many leases have run out.
const ENOUGH_FREE: u64 = 32;
/// Under the fence, up to this many leases may run out first. A whole fleet's leases look like that on an
/// old primary that the address has moved back to.
const MOST_LAPSED: u64 = 256;

pub(super) enum Choice {
    /// A claim on a node that is free, and belongs to our namespace. It has not been written yet.
    Free(Box<Claim>),
    /// Another writer came first. Choose again.
    Conflict,
    Blocked(Blocked),
}

/// What a holder remembers from one choice to the next.
pub(crate) struct Chooser {
    /// No state of ours may decide what this gives, since a copy of the process would have it too.
    random: Box<dyn FnMut() -> u64 + Send>,
    /// The nodes that were chosen since the last claim that succeeded. They come last, since a
    /// stopped process may hold a lock on their records.
    tried: BTreeSet<u64>,
    /// After a lost write, no node but our own is claimed until this monotonic time.
    own_node_only_until: Duration,
    /// When the lease that was lost would have ended. Until then nobody else can rightly have its node.
    own_until_ms: u64,
}

/// What a choice depends on, besides the store's records.
pub(super) struct Round<'a, C> {
    pub(super) terms: &'a Terms,
    pub(super) engine: &'a Engine<C>,
    pub(super) fence: Option<&'a View>,
    /// The nodes that the namespace's terms leave us.
    pub(super) nodes: &'a RangeInclusive<u64>,
    /// The node that we have on this host already, and may claim again.
    pub(super) held: Option<u64>,
    pub(super) now_ms: u64,
}

/// A node with our hold on it on this host, or else what stood in the way there, if anything did.
type OnHost = Result<(u64, Option<LeasedNode>), Option<String>>;

impl Chooser {
    pub(crate) fn new(random: impl FnMut() -> u64 + Send + 'static) -> Self {
        let random = Box::new(random);
        let tried = BTreeSet::new();
        Self { random, tried, own_node_only_until: Duration::ZERO, own_until_ms: 0 }
    }

    pub(super) fn random(&mut self) -> u64 {
        (self.random)()
    }

    pub(super) fn note_success(&mut self) {
        self.tried.clear();
    }

    pub(super) fn keep_to_own_node(&mut self, until: Duration, own_until_ms: u64) {
        self.own_node_only_until = until;
        self.own_until_ms = own_until_ms;
    }

    pub(super) fn choose<C: Counter>(&mut self, round: &Round<'_, C>) -> Result<Choice, Error> {
        let Round { terms, engine, fence, .. } = round;
        let ledger = terms.ledger_with_functions()?;
        let mut quiet = ledger.quiet(fence.map(|fence| &fence.present))?;
        let own_left = self.own_node_only_until.saturating_sub(engine.source().monotonic());
        let left = own_left.max(ledger.left(quiet.reported_ms, round.now()));
        let fence_left = ledger.left(quiet.fence_ms, round.now());
        if !fence_left.is_zero() {
            // A write that was lost with no sign from the server may have been a spare's lease.
            let why = match fence.filter(|_| left.is_zero()) {
                Some(fence) => match self.choose_spare(round, &ledger, fence, quiet, fence_left)? {
                    Ok(choice) => return Ok(choice),
                    Err(why) => why,
                },
                None => Some(NoSpare::MayBeInUse),
            };
            let may_be_empty = fence.is_some_and(|it| it.present.incarnation.age.is_some());
            let blocked = if may_be_empty { Blocked::MaybeEmptied } else { Blocked::Quiet };
            return Ok(Choice::Blocked(blocked(fence_left, why)));
        }
        if left.is_zero() {
            return self.choose_among(round, &ledger, terms.pinned, quiet);
        }
        // Nobody else can rightly have our own node yet, so the reported period does not apply to it.
        if round.now_ms < self.own_until_ms && round.nodes.contains(&engine.node()) {
            quiet.reported_ms = 0;
            match self.choose_among(round, &ledger, Some(engine.node()), quiet)? {
                Choice::Blocked(_) => {}
                choice => return Ok(choice),
            }
        }
        Ok(Choice::Blocked(Blocked::LostWrite(left)))
    }

    /// Picks a spare at random, or says why the quiet period has to be waited out.
    fn choose_spare<C: Counter>(
        &mut self,
        round: &Round<'_, C>,
        ledger: &Ledger,
        fence: &View,
        quiet: Quiet,
        quiet_left: Duration,
    ) -> Result<Result<Choice, Option<NoSpare>>, Error> {
        let spares = match fence.spares.filter(|_| fence.quiet_until_ms == quiet.fence_ms) {
            Some(Ok(spares)) => spares,
            unusable => return Ok(Err(unusable.and_then(Result::err))),
        };
        let nodes = ledger.spares().map(|it| it.value.node).filter(|it| round.nodes.contains(it));
        let mut ready: Vec<_> = nodes.filter_map(|node| ledger.ready_spare(node)).collect();
        let ages_in = Duration::from_millis(spares.ages_in_ms(fence.present.store_ms));
        let wait = ledger.left(spares.from_ms, round.now()).max(ages_in);
        if ready.is_empty() {
            return Ok(Err(Some(NoSpare::NoneKept)));
        } else if spares.from_ms >= quiet.fence_ms {
            let is_old = fence.present.incarnation.may_have_old_data;
            return Ok(Err(Some(if is_old { NoSpare::OldData } else { NoSpare::MayBeInUse })));
        } else if wait >= quiet_left {
            return Ok(Err(None));
        } else if !wait.is_zero() {
            return Ok(Ok(Choice::Blocked(Blocked::UntilSpares(wait))));
        }

        let random = self.random();
        ready.retain(|stored| round.is_over(&stored.value));
        ready.sort_by_key(|it| (self.tried.contains(&it.value.node), mix(it.value.node ^ random)));
        let claim_id = self.random();
        let in_order = ready.iter().map(|stored| stored.value.node);
        let Ok((node, on_host)) =
            round.first_on_host(in_order, claim_id, |it| ledger.ready_spare(it))?
        else {
            return Ok(Err(Some(NoSpare::AllHeld)));
        };
        let previous = ledger.ready_spare(node).cloned();
        let used_ms = previous.as_ref().map_or(0, |stored| stored.value.until_unix_ms);
        let lease =
            self.begin(round, node, claim_id, used_ms.max(spares.from_ms).max(quiet.reported_ms));
        Ok(Ok(Choice::Free(Box::new(Claim::new(lease, previous, on_host, round.fence, true)))))
    }

    /// Picks the first node that is free on this host too, in the order of [`preference`]. `only` is
    /// the one node that will do. The claim owns no tick of the `quiet` periods.
    fn choose_among<C: Counter>(
        &mut self,
        round: &Round<'_, C>,
        ledger: &Ledger,
        only: Option<u64>,
        quiet: Quiet,
    ) -> Result<Choice, Error> {
        let terms = round.terms;
        let nodes = only.map_or(round.nodes.clone(), |node| node..=node);
        if nodes.is_empty() || !round.nodes.contains(nodes.start()) {
            // The terms have just changed, and the next round says how.
            return Ok(Choice::Conflict);
        }
        let random = self.random();
        let standing = |node| round.standing(ledger, node);
        let leases = ledger.book().known_leases().map(|stored| &stored.value);
        let mut used: Vec<_> =
            leases.filter(|it| nodes.contains(&it.node) && standing(it.node).is_free()).collect();
        used.sort_by_key(|lease| mix(lease.node ^ random));
        let (tried, used): (Vec<_>, Vec<_>) =
            used.into_iter().partition(|it| self.tried.contains(&it.node));
        let unused = shuffled(&nodes, random).filter(|&node| standing(node) == Standing::Unused);
        let in_order = preference(round.nodes, round.fence.is_some(), &used, unused)
            .chain(tried.iter().map(|it| it.node));

        let claim_id = self.random();
        let (node, on_host) = match round
            .first_on_host(in_order, claim_id, |it| ledger.lease(it))?
        {
            Ok(found) => found,
            Err(obstacle) => return round.why_none(ledger, &nodes, obstacle).map(Choice::Blocked),
        };
        let previous = ledger.lease(node).cloned();
        if ledger.acquire(&terms.store, &terms.layout, node, previous.is_some())?.is_again() {
            return Ok(Choice::Conflict);
        }
        let lease =
            self.begin(round, node, claim_id, ledger.used_until_ms(node).max(quiet.until_ms()));
        Ok(Choice::Free(Box::new(Claim::new(lease, previous, on_host, round.fence, false))))
    }

    /// The lease of a new claim, which so far ends at its floor.
    fn begin<C>(&mut self, round: &Round<'_, C>, node: u64, claim_id: u64, floor_ms: u64) -> Lease {
        self.tried.insert(node);
        Lease {
            node,
            until_unix_ms: floor_ms,
            released: false,
            host: lease::host(),
            pid: std::process::id(),
            token: u128::from(claim_id) << 64,
            is_isolated: round.terms.is_isolated,
        }
    }
}

impl<C: Counter> Round<'_, C> {
    pub(super) fn now(&self) -> Now {
        Now { host_ms: self.now_ms, store_ms: self.fence.map(|fence| fence.present.store_ms) }
    }

    /// A node that was released in this very tick is of no use to a generator before the next.
    fn standing<'a>(&self, ledger: &'a Ledger, node: u64) -> Standing<'a> {
        let left_ms =
            Now::of_host(self.now_ms).wait_ms(self.engine.shape(), ledger.used_until_ms(node));
        match ledger.standing(node, self.now()) {
            Standing::InUse { left_ms: held_ms } => {
                Standing::InUse { left_ms: left_ms.max(held_ms) }
            }
            free if free.is_free() && left_ms > 0 => Standing::InUse { left_ms },
            standing => standing,
        }
    }

    /// Whether a spare's lease has ended, and so has its last tick.
    fn is_over(&self, lease: &Lease) -> bool {
        let shape = self.engine.shape();
        Standing::of(lease, shape, self.now()).is_free()
            && Now::of_host(self.now_ms).wait_ms(shape, lease.until_unix_ms) == 0
    }

    /// Why none of the nodes can be had. A cause that passes by itself comes first.
    fn why_none(
        &self,
        ledger: &Ledger,
        nodes: &RangeInclusive<u64>,
        on_host: Option<String>,
    ) -> Result<Blocked, Error> {
        let mut held_ms = None;
        let mut owned = None;
        let mut reserved = None;
        let mut damage = None;
        let mut has_spares = false;
        for node in shuffled(nodes, 0) {
            match self.standing(ledger, node) {
                Standing::InUse { left_ms } => {
                    held_ms = Some(left_ms.min(held_ms.unwrap_or(left_ms)))
                }
                Standing::Owned(rival) => owned = owned.or(Some(rival)),
                Standing::Reserved(name) => reserved = Some(name),
                Standing::Spare => has_spares = true,
                Standing::Function => reserved = reserved.or(Some("rimeid.next_id()")),
                Standing::Damaged => damage = damage.or(Some(node).zip(ledger.damage(node))),
                Standing::Unused | Standing::Released | Standing::Lapsed => {}
            }
        }
        let blocked = held_ms
            .map(|ms| Blocked::Held { left: Duration::from_millis(ms), has_spares })
            .or(on_host.map(Blocked::OnHost))
            .or(owned.map(|rival| Blocked::Owned(rival.to_owned())))
            .or(reserved.map(|name| Blocked::Reserved(name.to_owned())))
            .or((has_spares && nodes.start() == nodes.end()).then_some(Blocked::Spare));
        match (blocked, damage) {
            (Some(blocked), _) => Ok(blocked),
            // A listing only shows that a record is damaged. Reading it can say more, such as its file.
            (None, Some((node, error))) => {
                self.terms.store.read(&Lease::at(&self.terms.namespace, node))?;
                Err(error.clone())
            }
            // A range that is too long to try in full may have free nodes that were not drawn.
            (None, None) => Ok(Blocked::Held { left: Duration::ZERO, has_spares }),
        }
    }

    /// The first of these nodes that nothing else on this host has used, or else the first that
    /// nothing else is using now. `lease` gives a node's record.
    fn first_on_host<'a>(
        &self,
        mut nodes: impl Iterator<Item = u64>,
        claim_id: u64,
        lease: impl Fn(u64) -> Option<&'a Stored<Lease>>,
    ) -> Result<OnHost, Error> {
        let Terms { pinned, nodes: all, layout, is_isolated, .. } = self.terms;
        let source = self.engine.source();
        if *is_isolated || !source.is_real_time() {
            return Ok(nodes.next().map(|node| (node, None)).ok_or(None));
        }
        let can_move =
            pinned.is_none() && all.start() != all.end() && !layout.shape.has_node_above_time();
        let mut best = Err(None);
        for node in nodes {
            if self.held == Some(node) {
                return Ok(Ok((node, None)));
            }
            let recorded = lease(node).map(|stored| stored.value.claim_id());
            let claimant = Claimant { id: claim_id, recorded, can_move };
            match LeasedNode::take(&layout.shape, node, &claimant, || source.unix_ms())? {
                Ok(taken) if !taken.is_busy => return Ok(Ok((node, Some(taken)))),
                Ok(taken) => best = best.or(Ok((node, Some(taken)))),
                Err(obstacle) => best = best.or(Err(Some(obstacle.to_string()))),
            }
        }
        Ok(best)
    }
}

/// The order in which to try the free nodes: those that were `used` before, and the `unused` ones.
///
/// Two copies of a store have the same records, so a claim must draw from many nodes. But each new
/// node is one more record, and one less for other namespaces. So used nodes come first only when
/// there are enough to draw from. A lease that ran out comes last for as long as can be afforded,
/// since its holder may only have been cut off.
fn preference(
    range: &RangeInclusive<u64>,
    is_fenced: bool,
    used: &[&Lease],
    unused: impl Iterator<Item = u64>,
) -> impl Iterator<Item = u64> {
    let len = range_len(range);
    let enough_released = if len < 4 { 1 } else { (len / 32).clamp(2, ENOUGH_FREE) };
    let enough_lapsed =
        if is_fenced { (len / 4).clamp(ENOUGH_FREE, MOST_LAPSED) } else { ENOUGH_FREE };
    let mut first = Vec::new();
    let mut last = Vec::new();
    for (is_released, enough) in [(true, enough_released), (false, enough_lapsed)] {
        let kind: Vec<_> = used.iter().filter(|it| it.released == is_released).collect();
        let place = if kind.len() as u64 >= enough { &mut first } else { &mut last };
        place.extend(kind.iter().map(|lease| lease.node));
    }
    first.into_iter().chain(unused).chain(last)
}

/// The nodes, each once, in an order that `random` decides.
pub(crate) fn shuffled(nodes: &RangeInclusive<u64>, random: u64) -> impl Iterator<Item = u64> {
    /// It is a prime, and greater than any range's length, so steps of this size visit every node.
    const STEP: u64 = 11_400_714_819_323_198_549;
    let first = *nodes.start();
    let len = nodes.end() - nodes.start() + 1;
    let offsets =
        std::iter::successors(Some(random % len), move |at| Some((at + STEP % len) % len));
    (0..len.min(MAX_TRIES)).zip(offsets).map(move |(_, offset)| first + offset)
}
