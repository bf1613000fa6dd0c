//! The simulated store, and the faults between it and the actors.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use crate::{
    Clock, Error, ErrorKind, ManualClock, Store,
    store::{
        Backend, Incarnation, Record, StoreOptions,
        records::{Address, Kind},
    },
    value::time::unix_ms,
};

/// A namespace and a key.
type Key = (String, String);
type Write = (Key, Option<Record>, String);

/// Lets one actor that is not inside a store call do one thing.
pub(super) trait Actors: Send + Sync + 'static {
    fn act(&self);
}

pub(super) struct World {
    random: Mutex<fastrand::Rng>,
    /// Every record that each key has had.
    history: Mutex<BTreeMap<Key, Vec<Record>>>,
    /// The key and the time of each write, in order.
    log: Mutex<Vec<(Key, u64)>>,
    pub(super) true_time: ManualClock,
    /// Whether the store shows its clock and its incarnation, as one that can fail over does.
    pub(super) is_replicated: AtomicBool,
    /// Whether it can also come back empty, as Redis can.
    pub(super) is_forgetful: AtomicBool,
    /// Whether it shows that its data may be older than a replica's.
    pub(super) has_old_data: AtomicBool,
    /// Whether a read can give an older record than the latest.
    pub(super) has_stale_reads: AtomicBool,
    incarnation: AtomicU64,
    /// How often writes were lost with no change to the incarnation's name.
    restores: AtomicU64,
    began_ms: AtomicU64,
    pub(super) lost_writes: AtomicU64,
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
            log: Mutex::default(),
            true_time: ManualClock::new(1000),
            is_replicated: false.into(),
            is_forgetful: false.into(),
            has_old_data: false.into(),
            has_stale_reads: true.into(),
            incarnation: 0.into(),
            restores: 0.into(),
            began_ms: 0.into(),
            lost_writes: 0.into(),
            late: Mutex::default(),
            depth: 0.into(),
            faulty: true.into(),
            late_landings: 0.into(),
            actors,
        })
    }

    pub(super) fn store(self: &Arc<Self>) -> Store {
        // Where clocks are wild, a holder often takes a successor for a lost write. With the fence on,
        // its quiet periods would leave little to simulate.
        StoreOptions::new()
            .fence(self.is_replicated.load(Relaxed))
            .custom_labelled("the store", self.clone())
    }

    /// A record as it stands, with no call to the store.
    pub(super) fn peek<T: Kind>(&self, at: &Address<T>) -> Option<T> {
        let history = self.history.lock().unwrap();
        at.open(history.get(&(at.namespace.clone(), at.key.clone()))?.last()?).ok()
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

    /// Fails over to a replica that lacks some of the last writes.
    ///
    /// The fence has two conditions, which the replica meets: it has the first fence record, and
    /// every raise of the reach that is older than `max_lag_ms`. Any other write can be lost. A
    /// forgetful store can lose those too, and often loses everything.
    pub(super) fn fail_over(&self, max_lag_ms: u64) {
        let mut history = self.history.lock().unwrap();
        let mut log = self.log.lock().unwrap();
        let reach = |record: &Record| {
            record.value.split(' ').find(|field| field.starts_with("reach=")).map(str::to_owned)
        };
        let is_forgetful = self.is_forgetful.load(Relaxed);
        for _ in 0..if is_forgetful && self.fault(2) { u64::MAX } else { self.below(12) } {
            let Some((key, at_ms)) = log.last().cloned() else { break };
            let values = history.get_mut(&key).unwrap();
            let is_kept = match &values[..] {
                _ if is_forgetful || key.0 != "_fence" => false,
                [.., before, last] => {
                    reach(before) != reach(last)
                        && at_ms + max_lag_ms < unix_ms(self.true_time.now())
                }
                _ => true,
            };
            if is_kept {
                break;
            }
            _ = values.pop();
            _ = log.pop();
            self.lost_writes.fetch_add(1, Relaxed);
        }
        self.change_server(is_forgetful);
    }

    /// Fails over to a replica that lacks the writes of the last `lag_ms`, but has the first era.
    pub(super) fn lose_the_last(&self, lag_ms: u64) {
        let mut history = self.history.lock().unwrap();
        let mut log = self.log.lock().unwrap();
        let since_ms = unix_ms(self.true_time.now()).saturating_sub(lag_ms);
        while log.len() > 1
            && let Some((key, _)) = log.pop_if(|(_, at_ms)| *at_ms > since_ms)
        {
            history.get_mut(&key).unwrap().pop();
            self.lost_writes.fetch_add(1, Relaxed);
        }
        self.change_server(false);
    }

    /// Some new servers keep the name, as a copy that is simply started does.
    fn change_server(&self, has_new_name: bool) {
        let changed =
            if has_new_name || self.fault(2) { &self.incarnation } else { &self.restores };
        changed.fetch_add(1, Relaxed);
        self.began_ms.store(unix_ms(self.true_time.now()), Relaxed);
    }

    /// What only a replicated store shows.
    fn if_replicated<T>(&self, at_store: impl FnOnce() -> T) -> Result<Option<T>, Error> {
        match self.is_replicated.load(Relaxed) {
            true => self.call(|| Some(Some(at_store()))),
            false => Ok(None),
        }
    }

    fn apply(&self, (key, expected, value): Write) -> Option<u64> {
        let mut history = self.history.lock().unwrap();
        let values = history.entry(key.clone()).or_default();
        (expected.as_ref() == values.last()).then(|| {
            self.log.lock().unwrap().push((key, unix_ms(self.true_time.now())));
            let version = values.len() as u64;
            values.push(Record { version, value });
            version
        })
    }

    fn pause(&self) {
        if self.depth.fetch_add(1, Relaxed) < 3
            && self.fault(if self.is_replicated.load(Relaxed) { 16 } else { 4 })
        {
            let actors = self.actors.upgrade().unwrap();
            (0..=self.below(12)).for_each(|_| actors.act());
        }
        self.depth.fetch_sub(1, Relaxed);
    }

    fn call<T>(&self, at_store: impl FnOnce() -> Option<T>) -> Result<T, Error> {
        self.pause();
        // A fenced round makes three times as many calls, and should get through as often.
        let fails = || self.fault(if self.is_replicated.load(Relaxed) { 60 } else { 12 });
        let reply = if fails() { None } else { at_store() };
        self.pause();
        reply.filter(|_| !fails()).ok_or_else(|| Error::new(ErrorKind::Store, "no reply"))
    }

    /// The latest record, or now and then an older one.
    fn read(&self, values: &[Record]) -> Option<Record> {
        let is_stale = self.has_stale_reads.load(Relaxed) && self.fault(10);
        let known = if is_stale { &values[..self.index(values.len() + 1)] } else { values };
        known.last().cloned()
    }
}

impl Backend for Arc<World> {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        self.call(|| {
            Some(
                self.history
                    .lock()
                    .unwrap()
                    .get(&(namespace.into(), key.into()))
                    .and_then(|values| self.read(values)),
            )
        })
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        self.call(|| {
            let history = self.history.lock().unwrap();
            Some(
                history
                    .iter()
                    .filter(|(key, _)| key.0 == namespace)
                    .filter_map(|(key, values)| Some((key.1.clone(), self.read(values)?)))
                    .collect(),
            )
        })
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<&Record>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        let write = ((namespace.to_owned(), key.to_owned()), expected.cloned(), value.to_owned());
        self.call(|| {
            if self.fault(6) {
                self.late.lock().unwrap().push(write);
                return None;
            }
            Some(self.apply(write))
        })
    }

    fn now(&self) -> Result<Option<SystemTime>, Error> {
        self.if_replicated(|| self.true_time.now())
    }

    fn incarnation(&self) -> Result<Option<Incarnation>, Error> {
        self.if_replicated(|| {
            let incarnation = Incarnation {
                may_have_old_data: self.has_old_data.load(Relaxed),
                signs: format!("{},", self.restores.load(Relaxed)),
                ..Incarnation::new(self.incarnation.load(Relaxed).to_string())
            };
            let age =
                Duration::from_millis(unix_ms(self.true_time.now()) - self.began_ms.load(Relaxed));
            if self.is_forgetful.load(Relaxed) { incarnation.maybe_empty(age) } else { incarnation }
        })
    }
}
