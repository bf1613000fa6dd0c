//! Nodes that are taken out of leasing for good, and IDs for old rows on such a node.
#![cfg(feature = "std")]

mod backfill;
mod name;
mod progress;
mod take;

use std::{thread, time::Duration};

pub use self::backfill::Backfill;
use self::name::NameRecord;
use crate::{
    error::{Error, ErrorKind},
    fence::LAG_MS,
    generator::Builder,
    lease::{namespace::TermsRecord, terms::Terms},
    store::{Backend, lease::MAX_RESERVATION_LEN},
};

/// A node that no generator will lease, from [`Builder::reserve`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReservedNode {
    /// The node.
    pub node: u64,
    /// When it was reserved. Every later tick is yours. The earlier ones are left to a [`Backfill`].
    pub since_unix_ms: u64,
}

impl Builder {
    /// Takes a node out of leasing for good, for something that makes IDs without a lease. The same
    /// name always gives the same node.
    ///
    /// A name has 1 to 40 letters, digits, `_`, `.` and `-`. The builder gives the store, the layout
    /// and the namespace. If it has no [`nodes`](Self::nodes), the namespace's own range is used. With
    /// a [`node`](Self::node), that is the one to reserve.
    ///
    /// If the store has an asynchronous replica, this returns 10 s after the node was first reserved,
    /// so that a fail-over cannot undo it.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](ErrorKind::InvalidConfig) for a bad name, in a quiet period, and on a store
    /// that loses writes at a restart, as Redis does. [`NoFreeNode`](ErrorKind::NoFreeNode) if no node
    /// is free just now. Otherwise as for [`build`](Self::build).
    ///
    /// ```
    /// use rimeid::{Generator, Layout};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let url = format!("file:{}", folder.path().display());
    /// let builder = Generator::builder(Layout::DEFAULT).store(url);
    /// let node = builder.clone().reserve("billing")?.node;
    /// assert_eq!(builder.clone().reserve("billing")?.node, node);
    /// assert!(builder.node(node).build().is_err());
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn reserve(self, name: &str) -> Result<ReservedNode, Error> {
        let (_, NameRecord { node, since_ms, .. }) = reserve(self, name)?;
        Ok(ReservedNode { node, since_unix_ms: since_ms })
    }

    /// [Reserves](Self::reserve) a node under this name, and opens it for a [`Backfill`], which has an
    /// example.
    ///
    /// # Errors
    ///
    /// As for `reserve`.
    pub fn backfill(self, name: &str) -> Result<Backfill, Error> {
        let (terms, record) = reserve(self, name)?;
        Ok(Backfill::new(terms, name, record.node))
    }
}

fn reserve(builder: Builder, name: &str) -> Result<(Terms, NameRecord), Error> {
    let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(&it));
    if !is_plain || !(1..=MAX_RESERVATION_LEN).contains(&name.len()) {
        return Err(Error::config(format_args!(
            "a reserved node's name has 1 to {MAX_RESERVATION_LEN} letters, digits, _, . and -"
        )));
    }
    let (mut terms, has_range) = builder.into_reservation_terms()?;
    let (store, name) = (terms.store.clone(), name.to_owned());
    if store.loses_writes() {
        return Err(Error::config(
            "nodes are not reserved on a store that loses writes at a restart, since it would then \
             lease them again; leave a node out of every generator's range of nodes instead",
        ));
    }
    let (terms, record, era, wait_ms) = store.with_timeout(30, move |store| {
        if !has_range && let Some(theirs) = TermsRecord::of_other(store, &terms.namespace)? {
            terms.nodes = theirs.nodes;
        }
        let (record, era) = take::find_or_take(&terms, &name)?;
        let wait_ms = match era.is_some() && store.has_lagging_replica()? {
            true => (record.since_ms + LAG_MS).saturating_sub(store.time_ms()?).min(LAG_MS),
            false => 0,
        };
        Ok((terms, record, era, wait_ms))
    })?;
    thread::sleep(Duration::from_millis(wait_ms));
    if !store.with_timeout(2, move |store| era.map_or(Ok(true), |era| era.is_present(store)))? {
        return Err(Error::new(ErrorKind::Store, "the store has failed over meanwhile; try again"));
    }
    Ok((terms, record))
}
