//! A node's record, as it is stored.

use super::{
    backend::Record,
    envelope::{self, field},
};
use crate::error::Error;

/// Who holds a node, and until when. From [`Store::leases`](crate::Store::leases).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lease {
    /// The node.
    pub node: u64,
    /// The holder may use every tick up to the one that holds this time, and no later one.
    pub until_unix_ms: u64,
    /// Whether the holder gave the node back. If not, it is running or it crashed.
    pub released: bool,
    /// The holder's host name, as far as it could be found. A reserved node has `reserved:NAME`.
    pub host: String,
    /// The holder's process ID.
    pub pid: u32,
    /// The high half is new for each claim, and the low half for each write.
    pub(crate) token: u128,
    /// Whether the holder was isolated, so that other namespaces may use the node too.
    pub(crate) is_isolated: bool,
}

/// Format 1 has no room for another field, so this follows the host's name.
const ISOLATED: &str = "/isolated";
/// Likewise, this and the name of a reserved node stand in the host's place.
const RESERVED: &str = "reserved:";
const MAX_HOST_LEN: usize = 64;
pub(crate) const MAX_RESERVATION_LEN: usize = 40;

impl Lease {
    /// The name that the node is [reserved](crate::Builder::reserve) under, if it is.
    pub fn reservation(&self) -> Option<&str> {
        self.host.strip_prefix(RESERVED).filter(|_| !self.released)
    }

    pub(crate) fn reserved(
        name: &str,
        node: u64,
        until_ms: u64,
        claim_id: u64,
        is_isolated: bool,
    ) -> Self {
        let (host, token) = (format!("{RESERVED}{name}"), u128::from(claim_id) << 64);
        Self { node, until_unix_ms: until_ms, released: false, host, pid: 0, token, is_isolated }
    }

    /// The half of the token that all writes of one claim share.
    pub(crate) const fn claim_id(&self) -> u64 {
        (self.token >> 64) as u64
    }

    pub(crate) fn encode(&self) -> String {
        let Self { node, until_unix_ms: until, released, token, pid, host, is_isolated } = self;
        let note = if *is_isolated { ISOLATED } else { "" };
        let room = MAX_HOST_LEN - note.len();
        envelope::wrap(
            "lease",
            format_args!(
                "node={node} until={until} released={released} token={token} pid={pid} host={host:.room$}{note}"
            ),
        )
    }

    pub(crate) fn decode(namespace: &str, key: &str, record: &Record) -> Result<Self, Error> {
        envelope::open(
            "lease",
            &record.value,
            format_args!("the record of node {key:?} in {namespace:?}"),
            |mut body| {
                let mut lease = Self {
                    node: field(&mut body, "node")?,
                    until_unix_ms: field(&mut body, "until")?,
                    released: field(&mut body, "released")?,
                    token: field(&mut body, "token")?,
                    pid: field(&mut body, "pid")?,
                    host: printable(&field::<String>(&mut body, "host")?),
                    is_isolated: false,
                };
                if let Some(host) = lease.host.strip_suffix(ISOLATED) {
                    (lease.host, lease.is_isolated) = (host.to_owned(), true);
                }
                (lease.node.to_string() == key && lease.encode() == record.value).then_some(lease)
            },
        )
    }
}

/// This host's name, as a record holds it.
pub(crate) fn host() -> String {
    printable(crate::sys::host_name().as_deref().unwrap_or("unknown"))
}

fn printable(name: &str) -> String {
    name.chars().take(MAX_HOST_LEN).map(|c| if c.is_ascii_graphic() { c } else { '?' }).collect()
}
