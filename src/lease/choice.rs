//! Choosing a node to claim.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    time::Duration,
};

use super::{
    fence::View,
    owners::Owners,
    record::{self, Stored},
    terms::Terms,
};
use crate::{
    error::Error,
    host::LeasedNode,
    state::{Rules, mix},
};

/// In a longer range of nodes, this many are tried.
const MAX_TRIES: u64 = 1 << 16;

/// Why no node can be claimed just now, with how long that may last.
#[derive(Clone, Debug)]
pub(crate) enum Blocked {
    /// Every node is held.
    Held(Duration),
    /// A fixed generator on this host has the only node that is free in the store. The text says how.
    OnHost(String),
    /// The nodes belong to other namespaces, such as this one. Waiting does not help.
    Owned(String),
    /// The store has failed over, and the namespace is in its quiet period.
    Quiet(Duration),
    /// The same, on a store that can come back empty, where a first use waits too.
    MaybeEmptied(Duration),
    /// The store has lost a write, so a node that looks free may be in use.
    LostWrite(Duration),
}

pub(super) enum Choice {
    Free(Box<Free>),
    /// Another writer came first. Choose again.
    Conflict,
    Blocked(Blocked),
}

/// A node that is free, and belongs to our namespace.
pub(super) struct Free {
    pub(super) node: u64,
    /// Its record, if it has ever been leased.
    pub(super) previous: Option<Stored>,
    /// Only the ticks after this time can be claimed.
    pub(super) floor_ms: u64,
    pub(super) on_host: Option<LeasedNode>,
}

type OnHost = Result<(u64, Option<LeasedNode>), Option<String>>;

/// What a choice depends on, besides the store's records.
pub(super) struct Chooser<'a> {
    pub(super) terms: &'a Terms,
    pub(super) rules: &'a Rules,
    pub(super) fence: Option<&'a View>,
    pub(super) now_ms: u64,
    /// The one node that will do, if not any.
    pub(super) only: Option<u64>,
    /// The generator's clock, if the host's other generators count.
    pub(super) host_clock: Option<&'a dyn Fn() -> u64>,
    /// These nodes come last, since a stopped process may hold a lock on their records.
    pub(super) tried: &'a BTreeSet<u64>,
    pub(super) random: u64,
}

impl Chooser<'_> {
    /// Reuses a free node that has a record, which keeps the records few. Otherwise it takes a random
    /// one, so that two stores seldom give out the same.
    pub(super) fn choose(&self) -> Result<Choice, Error> {
        let quiet_ms = self.fence.map_or(0, |fence| self.wait_ms(fence.floor_ms, true));
        if quiet_ms > 0 {
            let may_be_empty = self.fence.is_some_and(|fence| fence.incarnation.age.is_some());
            let blocked = if may_be_empty { Blocked::MaybeEmptied } else { Blocked::Quiet };
            return Ok(Choice::Blocked(blocked(Duration::from_millis(quiet_ms))));
        }
        let Terms { store, namespace, .. } = self.terms;
        let (nodes, all) = match self.only {
            Some(node) => (node..=node, Vec::from_iter(record::get(store, namespace, node)?)),
            None => (self.terms.nodes.clone(), record::list(store, namespace)?),
        };
        let all = all.into_iter().map(|stored| (stored.lease.node, stored));
        let mut records: BTreeMap<_, _> = all.filter(|(node, _)| nodes.contains(node)).collect();
        let owners = Owners::read(self.terms)?;

        let wait_ms = |it: &Stored| self.wait_ms(it.lease.until_unix_ms, !it.lease.released);
        let ours = records.iter().filter(|(node, _)| owners.rival(**node).is_none());
        let (free, held): (Vec<_>, Vec<_>) = ours.partition(|(_, stored)| wait_ms(stored) == 0);
        let mut used_before: Vec<u64> = free.into_iter().map(|(node, _)| *node).collect();
        used_before.sort_by_key(|node| mix(node ^ self.random));
        let unused = shuffled(&nodes, self.random)
            .filter(|node| !records.contains_key(node) && owners.rival(*node).is_none());
        let (last, first): (Vec<_>, Vec<_>) =
            used_before.into_iter().partition(|node| self.tried.contains(node));

        let (node, on_host) =
            match self.first_on_host(first.into_iter().chain(unused).chain(last))? {
                Ok(found) => found,
                Err(obstacle) => {
                    let wait = held.iter().map(|(_, stored)| wait_ms(stored)).min();
                    let rival = || owners.rival(*nodes.start()).unwrap_or_default().to_owned();
                    let held = wait.map(|wait_ms| Blocked::Held(Duration::from_millis(wait_ms)));
                    let blocked = held.or(obstacle.map(Blocked::OnHost));
                    return Ok(Choice::Blocked(blocked.unwrap_or_else(|| Blocked::Owned(rival()))));
                }
            };
        let previous = records.remove(&node);
        if !owners.acquire(self.terms, node, previous.is_some())? {
            return Ok(Choice::Conflict);
        }
        let floor_ms = previous.as_ref().map_or(0, |previous| previous.lease.until_unix_ms);
        let floor_ms = floor_ms.max(self.fence.map_or(0, |fence| fence.floor_ms));
        let floor_ms = floor_ms.max(owners.given_up_ms);
        Ok(Choice::Free(Box::new(Free { node, previous, floor_ms, on_host })))
    }

    /// The first of these nodes that nothing else on this host uses, or else the first that only
    /// other leases do. If there is none, says what stood in the way, if anything did.
    fn first_on_host(&self, mut nodes: impl Iterator<Item = u64>) -> Result<OnHost, Error> {
        let Some(clock) = self.host_clock else {
            return Ok(nodes.next().map(|node| (node, None)).ok_or(None));
        };
        let Terms { pinned, nodes: all, layout, .. } = self.terms;
        let can_move =
            pinned.is_none() && all.start() != all.end() && !layout.shape.has_node_above_time();
        let mut best = Err(None);
        for node in nodes {
            match LeasedNode::take(self.rules, node, can_move, clock)? {
                Ok(taken) if !taken.is_busy => return Ok(Ok((node, Some(taken)))),
                Ok(taken) => best = best.or(Ok((node, Some(taken)))),
                Err(obstacle) => best = best.or(Err(Some(obstacle))),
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
        let shape = &self.rules.shape;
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

/// The nodes, each once, in an order that `random` decides.
fn shuffled(nodes: &RangeInclusive<u64>, random: u64) -> impl Iterator<Item = u64> {
    /// It is a prime, and greater than any range's length, so steps of this size visit every node.
    const STEP: u64 = 11_400_714_819_323_198_549;
    let (first, len) = (*nodes.start(), nodes.end() - nodes.start() + 1);
    let offsets =
        std::iter::successors(Some(random % len), move |at| Some((at + STEP % len) % len));
    (0..len.min(MAX_TRIES)).zip(offsets).map(move |(_, offset)| first + offset)
}

impl Blocked {
    /// How long it is expected to last, or zero if that is not known.
    pub(super) fn left(&self) -> Duration {
        match self {
            Self::Held(left) | Self::Quiet(left) | Self::MaybeEmptied(left) => *left,
            Self::LostWrite(left) => *left,
            Self::OnHost(_) | Self::Owned(_) => Duration::ZERO,
        }
    }

    /// What to tell the user.
    pub(super) fn describe(&self, terms: &Terms) -> String {
        let (namespace, left) = (&terms.namespace, self.left());
        let which = match terms.pinned {
            Some(node) => format!("node {node} is held"),
            None => format!("all of the nodes {:?} are held", terms.nodes),
        };
        match self {
            Self::OnHost(obstacle) => obstacle.clone(),
            Self::Owned(rival) => format!(
                "{which} by other namespaces, such as {rival:?}, whose IDs {namespace:?} would repeat. \
                 Use that namespace or other nodes, or free its nodes with `rimeid store set-nodes`. \
                 If the IDs need not differ, use .isolated() or \
                 set RIMEID_ISOLATED=true"
            ),
            Self::Quiet(_) => format!(
                "the store has failed over and may have lost a claim, so no node of namespace \
                 {namespace:?} is given out for another {left:?}"
            ),
            Self::MaybeEmptied(_) => format!(
                "the store has just started or failed over, and may have lost leases that are in \
                 use, so no node of namespace {namespace:?} is given out for another {left:?}"
            ),
            Self::LostWrite(_) => format!(
                "the store has lost a write in namespace {namespace:?}, so no other node is \
                 taken for another {left:?}"
            ),
            Self::Held(_) if left > Terms::LONGEST_HORIZON.min(terms.horizon * 100) => format!(
                "{which} in namespace {namespace:?} for another {left:?}; if a clock was far ahead \
                 when it was leased, use another node, or see `rimeid store free-node`"
            ),
            Self::Held(_) => format!(
                "{which} in namespace {namespace:?}; one may come free in {left:?}, unless its holder renews"
            ),
        }
    }
}
