//! The builder's options for a leased node.

use std::{ops::RangeBounds, time::Duration};

use super::builder::Builder;
use crate::{store::Store, value::error::Error};

impl Builder {
    /// Leases a node from this [`Store`], or from the one at this URL.
    ///
    /// Generators that share a store never repeat an ID, whatever happens to
    /// processes, clocks or the network, as long as the store loses no write that it acknowledged.
    /// On PostgreSQL, MySQL, MariaDB and Redis a [fence](crate::store::StoreOptions::fence) also covers the
    /// writes that a fail-over loses.
    /// A background thread renews the lease; making an ID never waits for it.
    ///
    /// ```
    /// use rimeid::{Generator, Layout};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let url = format!("file:{}", folder.path().display());
    /// let ids = Generator::builder(Layout::TWITTER).store(url).nodes(512..).build()?;
    /// assert!(Layout::TWITTER.decode(ids.next_id()?)?.node() >= 512);
    /// ids.close()?;
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn store(mut self, store: impl TryInto<Store, Error: Into<Error>>) -> Self {
        self.store = Some(store.try_into().map_err(Into::into));
        self
    }

    /// Leases within this namespace; the default is `default`.
    ///
    /// A node belongs to the first namespace of the store that leases it. So two namespaces do not
    /// make the same IDs, unless one is [`isolated`](Self::isolated).
    ///
    /// A name is 1 to 128 characters, and does not start with `_`.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.lease.namespace = Some(namespace.into());
        self
    }

    /// Leases only these nodes, leaving the rest to services on fixed nodes. The default is all.
    /// Every generator in a namespace must give the same range.
    pub fn nodes(mut self, nodes: impl RangeBounds<u64>) -> Self {
        self.lease.nodes = Some(self.layout.node_range(nodes));
        self
    }

    /// How far ahead a lease reaches, from 10 ms to a day. The default is 60 s, or 5 s on a file.
    ///
    /// It is renewed when a third has gone. So a generator outlasts an outage of the store of
    /// about two thirds of the horizon, and a crash blocks its node for up to the whole.
    pub fn horizon(mut self, horizon: Duration) -> Self {
        self.lease.horizon = Some(horizon);
        self
    }

    /// How long `build` waits: for a node to come free, for the quiet period after a fail-over, and
    /// for a store that is down or still starting. [`Event::Waiting`](crate::Event::Waiting) says
    /// which it is.
    ///
    /// The default outwaits a crashed holder: the horizon, the allowed skew, any borrowing, a tick
    /// and 5 s. It also outwaits any quiet period, but gives up at once on a store that is down.
    pub fn claim_timeout(mut self, timeout: Duration) -> Self {
        self.lease.claim_timeout = Some(timeout);
        self
    }

    /// How far this host's clock may be from the store's; the default is 15 s.
    ///
    /// Beyond it, claims and renewals are refused. That keeps a wrong clock from blocking a node for
    /// a long time. It also sets the length of the quiet period after a fail-over, so more than an hour
    /// is refused on a store that has the fail-over fence.
    pub fn max_skew(mut self, skew: Duration) -> Self {
        self.lease.max_skew = Some(skew);
        self
    }
}
