//! A namespace's fence record, which says how long to wait after a fail-over.

use std::fmt;

use super::address::{Address, Kind};
use crate::store::codec::{Codec, Fields};

/// A replica is taken to have every write that is older than this.
pub(crate) const LAG_MS: u64 = 10_000;
/// The default horizon, skew and rollback bound, and a tick.
pub(crate) const DEFAULT_REACH_MS: u64 = 85_001;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct FenceRecord {
    /// The end of the latest quiet period, or 0. New claims own only later ticks.
    pub(crate) floor_ms: u64,
    /// The longest reach that any holder has asked for. A quiet period allows for this.
    pub(crate) reach_ms: u64,
    /// The reach that leases may use. It is raised some time after `reach_ms`, so that a replica
    /// which lags already has the longer reach when the first lease uses it.
    pub(crate) allowed_ms: u64,
    /// The incarnation's name.
    pub(crate) incarnation: String,
}

impl FenceRecord {
    /// The keys are the names of the namespaces that the records guard.
    pub(crate) const NAMESPACE: &str = "_fence";
    /// A name that no incarnation has. Every release that finds it starts a quiet period.
    pub(crate) const OUTDATED: &str = "(writes were lost)";

    pub(crate) fn at(namespace: &str) -> Address<Self> {
        Address::new(Self::NAMESPACE, namespace)
    }
}

impl Codec for FenceRecord {
    const KIND: &str = "fence";

    fn body(&self) -> String {
        let Self { floor_ms: floor, reach_ms: reach, allowed_ms: allowed, incarnation } = self;
        format!("floor={floor} reach={reach} allowed={allowed} incarnation={incarnation}")
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        Some(Self {
            floor_ms: body.next("floor")?,
            reach_ms: body.next("reach")?,
            allowed_ms: body.next("allowed")?,
            incarnation: body.last("incarnation")?.to_owned(),
        })
    }
}

impl Kind for FenceRecord {
    fn describe(_: &str, key: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the fence record of namespace {key:?}")
    }
}
