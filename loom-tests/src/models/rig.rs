//! An engine on a tiny layout, with a clock and a counter that the model moves.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use loom::{sync::atomic::AtomicU64, thread::JoinHandle};

use crate::{
    clock::{Clock, counter::Counter, source::Source},
    engine::{Engine, block::Block, rollback::Rollback, step::Policy, word::Word},
    error::GenerateError,
    fork::Process,
    id::Id,
    layout::{Layout, shape::Shape},
    observer::Observer,
};

/// Four IDs a tick.
pub(super) const LAYOUT: Layout = crate::layout!("time:8,node:1,seq:2,epoch=0");
pub(super) const SHAPE: Shape = LAYOUT.shape;

/// Time is a `Relaxed` atomic, so a thread may read a stale time unless the engine's own orderings
/// rule that out.
pub(super) struct Time {
    ms: AtomicU64,
    /// Hidden from loom. It makes the counter creep on, as a real one does.
    reads: std::sync::atomic::AtomicU64,
    /// Hidden too, so set it before any thread starts.
    steady_ms: std::sync::atomic::AtomicU64,
}

impl Clock for Time {
    fn now(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(self.ms.load(Relaxed))
    }

    fn monotonic(&self) -> Duration {
        Duration::from_millis(self.steady_ms.load(Relaxed))
    }
}

impl Counter for Arc<Time> {
    fn read(&self) -> u64 {
        self.ms.load(Relaxed) * self.counts_per_ms() + self.reads.fetch_add(1, Relaxed)
    }

    fn counts_per_ms(&self) -> u64 {
        1_000_000
    }
}

#[derive(Clone)]
pub(super) struct Rig {
    pub(super) engine: Arc<Engine<Arc<Time>>>,
    time: Arc<Time>,
}

impl Rig {
    /// An engine on node 0 at tick 10, with `used` of that tick's IDs taken.
    pub(super) fn new(rollback: Rollback, used: usize) -> Self {
        let time = Arc::new(Time { ms: AtomicU64::new(10), reads: 0.into(), steady_ms: 0.into() });
        let process = Process::current().unwrap();
        let source =
            Source { clock: time.clone(), counter: Some(time.clone()), ticker: None, process };
        let word = Word::shared(&SHAPE, 0, SHAPE.time_mask, &source.read());
        let policy = Policy { rollback, ..Policy::default() };
        let engine = Arc::new(Engine::new(LAYOUT, word, source, policy, Observer::new(None)));
        let rig = Self { engine, time };
        assert_eq!(rig.calls(used).len(), used);
        rig
    }

    pub(super) fn now(&self) -> u64 {
        self.time.ms.load(Relaxed)
    }

    pub(super) fn set_time(&self, ms: u64) {
        self.time.ms.store(ms, Relaxed);
    }

    pub(super) fn set_steady_time(&self, ms: u64) {
        self.time.steady_ms.store(ms, Relaxed);
    }

    /// What `Generator::try_next_id` does.
    pub(super) fn next(&self) -> Result<u64, GenerateError> {
        self.engine
            .take_quickly()
            .map(Id::get)
            .or_else(|miss| Ok(self.engine.take(1, miss)?.0.first))
    }

    /// What `Local::try_next_id` does.
    pub(super) fn next_local(&self, block: &mut Block) -> Result<u64, GenerateError> {
        block.take_quickly(&self.engine).map_or_else(|| block.take(&self.engine), Ok).map(Id::get)
    }

    /// The IDs from those of `count` calls that work.
    pub(super) fn calls(&self, count: usize) -> Vec<u64> {
        let ids: Vec<_> = (0..count).filter_map(|_| self.next().ok()).collect();
        super::assert_increasing(&ids);
        ids
    }

    pub(super) fn spawn<T: 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + 'static,
    ) -> JoinHandle<T> {
        let rig = self.clone();
        loom::thread::spawn(move || work(&rig))
    }
}
