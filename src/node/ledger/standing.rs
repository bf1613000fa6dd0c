//! How a node stands: whether it is free, and from when.

use super::view::Ledger;
use crate::{
    store::records::{Lease, OwnerRecord},
    value::{error::Error, layout::shape::Shape},
};

/// Only a wrong clock makes a lease that ends further ahead. The horizon and borrowing together come
/// to a day and a half at most.
pub(crate) const LONGEST_LEAD_MS: u64 = 2 * 86_400_000;

/// The time by which a lease is judged.
#[derive(Clone, Copy)]
pub(crate) struct Now {
    pub(crate) host_ms: u64,
    /// Under the fence, a holder keeps its node until the store's clock has passed its lease too. So
    /// after a fail-over, a holder whose lease has not ended knows that the node is still its own.
    pub(crate) store_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing<'a> {
    /// It is free, and this namespace has never leased it.
    Unused,
    /// It is free, and its last holder gave it back.
    Released,
    /// It is free, and its last lease ran out.
    Lapsed,
    /// Its holder may use it for this much longer, or has made IDs that far ahead.
    InUse { left_ms: u64 },
    /// It is reserved under this name.
    Reserved(&'a str),
    /// It is leased only in a quiet period.
    Spare,
    /// It belongs to this other namespace.
    Owned(&'a str),
    /// It would be free, but the store's own database makes IDs on it.
    Function,
    /// One of its records cannot be read, so nobody can tell how far it has been used.
    Damaged,
}

impl Now {
    pub(crate) fn of_host(host_ms: u64) -> Self {
        Self { host_ms, store_ms: None }
    }

    /// How long it is until the ticks after `until_ms` begin, by both clocks. 0 stands for no time.
    pub(crate) fn wait_ms(self, shape: &Shape, until_ms: u64) -> u64 {
        if until_ms == 0 {
            return 0;
        }
        let by_host = shape.start_ms(shape.nearest_tick(until_ms) + 1).saturating_sub(self.host_ms);
        let by_store = self.store_ms.map_or(0, |ms| until_ms.saturating_add(1).saturating_sub(ms));
        by_host.max(by_store)
    }
}

impl<'a> Standing<'a> {
    /// What a node's lease says by itself.
    pub(crate) fn of(lease: &'a Lease, shape: &Shape, now: Now) -> Self {
        // A holder may finish the tick in which its lease ends.
        let tick_began_ms = shape.start_ms(shape.nearest_tick(now.host_ms));
        let is_held =
            lease.is_held_at(now.store_ms.map_or(tick_began_ms, |it| it.min(tick_began_ms)));
        let ahead_ms = lease.until_unix_ms.saturating_sub(now.host_ms);
        match lease.reservation() {
            Some(_) if lease.is_spare() => Self::Spare,
            Some(name) => Self::Reserved(name),
            None if is_held => {
                Self::InUse { left_ms: now.wait_ms(shape, lease.until_unix_ms).max(ahead_ms) }
            }
            None if !lease.released => Self::Lapsed,
            None if ahead_ms > 0 => Self::InUse { left_ms: ahead_ms },
            None => Self::Released,
        }
    }

    pub(crate) fn is_free(self) -> bool {
        matches!(self, Self::Unused | Self::Released | Self::Lapsed)
    }

    /// Whether a clock that was far ahead has taken the node out of use.
    pub(crate) fn is_blocked(self) -> bool {
        matches!(self, Self::InUse { left_ms } if left_ms > LONGEST_LEAD_MS)
    }
}

impl Ledger {
    pub(crate) fn standing(&self, node: u64, now: Now) -> Standing<'_> {
        if let Some(rival) = self.rival(node) {
            return Standing::Owned(rival);
        }
        let by_lease = match self.lease(node) {
            _ if self.damage(node).is_some() => Standing::Damaged,
            Some(stored) => Standing::of(&stored.value, &self.shape, now),
            None => Standing::Unused,
        };
        let ahead_ms = self.others.given_up_ms(node).saturating_sub(now.host_ms);
        match by_lease.is_free() {
            true if ahead_ms > 0 => Standing::InUse { left_ms: ahead_ms },
            true if self.has_function(node) => Standing::Function,
            _ => by_lease,
        }
    }

    /// Whether the store's own database makes IDs on the node.
    pub(crate) fn has_function(&self, node: u64) -> bool {
        self.others.has_function(node)
    }

    /// The latest time for which the records show that any namespace has used the node, or 0.
    pub(crate) fn used_until_ms(&self, node: u64) -> u64 {
        let ours_ms = self.lease(node).map_or(0, |stored| stored.value.until_unix_ms);
        ours_ms.max(self.others.given_up_ms(node))
    }

    /// Another namespace that can make the same IDs as this one would on the node.
    pub(crate) fn rival(&self, node: u64) -> Option<&str> {
        self.others.rival(node)
    }

    /// What is wrong with the node's lease or its owner record, if anything is.
    pub(crate) fn damage(&self, node: u64) -> Option<&Error> {
        let of_lease = self.book().leases.get(&node).and_then(|entry| entry.as_ref().err());
        of_lease.or_else(|| self.damage_to_owner(node))
    }

    pub(super) fn damage_to_owner(&self, node: u64) -> Option<&Error> {
        let owner = self.snapshot.owners.get(&OwnerRecord::at(&self.shape, node).key);
        owner.filter(|_| !self.is_isolated)?.as_ref().err()
    }
}
