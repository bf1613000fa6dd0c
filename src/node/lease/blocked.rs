//! Why a claim has to wait, and how to tell the user.

use std::time::Duration;

use super::terms::Terms;
use crate::{
    node::ledger::{HOW_TO_RESET, LONG_QUIET, LONGEST_LEAD_MS},
    value::time::millis,
};

/// Why no node can be claimed just now, with how long that may last.
#[derive(Clone, Debug)]
pub(crate) enum Blocked {
    /// Every node is held.
    Held(Duration),
    /// Another generator on this host has the only node that is free in the store. The text says how.
    OnHost(String),
    /// The nodes belong to other namespaces, such as this one. Waiting does not help.
    Owned(String),
    /// The nodes are reserved, one of them under this name. Waiting does not help.
    Reserved(String),
    /// The store has failed over, and the namespace is in its quiet period.
    Quiet(Duration),
    /// The same, on a store that can come back empty, where a first use waits too.
    MaybeEmptied(Duration),
    /// The store has lost a write, so a node that looks free may be in use.
    LostWrite(Duration),
    /// This host's clock is further ahead of the store's than the fence lets a lease reach so far.
    ShortReach(Duration),
}

impl Blocked {
    /// How long it is expected to last, or zero if that is not known.
    pub(super) fn left(&self) -> Duration {
        match self {
            Self::Held(left) | Self::Quiet(left) | Self::MaybeEmptied(left) => *left,
            Self::LostWrite(left) | Self::ShortReach(left) => *left,
            Self::OnHost(_) | Self::Owned(_) | Self::Reserved(_) => Duration::ZERO,
        }
    }

    pub(super) fn is_quiet_period(&self) -> bool {
        matches!(self, Self::Quiet(_) | Self::MaybeEmptied(_) | Self::LostWrite(_))
    }

    /// Whether this is a quiet period that is too long to wait for.
    pub(super) fn needs_reset(&self) -> bool {
        self.is_quiet_period() && self.left() > LONG_QUIET
    }

    /// What to tell the user.
    pub(super) fn describe(&self, terms: &Terms) -> String {
        match self.needs_reset() {
            true => format!("{}. That is so long because {HOW_TO_RESET}", self.reason(terms)),
            false => self.reason(terms),
        }
    }

    fn reason(&self, terms: &Terms) -> String {
        let namespace = &terms.namespace;
        let left = self.left();
        let (nodes, held, belong) = match terms.pinned {
            Some(node) => (format!("node {node}"), "is held", "belongs"),
            None => (format!("all of the nodes {:?}", terms.nodes), "are held", "belong"),
        };
        match self {
            Self::OnHost(obstacle) => obstacle.clone(),
            Self::Owned(rival) => format!(
                "{nodes} {belong} to other namespaces, such as {rival:?}, whose IDs {namespace:?} would repeat. Use \
                 that namespace, or change the range of either with `rimeid store set-nodes FIRST-LAST \
                 --namespace NAME`. If the IDs need not differ, use .isolated() or set \
                 RIMEID_ISOLATED=true"
            ),
            Self::Reserved(name) => format!(
                "{nodes} {held} for good in namespace {namespace:?}, by a reservation such as {name:?}; \
                 lease another node, or widen the range with `rimeid store set-nodes`"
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
                "the store has lost a write, and a node that looks free may be in use, so no node of \
                 namespace {namespace:?} is given out for another {left:?}"
            ),
            Self::ShortReach(_) => format!(
                "this host's clock is further ahead of the store's than the leases of namespace \
                 {namespace:?} may reach; correct the clock, or wait {left:?} for the fence to allow that"
            ),
            Self::Held(_) if millis(left) > LONGEST_LEAD_MS => format!(
                "{nodes} {held} in namespace {namespace:?} for another {left:?}; if a clock was far ahead \
                 when it was leased, use another node, or see `rimeid store free-node`"
            ),
            Self::Held(_) => format!(
                "{nodes} {held} in namespace {namespace:?}; one may come free in {left:?}, unless its holder renews"
            ),
        }
    }
}
