//! Setting spare nodes aside, outside quiet periods, so that they are there at the next fail-over.

use std::time::Duration;

use super::{
    choice::{Chooser, Round},
    fence::View,
};
use crate::{
    generator::clock::counter::Counter,
    node::ledger::{Ledger, Spare, Standing, most_spares, range_len},
    store::{
        Backend, Tried,
        records::{Lease, SparesRecord, lease::reservation_end_ms},
    },
    value::error::Error,
};

/// So many are reserved before the records are read again.
const BATCH: u64 = 8;
const MAX_BATCHES: u32 = 16;
/// No batch is begun after this time, since a release may be waiting.
const LONGEST: Duration = Duration::from_millis(500);
/// In a longer range, only so many of the highest nodes are looked at.
const MAX_LOOKED_AT: usize = 1 << 16;

/// Works towards as many spares as the namespace should have. `Again` means that more is left to do.
pub(super) fn replenish<C: Counter>(
    round: &Round<'_, C>,
    fence: &View,
    chooser: &mut Chooser,
) -> Result<Tried, Error> {
    let Round { terms, engine, .. } = round;
    let is_quiet = |until_ms| round.now().wait_ms(engine.shape(), until_ms) > 0;
    if is_quiet(fence.quiet_until_ms) {
        return Ok(Tried::Again);
    }
    let deadline = engine.source().monotonic() + LONGEST;
    for batch in 0..=MAX_BATCHES {
        let mut ledger = terms.ledger()?;
        let stored = terms.store.read(&SparesRecord::at(&terms.namespace))?;
        let quiet = ledger.quiet(Some(&fence.present))?;
        // What has just been read must be from the server that the round has found not to be quiet.
        if is_quiet(quiet.until_ms()) || !fence.present.era.is_present(&terms.store)? {
            return Ok(Tried::Again);
        }

        let period = (fence.present.era.id, quiet.fence_ms);
        let spares = stored.as_ref().map_or(SparesRecord::NEW, |it| it.value);
        if stored.is_none() || spares.period != period {
            // The next quiet period is told by how it differs from this one, which is over.
            let closed = SparesRecord { seen_ms: fence.present.store_ms, ..spares.closed(period) };
            let old = stored.as_ref().map(|it| &it.record);
            if terms.store.write(&SparesRecord::at(&terms.namespace), old, &closed)?.is_again() {
                continue;
            }
        }
        confirm(round, &ledger, quiet.until_ms())?;

        let lacking =
            ledger.spares_lacking(round.nodes, most_spares(round.nodes, &spares), round.now());
        if lacking > 0 && !terms.is_isolated {
            ledger.add_functions(&terms.store.own_nodes()?);
        }
        let mut nodes = candidates(round, &ledger, lacking);
        if nodes.is_empty() {
            return Ok(Tried::Done(()));
        } else if batch == MAX_BATCHES || batch > 0 && engine.source().monotonic() > deadline {
            break;
        }
        // Others are drawing from the same nodes, so together we never take too many.
        for _ in 0..BATCH.min(nodes.len() as u64) {
            let at = usize::try_from(chooser.random() % nodes.len() as u64).unwrap_or(0);
            reserve(round, &ledger, nodes.swap_remove(at), chooser.random())?;
        }
    }
    Ok(Tried::Again)
}

/// Up to `count` free nodes. The highest come first, since low ones are often pinned, and so do those that
/// nobody has leased. A part of the range is always left for the fleet to grow into.
fn candidates<C: Counter>(round: &Round<'_, C>, ledger: &Ledger, count: u64) -> Vec<u64> {
    if count == 0 {
        return Vec::new();
    }
    let left_free = (range_len(round.nodes) / 4).min(256);
    let [left_free, enough] =
        [left_free, left_free + count].map(|it| usize::try_from(it).unwrap_or(0));
    let highest = || round.nodes.clone().rev().take(MAX_LOOKED_AT);
    let with = |wanted| highest().filter(move |&node| ledger.standing(node, round.now()) == wanted);
    let kinds = [Standing::Unused, Standing::Released, Standing::Lapsed];
    let mut free: Vec<_> = kinds.into_iter().flat_map(with).take(enough).collect();
    free.truncate(free.len().saturating_sub(left_free));
    free
}

/// Tries once. The next read shows whether it worked.
fn reserve<C: Counter>(
    round: &Round<'_, C>,
    ledger: &Ledger,
    node: u64,
    id: u64,
) -> Result<(), Error> {
    let terms = round.terms;
    let previous = ledger.lease(node).map(|stored| &stored.record);
    if !ledger.acquire(&terms.store, &terms.layout, node, previous.is_some())?.is_again() {
        let end_ms = reservation_end_ms(&terms.layout);
        let lease = Lease::spare(node, end_ms, id, ledger.used_until_ms(node), terms.is_isolated);
        let _ = terms.store.write(&Lease::at(&terms.namespace, node), previous, &lease)?;
    }
    Ok(())
}

/// Gives each new spare a lease record, which has ended by the time that the last quiet period did.
fn confirm<C: Counter>(round: &Round<'_, C>, ledger: &Ledger, quiet_ms: u64) -> Result<(), Error> {
    let terms = round.terms;
    for reservation in ledger.spares().map(|stored| &stored.value) {
        if matches!(ledger.spare(reservation), Spare::Unconfirmed) {
            let at = Lease::of_spare_at(&terms.namespace, reservation.node);
            let old = ledger.spare_record(reservation.node).map(|stored| &stored.record);
            // If another writer comes first, it has confirmed the spare or retired it.
            let _ = terms.store.write(&at, old, &reservation.released_spare(quiet_ms))?;
        }
    }
    Ok(())
}
