//! From a URL, a pool or a back end to a [`Store`].

use std::time::Duration;

use super::{Store, backend::Backend, file::Files};
use crate::error::Error;

const FILE_HORIZON: Duration = Duration::from_secs(5);
const SERVER_HORIZON: Duration = Duration::from_secs(60);

/// How to open a [`Store`].
///
/// ```
/// use rimeid::store::StoreOptions;
/// use std::time::Duration;
///
/// let options = StoreOptions::new().timeout(Duration::from_secs(2)).create(false);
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
    pub const fn create(mut self, create: bool) -> Self {
        self.create = create;
        self
    }

    /// The store at this URL. [`Store`] lists the forms.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) if the URL is malformed or needs a
    /// feature that is off. The message never repeats the URL.
    pub fn open(&self, url: &str) -> Result<Store, Error> {
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        if scheme == "file" {
            let root =
                std::path::absolute(rest.strip_prefix("//").unwrap_or(rest)).map_err(|error| {
                    Error::config(format_args!("file: needs the path of a folder: {error}"))
                })?;
            let label = format!("file:{}", root.display());
            return Ok(Store::new(
                Files { root, create: self.create },
                label,
                self.timeout,
                FILE_HORIZON,
            ));
        }
        let (feature, rest) = match (scheme, rest.strip_prefix("//")) {
            ("postgres" | "postgresql", Some(rest)) => ("postgres", rest),
            ("mysql" | "mariadb", Some(rest)) => ("mysql", rest),
            ("zk", Some(rest)) => ("zookeeper", rest),
            _ => {
                return Err(Error::config(
                    "a store's URL starts with file:, postgres://, mysql:// or zk://",
                ));
            }
        };
        // A raw `/`, `?` or `#` in a password would turn parts of it into a host or a database,
        // which messages show.
        if rest.split_once(['/', '?', '#']).is_some_and(|(_, tail)| tail.contains('@')) {
            return Err(Error::config(
                "the store's URL has an @ after its host; percent-encode / ? # and @ in the password",
            ));
        }
        match feature {
            #[cfg(feature = "postgres")]
            "postgres" => super::sql::postgres::open(self, url),
            #[cfg(feature = "mysql")]
            "mysql" => super::sql::mysql::open(self, url),
            #[cfg(feature = "zookeeper")]
            "zookeeper" => super::zookeeper::open(self, rest),
            _ => Err(Error::config(format_args!("{scheme}:// needs rimeid's feature `{feature}`"))),
        }
    }

    /// A store on a [`Backend`] of your own, whose calls should end within the time-out.
    pub fn custom(&self, backend: impl Backend) -> Store {
        self.server(backend, "the store".to_owned())
    }

    pub(super) fn server(&self, backend: impl Backend, label: String) -> Store {
        Store::new(backend, label, self.timeout, SERVER_HORIZON)
    }
}
