//! One segment for each key that callers use.

use std::{
    collections::HashMap,
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use hyper::StatusCode;
use rimeid::{Error, ErrorKind, Segment, Store};
use tokio::{
    sync::{Mutex, Semaphore, SetOnce},
    time::{sleep, timeout},
};
use tracing::info;

use super::{
    failure::{Failure, MAX_WAIT},
    keys::Keys,
    metrics::Metrics,
};

/// The most keys that one server holds, and that callers can bring a store to.
const MAX_KEYS: usize = 10_000;
const MAX_KEY_CHARS: usize = 128;
/// Each key that is being opened has a thread.
const MAX_OPENING: usize = 64;
/// Only so many requests may wait for longer than this, or a stuck key would take every connection.
const MAX_LONG_WAITS: usize = 64;
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// A key that could not be opened gives its error for this long before it is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub struct Segments {
    pub keys: Keys,
    store: Store,
    create: bool,
    entries: RwLock<HashMap<String, Arc<Entry>>>,
    opening: Semaphore,
    long_waits: Semaphore,
    metrics: Arc<Metrics>,
}

#[derive(Default)]
struct Entry {
    segment: SetOnce<Result<Segment, Error>>,
    /// Requests that find the segment empty queue here, so that one of them watches it, not all.
    turn: Mutex<()>,
}

impl Segments {
    pub fn new(store: Store, create: bool, metrics: Arc<Metrics>) -> Arc<Self> {
        let keys = Keys::new(store.clone());
        let [opening, long_waits] = [MAX_OPENING, MAX_LONG_WAITS].map(Semaphore::new);
        Arc::new(Self {
            keys,
            store,
            create,
            entries: RwLock::default(),
            opening,
            long_waits,
            metrics,
        })
    }

    /// Fills the buffer with increasing values of the key.
    pub async fn fill(self: &Arc<Self>, key: &str, buffer: &mut [u64]) -> Result<(), Failure> {
        let written = match self.read(|entries| {
            entries.get(key).map(|entry| match entry.segment.get() {
                Some(Ok(segment)) => segment.try_fill(buffer).unwrap_or(0),
                _ => 0,
            })
        }) {
            Some(written) if written == buffer.len() => return Ok(()),
            written => written.unwrap_or(0),
        };
        // The box keeps the usual path's future small.
        let mut filled = Box::pin(self.fill_slowly(key, &mut buffer[written..]));
        if let Ok(outcome) = timeout(SHORT_WAIT, &mut filled).await {
            return outcome;
        }
        let _place = self.long_waits.try_acquire().map_err(|_| Failure::timed_out())?;
        timeout(MAX_WAIT - SHORT_WAIT, filled).await.unwrap_or_else(|_| Err(Failure::timed_out()))
    }

    /// The keys that are being served, in order.
    pub fn open(&self) -> Vec<(String, Segment)> {
        let with_segment = |(key, entry): (&String, &Arc<Entry>)| {
            Some((key.clone(), entry.segment.get()?.clone().ok()?))
        };
        let mut open: Vec<_> =
            self.read(|entries| entries.iter().filter_map(with_segment).collect());
        open.sort_by(|a, b| a.0.cmp(&b.0));
        open
    }

    async fn fill_slowly(self: &Arc<Self>, key: &str, buffer: &mut [u64]) -> Result<(), Failure> {
        let entry = match self.read(|entries| entries.get(key).cloned()) {
            Some(entry) => entry,
            None => self.add(key).await?,
        };
        let segment = entry.segment.wait().await.clone()?;
        let _turn = entry.turn.lock().await;
        let filled = segment.fill_async(buffer).await;
        Ok(filled.map_err(|error| segment.status().store_error.unwrap_or_else(|| error.into()))?)
    }

    /// Starts to open a key. Nothing is kept for one that the store does not have.
    async fn add(self: &Arc<Self>, key: &str) -> Result<Arc<Entry>, Failure> {
        if key.chars().nth(MAX_KEY_CHARS).is_some()
            || key.contains(char::is_control)
            || key.trim() != key
        {
            let rule = "a key is 1 to 128 characters, with no control character and no space at either end";
            return Err(Failure::bad_request(rule));
        }
        let is_new = !self.keys.has(key).await?;
        if is_new && !self.create {
            let message = format_args!(
                "there is no key {key:?}; `rimeid segment KEY --create`, with this service's --store, makes one"
            );
            return Err(Error::new(ErrorKind::UnknownKey, message).into());
        }

        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(entry) = entries.get(key) {
            return Ok(entry.clone());
        }
        if entries.len() >= MAX_KEYS || is_new && self.keys.known().len() >= MAX_KEYS {
            let message = format_args!("a server takes at most {MAX_KEYS} keys");
            return Err(Failure::new(StatusCode::FORBIDDEN, "too_many_keys", message));
        }
        let entry = Arc::<Entry>::default();
        entries.insert(key.to_owned(), entry.clone());
        // This is a task of its own, so that it is done once, whatever becomes of the callers.
        tokio::spawn(self.clone().open_key(key.to_owned(), entry.clone(), is_new));
        Ok(entry)
    }

    async fn open_key(self: Arc<Self>, key: String, entry: Arc<Entry>, is_new: bool) {
        let mut builder = Segment::builder(&self.store, &key).on_event(self.metrics.on_event());
        if is_new {
            builder = builder.create(1);
        }
        let place = self.opening.acquire().await;
        let segment = builder.build_async().await;
        drop(place);
        let is_open = segment.is_ok();
        let _ = entry.segment.set(segment);
        if is_open {
            return info!(key, "serving a key");
        }
        sleep(RETRY_AFTER).await;
        self.entries.write().unwrap_or_else(PoisonError::into_inner).remove(&key);
    }

    fn read<T>(&self, look: impl FnOnce(&HashMap<String, Arc<Entry>>) -> T) -> T {
        look(&self.entries.read().unwrap_or_else(PoisonError::into_inner))
    }
}
