//! Choosing a node to claim. All of a holder's randomness is here.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    time::Duration,
};

use super::{
    blocked::Blocked,
    claim::Claim,
    fence::View,
    owners::{Owners, used_by_database},
    record::{self, Listing, Stored},
    terms::Terms,
};
use crate::{
    clock::counter::Counter,
    engine::Engine,
    error::Error,
    fence::report,
    host::{Claimant, LeasedNode},
    state::mix,
    store::{
        envelope,
        lease::{self, Lease},
    },
};

/// In a longer range of nodes, this many are tried.
const MAX_TRIES: u64 = 1 << 16;

/// No new node is taken while this many are released, or this many leases have run out.
const MOST_SPARE: u64 = 32;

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
        let (random, tried) = (Box::new(random), BTreeSet::new());
        Self { random, tried, own_node_only_until: Duration::ZERO, own_until_ms: 0 }
    }

    pub(super) fn random(&mut self) -> u64 {
        (self.random)()
    }

    pub(super) fn note_success(&mut self) {
        self.tried.clear();
    }

    pub(super) fn keep_to_own_node(&mut self, until: Duration, own_until_ms: u64) {
        (self.own_node_only_until, self.own_until_ms) = (until, own_until_ms);
    }

    pub(super) fn choose<C: Counter>(&mut self, round: &Round<'_, C>) -> Result<Choice, Error> {
        let Round { terms, engine, .. } = round;
        if let Some(blocked) = round.quiet_period() {
            return Ok(Choice::Blocked(blocked));
        }
        let reported_ms = report::quiet_until_ms(&terms.store)?;
        let left = self.own_node_only_until.saturating_sub(engine.source().monotonic());
        let left = left.max(Duration::from_millis(round.wait_ms(reported_ms, true)));
        if left.is_zero() {
            return self.choose_among(round, terms.pinned, reported_ms);
        }
        if round.now_ms < self.own_until_ms && round.nodes.contains(&engine.node()) {
            match self.choose_among(round, Some(engine.node()), 0)? {
                Choice::Blocked(_) => {}
                choice => return Ok(choice),
            }
        }
        Ok(Choice::Blocked(Blocked::LostWrite(left)))
    }

    /// Picks the first node that is free on this host too, in the order of [`preference`]. `only` is
    /// the one node that will do. The claim owns no tick up to `reported_ms`.
    fn choose_among<C: Counter>(
        &mut self,
        round: &Round<'_, C>,
        only: Option<u64>,
        reported_ms: u64,
    ) -> Result<Choice, Error> {
        let (terms @ Terms { store, namespace, .. }, random) = (round.terms, self.random());
        let (nodes, Listing { leases, damaged }) = match only {
            Some(node) => {
                let leases = Vec::from_iter(record::get(store, namespace, node)?);
                (node..=node, Listing { leases, ..Listing::default() })
            }
            None => (round.nodes.clone(), record::list(store, namespace)?),
        };
        if nodes.is_empty() || !round.nodes.contains(nodes.start()) {
            // The terms have just changed, and the next round says how.
            return Ok(Choice::Conflict);
        }
        let all = leases.into_iter().map(|stored| (stored.lease.node, stored));
        let mut records: BTreeMap<_, _> = all.filter(|(node, _)| nodes.contains(node)).collect();
        let (owners, has_function) = (Owners::read(terms)?, used_by_database(terms)?);
        let is_damaged = |node: u64| damaged.contains(&node) || owners.is_damaged(node);
        let is_ours =
            |node: u64| owners.rival(node).is_none() && !is_damaged(node) && !has_function(node);

        let wait_ms = |it: &Stored| round.wait_ms(it.lease.until_unix_ms, !it.lease.released);
        let reserved = records.values().find_map(|it| it.lease.reservation()).map(str::to_owned);
        let ours =
            records.iter().filter(|(node, it)| is_ours(**node) && it.lease.reservation().is_none());
        let (free, held): (Vec<_>, Vec<_>) = ours.partition(|(_, stored)| wait_ms(stored) == 0);
        let mut used: Vec<&Lease> = free.into_iter().map(|(_, stored)| &stored.lease).collect();
        used.sort_by_key(|lease| mix(lease.node ^ random));
        let (tried, used): (Vec<_>, Vec<_>) =
            used.into_iter().partition(|it| self.tried.contains(&it.node));
        let unused =
            shuffled(&nodes, random).filter(|node| !records.contains_key(node) && is_ours(*node));
        let in_order = preference(round.nodes, &used, unused).chain(tried.iter().map(|it| it.node));

        let claim_id = self.random();
        let recorded = |node| records.get(&node).map(|stored| stored.lease.claim_id());
        let (node, on_host) = match round.first_on_host(in_order, claim_id, recorded)? {
            Ok(found) => found,
            Err(obstacle) => {
                let wait = held.iter().map(|(_, stored)| wait_ms(stored)).min();
                let held = wait.map(|wait_ms| Blocked::Held(Duration::from_millis(wait_ms)));
                let owned = || shuffled(&nodes, 0).find_map(|node| owners.rival(node));
                let blocked = held.or(obstacle.map(Blocked::OnHost));
                let blocked = blocked.or_else(|| owned().map(|it| Blocked::Owned(it.to_owned())));
                let function =
                    || shuffled(&nodes, 0).any(has_function).then(|| "rimeid.next_id()".to_owned());
                let blocked = blocked.or_else(|| reserved.or_else(function).map(Blocked::Reserved));
                return blocked.map(Choice::Blocked).ok_or_else(|| {
                    let node = nodes.start();
                    envelope::damaged(format_args!("a record of node {node} in {namespace:?}"))
                });
            }
        };
        let previous = records.remove(&node);
        if !owners.acquire(terms, node, previous.is_some())? {
            return Ok(Choice::Conflict);
        }
        self.tried.insert(node);
        let floor_ms = previous.as_ref().map_or(0, |previous| previous.lease.until_unix_ms);
        let floor_ms = floor_ms.max(round.fence.map_or(0, |fence| fence.floor_ms));
        let lease = Lease {
            node,
            until_unix_ms: floor_ms.max(owners.given_up_ms()).max(reported_ms),
            released: false,
            host: lease::host(),
            pid: std::process::id(),
            token: u128::from(claim_id) << 64,
            is_isolated: terms.is_isolated,
        };
        Ok(Choice::Free(Box::new(Claim::new(lease, previous, on_host, round.fence))))
    }
}

impl<C: Counter> Round<'_, C> {
    fn quiet_period(&self) -> Option<Blocked> {
        let fence = self.fence?;
        let left = Duration::from_millis(self.wait_ms(fence.floor_ms, true));
        let blocked = if fence.may_be_empty { Blocked::MaybeEmptied } else { Blocked::Quiet };
        (!left.is_zero()).then(|| blocked(left))
    }

    /// The first of these nodes that nothing else on this host has used, or else the first that
    /// nothing else is using now.
    fn first_on_host(
        &self,
        mut nodes: impl Iterator<Item = u64>,
        claim_id: u64,
        recorded: impl Fn(u64) -> Option<u64>,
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
            let claimant = Claimant { id: claim_id, recorded: recorded(node), can_move };
            match LeasedNode::take(&layout.shape, node, &claimant, || source.unix_ms())? {
                Ok(taken) if !taken.is_busy => return Ok(Ok((node, Some(taken)))),
                Ok(taken) => best = best.or(Ok((node, Some(taken)))),
                Err(obstacle) => best = best.or(Err(Some(obstacle.to_string()))),
            }
        }
        Ok(best)
    }

    /// How long it is until the ticks after `until_ms` begin.
    ///
    /// Under the fence, a holder that may still be running keeps its node until the store's clock
    /// has passed that time too. So after a fail-over, a holder whose lease has not ended knows
    /// that the node is still its own.
    fn wait_ms(&self, until_ms: u64, may_be_running: bool) -> u64 {
        let shape = self.engine.shape();
        let free_ms = match until_ms {
            0 => 0,
            _ => shape.start_ms(shape.nearest_tick(until_ms) + 1),
        };
        let by_store = self
            .fence
            .filter(|_| may_be_running)
            .map_or(0, |fence| until_ms.saturating_add(1).saturating_sub(fence.store_ms));
        free_ms.saturating_sub(self.now_ms).max(by_store)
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
    used: &[&Lease],
    unused: impl Iterator<Item = u64>,
) -> impl Iterator<Item = u64> {
    let enough_released = match range.end() - range.start() + 1 {
        ..4 => 1,
        len => (len / 32).clamp(2, MOST_SPARE),
    };
    let mut first = Vec::new();
    let mut last = Vec::new();
    for (is_released, enough) in [(true, enough_released), (false, MOST_SPARE)] {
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
    let (first, len) = (*nodes.start(), nodes.end() - nodes.start() + 1);
    let offsets =
        std::iter::successors(Some(random % len), move |at| Some((at + STEP % len) % len));
    (0..len.min(MAX_TRIES)).zip(offsets).map(move |(_, offset)| first + offset)
}
