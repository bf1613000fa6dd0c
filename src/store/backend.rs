//! What a store must be able to do.

use std::{
    fmt,
    ops::{Range, RangeInclusive},
    time::{Duration, SystemTime},
};

use crate::error::{Error, ErrorKind};

/// Versioned records in some database. Implement it, and pass it to
/// [`StoreOptions::custom`](super::StoreOptions::custom), to use a store of your own. The feature
/// `conformance` has tests for it.
///
/// Uniqueness rests on [`compare_and_set`](Self::compare_and_set) alone: it must be atomic, and a
/// write that it has acknowledged must never be lost. A call that fails may or may not have
/// written, even later.
///
/// Reads may be stale, with two exceptions that keep namespaces apart. A read must show all that was
/// written before this client's own last write. And in a store that has an
/// [`incarnation`](Self::incarnation), it must show the latest write.
///
/// Calls come from background threads, several at once, outside any async runtime. They may block, and should give
/// up after a time-out. Namespaces and keys are 1 to 128 characters, none of them a control
/// character, and compare exactly. Values are at most 1,024 bytes.
///
/// ```
/// use rimeid::store::{Backend, Record, StoreOptions};
/// use rimeid::{Error, Generator, Layout};
/// use std::{collections::HashMap, sync::Mutex};
///
/// #[derive(Default)]
/// struct InMemory(Mutex<HashMap<String, HashMap<String, Record>>>);
///
/// impl Backend for InMemory {
///     fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
///         Ok(self.0.lock().unwrap().get(namespace).and_then(|records| records.get(key).cloned()))
///     }
///
///     fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
///         Ok(self.0.lock().unwrap().get(namespace).cloned().into_iter().flatten().collect())
///     }
///
///     fn compare_and_set(
///         &self,
///         namespace: &str,
///         key: &str,
///         expected: Option<u64>,
///         value: &str,
///     ) -> Result<Option<u64>, Error> {
///         let mut all = self.0.lock().unwrap();
///         let records = all.entry(namespace.into()).or_default();
///         if records.get(key).map(|record| record.version) != expected {
///             return Ok(None);
///         }
///         let version = expected.map_or(0, |version| version + 1);
///         records.insert(key.into(), Record { version, value: value.into() });
///         Ok(Some(version))
///     }
/// }
///
/// let store = StoreOptions::new().custom(InMemory::default());
/// let first = Generator::builder(Layout::DEFAULT).store(&store).build()?;
/// let second = Generator::builder(Layout::DEFAULT).store(&store).build()?;
/// assert_ne!(first.status().node, second.status().node);
/// # Ok::<(), rimeid::Error>(())
/// ```
pub trait Backend: Send + Sync + 'static {
    /// The record with this key, if there is one.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Store`] if the store fails. A record that cannot be read is an error too.
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error>;

    /// Every record in the namespace with its key, in any order.
    ///
    /// # Errors
    ///
    /// As for [`get`](Self::get).
    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error>;

    /// Writes `value` if the record has the `expected` version, or, for `None`, does not exist.
    ///
    /// Gives a version that this record has never had, or `None` if nothing was written.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Store`] if the store fails, and whenever the outcome is unknown.
    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<u64>,
        value: &str,
    ) -> Result<Option<u64>, Error>;

    /// The store's own clock, against which a host's is checked. By default it has none.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Store`] if the store fails.
    fn now(&self) -> Result<Option<SystemTime>, Error> {
        Ok(None)
    }

    /// A value that changes whenever writes that were acknowledged may have been lost, as at a
    /// fail-over. By default there is none.
    ///
    /// With one, leases stay safe when the last few writes are lost; see
    /// [`StoreOptions::fence`](super::StoreOptions::fence). It must never be stale, and should never
    /// come back. It should not change at a restart that loses nothing.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Store`] if the store fails, or is not the one that takes writes.
    fn incarnation(&self) -> Result<Option<Incarnation>, Error> {
        Ok(None)
    }

    /// Advances a segment's counter, and gives the values that it passed.
    ///
    /// By default the counter is a record in the namespace `_segments`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownKey`] if there is no counter and none is to be created, those of
    /// [`Reservation::range`], and those of the store.
    fn reserve(&self, key: &str, reservation: &Reservation) -> Result<Range<u64>, Error> {
        super::counter::reserve(self, key, reservation)
    }
}

/// The name of a stretch of a store's life in which no acknowledged write was lost.
///
/// ```
/// use rimeid::store::Incarnation;
///
/// assert_ne!(Incarnation::new("cluster-7-term-1"), Incarnation::new("cluster-7-term-2"));
/// ```
#[derive(Clone, Debug)]
pub struct Incarnation {
    name: String,
    /// If it may have begun with an empty store, the least time that has passed since.
    pub(crate) age: Option<Duration>,
}

impl Incarnation {
    /// An incarnation with this name, which is one line of at most 512 bytes.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), age: None }
    }

    /// Says that the store may have lost all of its data when this incarnation began, which was at
    /// least `age` ago.
    ///
    /// A namespace with no records then waits out a quiet period, counted from that moment. All of
    /// its generators must have the same options, since none can learn the others' from the store.
    /// Versions must not come back even then, so start each record at a random one.
    pub fn maybe_empty(self, age: Duration) -> Self {
        Self { age: Some(age), ..self }
    }
}

/// Two incarnations are equal if their names are.
impl PartialEq for Incarnation {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Incarnation {}

impl fmt::Display for Incarnation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A stored value and its version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// A number that changes with each write and never comes back.
    pub version: u64,
    /// The value, exactly as it was written.
    pub value: String,
}

/// A segment's counter, as it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The least value that has not been reserved. In Leaf's table it is `max_id`.
    pub next: u64,
    /// The length of a process's first range. It never changes.
    pub step: u64,
}

/// What [`Backend::reserve`] is asked for.
///
/// ```
/// use rimeid::store::{Counter, Reservation};
///
/// let counter = Counter { next: 1, step: 2000 };
/// assert_eq!(Reservation::new(1..=10_000, None).range(counter)?, 1..2001);
/// assert_eq!(Reservation::new(50..=50, None).range(counter)?, 1..51);
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reservation {
    /// Bounds for the number of values. Within them it is the counter's step.
    pub len: RangeInclusive<u64>,
    /// The counter to start from if the key has none.
    pub create: Option<Counter>,
}

/// Counters stay within a signed SQL `BIGINT`, on every store.
pub(crate) const MAX_COUNTER: u64 = i64::MAX.unsigned_abs();

impl Reservation {
    /// A reservation with these two fields.
    pub const fn new(len: RangeInclusive<u64>, create: Option<Counter>) -> Self {
        Self { len, create }
    }

    /// The values to take from a counter. The end of the range is the counter's new `next`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::OutOfRange`] if the counter would pass `i64::MAX`.
    pub fn range(&self, counter: Counter) -> Result<Range<u64>, Error> {
        let (start, len) =
            (counter.next, counter.step.min(*self.len.end()).max(*self.len.start()).max(1));
        match start.checked_add(len) {
            Some(end @ ..=MAX_COUNTER) => Ok(start..end),
            _ => Err(Error::new(
                ErrorKind::OutOfRange,
                format_args!("the counter is at {start}, and {len} more would pass {MAX_COUNTER}"),
            )),
        }
    }

    /// The counter for a key that has none.
    pub(super) fn initial(&self, key: &str) -> Result<Counter, Error> {
        self.create.ok_or_else(|| {
            let message = format_args!(
                "the store has no segment key {key:?}; check the spelling, or ask to create it"
            );
            Error::new(ErrorKind::UnknownKey, message)
        })
    }
}
