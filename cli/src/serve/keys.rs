//! Which keys the store has. However many unknown keys are asked for, the store sees one read a
//! second, or ten more while a damaged counter spoils the list.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock},
    time::{Duration, Instant},
};

use rimeid::{Error, ErrorKind, Store, store::Counter};
use tokio::{sync::Mutex, task::spawn_blocking, time::sleep};

const FRESH_FOR: Duration = Duration::from_secs(1);
/// While the list cannot be read, keys are tried by themselves, this far apart.
const DIRECT_TRY_EVERY: Duration = Duration::from_millis(100);

pub type Counters = Arc<BTreeMap<String, Counter>>;

pub struct Keys {
    store: Store,
    /// The latest list that could be read.
    known: Arc<RwLock<Counters>>,
    /// How the latest read ended, and when the next may begin. It is locked during a read.
    last_read: Arc<Mutex<(Result<(), Error>, Instant)>>,
    direct_tries: Mutex<()>,
}

impl Keys {
    pub fn new(store: Store) -> Self {
        let last_read = Arc::new(Mutex::new((Ok(()), Instant::now())));
        Self { store, known: Arc::default(), last_read, direct_tries: Mutex::default() }
    }

    pub fn known(&self) -> Counters {
        self.known.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether the key is worth asking the store for.
    pub async fn may_have(&self, key: &str) -> Result<bool, Error> {
        if self.known().contains_key(key) {
            return Ok(true);
        }
        match self.refresh().await {
            // One damaged counter spoils the list, and must not spoil the other keys.
            Err(error) if error.kind() == ErrorKind::BadRecord => {
                let _turn = self.direct_tries.lock().await;
                sleep(DIRECT_TRY_EVERY).await;
                Ok(true)
            }
            outcome => outcome.map(|()| self.known().contains_key(key)),
        }
    }

    /// Whether the store answers.
    pub async fn check_store(&self) -> Result<(), Error> {
        self.refresh()
            .await
            .or_else(|error| if error.kind() == ErrorKind::BadRecord { Ok(()) } else { Err(error) })
    }

    /// Reads the list again, unless it is fresh.
    pub async fn refresh(&self) -> Result<(), Error> {
        let mut last_read = self.last_read.clone().lock_owned().await;
        if Instant::now() < last_read.1 {
            return last_read.0.clone();
        }
        // The thread keeps the lock, so a caller that goes away cannot start a second read.
        let (store, known) = (self.store.clone(), self.known.clone());
        let read = spawn_blocking(move || {
            let outcome = store.counters().map(|counters| {
                let counters = Arc::new(counters.into_iter().collect());
                *known.write().unwrap_or_else(PoisonError::into_inner) = counters;
            });
            *last_read = (outcome.clone(), Instant::now() + FRESH_FOR);
            outcome
        });
        read.await.map_err(|error| Error::new(ErrorKind::System, error))?
    }
}
