//! The record that says which node a name has, and how far its backfill has got.

use super::address::{Address, Kind};
use crate::store::codec::{Codec, Fields, checksum};

#[derive(Clone, Copy)]
pub(crate) struct NameRecord {
    pub(crate) node: u64,
    /// Generators may have used the node up to this time. It is 0 if none has ever leased it.
    pub(crate) floor_ms: u64,
    /// When the node was reserved, by the store's clock. It is no earlier than the floor.
    pub(crate) since_ms: u64,
    /// The ID of the store's era at that time, or 0 if the store has no fence.
    pub(crate) era: u64,
    pub(crate) progress: Progress,
}

/// Five numbers that cover all the IDs that a backfill has given out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    /// The tick that the last row asked for.
    pub(crate) asked: u64,
    /// The tick that it got. That is a later one if its own was full.
    pub(crate) tick: u64,
    /// The next seq of that tick.
    pub(crate) seq: u64,
    /// The seq at which this pass starts each tick.
    pub(crate) base: u64,
    /// No pass has used this seq, or a greater one.
    pub(crate) unused: u64,
}

impl NameRecord {
    /// The namespace's own name could make the key too long.
    pub(crate) fn at(namespace: &str, name: &str) -> Address<Self> {
        Address::new("_reserved", format_args!("{name}-{:016x}", checksum(namespace)))
    }
}

impl Codec for NameRecord {
    const KIND: &str = "reserved";

    fn body(&self) -> String {
        let Self { node, floor_ms: floor, since_ms: since, era, progress } = self;
        let Progress { asked, tick, seq, base, unused } = progress;
        format!(
            "node={node} floor={floor} since={since} era={era} asked={asked} tick={tick} seq={seq} \
             base={base} unused={unused}"
        )
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        Some(Self {
            node: body.next("node")?,
            floor_ms: body.next("floor")?,
            since_ms: body.next("since")?,
            era: body.next("era")?,
            progress: Progress {
                asked: body.next("asked")?,
                tick: body.next("tick")?,
                seq: body.next("seq")?,
                base: body.next("base")?,
                unused: body.next("unused")?,
            },
        })
    }
}

impl Kind for NameRecord {}

/// The PostgreSQL database whose function has a name's node.
pub(crate) struct DatabaseRecord {
    pub(crate) identity: String,
}

impl DatabaseRecord {
    pub(crate) fn at(namespace: &str, name: &str) -> Address<Self> {
        Address::new("_databases", NameRecord::at(namespace, name).key)
    }
}

impl Codec for DatabaseRecord {
    const KIND: &str = "database";

    fn body(&self) -> String {
        format!("identity={}", self.identity)
    }

    fn from_body(body: Fields<'_>) -> Option<Self> {
        Some(Self { identity: body.last("identity")?.to_owned() })
    }
}

impl Kind for DatabaseRecord {}
