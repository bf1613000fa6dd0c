//! One claim on one node, and what its holder knows about the node's record.

use super::{
    record::{self, Lease},
    terms::Terms,
};
use crate::{error::Error, store::Backend};

pub(super) struct Claim {
    /// Our record. Its `until` is the latest that the store is known to hold.
    pub(super) lease: Lease,
    /// The `until` that this claim replaced. Only the ticks after it are ours.
    pub(super) floor_ms: u64,
    /// The record's version when we last read or wrote it, or `None` if there was no record.
    version: Option<u64>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The node is chosen, and the claim is to be written.
    Chosen,
    /// Writing the claim met a conflict. It may have been an earlier try of our own.
    Refused,
    /// Writing the claim got no answer. It may have landed, or may land later.
    Unanswered,
    /// The store has acknowledged our latest write.
    Held,
    /// The claim was acknowledged, but a later write was refused or got no answer.
    HeldInDoubt,
}

/// Whose the record turned out to be.
#[derive(PartialEq, Eq)]
pub(super) enum Owner {
    Us,
    Another,
}

impl Claim {
    /// A claim that is to replace the record at `version`, whose `until` is `lease`'s.
    pub(super) fn new(lease: Lease, version: Option<u64>) -> Self {
        Self { floor_ms: lease.until_unix_ms, lease, version, stage: Stage::Chosen }
    }

    /// Whether the store has ever acknowledged this claim.
    pub(super) fn was_granted(&self) -> bool {
        matches!(self.stage, Stage::Held | Stage::HeldInDoubt)
    }

    /// Whether the lease is known to reach past this time.
    pub(super) fn is_held_past(&self, unix_ms: u64) -> bool {
        self.stage == Stage::Held && self.lease.until_unix_ms > unix_ms
    }

    /// After a conflict or an unknown outcome, reads the record to learn whose it is.
    pub(super) fn resolve_doubt(&mut self, terms: &Terms) -> Result<Owner, Error> {
        if matches!(self.stage, Stage::Chosen | Stage::Held) {
            return Ok(Owner::Us);
        }
        let found = record::get(&terms.store, &terms.namespace, self.lease.node)?;
        let is_unchanged = found.as_ref().map(|(_, version)| *version) == self.version;
        match found {
            Some((lease, version)) if lease.token == self.lease.token => {
                self.lease.until_unix_ms = lease.until_unix_ms.max(self.lease.until_unix_ms);
                self.version = Some(version);
            }
            // The claim may still land, so it is sent again with the same token.
            _ if self.stage == Stage::Unanswered && is_unchanged => {}
            _ => return Ok(Owner::Another),
        }
        self.stage = if self.was_granted() { Stage::Held } else { Stage::Chosen };
        Ok(Owner::Us)
    }

    /// One compare-and-set of the record. `true` means that the store acknowledged it.
    pub(super) fn write(
        &mut self,
        terms: &Terms,
        until_unix_ms: u64,
        released: bool,
    ) -> Result<bool, Error> {
        let lease = Lease { until_unix_ms, released, ..self.lease.clone() };
        let (key, value) = (lease.node.to_string(), lease.encode());
        let written = terms.store.compare_and_set(&terms.namespace, &key, self.version, &value);
        self.stage = match written {
            Ok(Some(version)) => {
                (self.lease, self.version) = (lease, Some(version));
                Stage::Held
            }
            _ if self.was_granted() => Stage::HeldInDoubt,
            Ok(None) => Stage::Refused,
            Err(_) => Stage::Unanswered,
        };
        Ok(written?.is_some())
    }
}
