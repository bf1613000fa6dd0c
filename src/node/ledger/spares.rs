//! Which nodes are spares, and how many there should be. A spare is leased only in a quiet period.

use std::ops::RangeInclusive;

use super::{
    standing::{Now, Standing},
    view::Ledger,
};
use crate::store::records::{Lease, SparesRecord, Stored};

/// A range with fewer nodes has no spares.
pub(crate) const LEAST_RANGE: u64 = 32;
const LEAST_SPARES: u64 = 8;

/// What to tell a user who needs the spares as ordinary nodes.
pub(crate) const HOW_TO_GET_SPARES: &str = "`rimeid store set-spares 0` makes them ordinary nodes, and is \
    safe while generators run, but new ones then wait about 100 s after a fail-over";

/// How a spare stands.
#[derive(Clone, Copy)]
pub(crate) enum Spare<'a> {
    /// Its reservation may have reached a new primary, over a lease that was lost. It has no lease record
    /// until someone has seen that it did not.
    Unconfirmed,
    /// It can be leased, by replacing this record.
    Ready(&'a Stored<Lease>),
    /// It is on its way to being an ordinary node again.
    Retired,
    Damaged,
}

/// The most spares that a range may have.
pub(crate) fn most_spares(nodes: &RangeInclusive<u64>, record: &SparesRecord) -> u64 {
    match range_len(nodes) {
        ..LEAST_RANGE => 0,
        len => record.most.min(len / 8),
    }
}

pub(crate) fn range_len(nodes: &RangeInclusive<u64>) -> u64 {
    nodes.end().saturating_add(1).saturating_sub(*nodes.start())
}

impl Ledger {
    /// The spares' reservations, in order of node.
    pub(crate) fn spares(&self) -> impl Iterator<Item = &Stored<Lease>> {
        self.book().known_leases().filter(|stored| stored.value.is_spare())
    }

    /// How the spare with this reservation stands.
    pub(crate) fn spare(&self, reservation: &Lease) -> Spare<'_> {
        match self.spare_entries().and_then(|all| all.get(&reservation.node)) {
            None => Spare::Unconfirmed,
            Some(Err(_)) => Spare::Damaged,
            Some(Ok(stored)) if !stored.value.is_retired() => Spare::Ready(stored),
            Some(Ok(stored)) if stored.value.token == reservation.token => Spare::Retired,
            // That is left from an earlier time as a spare.
            Some(Ok(_)) => Spare::Unconfirmed,
        }
    }

    /// The lease of a spare that this namespace can use, whether or not anyone holds it.
    pub(crate) fn ready_spare(&self, node: u64) -> Option<&Stored<Lease>> {
        let reservation = &self.lease(node).filter(|it| self.is_our_spare(&it.value))?.value;
        let is_ours = self.rival(node).is_none() && !self.others.has_function(node);
        match self.spare(reservation) {
            Spare::Ready(stored) if is_ours && self.damage(node).is_none() => Some(stored),
            _ => None,
        }
    }

    /// The record in the place of a spare's lease, unless there is none or it is damaged.
    pub(crate) fn spare_record(&self, node: u64) -> Option<&Stored<Lease>> {
        self.spare_entries()?.get(&node)?.as_ref().ok()
    }

    /// How many more spares the namespace should have: twice as many as it has nodes in use.
    pub(crate) fn spares_lacking(&self, nodes: &RangeInclusive<u64>, most: u64, now: Now) -> u64 {
        let leases = || self.book().known_leases().map(|stored| &stored.value);
        let is_held =
            |it: &&Lease| matches!(Standing::of(it, &self.shape, now), Standing::InUse { .. });
        let wanted = (2 * leases().filter(is_held).count() as u64).max(LEAST_SPARES);
        let all = || leases().filter(|it| it.is_spare() && nodes.contains(&it.node));
        let ours = all().filter(|it| self.is_our_spare(it)).count() as u64;
        wanted.saturating_sub(ours).min(most.saturating_sub(all().count() as u64))
    }

    /// The reservations of the spares that are to be ordinary nodes again, if only the highest `most` of
    /// those within `nodes` are kept.
    pub(crate) fn surplus_spares(
        &self,
        nodes: &RangeInclusive<u64>,
        most: u64,
    ) -> Vec<&Stored<Lease>> {
        let may_stay = |it: &&Stored<Lease>| {
            nodes.contains(&it.value.node) && !matches!(self.spare(&it.value), Spare::Retired)
        };
        let (kept, mut surplus): (Vec<_>, Vec<_>) = self.spares().partition(may_stay);
        surplus.extend(kept.into_iter().rev().skip(usize::try_from(most).unwrap_or(usize::MAX)));
        surplus
    }

    /// Other namespaces take no notice of a spare that an isolated generator has reserved.
    fn is_our_spare(&self, lease: &Lease) -> bool {
        lease.is_spare() && (self.is_isolated || !lease.is_isolated)
    }
}
