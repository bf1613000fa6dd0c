//! A node's record, as it is stored and as it is listed.

use std::sync::mpsc;

use super::namespace;
use crate::{
    error::Error,
    store::{
        Backend, Record, Store,
        envelope::{self, field},
    },
};

/// Who holds a node, and until when. From [`Store::leases`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lease {
    /// The node.
    pub node: u64,
    /// The holder may use every tick up to the one that holds this time, and no later one.
    pub until_unix_ms: u64,
    /// Whether the holder gave the node back. If not, it is running or it crashed.
    pub released: bool,
    /// The holder's host name, as far as it could be found.
    pub host: String,
    /// The holder's process ID.
    pub pid: u32,
    /// New for each claim. It alone tells our record from another's.
    pub(super) token: u128,
}

impl Lease {
    pub(super) fn encode(&self) -> String {
        let Self { node, until_unix_ms: until, released, token, pid, host } = self;
        envelope::wrap(
            "lease",
            format_args!(
                "node={node} until={until} released={released} token={token} pid={pid} host={host}"
            ),
        )
    }

    pub(super) fn decode(namespace: &str, key: &str, record: &Record) -> Result<Self, Error> {
        envelope::open(
            "lease",
            &record.value,
            format_args!("the record of node {key:?} in {namespace:?}"),
            |mut body| {
                let lease = Self {
                    node: field(&mut body, "node")?,
                    until_unix_ms: field(&mut body, "until")?,
                    released: field(&mut body, "released")?,
                    token: field(&mut body, "token")?,
                    pid: field(&mut body, "pid")?,
                    host: printable(&field::<String>(&mut body, "host")?),
                };
                (lease.node.to_string() == key && lease.encode() == record.value).then_some(lease)
            },
        )
    }
}

/// A node's lease with its version.
pub(super) fn get(
    store: &Store,
    namespace: &str,
    node: u64,
) -> Result<Option<(Lease, u64)>, Error> {
    let key = node.to_string();
    let decode = |record: Record| Ok((Lease::decode(namespace, &key, &record)?, record.version));
    store.get(namespace, &key)?.map(decode).transpose()
}

/// A namespace's leases with their versions, in order of node.
pub(super) fn list(store: &Store, namespace: &str) -> Result<Vec<(Lease, u64)>, Error> {
    let decode = |(key, record): (String, Record)| {
        Ok((Lease::decode(namespace, &key, &record)?, record.version))
    };
    let records = store.list(namespace)?.into_iter().filter(|(key, _)| key != namespace::KEY);
    let mut leases: Vec<_> = records.map(decode).collect::<Result<_, Error>>()?;
    leases.sort_by_key(|(lease, _)| lease.node);
    // A folder may list a file twice if it is replaced meanwhile. Keeping the older copy is
    // safe: it is a stale read, and a write that rests on it fails.
    leases.dedup_by_key(|(lease, _)| lease.node);
    Ok(leases)
}

impl Store {
    /// Every node of a namespace that was ever leased, in order. See [`Store`] for an example.
    ///
    /// # Errors
    ///
    /// If the store fails or does not answer in time, or a record is damaged.
    pub fn leases(&self, namespace: &str) -> Result<Vec<Lease>, Error> {
        let (sender, reply) = mpsc::channel();
        let (store, namespace, limit) = (self.clone(), namespace.to_owned(), self.timeout() * 2);
        crate::sys::thread::spawn("rimeid-list", move || {
            drop(sender.send(list(&store, &namespace)))
        })?;
        let leases = reply.recv_timeout(limit).map_err(|_| self.unresponsive(limit))??;
        Ok(leases.into_iter().map(|(lease, _)| lease).collect())
    }
}

/// This host's name, as a record holds it.
pub(super) fn host() -> String {
    printable(crate::sys::host_name().as_deref().unwrap_or("unknown"))
}

fn printable(name: &str) -> String {
    name.chars().take(64).map(|c| if c.is_ascii_graphic() { c } else { '?' }).collect()
}
