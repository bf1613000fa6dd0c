//! One claim on one node, and what its holder knows about the node's record.

use super::{
    fence::View,
    record::{self, Lease, Stored},
    terms::Terms,
};
use crate::{
    clock::millis,
    error::Error,
    store::{Backend, Incarnation, Record},
};

pub(super) struct Claim {
    /// Our record. Its `until` is the latest that the store is known to have held.
    pub(super) lease: Lease,
    /// Only the ticks after this time are ours.
    pub(super) floor_ms: u64,
    /// The `until` that the generator's grant rests on, once the store has acknowledged one.
    granted_ms: Option<u64>,
    /// The record as we last read or wrote it, or `None` if there was none. Our next write
    /// replaces exactly this.
    expected: Option<Record>,
    /// The token of the record that this claim replaced.
    predecessor: Option<u128>,
    last_write: LastWrite,
    /// The store's incarnation in which this claim is known to be good, if it is fenced.
    incarnation: Option<Incarnation>,
    /// The fence's floor at that time. If it changes there has been a fail-over, even if the store
    /// has since come back to the same incarnation.
    fence_floor_ms: u64,
    /// Whether a fail-over came after the last acknowledged write, and may have lost the claim.
    may_be_lost: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LastWrite {
    /// It was acknowledged, its outcome has been looked up since, or there has been none.
    Known,
    /// It met a conflict, perhaps with an earlier write of our own that landed late.
    Refused,
    /// It got no answer. It may have landed, or may land later.
    Unanswered,
}

/// Whose the record turned out to be.
pub(super) enum Owner {
    Us,
    /// It is another's, and ends at this time; or there is no record.
    NotUs(Option<u64>),
}

impl Claim {
    /// A claim that is to replace `previous`. The `until` of `lease` is its floor.
    pub(super) fn new(lease: Lease, previous: Option<Stored>, fence: Option<&View>) -> Self {
        Self {
            floor_ms: lease.until_unix_ms,
            lease,
            granted_ms: None,
            predecessor: previous.as_ref().map(|previous| previous.lease.token),
            expected: previous.map(|previous| previous.record),
            last_write: LastWrite::Known,
            incarnation: fence.map(|fence| fence.incarnation.clone()),
            fence_floor_ms: fence.map_or(0, |fence| fence.floor_ms),
            may_be_lost: false,
        }
    }

    pub(super) fn granted_ms(&self) -> Option<u64> {
        self.granted_ms
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        self.last_write != LastWrite::Known || self.may_be_lost
    }

    pub(super) fn may_be_lost(&self) -> bool {
        self.may_be_lost
    }

    /// Notes that the generator has given up the ticks after `until_ms`. The next write says so.
    pub(super) fn shorten(&mut self, until_ms: u64) {
        self.lease.until_unix_ms = self.lease.until_unix_ms.min(until_ms).max(self.floor_ms);
        self.granted_ms = self.granted_ms.min(Some(self.lease.until_unix_ms));
    }

    /// Whether the claim can go on in the store's present incarnation.
    ///
    /// After a fail-over it can only if its lease has not ended yet. Nobody else can then have
    /// claimed the node, not even in a write that was lost.
    pub(super) fn follow(&mut self, fence: Option<&View>, terms: &Terms) -> bool {
        let Some(fence) = fence else {
            self.incarnation = None;
            return true;
        };
        let is_same = |known| known == &fence.incarnation && self.fence_floor_ms == fence.floor_ms;
        if !self.incarnation.as_ref().is_none_or(is_same) {
            // The margin allows for a new server whose clock is behind the old one's.
            let margin_ms = millis(terms.max_skew.min(terms.horizon / 10));
            if self.granted_ms.is_none_or(|until_ms| until_ms <= fence.store_ms + margin_ms) {
                return false;
            }
            self.may_be_lost = true;
        }
        (self.incarnation, self.fence_floor_ms) = (Some(fence.incarnation.clone()), fence.floor_ms);
        true
    }

    /// Whether the store has changed its incarnation since the claim last followed it.
    pub(super) fn has_failed_over(&self, terms: &Terms) -> Result<bool, Error> {
        Ok(self.incarnation.is_some() && terms.store.incarnation()? != self.incarnation)
    }

    /// After a conflict, an unknown outcome or a fail-over, reads the record to learn whose it is.
    pub(super) fn resolve_doubt(&mut self, terms: &Terms) -> Result<Owner, Error> {
        if !self.is_in_doubt() {
            return Ok(Owner::Us);
        }
        let found = record::get(&terms.store, &terms.namespace, self.lease.node)?;
        let (lease, record) = found.map(|found| (found.lease, found.record)).unzip();
        let is_before_ours = |lease: &Lease| {
            // An old snapshot can bring back any earlier holder's record from before its release.
            // A claim that came after the fail-over would end after the quiet period.
            let is_revived = !lease.released
                && lease.until_unix_ms < self.lease.until_unix_ms.min(self.fence_floor_ms);
            lease.until_unix_ms <= self.floor_ms
                || Some(lease.token) == self.predecessor
                || is_revived
        };
        let is_first_write = self.granted_ms.is_none();
        match lease {
            Some(lease) if lease.token == self.lease.token => {
                self.lease.until_unix_ms = lease.until_unix_ms.max(self.lease.until_unix_ms);
            }
            // The claim may still land, so it is sent again with the same token.
            _ if is_first_write
                && self.last_write == LastWrite::Unanswered
                && record == self.expected => {}
            // A fail-over has lost the claim, so it is written again.
            _ if self.may_be_lost && lease.as_ref().is_none_or(is_before_ours) => {}
            _ => return Ok(Owner::NotUs(lease.map(|lease| lease.until_unix_ms))),
        }
        (self.expected, self.last_write) = (record, LastWrite::Known);
        Ok(Owner::Us)
    }

    /// One write of the record. `true` means that the store acknowledged it.
    pub(super) fn write(
        &mut self,
        terms: &Terms,
        until_unix_ms: u64,
        released: bool,
    ) -> Result<bool, Error> {
        let lease = Lease { until_unix_ms, released, ..self.lease.clone() };
        let (key, value) = (lease.node.to_string(), lease.encode());
        self.last_write = LastWrite::Unanswered;
        let written =
            terms.store.replace(&terms.namespace, &key, self.expected.as_ref(), &value)?;
        let Some(version) = written else {
            self.last_write = LastWrite::Refused;
            return Ok(false);
        };
        // The write may have gone to a new server, which has not been through the fence's rules.
        // That does not matter for a release, after which no ID is made.
        if !released && self.has_failed_over(terms)? {
            return Ok(false);
        }
        (self.lease, self.expected) = (lease, Some(Record { version, value }));
        (self.granted_ms, self.last_write) = (Some(until_unix_ms), LastWrite::Known);
        self.may_be_lost = false;
        Ok(true)
    }
}
