//! When a holder may use a spare node.
//!
//! Nobody leases a spare outside a quiet period, so a fail-over cannot have lost a lease on one, unless it
//! comes soon after another. For that case, one record says when every lease of a spare has ended. It is
//! relied on only once the replicas have it. docs/design-nodes.md has the rules with their reasons.

use std::fmt;

use super::terms::Terms;
use crate::{
    node::ledger::{LEAST_RANGE, Present, range_len},
    store::{
        Backend, Tried,
        records::{RestoreRecord, SparesRecord, Stored},
    },
    value::{error::Error, time::unix_ms},
};

/// Why a generator has to wait out a quiet period, and cannot have a spare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoSpare {
    Pinned,
    SmallRange,
    NodeAboveTime,
    NoneKept,
    Damaged,
    OldData,
    MayBeInUse,
    AllHeld,
}

/// What the record of the spares says in this quiet period.
pub(super) type Window = Result<SparesRecord, NoSpare>;

/// Fails if a generator with these options never has spares.
pub(super) fn check_options(terms: &Terms) -> Result<(), NoSpare> {
    if terms.layout.shape.has_node_above_time() {
        Err(NoSpare::NodeAboveTime)
    } else if terms.pinned.is_some() {
        Err(NoSpare::Pinned)
    } else if range_len(&terms.nodes) < LEAST_RANGE {
        Err(NoSpare::SmallRange)
    } else {
        Ok(())
    }
}

/// Brings the record up to date for the quiet period that ends at `floor_ms`, which is going on.
/// `host_ms` stands in if the store has no clock.
pub(super) fn enter(
    terms: &Terms,
    present: &Present,
    floor_ms: u64,
    host_ms: impl Fn() -> u64,
) -> Result<Tried<Window>, Error> {
    if let Err(reason) = check_options(terms) {
        return Ok(Tried::Done(Err(reason)));
    }
    let store = &terms.store;
    let at = SparesRecord::at(&terms.namespace);
    let Stored { value: mut spares, mut record } = match store.unless_damaged(store.read(&at))? {
        Some(Some(stored)) => stored,
        Some(None) => return Ok(Tried::Done(Err(NoSpare::NoneKept))),
        None => return Ok(Tried::Done(Err(NoSpare::Damaged))),
    };
    let period = (present.era.id, floor_ms);
    if spares.period != period {
        let has_recent_data = has_recent_data(terms, present, &spares)?;
        // The record may be newer than what we know of the store, and must then stay as it is.
        if !present.era.is_present(store)? {
            return Ok(Tried::Again);
        }
        spares = match has_recent_data {
            true => spares.opened(period, present.store_ms),
            false => spares.closed(period),
        };
        let Tried::Done(written) = store.write(&at, Some(&record), &spares)? else {
            return Ok(Tried::Again);
        };
        record = written;
    }
    if spares.seen_ms == 0 {
        // The clock is read after the record, since a write can be held up for any length of time.
        spares.seen_ms = store.now()?.map_or_else(host_ms, unix_ms);
        // If another writer comes first, its time is as good.
        let _ = store.write(&at, Some(&record), &spares)?;
    }
    Ok(Tried::Done(Ok(spares)))
}

/// Whether the store can be taken to have lost no more than a replica's lag, since `spares` was written.
fn has_recent_data(terms: &Terms, present: &Present, spares: &SparesRecord) -> Result<bool, Error> {
    // Within one era, only a holder has noticed a loss, and nobody knows how great that is.
    let is_shown = spares.period.0 != present.era.id;
    let is_restored =
        RestoreRecord::read(&terms.store)?.is_some_and(|it| it.noticed_ms >= spares.seen_ms);
    Ok(is_shown && !is_restored && !present.incarnation.may_have_old_data)
}

impl fmt::Display for NoSpare {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pinned => f.write_str("a generator with a node of its own cannot use a spare one"),
            Self::SmallRange => write!(f, "a range of under {LEAST_RANGE} nodes has no spare ones"),
            Self::NodeAboveTime => f.write_str(
                "a layout with the node above the time has no spare nodes, since a move would break its order",
            ),
            Self::NoneKept => f.write_str("the store has no spare nodes for it from before then"),
            Self::Damaged => f.write_str(
                "the record of its spare nodes is damaged, until `rimeid store set-spares` replaces it",
            ),
            Self::OldData => f.write_str(
                "its spare nodes may be in use too, since the server may have started from an old \
                 snapshot; on Redis, appendonly yes prevents that",
            ),
            Self::MayBeInUse => f.write_str(
                "its spare nodes may be in use too, since the store has failed over twice in a row, has \
                 been restored, or has gone back to an earlier server",
            ),
            Self::AllHeld => f.write_str("all of its spare nodes are held"),
        }
    }
}
