//! One claim on one node, and what its holder knows about the node's record.

use super::{
    fence::View,
    record::{self, Stored},
    terms::Terms,
};
use crate::{
    clock::millis,
    error::Error,
    host::LeasedNode,
    store::{Backend, Incarnation, Record, lease::Lease},
};

pub(super) struct Claim {
    /// Our record. Its `until` is the latest that the store is known to have held.
    pub(super) lease: Lease,
    /// Only the ticks after this time are ours.
    pub(super) floor_ms: u64,
    /// Our hold on the node on this host, until the generator starts to use it.
    pub(super) on_host: Option<LeasedNode>,
    state: State,
    /// The record as we last read or wrote it, or `None` if there was none. Our next write
    /// replaces exactly this.
    expected: Option<Record>,
    /// The token of the record that this claim replaced.
    predecessor: Option<u128>,
    /// If the store is fenced, the incarnation in which this claim is known to be good, and the
    /// fence's floor at that time. A new floor means a fail-over, even if the store has since come
    /// back to the same incarnation.
    fence: Option<(Incarnation, u64)>,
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
pub(super) enum Owner {
    Us,
    /// It is another's, and ends at this time; or there is no record.
    NotUs(Option<u64>),
}

impl Claim {
    /// A claim that is to replace `previous`. The `until` of `lease` is its floor.
    pub(super) fn new(
        lease: Lease,
        previous: Option<Stored>,
        on_host: Option<LeasedNode>,
        fence: Option<&View>,
    ) -> Self {
        Self {
            floor_ms: lease.until_unix_ms,
            lease,
            on_host,
            state: State::New,
            predecessor: previous.as_ref().map(|previous| previous.lease.token),
            expected: previous.map(|previous| previous.record),
            fence: fence.map(|fence| (fence.incarnation.clone(), fence.floor_ms)),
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

    /// Whether the claim can go on in the store's present incarnation.
    ///
    /// After a fail-over it can only if its lease has not ended yet. Nobody else can then have
    /// claimed the node, not even in a write that was lost.
    pub(super) fn follow(&mut self, fence: Option<&View>, terms: &Terms) -> bool {
        if let (Some((incarnation, floor_ms)), Some(fence)) = (&self.fence, fence)
            && (*incarnation != fence.incarnation || *floor_ms != fence.floor_ms)
        {
            // The margin allows for a new server whose clock is behind the old one's.
            let margin_ms = millis(terms.max_skew.min(terms.horizon / 10));
            match self.granted() {
                None => return false,
                Some(granted) if granted.until_ms <= fence.store_ms + margin_ms => return false,
                Some(granted) => self.state = State::MaybeLost(granted),
            }
        }
        self.fence = fence.map(|fence| (fence.incarnation.clone(), fence.floor_ms));
        true
    }

    /// Whether the store has changed its incarnation since the claim last followed it.
    pub(super) fn has_failed_over(&self, terms: &Terms) -> Result<bool, Error> {
        let Some((known, _)) = &self.fence else { return Ok(false) };
        Ok(terms.store.incarnation()?.as_ref() != Some(known))
    }

    /// After a conflict, an unknown outcome or a fail-over, reads the record to learn whose it is.
    pub(super) fn resolve_doubt(&mut self, terms: &Terms) -> Result<Owner, Error> {
        if !self.is_in_doubt() {
            return Ok(Owner::Us);
        }
        let found = record::get(&terms.store, &terms.namespace, self.lease.node)?;
        let (lease, record) = found.map(|found| (found.lease, found.record)).unzip();
        match (self.state, lease) {
            (_, Some(lease)) if lease.token == self.lease.token => {
                self.lease.until_unix_ms = lease.until_unix_ms.max(self.lease.until_unix_ms);
            }
            // The claim may still land, so it is sent again with the same token.
            (State::Unanswered, _) if record == self.expected => {}
            // A fail-over has lost the claim, so it is written again.
            (State::MaybeLost(_), lease) if lease.as_ref().is_none_or(|it| self.follows(it)) => {}
            (_, lease) => return Ok(Owner::NotUs(lease.map(|lease| lease.until_unix_ms))),
        }
        self.expected = record;
        self.state = match self.state {
            State::Unanswered | State::Refused => State::New,
            State::InDoubt(granted) => State::Held(granted),
            // Only a write settles a claim that may be lost.
            state => state,
        };
        Ok(Owner::Us)
    }

    /// Whether this claim came after that lease.
    fn follows(&self, other: &Lease) -> bool {
        // An old snapshot can bring back any earlier holder's record from before its release. A
        // claim that came after the fail-over would end after the quiet period.
        let quiet_until_ms = self.fence.as_ref().map_or(0, |(_, floor_ms)| *floor_ms);
        let is_revived =
            !other.released && other.until_unix_ms < self.lease.until_unix_ms.min(quiet_until_ms);
        other.until_unix_ms <= self.floor_ms || Some(other.token) == self.predecessor || is_revived
    }

    /// Writes the lease to end at `wanted.until_ms`. `true` means that the generator may rely on it.
    pub(super) fn renew(&mut self, terms: &Terms, wanted: Granted) -> Result<bool, Error> {
        let lease = Lease { until_unix_ms: wanted.until_ms, ..self.lease.clone() };
        let Some(record) = self.write(terms, &lease)? else { return Ok(false) };
        // The write may have gone to a new server, which has not been through the fence's rules.
        if self.has_failed_over(terms)? {
            return Ok(false);
        }
        (self.lease, self.expected) = (lease, Some(record));
        self.state = State::Held(wanted);
        Ok(true)
    }

    /// Gives the ticks after `until_ms` back. `true` means that the store acknowledged it.
    pub(super) fn release(&mut self, terms: &Terms, until_ms: u64) -> Result<bool, Error> {
        let lease = Lease { until_unix_ms: until_ms, released: true, ..self.lease.clone() };
        Ok(self.write(terms, &lease)?.is_some())
    }

    /// One write of the record. The claim is in doubt from here on, unless the caller settles it.
    fn write(&mut self, terms: &Terms, lease: &Lease) -> Result<Option<Record>, Error> {
        self.state = match self.state {
            State::New | State::Refused => State::Unanswered,
            State::Held(granted) => State::InDoubt(granted),
            state => state,
        };
        let (Terms { store, namespace, .. }, value) = (terms, lease.encode());
        let version = store.compare_and_set(
            namespace,
            &lease.node.to_string(),
            self.expected.as_ref(),
            &value,
        )?;
        if version.is_none() && self.state == State::Unanswered {
            self.state = State::Refused;
        }
        Ok(version.map(|version| Record { version, value }))
    }
}
