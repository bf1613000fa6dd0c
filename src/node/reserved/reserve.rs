//! A reservation as its caller sees it: the checks, the time-out and the wait for the replicas.

use std::thread;

use super::{database, take::Reserver};
use crate::{
    generator::clock::SystemClock,
    node::lease::terms::Terms,
    store::{
        Backend, Store,
        records::{TermsRecord, lease::MAX_RESERVATION_LEN},
    },
    sys::random,
    value::error::Error,
};

/// A node that no generator will lease, from [`Builder::reserve`](crate::Builder::reserve).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReservedNode {
    /// The node.
    pub node: u64,
    /// When it was reserved. Every later tick is yours. The earlier ones are left to a [`Backfill`](crate::Backfill).
    pub since_unix_ms: u64,
}

/// The same as [`reserve`], for the function in one database. Gives the identity that the name is tied to.
pub(crate) fn reserve_for_database(
    terms: Terms,
    has_range: bool,
    name: &str,
    database: &Store,
) -> Result<(ReservedNode, String), Error> {
    check(&terms, name)?;
    let identity = database::tie(&terms, name, database)?;
    Ok((reserve(terms, has_range, name)?.1, identity))
}

/// Gives the name's node, with the terms that it is reserved on. Unless `has_range`, the range of nodes
/// is the namespace's own.
pub(crate) fn reserve(
    mut terms: Terms,
    has_range: bool,
    name: &str,
) -> Result<(Terms, ReservedNode), Error> {
    check(&terms, name)?;
    let store = terms.store.clone();
    let name = name.to_owned();
    let (terms, pending) = store.with_timeout(30, move |store| {
        if !has_range && let Some(theirs) = store.read(&TermsRecord::at(&terms.namespace))? {
            terms.nodes = theirs.value.nodes;
        }
        let reserver =
            Reserver { terms: &terms, name: &name, clock: &SystemClock, random: &random::fresh };
        let pending = reserver.find_or_take()?;
        Ok((terms, pending))
    })?;
    thread::sleep(pending.wait);
    store.with_timeout(2, move |_| {
        let record = pending.confirm(&terms)?;
        Ok((terms, ReservedNode { node: record.node, since_unix_ms: record.since_ms }))
    })
}

fn check(terms: &Terms, name: &str) -> Result<(), Error> {
    let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(&it));
    if !is_plain || !(1..=MAX_RESERVATION_LEN).contains(&name.len()) {
        return Err(Error::config(format_args!(
            "a reserved node's name has 1 to {MAX_RESERVATION_LEN} letters, digits, _, . and -"
        )));
    }
    if terms.store.loses_writes() {
        return Err(Error::config(
            "nodes are not reserved on a store that loses writes at a restart, since it would then \
             lease them again; leave a node out of every generator's range of nodes instead",
        ));
    }
    Ok(())
}
