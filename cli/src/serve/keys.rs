//! Which keys the store has. However many unknown keys are asked for, the store sees one read a
//! second.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock},
    time::{Duration, Instant},
};

use rimeid::{
    Error, ErrorKind, Store,
    store::{Backend, Counter},
};
use tokio::{sync::Mutex, task::spawn_blocking, time::timeout};

use super::failure::MAX_WAIT;

const FRESH_FOR: Duration = Duration::from_secs(1);

/// A counter that is damaged has an error in its place.
pub type Counters = Arc<BTreeMap<String, Result<Counter, Error>>>;

pub struct Keys {
    store: Store,
    /// The latest list that could be read.
    known: Arc<RwLock<Counters>>,
    /// How the latest read ended, and when the next may begin. It is locked during a read.
    last_read: Arc<Mutex<(Result<(), Error>, Instant)>>,
}

impl Keys {
    pub fn new(store: Store) -> Self {
        let last_read = Arc::new(Mutex::new((Ok(()), Instant::now())));
        Self { store, known: Arc::default(), last_read }
    }

    pub fn known(&self) -> Counters {
        self.known.read().unwrap_or_else(PoisonError::into_inner).clone()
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
            let outcome = Backend::counters(&store).map(|counters| {
                let counters = Arc::new(counters.into_iter().collect());
                *known.write().unwrap_or_else(PoisonError::into_inner) = counters;
            });
            *last_read = (outcome.clone(), Instant::now() + FRESH_FOR);
            outcome
        });
        read.await.map_err(|error| Error::new(ErrorKind::System, error))?
    }
}
