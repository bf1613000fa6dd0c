//! The builder's calls for a reserved node.

use super::builder::Builder;
use crate::{
    node::reserved::{self, Backfill, ReservedNode},
    store::Store,
    value::error::Error,
};

impl Builder {
    /// Takes a node out of leasing for good, for something that makes IDs without a lease. The same
    /// name always gives the same node.
    ///
    /// A name has 1 to 40 letters, digits, `_`, `.` and `-`. The builder gives the store, the layout
    /// and the namespace. If it has no [`nodes`](Self::nodes), the namespace's own range is used. With
    /// a [`node`](Self::node), that is the one to reserve.
    ///
    /// On a store with the fence, this returns 10 s after the node was first reserved,
    /// so that a fail-over cannot undo it. Once there has been a fail-over, each call for that name takes 10 s.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) for a bad name, in a quiet period, and on a store
    /// that loses writes at a restart, as Redis does. [`NoFreeNode`](crate::ErrorKind::NoFreeNode) if no node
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
        let (terms, has_range) = self.into_reservation_terms()?;
        reserved::reserve(terms, has_range, name).map(|(_, reserved)| reserved)
    }

    /// [Reserves](Self::reserve) a node for `rimeid.next_id()` in one PostgreSQL database, which is opened as a
    /// store and only read. Also gives a text that tells that database from every other, across fail-overs.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) if the name is another database's. So it is if the name
    /// has a node that this database does not use, unless that is the builder's [`node`](Self::node). Otherwise as
    /// for `reserve`.
    ///
    /// ```no_run
    /// use rimeid::{Generator, Layout, Store};
    ///
    /// let [first, second] = ["postgres://db1.internal/shop", "postgres://db2.internal/shop"].map(Store::open);
    /// let builder = Generator::builder(Layout::DEFAULT).store("zk://zk.internal/ids");
    /// builder.clone().reserve_for_database("shard-1", &first?)?;
    /// assert!(builder.reserve_for_database("shard-1", &second?).is_err());
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn reserve_for_database(
        self,
        name: &str,
        database: &Store,
    ) -> Result<(ReservedNode, String), Error> {
        let (terms, has_range) = self.into_reservation_terms()?;
        reserved::reserve_for_database(terms, has_range, name, database)
    }

    /// [Reserves](Self::reserve) a node under this name, and opens it for a [`Backfill`], which has an
    /// example.
    ///
    /// # Errors
    ///
    /// As for `reserve`.
    pub fn backfill(self, name: &str) -> Result<Backfill, Error> {
        let (terms, has_range) = self.into_reservation_terms()?;
        let (terms, reserved) = reserved::reserve(terms, has_range, name)?;
        Ok(Backfill::new(terms, name, reserved.node))
    }
}
