use std::{sync::Arc, time::Duration};

use super::{
    Store,
    backend::Backend,
    handle::{Inner, Live},
    uninherited::Uninherited,
    warnings::Warnings,
};

const SERVER_HORIZON: Duration = Duration::from_secs(60);

/// How to open a [`Store`].
///
/// ```
/// use rimeid::store::StoreOptions;
/// use std::time::Duration;
///
/// let options = StoreOptions::new().timeout(Duration::from_secs(2)).set_up(false);
/// assert!(options.open("file:/var/lib/orders/ids").is_ok());
/// assert!(options.open("memcached://localhost").is_err());
/// ```
#[derive(Clone, Debug)]
#[must_use = "options do nothing until a store is opened with them"]
pub struct StoreOptions {
    pub(super) timeout: Duration,
    pub(super) create: bool,
    pub(super) fence: bool,
    pub(super) segment_table: Option<String>,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl StoreOptions {
    /// The defaults.
    pub const fn new() -> Self {
        Self { timeout: Duration::from_secs(5), create: true, fence: true, segment_table: None }
    }

    /// How long one call to the store may take, connecting included. The default is 5 s, and
    /// anything above an hour counts as an hour.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.min(Duration::from_secs(3600));
        self
    }

    /// Whether to create missing tables, or the missing folder or ZooKeeper path. The default is
    /// to. If not, their absence is an error.
    pub const fn set_up(mut self, set_up: bool) -> Self {
        self.create = set_up;
        self
    }

    /// Whether to guard leases and segments against a fail-over that loses the last few writes. The
    /// default is to, on PostgreSQL, MySQL, MariaDB and Redis.
    ///
    /// After a fail-over, running generators go on, and new ones wait about 10 s for a spare node, or
    /// about 100 s if there is none. Segments skip ahead.
    ///
    /// Turn this off only if your replication never loses an acknowledged write.
    ///
    /// ```
    /// use rimeid::store::{Backend, StoreOptions};
    ///
    /// let store = StoreOptions::new().fence(false).open("file:/var/lib/orders/ids")?;
    /// assert_eq!(store.incarnation()?, None);
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub const fn fence(mut self, fence: bool) -> Self {
        self.fence = fence;
        self
    }

    /// The table that holds the segments' counters on a SQL store. The default is `leaf_alloc`.
    ///
    /// The name has up to 63 bytes of letters, digits, `_` and `-`, and is used exactly as it is
    /// written. Opening a store fails for any other name, and for a store that has no tables.
    pub fn segment_table(mut self, name: impl Into<String>) -> Self {
        self.segment_table = Some(name.into());
        self
    }

    /// A store on a [`Backend`] of your own, whose calls should end within the time-out. The label
    /// starts the store's messages, and can be its URL without the password.
    pub fn custom_labelled(&self, label: impl Into<String>, backend: impl Backend) -> Store {
        self.server(backend, label.into(), Warnings::default())
    }

    pub(super) fn server(&self, backend: impl Backend, label: String, warnings: Warnings) -> Store {
        self.store(backend, label, SERVER_HORIZON, warnings)
    }

    pub(super) fn store(
        &self,
        backend: impl Backend,
        label: String,
        horizon: Duration,
        warnings: Warnings,
    ) -> Store {
        let (damage, attachment) = Default::default();
        let live = Live { backend: Box::new(backend), warnings, damage, attachment };
        let Self { timeout, fence, .. } = *self;
        let segment_table = self.segment_table.clone();
        let live = Uninherited::new(live);
        Store(Arc::new(Inner { label, timeout, horizon, fence, segment_table, live }))
    }
}
