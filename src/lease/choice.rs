//! Choosing a node to claim.

use std::{collections::BTreeSet, ops::RangeInclusive, time::Duration};

use super::{
    fence::View,
    record::{self, Lease, Stored},
    terms::Terms,
};
use crate::{engine::registry::Tenure, error::Error, layout::shape::Shape};

/// Why no node can be claimed just now, with how long that may last.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Blocked {
    /// Every node is held.
    Held(Duration),
    /// The store has failed over, and the namespace is in its quiet period.
    Quiet(Duration),
    /// The same, on a store that can come back empty, where a first use waits too.
    MaybeEmptied(Duration),
    /// The store has lost a write, so a node that looks free may be in use.
    LostWrite(Duration),
}

pub(super) enum Choice {
    /// This node is free. It has this record, if it has ever been leased.
    Free {
        node: u64,
        previous: Option<Stored>,
        tenure: Tenure,
    },
    Blocked(Blocked),
}

/// What a choice depends on, besides the store's records.
pub(super) struct Chooser<'a> {
    pub(super) terms: &'a Terms,
    pub(super) shape: &'a Shape,
    pub(super) fence: Option<&'a View>,
    pub(super) now_ms: u64,
    /// The one node that will do, if not any.
    pub(super) only: Option<u64>,
    /// The nodes of this process's fixed generators.
    pub(super) fixed: Vec<u64>,
    /// The tenure of the node that the generator is on, if it has had one.
    pub(super) tenure: Option<Tenure>,
    /// How many of the lowest free nodes to choose among.
    ///
    /// Taking low nodes keeps the records few. The breadth grows with each conflict, so that a
    /// crowd of claimants spreads out.
    pub(super) breadth: u64,
    pub(super) random: u64,
}

impl Chooser<'_> {
    pub(super) fn choose(mut self) -> Result<Choice, Error> {
        let quiet_ms = self.fence.map_or(0, |fence| self.wait_ms(fence.floor_ms, true));
        if quiet_ms > 0 {
            let may_be_empty = self.fence.is_some_and(|fence| fence.incarnation.age.is_some());
            let blocked = if may_be_empty { Blocked::MaybeEmptied } else { Blocked::Quiet };
            return Ok(Choice::Blocked(blocked(Duration::from_millis(quiet_ms))));
        }
        let Terms { store, namespace, .. } = self.terms;
        let (nodes, mut all) = match self.only {
            Some(node) => (node..=node, Vec::from_iter(record::get(store, namespace, node)?)),
            None => (self.terms.nodes.clone(), record::list(store, namespace)?),
        };
        all.retain(|stored| nodes.contains(&stored.lease.node));

        let has_choice = nodes.start() != nodes.end()
            && nth_free(&nodes, self.fixed.iter().copied(), 1, 0).is_some();
        let tenure = self.tenure.unwrap_or(match () {
            () if !has_choice => Tenure::Pinned,
            () if self.shape.has_node_above_time() => Tenure::ForLife,
            () => Tenure::Movable,
        });
        // A lease avoids the nodes of fixed generators, unless it was given no other.
        if tenure == Tenure::Pinned {
            self.fixed.clear();
        }

        let wait = |Stored { lease: Lease { node, until_unix_ms, released, .. }, .. }: &Stored| {
            (*node, self.wait_ms(*until_unix_ms, !released))
        };
        let held = all.iter().map(wait).filter(|&(_, wait_ms)| wait_ms > 0);
        let taken = held.clone().map(|(node, _)| node).chain(self.fixed.iter().copied());
        let Some(node) = nth_free(&nodes, taken, self.breadth, self.random) else {
            let wait_ms = held.map(|(_, wait_ms)| wait_ms).min().unwrap_or(0);
            return Ok(Choice::Blocked(Blocked::Held(Duration::from_millis(wait_ms))));
        };
        let previous = all.into_iter().find(|stored| stored.lease.node == node);
        Ok(Choice::Free { node, previous, tenure })
    }

    /// How long it is until the ticks after `until_ms` begin.
    ///
    /// Under the fence, a holder that may still be running keeps its node until the store's clock
    /// has passed that time too. So after a fail-over, a holder whose lease has not ended knows
    /// that the node is still its own.
    fn wait_ms(&self, until_ms: u64, may_be_running: bool) -> u64 {
        let free_ms = match until_ms {
            0 => 0,
            _ => self.shape.start_ms(self.shape.nearest_tick(until_ms) + 1),
        };
        let by_store = self
            .fence
            .filter(|_| may_be_running)
            .map_or(0, |fence| until_ms.saturating_add(1).saturating_sub(fence.store_ms));
        free_ms.saturating_sub(self.now_ms).max(by_store)
    }
}

/// One of the lowest `breadth` free nodes. `taken` has those that are not free, in any order.
fn nth_free(
    nodes: &RangeInclusive<u64>,
    taken: impl Iterator<Item = u64>,
    breadth: u64,
    random: u64,
) -> Option<u64> {
    let taken: BTreeSet<u64> = taken.filter(|node| nodes.contains(node)).collect();
    let free = nodes.end() - nodes.start() + 1 - taken.len() as u64;
    let nth = random.checked_rem(free.min(breadth))?;
    // Each taken node at or below the candidate pushes it up by one.
    Some(taken.iter().fold(nodes.start() + nth, |node, &taken| node + u64::from(taken <= node)))
}

impl Blocked {
    pub(super) fn left(self) -> Duration {
        let (Self::Held(left)
        | Self::Quiet(left)
        | Self::MaybeEmptied(left)
        | Self::LostWrite(left)) = self;
        left
    }

    /// What to tell the user.
    pub(super) fn describe(self, terms: &Terms) -> String {
        let (namespace, left) = (&terms.namespace, self.left());
        let which = match terms.pinned {
            Some(node) => format!("node {node} is held"),
            None => format!("all of the nodes {:?} are held", terms.nodes),
        };
        match self {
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
