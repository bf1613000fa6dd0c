use std::time::Duration;

use super::{Store, backend::Backend};

const SERVER_HORIZON: Duration = Duration::from_secs(60);

/// How to open a [`Store`].
///
/// ```
/// use rimeid::store::StoreOptions;
/// use std::time::Duration;
///
/// let options = StoreOptions::new().timeout(Duration::from_secs(2)).set_up(false);
/// assert!(options.open("file:/var/lib/orders/ids").is_ok());
/// assert!(options.open("redis://localhost").is_err());
/// ```
#[derive(Clone, Debug)]
#[must_use = "options do nothing until a store is opened with them"]
pub struct StoreOptions {
    pub(super) timeout: Duration,
    pub(super) create: bool,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl StoreOptions {
    /// The defaults.
    pub const fn new() -> Self {
        Self { timeout: Duration::from_secs(5), create: true }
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

    /// A store on a [`Backend`] of your own, whose calls should end within the time-out.
    pub fn custom(&self, backend: impl Backend) -> Store {
        self.server(backend, "the store".to_owned())
    }

    pub(super) fn server(&self, backend: impl Backend, label: String) -> Store {
        Store::new(backend, label, self.timeout, SERVER_HORIZON)
    }
}
