//! One leased generator on a healthy store, under a clock that jumps to around the rollback bound.
//!
//! The other simulations check that nothing repeats. This one checks that the generator serves as
//! soon as its policy allows, and that `ready` says whether it will.

use std::{
    collections::HashSet,
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    time::Duration,
};

use super::{
    process::{FakeCounter, Handle, Process},
    world::{Actors, World},
};
use crate::{
    Clock, ErrorKind, Layout, ManualClock, Rollback,
    generator::state::Rules,
    node::lease::{
        holder::{Holder, Outcome},
        terms::LeaseOptions,
    },
    value::time::{millis, unix_ms},
};

/// Each with the horizon of its lease. The last has ticks that are longer than that.
const LAYOUTS: [(Layout, u64); 4] = [
    (crate::layout!("time:30,node:1,seq:7,epoch=0"), 30),
    (crate::layout!("node:1,time:30,seq:2,epoch=0,tick=10ms"), 50),
    (crate::layout!("time:30,seq:2,node:1,epoch=0,tick=1s"), 5000),
    (crate::layout!("time:30,node:1,seq:2,epoch=0,tick=6s"), 5000),
];

fn lease(horizon: Duration) -> LeaseOptions {
    LeaseOptions { horizon: Some(horizon), ..LeaseOptions::default() }
}

struct NoActors;

impl Actors for NoActors {
    fn act(&self) {}
}

struct Scene {
    seed: u64,
    world: Arc<World>,
    layout: Layout,
    rules: Rules,
    horizon: Duration,
    /// How far behind the policy lets the clock be, with or without a wait.
    bound_ms: u64,
    clock: ManualClock,
    process: Process,
    holder: Holder<FakeCounter>,
    /// The start of the latest tick that was used or was another holder's, borrowing aside.
    latest_ms: u64,
    seen: HashSet<u64>,
}

impl Scene {
    fn new(seed: u64) -> Self {
        let world = World::new(seed, Weak::<NoActors>::new());
        let (layout, horizon_ms) = LAYOUTS[world.index(LAYOUTS.len())];
        let bound = Duration::from_millis(layout.shape.tick_ms * (3 + world.below(2000)) / 2);
        let (rollback, bound_ms) = match world.below(4) {
            0 => (Rollback::Reject, 0),
            1 => (Rollback::Wait(bound), millis(bound)),
            _ => (Rollback::Extend(bound), millis(bound)),
        };
        let rules = Rules { rollback, spread: world.fault(4), ..Rules::new(layout.shape) };
        let clock = ManualClock::new(500_000_000);
        let horizon = Duration::from_millis(horizon_ms);
        let process = Process::new(&world, layout, rules, &clock);
        world.faulty.store(false, Relaxed);
        let holder = process.holder(&world, lease(horizon), Some(0));
        let latest_ms = 0;
        let seen = HashSet::new();
        Self {
            seed,
            world,
            layout,
            rules,
            horizon,
            bound_ms,
            clock,
            process,
            holder,
            latest_ms,
            seen,
        }
    }

    fn now_ms(&self) -> u64 {
        unix_ms(self.clock.now())
    }

    fn tick_ms(&self) -> u64 {
        self.layout.shape.tick_ms
    }

    /// What the lease's thread does when it wakes. Gives whether the node is ours.
    fn keep_lease(&mut self) -> bool {
        let mut rounds = (0..3).map_while(|_| self.holder.is_due().then(|| self.holder.advance()));
        !rounds.any(|outcome| matches!(outcome.unwrap(), Outcome::Blocked(_)))
    }

    /// Lets time pass, with the lease's thread waking ten times in each horizon.
    fn pass(&mut self, mut left: Duration) {
        while !left.is_zero() {
            let part = left.min(self.horizon / 10);
            self.clock.advance(part);
            self.keep_lease();
            left -= part;
        }
    }

    /// Steps the clock. Two milliseconds pass first, in which open windows shut.
    fn jump_to(&mut self, unix_ms: u64) {
        self.clock.advance(Duration::from_millis(2));
        self.clock.set(unix_ms);
        self.keep_lease();
    }

    /// The clock jumps ahead, another holder has the node up to there, and this one claims it back.
    fn lose_and_reclaim(&mut self) {
        let before_ms = self.now_ms();
        let ahead_ms = self.latest_ms.max(before_ms) + 4 * (millis(self.horizon) + self.tick_ms());
        let clock = ManualClock::new(ahead_ms);
        let shape = self.layout.shape;
        let mut rival = Process::new(&self.world, self.layout, self.rules, &clock);
        let mut holder = rival.holder(&self.world, lease(self.horizon), Some(0));
        if !matches!(holder.advance(), Ok(Outcome::Held(_))) {
            return;
        }
        let ids = rival.batch(1000).unwrap();
        self.record(ids);
        holder.release(rival.engine.state().close(&shape).tick(&shape)).unwrap();
        self.jump_to(ahead_ms + self.tick_ms());
        assert!(self.keep_lease(), "seed {}: the node was not claimed back", self.seed);
        self.jump_to(before_ms);
    }

    fn record(&mut self, ids: Vec<u64>) {
        for id in ids {
            let shape = &self.layout.shape;
            self.latest_ms = self.latest_ms.max(shape.start_ms(shape.tick(id)));
            assert!(self.seen.insert(id), "seed {}: {id} repeated", self.seed);
        }
    }

    /// Takes all that there is for several ticks, and waits exactly as long as each error says.
    fn serve_under_load(&mut self) {
        let seed = self.seed;
        let tick = self.layout.tick();
        // First the clock comes within the bound, and under `Wait` catches up.
        let behind_ms = self.latest_ms.saturating_sub(self.now_ms());
        let allowed_ms =
            if let Rollback::Extend(_) = self.rules.rollback { self.bound_ms } else { 0 };
        let is_ready = self.process.engine.is_ready(Some(self.horizon));
        assert_eq!(is_ready, behind_ms <= self.bound_ms, "seed {seed}: {behind_ms} ms behind");
        if behind_ms > allowed_ms {
            let error = self.process.next(Handle::Shared).unwrap_err();
            let wait_ms = if is_ready { behind_ms } else { behind_ms - self.bound_ms };
            let expected = (ErrorKind::ClockBehind, Some(Duration::from_millis(wait_ms)));
            assert_eq!((error.kind(), error.retry_after()), expected, "seed {seed}");
            self.clock.advance(Duration::from_millis(behind_ms - allowed_ms));
            self.keep_lease();
        }

        // From here on there must be no error but a full tick, and a new tick at the full rate.
        let start = self.clock.monotonic();
        let mut full_ticks = 0;
        while full_ticks < 5 {
            assert!(self.process.engine.is_ready(Some(self.horizon)), "seed {seed}: not ready");
            match self.process.call(&self.world) {
                Ok(ids) => self.record(ids),
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::TickFull, "seed {seed}: {error}");
                    let waited_ms = self.latest_ms;
                    self.pass(error.retry_after().unwrap());
                    let ids = self.process.batch(1);
                    self.record(
                        ids.unwrap_or_else(|error| panic!("seed {seed}: after a wait, {error}")),
                    );
                    assert!(self.latest_ms > waited_ms, "seed {seed}: no new tick");
                    full_ticks += 1;
                }
            }
            let lead_ms = self.latest_ms.saturating_sub(self.now_ms());
            assert!(lead_ms <= allowed_ms, "seed {seed}: a lead of {lead_ms} ms");
        }
        // One tick may be lost as the wall clock takes over again.
        assert!(self.clock.monotonic() - start <= tick * 6, "seed {seed}: too slow");
    }
}

#[test]
fn a_generator_serves_as_soon_as_its_policy_allows_and_ready_says_so() {
    for seed in super::seeds() {
        let mut scene = Scene::new(seed);
        scene.keep_lease();
        for _ in 0..8 {
            scene.serve_under_load();
            let tick_ms = scene.tick_ms();
            let world = scene.world.clone();
            let near_the_bound =
                (scene.bound_ms + world.below(4 * tick_ms)).saturating_sub(2 * tick_ms);
            match world.below(6) {
                0 | 1 => scene.jump_to(scene.latest_ms - near_the_bound),
                2 => scene.jump_to(scene.latest_ms - world.below(scene.bound_ms + 1)),
                3 => scene.jump_to(scene.now_ms() + world.below(100 * tick_ms)),
                4 => scene.lose_and_reclaim(),
                _ => scene.pass(Duration::from_micros(world.below(4000 * tick_ms))),
            }
        }
    }
}
