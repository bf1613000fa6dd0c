//! The keys that are in memory, and how far those that were dropped had got.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use rimeid::{Error, ErrorKind, Segment};
use tokio::sync::{Mutex, Semaphore, SetOnce};

/// Only so many requests for one key may wait for long, or a stuck key would take every connection.
const MAX_LONG_WAITS: usize = 64;
/// Beyond this many, an arbitrary half of the dropped keys are forgotten.
const MAX_DROPPED: usize = 200_000;

#[derive(Default)]
pub struct KeyTable {
    pub entries: HashMap<String, Arc<Entry>>,
    /// The last value that each dropped key gave, by the key's hash. With it, a counter that has gone
    /// back is still noticed.
    dropped: HashMap<u64, u64>,
    hasher: RandomState,
}

pub struct Entry {
    pub segment: SetOnce<Result<Segment, Error>>,
    /// Requests that find the segment empty queue here, so that one of them watches it, not all.
    pub turn: Mutex<()>,
    pub long_waits: Semaphore,
    /// When it was last asked for, in milliseconds since the start.
    pub used_ms: AtomicU64,
    last_value: AtomicU64,
}

impl Entry {
    pub fn new(now_ms: u64) -> Self {
        let (turn, last_value) = Default::default();
        let long_waits = Semaphore::new(MAX_LONG_WAITS);
        Self { segment: SetOnce::new(), turn, long_waits, used_ms: now_ms.into(), last_value }
    }

    pub fn open_segment(&self) -> Option<&Segment> {
        self.segment.get()?.as_ref().ok()
    }

    pub fn note_taken(&self, values: &[u64]) {
        self.last_value.fetch_max(values.last().copied().unwrap_or(0), Relaxed);
    }

    /// A segment whose counter has gone back stays, and goes on refusing.
    fn can_be_dropped(self: &Arc<Self>) -> bool {
        let is_sound = |it: &Segment| {
            it.status().store_error.is_none_or(|it| it.kind() != ErrorKind::BadRecord)
        };
        Arc::strong_count(self) == 1 && self.open_segment().is_some_and(is_sound)
    }
}

impl KeyTable {
    /// The last value that the key gave before it was dropped.
    pub fn last_value(&self, key: &str) -> Option<u64> {
        self.dropped.get(&self.hasher.hash_one(key)).copied()
    }

    /// Drops a tenth of the keys at once, so that this is seldom needed. Says whether that made room.
    pub fn drop_least_used(&mut self) -> bool {
        let droppable = self.entries.values().filter(|entry| entry.can_be_dropped());
        let mut times: Vec<u64> = droppable.map(|entry| entry.used_ms.load(Relaxed)).collect();
        times.sort_unstable();
        times.get(times.len() / 10).inspect(|&&used_ms| self.drop_unused(used_ms + 1)).is_some()
    }

    pub fn drop_unused(&mut self, since_ms: u64) {
        if self.dropped.len() > MAX_DROPPED {
            self.dropped = self.dropped.drain().step_by(2).collect();
        }
        let is_unused = |_: &String, entry: &mut Arc<Entry>| {
            entry.used_ms.load(Relaxed) < since_ms && entry.can_be_dropped()
        };
        for (key, entry) in self.entries.extract_if(is_unused) {
            let last = self.dropped.entry(self.hasher.hash_one(&key)).or_default();
            *last = entry.last_value.load(Relaxed).max(*last);
        }
    }
}
