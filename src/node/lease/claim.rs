//! One claim on one node, and what its holder knows about the node's record.

use std::collections::VecDeque;

use super::{fence::View, terms::Terms};
use crate::{
    node::host::LeasedNode,
    store::{
        Incarnation, Record, Tried,
        records::{Address, Era, Lease, Stored},
    },
    value::{
        error::{Error, ErrorKind},
        time::millis,
    },
};

/// How many of its writes a claim remembers. One that it has forgotten passes for a copy's, which is safe.
const NONCES: usize = 64;

pub(super) struct Claim {
    /// Our record. Its `until` is the latest that the store is known to have held.
    pub(super) lease: Lease,
    /// Only the ticks after this time are ours.
    pub(super) floor_ms: u64,
    /// Whether the node is a spare, whose lease has a record of its own.
    pub(super) is_spare: bool,
    /// Our hold on the node on this host, until the generator starts to use it. There is none if
    /// the holder has the node there already, or is isolated.
    pub(super) on_host: Option<LeasedNode>,
    state: State,
    /// The record as we last read or wrote it, or `None` if there was none. Our next write
    /// replaces exactly this.
    expected: Option<Record>,
    /// The low halves of the tokens of our latest writes. A copy of this process, as in a cloned
    /// virtual machine, has the same claim, but draws other nonces from then on.
    nonces: VecDeque<u64>,
    /// The ID of the claim that this one replaced.
    predecessor: Option<u64>,
    /// If the store is fenced, the era in which this claim is known to be good, and the fence's floor
    /// at that time. A new floor means a fail-over, even if the store has since come back to the same era.
    fence: Option<(Era, u64)>,
    /// Whether the namespace's terms have changed, so that the node may no longer be one of its own.
    pub(super) has_new_terms: bool,
    /// Whether `expected` is an older write of ours than the store has acknowledged, with no fail-over
    /// to explain that. If a write then replaces it, it was no stale read, and the store has lost writes.
    pub(super) has_gone_back: bool,
}

/// Where a claim stands. In every state but `New` and `Held`, the record is read before the next write.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Its first write is ready to be sent.
    New,
    /// Its first write got no answer. That may have landed, or may land later.
    Unanswered,
    /// Its first write met a conflict, perhaps with an earlier try of our own that landed late.
    Refused,
    /// The store has acknowledged the latest write.
    Held(Granted),
    /// It was held, and a later write met a conflict or got no answer.
    InDoubt(Granted),
    /// It was held, and a fail-over since then may have lost it.
    MaybeLost(Granted),
}

/// The latest write that the store has acknowledged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Granted {
    /// The generator's grant rests on this `until`.
    pub(super) until_ms: u64,
    pub(super) written_at_ms: u64,
    /// How far ahead it reached then.
    pub(super) horizon_ms: u64,
}

/// Whose the record turned out to be.
pub(super) enum Whose {
    Us,
    /// It is another's, or there is no record.
    NotUs {
        their_until_ms: Option<u64>,
        /// Whether it was written by a copy of this process, or by an operator who took the node away.
        is_explained: bool,
    },
    /// The record is damaged, so nobody can claim the node.
    Unknown,
}

impl Claim {
    /// The claim that a copy of this process would have.
    #[cfg(test)]
    pub(super) fn duplicate(&self) -> Self {
        let Self { lease, expected, nonces, fence, .. } = self;
        let lease = lease.clone();
        let expected = expected.clone();
        let nonces = nonces.clone();
        let fence = fence.clone();
        Self { lease, expected, nonces, fence, on_host: None, ..*self }
    }

    /// A claim that is to replace `previous`. The `until` of `lease` is its floor.
    pub(super) fn new(
        lease: Lease,
        previous: Option<Stored<Lease>>,
        on_host: Option<LeasedNode>,
        fence: Option<&View>,
        is_spare: bool,
    ) -> Self {
        Self {
            floor_ms: lease.until_unix_ms,
            lease,
            is_spare,
            on_host,
            state: State::New,
            nonces: VecDeque::new(),
            predecessor: previous.as_ref().map(|previous| previous.value.claim_id()),
            expected: previous.map(|previous| previous.record),
            fence: fence.map(|fence| (fence.present.era.clone(), fence.quiet_until_ms)),
            has_new_terms: false,
            has_gone_back: false,
        }
    }

    pub(super) fn granted(&self) -> Option<Granted> {
        match self.state {
            State::New | State::Unanswered | State::Refused => None,
            State::Held(granted) | State::InDoubt(granted) | State::MaybeLost(granted) => {
                Some(granted)
            }
        }
    }

    pub(super) fn is_in_doubt(&self) -> bool {
        !matches!(self.state, State::New | State::Held(_))
    }

    pub(super) fn may_be_lost(&self) -> bool {
        matches!(self.state, State::MaybeLost(_))
    }

    /// Notes that the generator has given up the ticks after `until_ms`. The next write says so.
    pub(super) fn shorten(&mut self, until_ms: u64) {
        self.lease.until_unix_ms = self.lease.until_unix_ms.min(until_ms).max(self.floor_ms);
        if let State::Held(granted) | State::InDoubt(granted) | State::MaybeLost(granted) =
            &mut self.state
        {
            granted.until_ms = granted.until_ms.min(self.lease.until_unix_ms);
        }
    }

    /// Whether the claim can go on in the store's present era.
    ///
    /// After a fail-over it can only if its lease has not ended yet. Nobody else can then have
    /// claimed the node, not even in a write that was lost.
    pub(super) fn follow(&mut self, fence: Option<&View>, terms: &Terms) -> bool {
        if let (Some((era, floor_ms)), Some(fence)) = (&self.fence, fence)
            && (era.id != fence.present.era.id || *floor_ms != fence.quiet_until_ms)
        {
            // The margin allows for a new server whose clock is behind the old one's.
            let margin_ms = millis(terms.max_skew.min(terms.horizon / 10));
            match self.granted() {
                None => return false,
                Some(granted) if granted.until_ms <= fence.present.store_ms + margin_ms => {
                    return false;
                }
                Some(granted) => self.state = State::MaybeLost(granted),
            }
        }
        self.fence = fence.map(|fence| (fence.present.era.clone(), fence.quiet_until_ms));
        true
    }

    /// Whether a store that shows this incarnation has left the era in which the claim last followed it.
    pub(super) fn has_failed_over(&self, now: Option<&Incarnation>) -> bool {
        self.fence.as_ref().is_some_and(|(era, _)| !now.is_some_and(|now| era.includes(now)))
    }

    /// After a conflict, an unknown outcome or a fail-over, reads the record to learn whose it is.
    pub(super) fn resolve_doubt(&mut self, terms: &Terms) -> Result<Whose, Error> {
        if !self.is_in_doubt() {
            return Ok(Whose::Us);
        }
        let found = match terms.store.read(&self.address(terms)) {
            Err(error) if error.kind() == ErrorKind::BadRecord => return Ok(Whose::Unknown),
            found => found?,
        };
        let (lease, record) = found.map(|found| (found.value, found.record)).unzip();
        self.has_gone_back =
            !self.may_be_lost() && lease.as_ref().is_some_and(|it| self.is_older(it));
        match (self.state, lease) {
            (_, Some(lease)) if self.has_written(&lease) || self.is_older(&lease) => {
                self.lease.until_unix_ms = lease.until_unix_ms.max(self.lease.until_unix_ms);
            }
            // The claim may still land, so it is sent again.
            (State::Unanswered, _) if record == self.expected => {}
            // A fail-over has lost the claim, so it is written again.
            (State::MaybeLost(_), lease) if lease.as_ref().is_none_or(|it| self.follows(it)) => {}
            (_, lease) => {
                let ours = self.lease.claim_id();
                return Ok(Whose::NotUs {
                    their_until_ms: lease.as_ref().map(|it| it.until_unix_ms),
                    is_explained: lease.is_some_and(|it| [ours, !ours].contains(&it.claim_id())),
                });
            }
        }
        self.expected = record;
        self.state = match self.state {
            State::Unanswered | State::Refused => State::New,
            State::InDoubt(granted) => State::Held(granted),
            // Only a write settles a claim that may be lost.
            state => state,
        };
        Ok(Whose::Us)
    }

    fn address(&self, terms: &Terms) -> Address<Lease> {
        let at = if self.is_spare { Lease::of_spare_at } else { Lease::at };
        at(&terms.namespace, self.lease.node)
    }

    fn has_written(&self, lease: &Lease) -> bool {
        self.nonces.iter().any(|&nonce| lease.token == self.token(nonce))
    }

    /// Whether that lease is this claim, as it was before the latest write that was acknowledged.
    fn is_older(&self, lease: &Lease) -> bool {
        lease.claim_id() == self.lease.claim_id()
            && !lease.released
            && self.granted().is_some_and(|granted| lease.until_unix_ms < granted.until_ms)
    }

    fn token(&self, nonce: u64) -> u128 {
        u128::from(self.lease.claim_id()) << 64 | u128::from(nonce)
    }

    /// Whether this claim came after that lease.
    fn follows(&self, other: &Lease) -> bool {
        // An old snapshot can bring back any earlier holder's record from before its release. A
        // claim that came after the fail-over would end after the quiet period.
        let quiet_until_ms = self.fence.as_ref().map_or(0, |(_, floor_ms)| *floor_ms);
        let is_revived =
            !other.released && other.until_unix_ms < self.lease.until_unix_ms.min(quiet_until_ms);
        other.until_unix_ms <= self.floor_ms
            || Some(other.claim_id()) == self.predecessor
            || is_revived
    }

    /// Writes the lease to end at this time. The generator may not rely on that until it is confirmed.
    pub(super) fn write_until(
        &mut self,
        terms: &Terms,
        until_ms: u64,
        nonce: u64,
    ) -> Result<Tried<Record>, Error> {
        self.write(terms, Lease { until_unix_ms: until_ms, ..self.lease.clone() }, nonce)
    }

    pub(super) fn confirm(&mut self, written: Record, granted: Granted) {
        self.lease.until_unix_ms = granted.until_ms;
        self.expected = Some(written);
        self.state = State::Held(granted);
        self.has_new_terms = false;
    }

    /// Gives the ticks after `until_ms` back.
    pub(super) fn release(
        &mut self,
        terms: &Terms,
        until_ms: u64,
        nonce: u64,
    ) -> Result<Tried, Error> {
        let lease = Lease { until_unix_ms: until_ms, released: true, ..self.lease.clone() };
        Ok(self.write(terms, lease, nonce)?.map(drop))
    }

    /// One write of the record. The claim is in doubt from here on, unless the caller settles it.
    fn write(&mut self, terms: &Terms, lease: Lease, nonce: u64) -> Result<Tried<Record>, Error> {
        self.nonces.truncate(NONCES - 1);
        self.nonces.push_front(nonce);
        let lease = Lease { token: self.token(nonce), ..lease };
        self.state = match self.state {
            State::New | State::Refused => State::Unanswered,
            State::Held(granted) => State::InDoubt(granted),
            state => state,
        };
        let at = self.address(terms);
        let written = terms.store.write(&at, self.expected.as_ref(), &lease)?;
        if written.is_again() && self.state == State::Unanswered {
            self.state = State::Refused;
        }
        Ok(written)
    }
}
