//! Where leases and segment counters are kept, and how to add a store of your own.
#![cfg(feature = "std")]

mod backend;
mod builtin;
pub mod conformance;
mod counter;
pub(crate) mod envelope;
mod file;
mod finding;
#[cfg(any(
    feature = "postgres-own-tls",
    feature = "mysql-own-tls",
    feature = "zookeeper",
    feature = "redis",
    feature = "k8s-openapi-0_29"
))]
mod io;
#[cfg(feature = "k8s-openapi-0_29")]
mod k8s;
pub(crate) mod names;
mod options;
#[cfg(feature = "redis")]
mod redis;
#[cfg(any(feature = "postgres-own-tls", feature = "mysql-own-tls"))]
mod sql;
mod uninherited;
mod url;
pub(crate) mod worker;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use std::{
    fmt,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

pub(crate) use self::backend::MAX_COUNTER;
pub use self::{
    backend::{Backend, Counter, Incarnation, Record, Reservation},
    finding::{Finding, Severity},
    options::StoreOptions,
};
use self::{
    builtin::{Builtin, Warnings},
    uninherited::Uninherited,
    worker::Worker,
};
use crate::error::{Error, ErrorKind};

const MAX_VALUE_BYTES: usize = 1024;

/// A store for leases and segments. Clones share its connections.
///
/// | URL | Feature |
/// |---|---|
/// | `file:/PATH` or `file:~/PATH`, a folder on a local disk | `std`, the default |
/// | `postgres://USER:PASSWORD@HOST/DATABASE?sslmode=verify-full` | `postgres` |
/// | `mysql://USER:PASSWORD@HOST/DATABASE?ssl-mode=verify_identity`, for MariaDB too | `mysql` |
/// | `zk://HOST:PORT[,HOST:PORT]/PATH` | `zookeeper` |
/// | `k8s://NAMESPACE` | `k8s` |
/// | `redis://USER:PASSWORD@HOST` or `rediss://`, for Valkey too; leases only | `redis` |
///
/// Nothing is opened until the store is used. A child of `fork` must open its own.
///
/// ```
/// use rimeid::{Generator, Layout, Store};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let url = format!("file:{}", folder.path().display());
/// let store = Store::open(&url)?;
/// let ids = Generator::builder(Layout::DEFAULT).store(&store).build()?;
/// assert_eq!(store.leases("default")?[0].node, ids.status().node);
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    /// What to call the store in messages. It holds no password.
    label: String,
    timeout: Duration,
    horizon: Duration,
    fence: bool,
    live: Uninherited<Live>,
}

struct Live {
    backend: Box<dyn Builtin>,
    warnings: Warnings,
    worker: OnceLock<Worker>,
}

impl Store {
    fn new(
        backend: impl Builtin,
        options: &StoreOptions,
        label: String,
        horizon: Duration,
        warnings: Warnings,
    ) -> Self {
        let live = Uninherited::new(Live {
            backend: Box::new(backend),
            warnings,
            worker: OnceLock::new(),
        });
        Self(Arc::new(Inner {
            label,
            timeout: options.timeout,
            horizon,
            fence: options.fence,
            live,
        }))
    }

    /// What the store has noticed so far, in its URL or on its server, that may be a mistake.
    ///
    /// A generator or a segment raises each as an [`Event::Warning`](crate::Event::Warning) when
    /// it is built.
    pub fn warnings(&self) -> Vec<String> {
        self.0.live.get().map(|live| live.warnings.all()).unwrap_or_default()
    }

    /// Writes `value` if the record is exactly as `expected`, or, for `None`, does not exist.
    pub(crate) fn replace(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<&Record>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        let Some(expected) = expected else {
            return self.compare_and_set(namespace, key, None, value);
        };
        self.call(&[("namespace", namespace), ("key", key)], |backend| {
            backend.replace(namespace, key, expected, value)
        })
    }

    /// Each namespace that has this key, with the key's value. `None` if they cannot be listed.
    pub(crate) fn find_in_all(&self, key: &str) -> Result<Option<Vec<(String, String)>>, Error> {
        self.call(&[], |backend| backend.find_in_all(key))
    }

    pub(crate) fn list_counters(&self) -> Result<Vec<(String, Counter)>, Error> {
        self.call(&[], |backend| backend.counters())
    }

    pub(crate) fn peek_now(&self) -> Result<Option<SystemTime>, Error> {
        self.call(&[], |backend| backend.peek_now())
    }

    pub(crate) fn check_backend(&self, is_fenced: bool) -> Result<Vec<Finding>, Error> {
        self.call(&[], |backend| backend.check(is_fenced))
    }

    /// Whether only the fence makes this store safe, and it is on.
    pub(crate) fn relies_on_fence(&self) -> bool {
        self.0.fence && self.0.live.get().is_ok_and(|live| live.backend.needs_fence())
    }

    pub(crate) fn add_warning(&self, message: String) {
        if let Ok(live) = self.0.live.get() {
            live.warnings.add(message);
        }
    }

    /// The time-out that [`StoreOptions::timeout`] has set, or its default.
    pub fn timeout(&self) -> Duration {
        self.0.timeout
    }

    pub(crate) fn default_horizon(&self) -> Duration {
        self.0.horizon
    }

    /// Starts the thread on first use. After that it takes no lock.
    pub(crate) fn worker(&self) -> Result<&Worker, Error> {
        let slot = &self.0.live.get()?.worker;
        match slot.get() {
            Some(worker) => Ok(worker),
            // If two start at once, the loser is dropped, and its thread ends.
            None => Worker::start().map(|worker| slot.get_or_init(|| worker)),
        }
    }

    pub(crate) fn unresponsive(&self, waited: Duration) -> Error {
        Error::new(ErrorKind::Store, format_args!("{}: no answer within {waited:?}", self.0.label))
    }

    fn call<T>(
        &self,
        names: &[(&str, &str)],
        call: impl FnOnce(&dyn Builtin) -> Result<T, Error>,
    ) -> Result<T, Error> {
        names.iter().try_for_each(|(what, name)| names::check(what, name))?;
        let backend = &*self.0.live.get()?.backend;
        // A panic is a failure with an unknown outcome. It must not end a background thread.
        catch_unwind(AssertUnwindSafe(|| call(backend)))
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::Store, "the back end panicked")))
            .map_err(|error| Error::new(error.kind(), format_args!("{}: {error}", self.0.label)))
    }
}

/// Direct calls, which block, on a file for as long as the disk does.
///
/// They let a back end of your own wrap a built-in one. It must then pass on `now`,
/// `incarnation` and `reserve` too. The default `reserve` would start a second counter beside the one in `leaf_alloc`.
impl Backend for Store {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        self.call(&[("namespace", namespace), ("key", key)], |backend| backend.get(namespace, key))
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        self.call(&[("namespace", namespace)], |backend| backend.list(namespace))
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<u64>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        if value.len() > MAX_VALUE_BYTES {
            let len = value.len();
            return Err(Error::config(format_args!(
                "the value has {len} bytes (at most {MAX_VALUE_BYTES})"
            )));
        }
        self.call(&[("namespace", namespace), ("key", key)], |backend| {
            backend.compare_and_set(namespace, key, expected, value)
        })
    }

    fn now(&self) -> Result<Option<SystemTime>, Error> {
        self.call(&[], |backend| backend.now())
    }

    fn incarnation(&self) -> Result<Option<Incarnation>, Error> {
        if self.0.fence { self.call(&[], |backend| backend.incarnation()) } else { Ok(None) }
    }

    fn reserve(&self, key: &str, reservation: &Reservation) -> Result<Range<u64>, Error> {
        self.call(&[("key", key)], |backend| backend.reserve(key, reservation))
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.0.label).finish()
    }
}

impl From<&Store> for Store {
    fn from(store: &Store) -> Self {
        store.clone()
    }
}
