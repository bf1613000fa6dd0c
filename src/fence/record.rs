//! A namespace's fence record, as it is stored.

use crate::{
    error::Error,
    store::{
        Backend, Record, Store,
        envelope::{self, field},
    },
};

/// The keys are the names of the namespaces that the records guard.
const NAMESPACE: &str = "_fence";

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

/// A namespace's name and its record, both as it is stored and decoded.
type Listed = (String, Record, Result<FenceRecord, Error>);

impl FenceRecord {
    /// A name that no incarnation has. Every release that finds it starts a quiet period.
    pub(crate) const OUTDATED: &str = "(writes were lost)";

    /// The record, also as it is stored.
    pub(crate) fn get(store: &Store, namespace: &str) -> Result<Option<(Self, Record)>, Error> {
        let Some(record) = store.get(NAMESPACE, namespace)? else { return Ok(None) };
        Ok(Some((Self::decode(namespace, &record.value)?, record)))
    }

    pub(crate) fn list(store: &Store) -> Result<Vec<Listed>, Error> {
        let decode = |(namespace, record): (String, Record)| {
            let fence = Self::decode(&namespace, &record.value);
            (namespace, record, fence)
        };
        Ok(store.list(NAMESPACE)?.into_iter().map(decode).collect())
    }

    fn decode(namespace: &str, value: &str) -> Result<Self, Error> {
        let place = format_args!("the fence record of namespace {namespace:?}");
        envelope::open("fence", value, place, |mut body| {
            Some(Self {
                floor_ms: field(&mut body, "floor")?,
                reach_ms: field(&mut body, "reach")?,
                allowed_ms: field(&mut body, "allowed")?,
                incarnation: body.strip_prefix("incarnation=")?.to_owned(),
            })
        })
    }

    /// Replaces the `old` record. `false` means that another writer came first.
    pub(crate) fn put(
        &self,
        store: &Store,
        namespace: &str,
        old: Option<&Record>,
    ) -> Result<bool, Error> {
        let Self { floor_ms: floor, reach_ms: reach, allowed_ms: allowed, incarnation } = self;
        let body =
            format_args!("floor={floor} reach={reach} allowed={allowed} incarnation={incarnation}");
        let value = envelope::wrap("fence", body);
        Ok(store.compare_and_set(NAMESPACE, namespace, old, &value)?.is_some())
    }
}
