//! Reading the nodes' records.

use super::namespace;
use crate::{
    error::Error,
    store::{Backend, Record, Store, lease::Lease},
};

/// A lease with the record that it was read from.
pub(crate) struct Stored {
    pub(crate) lease: Lease,
    pub(crate) record: Record,
}

pub(crate) fn get(store: &Store, namespace: &str, node: u64) -> Result<Option<Stored>, Error> {
    let key = node.to_string();
    let decode = |record| Ok(Stored { lease: Lease::decode(namespace, &key, &record)?, record });
    store.get(namespace, &key)?.map(decode).transpose()
}

/// A namespace's leases, in order of node.
pub(crate) fn list(store: &Store, namespace: &str) -> Result<Vec<Stored>, Error> {
    let decode = |(key, record): (String, Record)| {
        Ok(Stored { lease: Lease::decode(namespace, &key, &record)?, record })
    };
    let records = store.list(namespace)?.into_iter().filter(|(key, _)| key != namespace::KEY);
    let mut all: Vec<_> = records.map(decode).collect::<Result<_, Error>>()?;
    all.sort_by_key(|stored| stored.lease.node);
    // A folder may list a file twice if it is replaced meanwhile. Keeping the older copy is
    // safe: it is a stale read, and a write that rests on it fails.
    all.dedup_by_key(|stored| stored.lease.node);
    Ok(all)
}
