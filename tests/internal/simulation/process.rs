//! One simulated process: an engine on a manual clock, and the ways of calling it.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::world::World;
use crate::{
    Clock, GenerateError, Id, Layout, ManualClock,
    generator::{
        clock::{
            counter::{Counter, Reading},
            source::Source,
        },
        engine::{Block, Engine, Slot, share},
        observer::Observer,
        state::{Rules, State},
    },
    node::lease::{choice::Chooser, holder::Holder, terms::LeaseOptions},
    value::time::micros,
};

/// A CPU counter that follows a manual clock's monotonic time, so that windows open and the fast
/// path runs. It creeps on with each reading, as a real one does.
pub(super) struct FakeCounter(ManualClock, AtomicU64);

impl Counter for FakeCounter {
    fn read(&self) -> Option<Reading> {
        let us = micros(self.0.monotonic()).unsigned_abs();
        let count = us * 1_000_000 + self.1.fetch_xor(1, Relaxed);
        Some(Reading { count, counts_per_ms: 1_000_000_000 })
    }
}

/// The handle that a call goes through. Each keeps its own order.
#[derive(Clone, Copy, Debug)]
pub(super) enum Handle {
    Shared,
    Local,
}

pub(super) struct Process {
    pub(super) engine: Arc<Engine<FakeCounter>>,
    rules: Rules,
    block: Cell<Block>,
    last: [u64; 2],
}

impl Process {
    /// A process with a lease yet to claim. It gets a counter and per-thread blocks at random.
    pub(super) fn new(world: &World, layout: Layout, rules: Rules, clock: &ManualClock) -> Self {
        let counter = (world.below(3) > 0).then(|| FakeCounter(clock.clone(), 0.into()));
        let source = Source::new(Arc::new(clock.clone()), counter, None).unwrap();
        let state = share(State::unclaimed(&layout.shape));
        let slot = world.fault(3).then(Slot::new);
        let engine = Engine::new(layout, rules, state, source, slot, Observer::new(None));
        Self { engine: Arc::new(engine), rules, block: Cell::new(Block::EMPTY), last: [0; 2] }
    }

    pub(super) fn holder(
        &self,
        world: &Arc<World>,
        options: LeaseOptions,
        pinned: Option<u64>,
    ) -> Holder<FakeCounter> {
        let terms =
            options.into_terms(world.store(), *self.engine.layout(), pinned, &self.rules, false);
        let mut random = fastrand::Rng::with_seed(world.below(u64::MAX));
        Holder::new(terms.unwrap(), self.engine.clone(), Chooser::new(move || random.u64(..)))
    }

    /// What `try_next_id` does.
    pub(super) fn next(&mut self, handle: Handle) -> Result<u64, GenerateError> {
        let engine = &*self.engine;
        let block = &self.block;
        let id = match handle {
            Handle::Shared => {
                engine.take_quickly(engine.state()).or_else(|backoff| engine.take_slowly(backoff))
            }
            Handle::Local => Block::take_quickly(block, engine.source())
                .map_or_else(|| engine.take_from_block(block, Block::NO_OWNER), Ok),
        };
        Ok(self.check_order(handle, id?))
    }

    /// Up to `count` IDs of one tick, as `fill` takes them.
    pub(super) fn batch(&mut self, count: usize) -> Result<Vec<u64>, GenerateError> {
        let mut ids = vec![Id::default(); count];
        let len = self.engine.take_into(&mut ids)?;
        Ok(ids[..len].iter().map(|&id| self.check_order(Handle::Shared, id)).collect())
    }

    /// One call of any kind.
    pub(super) fn call(&mut self, world: &World) -> Result<Vec<u64>, GenerateError> {
        match world.below(3) {
            0 => self.next(Handle::Shared).map(|id| vec![id]),
            1 => self.next(Handle::Local).map(|id| vec![id]),
            _ => self.batch(1 + world.index(100)),
        }
    }

    fn check_order(&mut self, handle: Handle, id: Id) -> u64 {
        let last = std::mem::replace(&mut self.last[handle as usize], id.get());
        assert!(id.get() > last, "{handle:?} gave {id} after {last}");
        id.get()
    }
}
