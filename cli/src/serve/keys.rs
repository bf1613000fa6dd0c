//! Which keys the store has. However many unknown keys are asked for, the store sees one read a
//! second.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use rimeid::{
    Error, ErrorKind, Store,
    store::{Backend, Counter},
};
use tokio::{sync::Mutex, task::spawn_blocking, time::timeout};

use super::failure::{Failure, MAX_WAIT};

/// The most keys that one server holds, and that callers can bring a store to.
pub const MAX_KEYS: usize = 10_000;
const FRESH_FOR: Duration = Duration::from_secs(1);

/// A counter that is damaged has an error in its place.
pub type Counters = Arc<BTreeMap<String, Result<Counter, Error>>>;

pub struct Keys {
    store: Store,
    known: Arc<std::sync::Mutex<Known>>,
    /// How the latest read ended, and when the next may begin. It is locked during a read.
    last_read: Arc<Mutex<(Result<(), Error>, Instant)>>,
}

#[derive(Default)]
struct Known {
    /// The latest list that could be read.
    counters: Counters,
    /// The keys that this server creates and that the list lacks. Each has the time at which the try
    /// to create it ended, if it has.
    unlisted: HashMap<String, Option<Instant>>,
    could_be_read: bool,
}

impl Known {
    fn count(&self) -> usize {
        self.counters.len() + self.unlisted.len()
    }

    /// A key that the new list lacks still counts, unless it was created before the read began.
    fn replace(&mut self, counters: Counters, read_began: Instant) {
        self.unlisted.retain(|key, ended| {
            !counters.contains_key(key) && ended.is_none_or(|ended| ended >= read_began)
        });
        self.counters = counters;
    }
}

fn lock(known: &std::sync::Mutex<Known>) -> MutexGuard<'_, Known> {
    known.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Keys {
    pub fn new(store: Store) -> Self {
        let last_read = Arc::new(Mutex::new((Ok(()), Instant::now())));
        Self { store, known: Arc::default(), last_read }
    }

    pub fn known(&self) -> Counters {
        lock(&self.known).counters.clone()
    }

    /// Whether the latest read that has ended went well.
    pub fn could_be_read(&self) -> bool {
        lock(&self.known).could_be_read
    }

    /// Whether the store may lack this key.
    ///
    /// Creating a key that exists does no harm. So the list is read again only when it has grown by
    /// an eighth or is full, and the work for each key does not grow with their number.
    pub async fn may_lack(&self, key: &str) -> Result<bool, Error> {
        let is_stale = {
            let known = lock(&self.known);
            known.unlisted.len() >= known.counters.len() / 8 || known.count() >= MAX_KEYS
        };
        let is_listed =
            if is_stale { self.has(key).await? } else { self.known().contains_key(key) };
        Ok(!is_listed)
    }

    /// Counts a key that is about to be created, or gives an error if the store has too many.
    pub fn begin_creating(&self, key: &str) -> Result<(), Failure> {
        let mut known = lock(&self.known);
        if known.counters.contains_key(key) {
            return Ok(());
        }
        if known.count() >= MAX_KEYS && !known.unlisted.contains_key(key) {
            return Err(Failure::too_many_keys(format_args!("the store has {MAX_KEYS} keys")));
        }
        known.unlisted.insert(key.to_owned(), None);
        Ok(())
    }

    /// From now on, the next list decides whether the key counts.
    pub fn end_creating(&self, key: &str) {
        if let Some(ended) = lock(&self.known).unlisted.get_mut(key) {
            *ended = Some(Instant::now());
        }
    }

    /// Whether the store has this key.
    pub async fn has(&self, key: &str) -> Result<bool, Error> {
        if self.known().contains_key(key) {
            return Ok(true);
        }
        self.refresh().await?;
        Ok(self.known().contains_key(key))
    }

    /// Reads the list again, unless it is fresh.
    pub async fn refresh(&self) -> Result<(), Error> {
        let late = |_| Err(Error::new(ErrorKind::Store, "the store does not answer in time"));
        timeout(MAX_WAIT, self.read()).await.unwrap_or_else(late)
    }

    async fn read(&self) -> Result<(), Error> {
        let mut last_read = self.last_read.clone().lock_owned().await;
        if Instant::now() < last_read.1 {
            return last_read.0.clone();
        }
        // The thread keeps the lock, so a caller that goes away cannot start a second read.
        let store = self.store.clone();
        let known = self.known.clone();
        let read = spawn_blocking(move || {
            let began = Instant::now();
            let outcome = Backend::counters(&store).map(|counters| {
                let counters = Arc::new(counters.into_iter().collect());
                lock(&known).replace(counters, began);
            });
            lock(&known).could_be_read = outcome.is_ok();
            *last_read = (outcome.clone(), Instant::now() + FRESH_FOR);
            outcome
        });
        read.await.map_err(|error| Error::new(ErrorKind::System, error))?
    }
}
