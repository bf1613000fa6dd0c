//! The public handle of a store, through which every call to its back end goes.

use std::{
    any::Any,
    fmt,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock, mpsc},
    time::{Duration, SystemTime},
};

use super::{
    backend::{Backend, ListedCounter, Private, Record},
    counter::{Counter, Reservation, USUAL_SEGMENT_TABLE},
    database::Database,
    finding::Finding,
    incarnation::Incarnation,
    names,
    uninherited::Uninherited,
    warnings::Warnings,
};
use crate::{
    sys::thread::spawn,
    value::{
        error::{Error, ErrorKind},
        layout::Layout,
    },
};

const MAX_VALUE_BYTES: usize = 1024;

/// A store for leases and segments. Clones share its connections.
///
/// | URL | Feature |
/// |---|---|
/// | `file:/PATH` or `file:~/PATH`, a folder on a local disk | `std`, the default |
/// | `postgres://USER:PASSWORD@HOST/DATABASE?sslmode=verify-full`, also with several hosts | `postgres` |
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
pub struct Store(pub(super) Arc<Inner>);

pub(super) struct Inner {
    /// What to call the store in messages. It holds no password.
    pub(super) label: String,
    pub(super) timeout: Duration,
    pub(super) horizon: Duration,
    pub(super) fence: bool,
    pub(super) segment_table: Option<String>,
    pub(super) live: Uninherited<Live>,
}

pub(super) struct Live {
    pub(super) backend: Box<dyn Backend>,
    pub(super) warnings: Warnings,
    /// The damaged records that were passed over.
    pub(super) damage: Warnings,
    /// See [`Store::attachment`].
    pub(super) attachment: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Store {
    /// What the store has noticed so far, in its URL or on its server, that may be a mistake. That
    /// includes each damaged record that a claim or a listing has passed over.
    ///
    /// A generator or a segment raises each once, as an [`Event::Warning`](crate::Event::Warning).
    pub fn warnings(&self) -> Vec<String> {
        let all = |live: &Live| [live.warnings.all(), live.damage.all()].concat();
        self.0.live.get().map(all).unwrap_or_default()
    }

    /// Turns the error for a damaged record into a warning, so that the record blocks only itself.
    pub(crate) fn unless_damaged<T>(&self, read: Result<T, Error>) -> Result<Option<T>, Error> {
        Ok(Record::or_damage(read)?.inspect_err(|error| self.note_damage(error)).ok())
    }

    pub(crate) fn note_damage(&self, error: &Error) {
        if let Ok(live) = self.0.live.get() {
            live.damage.add(error.to_string());
        }
    }

    /// The warnings about damaged records, which the store then forgets.
    pub(crate) fn take_damage(&self) -> Vec<String> {
        self.0.live.get().map(|live| live.damage.take()).unwrap_or_default()
    }

    pub(crate) fn is_fence_on(&self) -> bool {
        self.0.fence
    }

    pub(crate) fn segment_table(&self) -> &str {
        self.0.segment_table.as_deref().unwrap_or(USUAL_SEGMENT_TABLE)
    }

    /// Raises a counter to `next` if it is lower, and gives where it then stands.
    pub(crate) fn raise(
        &self,
        key: &str,
        next: u64,
        create: Option<Counter>,
    ) -> Result<u64, Error> {
        let reached = self.reserve(key, &Reservation::raising_to(next, create))?.end;
        // A back end of the user's own may have gone by the reservation's length alone.
        match next.saturating_sub(reached) {
            0 => Ok(reached),
            len => Ok(self.reserve(key, &Reservation::new(len..=len, None))?.end),
        }
    }

    /// `None` unless this is PostgreSQL.
    pub(crate) fn as_database(&self) -> Result<Option<Database>, Error> {
        self.call(&[], |backend| backend.database(Private))
    }

    pub(crate) fn add_warning(&self, message: String) {
        if let Ok(live) = self.0.live.get() {
            live.warnings.add(message);
        }
    }

    /// The time-out that [`StoreOptions::timeout`](super::StoreOptions::timeout) has set, or its default.
    pub fn timeout(&self) -> Duration {
        self.0.timeout
    }

    pub(crate) fn default_horizon(&self) -> Duration {
        self.0.horizon
    }

    /// The one value that lives as long as this store does, which is its segments' worker. It is made
    /// on first use, and after that this takes no lock.
    pub(crate) fn attachment<T: Any + Send + Sync>(
        &self,
        make: impl FnOnce() -> Result<T, Error>,
    ) -> Result<&T, Error> {
        let slot = &self.0.live.get()?.attachment;
        let value = match slot.get() {
            Some(value) => value,
            // If two are made at once, one is dropped.
            None => make().map(|value| slot.get_or_init(|| Box::new(value)))?,
        };
        Ok(value.downcast_ref().expect("a store has one kind of attachment"))
    }

    /// Runs `work`, which makes about this many store calls, on a thread of its own. A call to a
    /// disk that hangs cannot be broken off, so the thread is left behind if it takes too long.
    pub(crate) fn with_timeout<T: Send + 'static>(
        &self,
        calls: u32,
        work: impl FnOnce(&Store) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (sender, reply) = mpsc::channel();
        let store = self.clone();
        let limit = self.timeout() * calls;
        spawn("rimeid-admin", move || drop(sender.send(work(&store))))?;
        reply.recv_timeout(limit).map_err(|_| self.unresponsive(limit))?
    }

    pub(crate) fn unresponsive(&self, waited: Duration) -> Error {
        Error::new(ErrorKind::Store, format_args!("{}: no answer within {waited:?}", self.0.label))
    }

    pub(super) fn call<T>(
        &self,
        names: &[(&str, &str)],
        call: impl FnOnce(&dyn Backend) -> Result<T, Error>,
    ) -> Result<T, Error> {
        names.iter().try_for_each(|(what, name)| names::check(what, name))?;
        let backend = &*self.0.live.get()?.backend;
        // A panic is a failure with an unknown outcome. It must not end a background thread.
        catch_unwind(AssertUnwindSafe(|| call(backend)))
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::Store, "the back end panicked")))
            .map_err(|error| error.in_context(&self.0.label))
    }
}

/// Direct calls, which block, on a file for as long as the disk does.
///
/// They let a back end of your own wrap a built-in one. It must then pass on every method:
/// the default `reserve` would start a second counter beside the one in `leaf_alloc`.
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
        expected: Option<&Record>,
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
        self.call(&[("key", key)], |backend| match backend.loses_writes() {
            true => Err(Error::config(
                "segments are not offered on a store that can lose a counter's writes, since its \
                 values would then repeat; keep them in another store",
            )),
            false => backend.reserve(key, reservation),
        })
    }

    fn max_counter(&self) -> Result<u64, Error> {
        self.call(&[], |backend| backend.max_counter())
    }

    fn own_nodes(&self) -> Result<Vec<(Layout, u64)>, Error> {
        self.call(&[], |backend| backend.own_nodes())
    }

    fn counters(&self) -> Result<Vec<ListedCounter>, Error> {
        self.call(&[], |backend| backend.counters())
    }

    fn peek_now(&self) -> Result<Option<SystemTime>, Error> {
        self.call(&[], |backend| backend.peek_now())
    }

    fn find_in_all(&self, key: &str) -> Result<Option<Vec<(String, Record)>>, Error> {
        self.call(&[("key", key)], |backend| backend.find_in_all(key))
    }

    fn loses_writes(&self) -> bool {
        self.0.live.get().is_ok_and(|live| live.backend.loses_writes())
    }

    fn check_server(&self, is_fenced: bool) -> Result<Vec<Finding>, Error> {
        self.call(&[], |backend| backend.check_server(is_fenced))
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
