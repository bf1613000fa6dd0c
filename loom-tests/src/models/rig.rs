//! An engine on a tiny layout, with a clock and a counter that the model moves.

use std::{
    cell::Cell,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use loom::{sync::atomic::AtomicU64, thread::JoinHandle};

use crate::{
    generator::{
        clock::{
            Clock,
            counter::{Counter, Reading},
            source::Source,
            ticker::Ticker,
        },
        engine::{Block, Engine, SharedState, Slot, share},
        observer::Observer,
        state::{Grant, Rules, State, Word},
    },
    value::{
        error::GenerateError,
        id::Id,
        layout::{Layout, shape::Shape},
        rollback::Rollback,
    },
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
    monotonic_ms: std::sync::atomic::AtomicU64,
    /// `None` if the counter is calibrated from the start.
    is_calibrated: Option<AtomicU64>,
}

impl Clock for Time {
    fn now(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(self.ms.load(Relaxed))
    }

    fn monotonic(&self) -> Duration {
        Duration::from_millis(self.monotonic_ms.load(Relaxed))
    }
}

impl Counter for Arc<Time> {
    fn read(&self) -> Option<Reading> {
        if self.is_calibrated.as_ref().is_some_and(|it| it.load(Relaxed) == 0) {
            return None;
        }
        let counts_per_ms = 1_000_000;
        let count = self.ms.load(Relaxed) * counts_per_ms + self.reads.fetch_add(1, Relaxed);
        Some(Reading { count, counts_per_ms })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Options {
    pub(super) layout: Layout,
    pub(super) rollback: Rollback,
    pub(super) borrow_ticks: u64,
    pub(super) counter: bool,
    pub(super) calibrated: bool,
    pub(super) ticker: Option<&'static Ticker>,
    pub(super) per_thread: bool,
}

impl Default for Options {
    fn default() -> Self {
        let layout = LAYOUT;
        let rollback = Rollback::Reject;
        Self {
            layout,
            rollback,
            borrow_ticks: 0,
            counter: true,
            calibrated: true,
            ticker: None,
            per_thread: false,
        }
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
        let rig = Self::with(Options { rollback, ..Options::default() });
        assert_eq!(rig.calls(used).len(), used);
        rig
    }

    pub(super) fn with(options: Options) -> Self {
        let [rig] = Self::on_one_word([options]);
        rig
    }

    /// Engines that share a word and a clock, at tick 10, of which they have used nothing.
    pub(super) fn on_one_word<const N: usize>(options: [Options; N]) -> [Self; N] {
        let is_calibrated = (!options[0].calibrated).then(|| AtomicU64::new(0));
        let time =
            Time { ms: AtomicU64::new(9), reads: 0.into(), monotonic_ms: 0.into(), is_calibrated };
        let state = share(State::new(&options[0].layout.shape, Word(0), Grant::UNLIMITED));
        let time = Arc::new(time);
        let rigs = options.map(|options| Self::join(options, &state, &time));
        time.ms.store(10, Relaxed);
        rigs
    }

    fn join(options: Options, state: &SharedState, time: &Arc<Time>) -> Self {
        let Options { layout, rollback, borrow_ticks, counter, ticker, per_thread, .. } = options;
        let source = Source::new(time.clone(), counter.then(|| time.clone()), ticker).unwrap();
        let rules = Rules { rollback, borrow_ticks, ..Rules::new(layout.shape) };
        let slot = per_thread.then(Slot::new);
        let observer = Observer::new(None);
        let engine = Engine::new(layout, rules, state.clone(), source, slot, observer);
        // This uses every atomic once, which they need before a thread starts.
        engine.take_into(&mut [Id::default()]).unwrap();
        Self { engine: Arc::new(engine), time: time.clone() }
    }

    /// Sets the grant, as a lease's thread does at a renewal.
    pub(super) fn grant(&self, node: u64, last_tick: u64) {
        self.engine.state().extend(Grant::new(&SHAPE, SHAPE.node_bits(node), last_tick));
    }

    /// Moves to a node, as a lease's thread does after a claim.
    pub(super) fn claim(&self, node: u64, floor: u64, last_tick: u64) {
        self.engine.state().start_claim(&SHAPE, SHAPE.node_bits(node), floor, last_tick);
    }

    pub(super) fn now(&self) -> u64 {
        self.time.ms.load(Relaxed)
    }

    pub(super) fn set_time(&self, ms: u64) {
        self.time.ms.store(ms, Relaxed);
    }

    pub(super) fn calibrate(&self) {
        self.time.is_calibrated.as_ref().unwrap().store(1, Relaxed);
    }

    pub(super) fn set_monotonic_time(&self, ms: u64) {
        self.time.monotonic_ms.store(ms, Relaxed);
    }

    /// What `Generator::try_next_id` does.
    pub(super) fn next(&self) -> Result<u64, GenerateError> {
        self.engine
            .take_quickly(self.engine.state())
            .or_else(|backoff| self.engine.take_slowly(backoff))
            .map(Id::get)
    }

    /// What `Local::try_next_id` does.
    pub(super) fn next_local(&self, block: &Cell<Block>) -> Result<u64, GenerateError> {
        let slowly = || self.engine.take_from_block(block, Block::NO_OWNER);
        Block::take_quickly(block, self.engine.source()).map_or_else(slowly, Ok).map(Id::get)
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
