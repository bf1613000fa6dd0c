//! The options of a lease, and their checks.

use std::{ops::RangeInclusive, time::Duration};

use crate::{
    error::Error,
    layout::Layout,
    store::{Store, names},
};

const HORIZONS: RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(86_400);
/// Above the default bound for a rollback, so that a step within that does not stop renewals.
const MAX_SKEW: Duration = Duration::from_secs(15);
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
    pub(crate) namespace: String,
    pub(crate) nodes: RangeInclusive<u64>,
    pub(crate) pinned: Option<u64>,
    pub(crate) horizon: Duration,
    pub(crate) claim_timeout: Duration,
    pub(crate) max_skew: Duration,
}

impl LeaseOptions {
    /// Checks the options, and fills in the defaults.
    pub(crate) fn into_terms(
        self,
        store: Store,
        layout: &Layout,
        pinned: Option<u64>,
        borrowed: Duration,
    ) -> Result<Terms, Error> {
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
            return Ok(Terms { store, namespace, nodes, pinned, horizon, claim_timeout, max_skew });
        };
        Err(Error::config(problem))
    }
}
