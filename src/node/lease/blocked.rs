//! Why a claim has to wait, and how to tell the user.

use std::time::Duration;

use super::{spares::NoSpare, terms::Terms};
use crate::{
    node::ledger::{HOW_TO_GET_SPARES, HOW_TO_RESET, LONG_QUIET, LONGEST_LEAD_MS},
    value::time::millis,
};

/// Why no node can be claimed just now, with how long that may last.
#[derive(Clone, Debug)]
pub(crate) enum Blocked {
    /// Every node is held, apart from the spares if there are any.
    Held { left: Duration, has_spares: bool },
    /// The node is a spare. Waiting does not help.
    Spare,
    /// Another generator on this host has the only node that is free in the store. The text says how.
    OnHost(String),
    /// The nodes belong to other namespaces, such as this one. Waiting does not help.
    Owned(String),
    /// The nodes are reserved, one of them under this name. Waiting does not help.
    Reserved(String),
    /// The store has failed over, and the namespace is in its quiet period.
    Quiet(Duration, Option<NoSpare>),
    /// The same, on a store that can come back empty, where a first use waits too.
    MaybeEmptied(Duration, Option<NoSpare>),
    /// It is in its quiet period, and its spares can be used after this time.
    UntilSpares(Duration),
    /// The store has lost a write, so a node that looks free may be in use.
    LostWrite(Duration),
    /// This host's clock is further ahead of the store's than the fence lets a lease reach so far.
    ShortReach(Duration),
}

impl Blocked {
    /// How long it is expected to last, or zero if that is not known.
    pub(super) fn left(&self) -> Duration {
        match self {
            Self::Held { left, .. } | Self::Quiet(left, _) | Self::MaybeEmptied(left, _) => *left,
            Self::UntilSpares(left) | Self::LostWrite(left) | Self::ShortReach(left) => *left,
            Self::OnHost(_) | Self::Owned(_) | Self::Reserved(_) | Self::Spare => Duration::ZERO,
        }
    }

    pub(super) fn is_quiet_period(&self) -> bool {
        matches!(
            self,
            Self::Quiet(..) | Self::MaybeEmptied(..) | Self::UntilSpares(_) | Self::LostWrite(_)
        )
    }

    /// Whether this is a quiet period that is too long to wait for.
    pub(super) fn needs_reset(&self) -> bool {
        self.is_quiet_period() && self.left() > LONG_QUIET
    }

    /// What to tell the user.
    pub(super) fn describe(&self, terms: &Terms) -> String {
        let reason = self.reason(terms);
        match self {
            _ if self.needs_reset() => format!("{reason}. That is so long because {HOW_TO_RESET}"),
            Self::Quiet(_, Some(why)) | Self::MaybeEmptied(_, Some(why)) => {
                format!("{reason}; {why}")
            }
            Self::Held { has_spares: true, .. } => {
                format!("{reason}. The rest are spares; {HOW_TO_GET_SPARES}")
            }
            _ => reason,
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
                 --namespace NAME`. If that was done just before a fail-over, run it again. If the IDs need not differ, use .isolated() or set \
                 RIMEID_ISOLATED=true"
            ),
            Self::Reserved(name) => format!(
                "{nodes} {held} for good in namespace {namespace:?}, by a reservation such as {name:?}; \
                 lease another node, or widen the range with `rimeid store set-nodes`"
            ),
            Self::Spare => format!(
                "{nodes} of namespace {namespace:?} is among its spares, which are its highest nodes; \
                 {HOW_TO_GET_SPARES}"
            ),
            Self::UntilSpares(_) => format!(
                "the store has failed over and may have lost a claim, so namespace {namespace:?} goes on \
                 with its spare nodes, of which none is given out for another {left:?}"
            ),
            Self::Quiet(..) => format!(
                "the store has failed over and may have lost a claim, so no node of namespace \
                 {namespace:?} is given out for another {left:?}"
            ),
            Self::MaybeEmptied(..) => format!(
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
            Self::Held { .. } if millis(left) > LONGEST_LEAD_MS => format!(
                "{nodes} {held} in namespace {namespace:?} for another {left:?}; if a clock was far ahead \
                 when it was leased, use another node, or see `rimeid store free-node`"
            ),
            Self::Held { .. } => format!(
                "{nodes} {held} in namespace {namespace:?}; one may come free in {left:?}, unless its holder renews"
            ),
        }
    }
}
