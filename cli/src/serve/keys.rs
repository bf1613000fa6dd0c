//! Which keys the store has. However many unknown keys are asked for, the store sees one read a
//! second.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, PoisonError, RwLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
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
    known: Arc<Known>,
    /// How the latest read ended, and when the next may begin. It is locked during a read.
    last_read: Arc<Mutex<(Result<(), Error>, Instant)>>,
}

#[derive(Default)]
struct Known {
    /// The latest list that could be read.
    counters: RwLock<Counters>,
    /// How many keys this server has created since.
    created: AtomicUsize,
    could_be_read: AtomicBool,
}

impl Keys {
    pub fn new(store: Store) -> Self {
        let last_read = Arc::new(Mutex::new((Ok(()), Instant::now())));
        Self { store, known: Arc::default(), last_read }
    }

    pub fn known(&self) -> Counters {
        self.known.counters.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether the latest read that has ended went well.
    pub fn could_be_read(&self) -> bool {
        self.known.could_be_read.load(Relaxed)
    }

    /// Whether the key may have to be created, or an error if the store has too many.
    ///
    /// Creating a key that exists does no harm. So the list is read again only when it has grown by
    /// an eighth or is full, and the work for each key does not grow with their number.
    pub async fn make_room_for(&self, key: &str) -> Result<bool, Failure> {
        let counts = || (self.known().len(), self.known.created.load(Relaxed));
        let (listed, created) = counts();
        let is_stale = created >= listed / 8 || listed + created >= MAX_KEYS;
        if self.known().contains_key(key) || is_stale && self.has(key).await? {
            return Ok(false);
        }
        let (listed, created) = counts();
        if listed + created >= MAX_KEYS {
            return Err(Failure::too_many_keys(format_args!("the store has {MAX_KEYS} keys")));
        }
        self.known.created.fetch_add(1, Relaxed);
        Ok(true)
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
        let (store, known) = (self.store.clone(), self.known.clone());
        let read = spawn_blocking(move || {
            let created = known.created.load(Relaxed);
            let outcome = Backend::counters(&store).map(|counters| {
                let counters = Arc::new(counters.into_iter().collect());
                known.created.fetch_sub(created, Relaxed);
                *known.counters.write().unwrap_or_else(PoisonError::into_inner) = counters;
            });
            known.could_be_read.store(outcome.is_ok(), Relaxed);
            *last_read = (outcome.clone(), Instant::now() + FRESH_FOR);
            outcome
        });
        read.await.map_err(|error| Error::new(ErrorKind::System, error))?
    }
}
