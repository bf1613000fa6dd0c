//! The simulated store, and the faults between it and the actors.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use crate::{
    Error, ErrorKind, Store,
    store::{Backend, Record, StoreOptions},
};

type Write = (String, Option<u64>, String);

/// Lets one actor that is not inside a store call do one thing.
pub(super) trait Actors: Send + Sync + 'static {
    fn act(&self);
}

pub(super) struct World {
    random: Mutex<fastrand::Rng>,
    /// Every value that each key has had; the index is the version.
    history: Mutex<BTreeMap<String, Vec<String>>>,
    late: Mutex<Vec<Write>>,
    depth: AtomicU64,
    pub(super) faulty: AtomicBool,
    pub(super) late_landings: AtomicU64,
    actors: Weak<dyn Actors>,
}

impl World {
    pub(super) fn new(seed: u64, actors: Weak<dyn Actors>) -> Arc<Self> {
        Arc::new(Self {
            random: Mutex::new(fastrand::Rng::with_seed(seed)),
            history: Mutex::default(),
            late: Mutex::default(),
            depth: 0.into(),
            faulty: true.into(),
            late_landings: 0.into(),
            actors,
        })
    }

    pub(super) fn store(self: &Arc<Self>) -> Store {
        StoreOptions::new().custom(self.clone())
    }

    pub(super) fn below(&self, limit: u64) -> u64 {
        self.random.lock().unwrap().u64(..limit)
    }

    pub(super) fn index(&self, len: usize) -> usize {
        self.random.lock().unwrap().usize(..len)
    }

    pub(super) fn fault(&self, one_in: u64) -> bool {
        self.faulty.load(Relaxed) && self.below(one_in) == 0
    }

    /// Lets one delayed write reach the store.
    pub(super) fn land_one(&self) {
        let mut late = self.late.lock().unwrap();
        if !late.is_empty() {
            let at = self.index(late.len());
            let write = late.swap_remove(at);
            self.late_landings.fetch_add(self.apply(write).is_some().into(), Relaxed);
        }
    }

    fn apply(&self, (key, expected, value): Write) -> Option<u64> {
        let mut history = self.history.lock().unwrap();
        let values = history.entry(key).or_default();
        (expected == (values.len() as u64).checked_sub(1)).then(|| {
            values.push(value);
            values.len() as u64 - 1
        })
    }

    fn pause(&self) {
        if self.depth.fetch_add(1, Relaxed) < 3 && self.fault(4) {
            let actors = self.actors.upgrade().unwrap();
            (0..=self.below(12)).for_each(|_| actors.act());
        }
        self.depth.fetch_sub(1, Relaxed);
    }

    fn call<T>(&self, at_store: impl FnOnce() -> Option<T>) -> Result<T, Error> {
        self.pause();
        let reply = if self.fault(12) { None } else { at_store() };
        self.pause();
        reply.filter(|_| !self.fault(12)).ok_or_else(|| Error::new(ErrorKind::Store, "no reply"))
    }

    /// The latest record, or now and then an older one.
    fn read(&self, values: &[String]) -> Option<Record> {
        let known = if self.fault(10) { &values[..self.index(values.len() + 1)] } else { values };
        known.last().map(|value| Record { version: known.len() as u64 - 1, value: value.clone() })
    }
}

impl Backend for Arc<World> {
    fn get(&self, _: &str, key: &str) -> Result<Option<Record>, Error> {
        self.call(|| {
            Some(self.history.lock().unwrap().get(key).and_then(|values| self.read(values)))
        })
    }

    fn list(&self, _: &str) -> Result<Vec<(String, Record)>, Error> {
        self.call(|| {
            let history = self.history.lock().unwrap();
            Some(
                history
                    .iter()
                    .filter_map(|(key, values)| Some((key.clone(), self.read(values)?)))
                    .collect(),
            )
        })
    }

    fn compare_and_set(
        &self,
        _: &str,
        key: &str,
        expected: Option<u64>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        let write = (key.to_owned(), expected, value.to_owned());
        self.call(|| {
            if self.fault(6) {
                self.late.lock().unwrap().push(write);
                return None;
            }
            Some(self.apply(write))
        })
    }
}
