//! A node's record, as it is stored.

use std::fmt;

use super::address::{Address, Kind};
use crate::{
    store::codec::{Codec, Fields},
    value::layout::Layout,
};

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

    /// Whether its holder has not given the node back, and may still use it at this time.
    pub const fn is_held_at(&self, unix_ms: u64) -> bool {
        !self.released && self.until_unix_ms >= unix_ms
    }

    pub(crate) fn at(namespace: &str, node: u64) -> Address<Self> {
        Address::new(namespace, node)
    }

    pub(crate) fn reserved(
        name: &str,
        node: u64,
        until_ms: u64,
        claim_id: u64,
        is_isolated: bool,
    ) -> Self {
        let host = format!("{RESERVED}{name}");
        let token = u128::from(claim_id) << 64;
        Self { node, until_unix_ms: until_ms, released: false, host, pid: 0, token, is_isolated }
    }

    /// The half of the token that all writes of one claim share.
    pub(crate) const fn claim_id(&self) -> u64 {
        (self.token >> 64) as u64
    }
}

impl Codec for Lease {
    const KIND: &str = "lease";

    fn body(&self) -> String {
        let Self { node, until_unix_ms: until, released, token, pid, host, is_isolated } = self;
        let note = if *is_isolated { ISOLATED } else { "" };
        let room = MAX_HOST_LEN - note.len();
        format!(
            "node={node} until={until} released={released} token={token} pid={pid} host={host:.room$}{note}"
        )
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        let node = body.next("node")?;
        let until_unix_ms = body.next("until")?;
        let released = body.next("released")?;
        let token = body.next("token")?;
        let pid = body.next("pid")?;
        let noted = printable(body.last("host")?);
        let is_isolated = noted.ends_with(ISOLATED);
        let host = noted.strip_suffix(ISOLATED).unwrap_or(&noted).to_owned();
        Some(Self { node, until_unix_ms, released, host, pid, token, is_isolated })
    }
}

impl Kind for Lease {
    fn describe(namespace: &str, key: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the record of node {key:?} in {namespace:?}")
    }

    fn is_written_as(&self, key: &str, text: &str) -> bool {
        self.node.to_string() == key && self.encode() == text
    }
}

/// When a reservation ends: with the layout, or late in the year 9999, since many programs cannot show a
/// later time.
pub(crate) fn reservation_end_ms(layout: &Layout) -> u64 {
    layout.end_unix_ms().min(253_402_000_000_000)
}

/// This host's name, as a record holds it.
pub(crate) fn host() -> String {
    printable(crate::sys::host_name().as_deref().unwrap_or("unknown"))
}

fn printable(name: &str) -> String {
    name.chars().take(MAX_HOST_LEN).map(|c| if c.is_ascii_graphic() { c } else { '?' }).collect()
}
