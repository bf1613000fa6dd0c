//! The options of a lease, and their checks.

use std::{ops::RangeInclusive, time::Duration};

use crate::{
    generator::state::Rules,
    node::ledger::Ledger,
    store::Backend,
    store::{Store, names},
    value::{error::Error, layout::Layout, rollback::Rollback},
};

const HORIZONS: RangeInclusive<Duration> = Duration::from_millis(10)..=Terms::LONGEST_HORIZON;
/// Above the default bound for a rollback, so that a step within that does not stop renewals.
pub(crate) const MAX_SKEW: Duration = Duration::from_secs(15);
/// The fence rests on clocks that agree. It refuses a generator that allows more skew than this.
const MAX_FENCED_SKEW: Duration = Duration::from_secs(3600);
/// What the default claim time-out allows beyond the longest that a crashed holder can block.
const CLAIM_SLACK: Duration = Duration::from_secs(5);

/// What the user asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct LeaseOptions {
    pub(crate) namespace: Option<String>,
    pub(crate) nodes: Option<RangeInclusive<u64>>,
    pub(crate) horizon: Option<Duration>,
    pub(crate) claim_timeout: Option<Duration>,
    pub(crate) max_skew: Option<Duration>,
}

/// The options in force.
#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub(crate) store: Store,
    pub(crate) layout: Layout,
    pub(crate) namespace: String,
    /// Whether other namespaces, and the host's other generators, play no part.
    pub(crate) is_isolated: bool,
    pub(crate) nodes: RangeInclusive<u64>,
    pub(crate) pinned: Option<u64>,
    pub(crate) horizon: Duration,
    pub(crate) claim_timeout: Duration,
    /// Whether the user set the claim time-out. If so it is a limit for every kind of wait.
    pub(crate) has_own_timeout: bool,
    pub(crate) max_skew: Duration,
    /// How far ahead of the store's clock a lease may have to end. `None` if that is too far for a fence.
    pub(crate) reach: Option<Duration>,
}

impl Terms {
    pub(crate) const LONGEST_HORIZON: Duration = Duration::from_secs(86_400);

    /// What the store's records say to this generator.
    pub(crate) fn ledger(&self) -> Result<Ledger, Error> {
        Ledger::read(&self.store, &self.namespace, self.layout.shape, self.is_isolated)
    }

    /// The same, for one who is choosing a node. A migration may have installed a function that makes
    /// IDs in the store's database before there was a store to reserve its node in.
    pub(crate) fn ledger_with_functions(&self) -> Result<Ledger, Error> {
        let mut ledger = self.ledger()?;
        if !self.is_isolated {
            ledger.add_functions(&self.store.own_nodes()?);
        }
        Ok(ledger)
    }
}

impl LeaseOptions {
    /// Checks the options, and fills in the defaults.
    pub(crate) fn into_terms(
        self,
        store: Store,
        layout: Layout,
        pinned: Option<u64>,
        rules: &Rules,
        is_isolated: bool,
    ) -> Result<Terms, Error> {
        let borrowed = Duration::from_millis(rules.borrow_ms());
        let namespace = self.namespace.unwrap_or_else(|| "default".to_owned());
        names::check("namespace", &namespace)?;
        let nodes = self.nodes.unwrap_or(0..=layout.max_node());
        layout.node_bits(*nodes.end())?;
        let horizon = self.horizon.unwrap_or(store.default_horizon());

        let problem = if namespace.starts_with('_') {
            format!("the namespace {namespace:?} starts with _, which is kept for rimeid's own use")
        } else if nodes.is_empty() {
            format!("the range of leasable nodes, {nodes:?}, is empty")
        } else if let Some(node) = pinned.filter(|node| !nodes.contains(node)) {
            format!("node {node} is not among the leasable nodes, {nodes:?}")
        } else if !HORIZONS.contains(&horizon) {
            format!("the horizon is {horizon:?}, and must be from 10 ms to a day")
        } else if borrowed > horizon / 2 {
            format!(
                "borrowing {borrowed:?} could outrun the lease (at most half the horizon, {horizon:?})"
            )
        } else {
            let max_skew = self.max_skew.unwrap_or(MAX_SKEW);
            let longest_block = (horizon + borrowed + layout.tick()).saturating_add(max_skew);
            let claim_timeout =
                self.claim_timeout.unwrap_or(longest_block.saturating_add(CLAIM_SLACK));
            let reach = (max_skew <= MAX_FENCED_SKEW).then(|| {
                // IDs run ahead after a rollback only as far as the clock was ahead before it. That
                // cannot be further than the skew check and one lease allow.
                let lead = match rules.rollback {
                    Rollback::Extend(bound) => bound.min(horizon + max_skew * 2),
                    _ => Duration::ZERO,
                };
                longest_block + lead
            });
            let has_own_timeout = self.claim_timeout.is_some();
            return Ok(Terms {
                store,
                layout,
                namespace,
                is_isolated,
                nodes,
                pinned,
                horizon,
                claim_timeout,
                has_own_timeout,
                max_skew,
                reach,
            });
        };
        Err(Error::config(problem))
    }
}
