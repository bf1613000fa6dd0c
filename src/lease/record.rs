//! Reading the nodes' records.

use std::collections::BTreeSet;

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

/// A namespace's nodes that have records.
#[derive(Default)]
pub(crate) struct Listing {
    /// In order of node.
    pub(crate) leases: Vec<Stored>,
    /// The nodes whose records cannot be read. Nobody can tell how far they have been used.
    pub(crate) damaged: BTreeSet<u64>,
}

pub(crate) fn list(store: &Store, namespace: &str) -> Result<Listing, Error> {
    let Listing { mut leases, mut damaged } = Listing::default();
    for (key, record) in store.list(namespace)?.into_iter().filter(|it| it.0 != namespace::KEY) {
        match store.unless_damaged(Lease::decode(namespace, &key, &record))? {
            Some(lease) => leases.push(Stored { lease, record }),
            None => damaged.extend(key.parse::<u64>()),
        }
    }
    leases.sort_by_key(|stored| stored.lease.node);
    // A folder may list a file twice if it is replaced meanwhile. Keeping the older copy is
    // safe: it is a stale read, and a write that rests on it fails.
    leases.dedup_by_key(|stored| stored.lease.node);
    Ok(Listing { leases, damaged })
}
