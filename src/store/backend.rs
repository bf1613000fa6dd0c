//! What a store must be able to do.

use std::{
    ops::Range,
    thread,
    time::{Duration, SystemTime},
};

use super::{
    codec::Codec,
    counter::{Counter, MAX_COUNTER, Reservation},
    database::Database,
    finding::Finding,
    incarnation::Incarnation,
};
use crate::{
    sys::random,
    value::{
        error::{Error, ErrorKind},
        layout::Layout,
    },
};

/// The namespace of the counters, in a store that keeps them as records.
const COUNTERS: &str = "_segments";
const MAX_CONFLICTS: u64 = 50;
/// If this many writes fail while nobody else writes, the counter is locked.
const MAX_UNCHANGED: u32 = 5;

/// Versioned records in some database. The built-in stores implement it. For a store of your own,
/// implement its first three methods, and pass it to
/// [`StoreOptions::custom_labelled`](super::StoreOptions::custom_labelled). The feature `conformance`
/// has tests for it.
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
///         expected: Option<&Record>,
///         value: &str,
///     ) -> Result<Option<u64>, Error> {
///         let mut all = self.0.lock().unwrap();
///         let records = all.entry(namespace.into()).or_default();
///         if records.get(key) != expected {
///             return Ok(None);
///         }
///         let version = expected.map_or(0, |old| old.version + 1);
///         records.insert(key.into(), Record { version, value: value.into() });
///         Ok(Some(version))
///     }
/// }
///
/// let store = StoreOptions::new().custom_labelled("memory", InMemory::default());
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

    /// Every record in the namespace with its key, in any order. Give a record that cannot be read
    /// an empty value, so that it blocks only its own key.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Store`] if the store fails.
    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error>;

    /// Writes `value` if the record has the `expected` version and value, or, for `None`, does not
    /// exist. Versions may start again when a store is emptied or restored, so compare both.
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
        expected: Option<&Record>,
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

    /// [`now`](Self::now) for a check of the store, which must create nothing.
    ///
    /// # Errors
    ///
    /// As for `now`.
    fn peek_now(&self) -> Result<Option<SystemTime>, Error> {
        self.now()
    }

    /// Each namespace that has this key, with its record. By default they cannot be listed, and then
    /// neither can an operator list them.
    ///
    /// # Errors
    ///
    /// As for [`get`](Self::get).
    fn find_in_all(&self, _key: &str) -> Result<Option<Vec<(String, Record)>>, Error> {
        Ok(None)
    }

    /// Whether the server may lose writes in ordinary use, as Redis does at a restart. Such a store
    /// needs an [`incarnation`](Self::incarnation), and has no segments.
    fn loses_writes(&self) -> bool {
        false
    }

    /// Tests how the server is set up, for [`Store::check`](crate::Store::check). It changes nothing.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Store`] if the store fails.
    fn check_server(&self, _is_fenced: bool) -> Result<Vec<Finding>, Error> {
        let message = "this is a back end of your own, so its settings are not checked";
        Ok(vec![Finding::warning("durability", message)])
    }

    /// A value that changes whenever writes that were acknowledged may have been lost, as at a
    /// fail-over. By default there is none.
    ///
    /// With one, leases and segments stay safe when the last few writes are lost; see
    /// [`StoreOptions::fence`](super::StoreOptions::fence). It must never be stale, and should never
    /// come back. It should not change at a restart that loses nothing.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Store`] if the store fails, or is not the one that takes writes.
    fn incarnation(&self) -> Result<Option<Incarnation>, Error> {
        Ok(None)
    }

    /// The greatest value that a counter can hold. A segment's gap after a fail-over stays well below
    /// what is left of it. The default is `i64::MAX`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Store`] if the store fails.
    fn max_counter(&self) -> Result<u64, Error> {
        Ok(MAX_COUNTER)
    }

    /// The nodes, each with its layout, on which the database makes IDs itself, as PostgreSQL does
    /// with the function from `rimeid sql`. They are not leased, even if nobody has reserved them.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Store`] if the store fails.
    fn own_nodes(&self) -> Result<Vec<(Layout, u64)>, Error> {
        Ok(Vec::new())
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
        let mut last_read = None;
        let mut unchanged = 0;
        for conflicts in 1..=MAX_CONFLICTS {
            let record = self.get(COUNTERS, key)?;
            let is_unchanged = last_read.replace(record.clone()).as_ref() == Some(&record);
            unchanged = if is_unchanged { unchanged + 1 } else { 0 };
            if unchanged == MAX_UNCHANGED {
                break;
            }
            let counter = match &record {
                Some(record) => decode_counter(key, record)?,
                None => reservation.initial(key)?,
            };
            let range = reservation.range(counter)?;
            if range.is_empty() && record.is_some() {
                return Ok(range);
            }
            let value = Counter { next: range.end, ..counter }.encode();
            // An error gives the range up. A second read could not tell our write from another's.
            if self.compare_and_set(COUNTERS, key, record.as_ref(), &value)?.is_some() {
                return Ok(range);
            }
            thread::sleep(Duration::from_micros(random::below(1 << conflicts.min(16))));
        }
        let message =
            format_args!("the counter of {key:?} stays locked, or others keep changing it");
        Err(Error::new(ErrorKind::Store, message))
    }

    /// Every counter that [`reserve`](Self::reserve) has made, with its key. A counter that is
    /// damaged has an error in its place.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Store`] if the store fails.
    fn counters(&self) -> Result<Vec<ListedCounter>, Error> {
        let decode = |(key, record): (String, Record)| {
            let counter = decode_counter(&key, &record);
            (key, counter)
        };
        Ok(self.list(COUNTERS)?.into_iter().map(decode).collect())
    }

    /// For the SQL stores: these records, the incarnation and the clock, in one round trip. `None` means
    /// that they must be read one by one.
    #[doc(hidden)]
    fn read_together(&self, _keys: &[(&str, &str)], _: Private) -> Result<Option<Together>, Error> {
        Ok(None)
    }

    /// For PostgreSQL: which database this is, and what `rimeid sql` has installed in it.
    #[doc(hidden)]
    fn database(&self, _: Private) -> Result<Option<Database>, Error> {
        Ok(None)
    }

    /// For the SQL stores: every record that bears on nodes, in one round trip. `None` means that they
    /// must be listed namespace by namespace.
    #[doc(hidden)]
    fn list_nodes(&self, _: Private) -> Result<Option<Vec<Row>>, Error> {
        Ok(None)
    }
}

/// No other crate can name this, and so call or override a method that takes it.
#[derive(Debug)]
pub struct Private;

/// A namespace and a key, with their record unless that is damaged.
pub(crate) type Row = (String, String, Result<Record, Error>);

/// What [`Backend::read_together`] gives.
#[derive(Debug)]
pub struct Together {
    pub(super) rows: Vec<Row>,
    /// `None` if the fence is off.
    pub(super) incarnation: Option<Incarnation>,
    pub(super) now: SystemTime,
}

fn decode_counter(key: &str, record: &Record) -> Result<Counter, Error> {
    Counter::decode(&record.value, format_args!("the counter of {key:?}"))
}

/// A key with its counter, or with the error that says why that cannot be read.
pub(super) type ListedCounter = (String, Result<Counter, Error>);

/// A stored value and its version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// A number that changes with each write and never comes back.
    pub version: u64,
    /// The value, exactly as it was written.
    pub value: String,
}

impl Record {
    /// Keeps the error for a damaged record apart from a failure of the store.
    pub(super) fn or_damage<T>(read: Result<T, Error>) -> Result<Result<T, Error>, Error> {
        match read {
            Err(error) if error.kind() != ErrorKind::BadRecord => Err(error),
            read => Ok(read),
        }
    }

    /// For a list: the record that was read, or a blank one in place of one that is damaged.
    pub(super) fn or_blank(read: Result<Self, Error>) -> Result<Self, Error> {
        Ok(Self::or_damage(read)?.unwrap_or(Self { version: 0, value: String::new() }))
    }
}
