//! Seven holders on 32 nodes, of which four are spares, on a store that fails over again and again.
//!
//! The last three hosts pin the highest nodes. Like an earlier release, they notice fail-overs and know
//! nothing of spares. An operator gives the spares back now and then.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use super::{
    process::{FakeCounter, Handle, Process},
    world::{Actors, World},
};
use crate::{
    Clock, Layout, ManualClock, Rollback,
    generator::state::Rules,
    node::lease::{
        holder::{Holder, Outcome},
        terms::LeaseOptions,
    },
    setup::admin::spares::{Step, retire},
    store::records::{FenceRecord, LAG_MS, Lease, spares::GRACE_MS},
    value::time::{millis, unix_ms},
};

const LAYOUT: Layout = crate::layout!("time:30,node:5,seq:4,epoch=0,tick=1s");
const HORIZON_MS: u64 = 40_000;
const SKEW_MS: u64 = 3000;
const QUIET_MS: u64 = HORIZON_MS + 2 * SKEW_MS + 1000;
const START_MS: u64 = 1_000_000;
const HOSTS: usize = 7;
const UNPINNED: usize = 4;
/// How many things are done in one run, including those that happen while another is paused.
const STEPS: u64 = 900;

/// A machine. Its clock outlives the processes on it.
struct Host {
    clock: ManualClock,
    /// Locked while its lease thread is inside a store call. Its callers run regardless.
    holder: Mutex<Option<Holder<FakeCounter>>>,
    callers: Mutex<Option<(Process, u64)>>,
}

struct Fleet {
    seed: u64,
    world: Arc<World>,
    hosts: [Host; HOSTS],
    lives: AtomicU64,
    steps: AtomicU64,
    operator: Mutex<()>,
    /// The latest time for which a spare can have been leased so far, even in a write that was lost.
    spares_until_ms: AtomicU64,
    /// Which process used each tick of each node.
    owners: Mutex<HashMap<u64, u64>>,
    on_spares: Mutex<HashSet<u64>>,
    given_back: AtomicU64,
}

impl Actors for Fleet {
    fn act(&self) {
        if self.steps.fetch_add(1, Relaxed) >= STEPS {
            return;
        }
        let world = &self.world;
        let host = world.index(HOSTS);
        match world.below(40) {
            0..=17 => self.run_lease_thread(host),
            18..=29 => self.pass(world.below(if world.fault(10) { 12_000 } else { 2500 })),
            30 | 31 => world.land_one(),
            32 | 33 => {
                let now_ms = self.now_ms() + world.below(2 * SKEW_MS + 1) - SKEW_MS;
                self.hosts[host].clock.set(now_ms);
                self.call(host);
            }
            34 | 35 => self.close(host),
            // The lease thread dies, and the callers go on, like a process that is cut off.
            36 => drop(self.hosts[host].holder.try_lock().map(|mut holder| holder.take())),
            37 if world.fault(2) => self.fail_over(),
            38 if self.has_operator() => self.set_spares(if world.fault(2) { 0 } else { u64::MAX }),
            _ => {}
        }
    }
}

impl Fleet {
    /// The store has had its first writes, as the fence needs.
    fn new(seed: u64) -> Arc<Self> {
        let fleet = Arc::new_cyclic(|fleet: &Weak<Self>| Self {
            seed,
            world: World::new(seed, fleet.clone()),
            hosts: std::array::from_fn(|_| Host {
                clock: ManualClock::new(0),
                holder: Mutex::default(),
                callers: Mutex::default(),
            }),
            lives: 0.into(),
            steps: 0.into(),
            operator: Mutex::default(),
            spares_until_ms: 0.into(),
            owners: Mutex::default(),
            on_spares: Mutex::default(),
            given_back: 0.into(),
        });
        let world = &fleet.world;
        world.is_replicated.store(true, Relaxed);
        world.has_stale_reads.store(false, Relaxed);
        world.faulty.store(false, Relaxed);
        world.true_time.set(START_MS - LAG_MS);
        fleet.set_clocks_right();
        fleet.run_lease_thread(HOSTS - 1);
        fleet.close(HOSTS - 1);
        fleet.pass(LAG_MS);
        world.faulty.store(true, Relaxed);
        fleet
    }

    /// Giving spares back needs a short lag, so the other runs are those that have long ones.
    fn has_operator(&self) -> bool {
        self.seed.is_multiple_of(2)
    }

    fn now_ms(&self) -> u64 {
        unix_ms(self.world.true_time.now())
    }

    fn set_clocks_right(&self) {
        self.hosts.iter().for_each(|host| host.clock.set(self.now_ms()));
    }

    /// Every process asks for an ID in each tick.
    fn pass(&self, mut ms: u64) {
        while ms > 0 {
            let part = Duration::from_millis(ms.min(1000));
            self.world.true_time.advance(part);
            self.hosts.iter().for_each(|host| host.clock.advance(part));
            (0..HOSTS).for_each(|host| _ = self.call(host));
            ms -= millis(part);
        }
    }

    /// Any lag is allowed while no spare can be in use. At other times, the server shows that its data
    /// may be old, as Redis does.
    fn fail_over(&self) {
        let world = &self.world;
        let floor_ms = world.peek(&FenceRecord::at("default")).map_or(0, |it| it.floor_ms);
        self.spares_until_ms.fetch_max(floor_ms + GRACE_MS + SKEW_MS, Relaxed);
        let is_long = !self.has_operator() && world.fault(3);
        let lag_ms = world.below(if is_long { self.now_ms() - START_MS + 1 } else { LAG_MS });
        let is_old = is_long || world.has_old_data.load(Relaxed);
        let may_be_in_use = self.now_ms() <= self.spares_until_ms.load(Relaxed);
        world.has_old_data.store(is_old && may_be_in_use, Relaxed);
        world.lose_the_last(lag_ms);
    }

    fn set_spares(&self, most: u64) {
        let Ok(_turn) = self.operator.try_lock() else { return };
        let store = self.world.store();
        if let Ok(Step::Retired(retired)) = retire(&store, "default", Some(most), || self.now_ms())
        {
            for _ in 0..retired.wait.as_secs() {
                self.act();
                self.pass(1000);
            }
            self.given_back.fetch_add(retired.release(&store, "default").is_ok().into(), Relaxed);
        }
    }

    fn start(&self, number: usize) -> Holder<FakeCounter> {
        let host = &self.hosts[number];
        let rules = Rules { rollback: Rollback::Reject, ..Rules::new(LAYOUT.shape) };
        let process = Process::new(&self.world, LAYOUT, rules, &host.clock);
        let options = LeaseOptions {
            horizon: Some(Duration::from_millis(HORIZON_MS)),
            max_skew: Some(Duration::from_millis(SKEW_MS)),
            ..LeaseOptions::default()
        };
        let pinned = (number >= UNPINNED).then(|| 31 - self.world.below(5));
        let holder = process.holder(&self.world, options, pinned);
        *host.callers.lock().unwrap() = Some((process, self.lives.fetch_add(1, Relaxed)));
        holder
    }

    fn run_lease_thread(&self, number: usize) {
        let Ok(mut slot) = self.hosts[number].holder.try_lock() else { return };
        let holder = slot.get_or_insert_with(|| self.start(number));
        for _ in 0..4 {
            match holder.is_due().then(|| holder.advance()) {
                Some(Ok(Outcome::Conflict)) => continue,
                Some(Ok(Outcome::Held(_))) => _ = holder.stock_spares(),
                _ => {}
            }
            break;
        }
    }

    fn close(&self, number: usize) {
        let host = &self.hosts[number];
        let Ok(mut slot) = host.holder.try_lock() else { return };
        let callers = host.callers.lock().unwrap().take();
        if let Some((mut holder, (process, _))) = slot.take().zip(callers) {
            let _ = holder.release(process.engine.state().close(&LAYOUT.shape).tick(&LAYOUT.shape));
        }
    }

    /// Takes an ID, checks it, and gives its node.
    fn call(&self, number: usize) -> Option<u64> {
        let mut callers = self.hosts[number].callers.lock().unwrap();
        let (process, life) = callers.as_mut()?;
        let id = process.next(Handle::Shared).ok()?;
        let owner =
            *self.owners.lock().unwrap().entry(id & !LAYOUT.shape.seq_mask).or_insert(*life);
        assert_eq!(owner, *life, "seed {}: two holders used the tick of {id}", self.seed);
        let node = LAYOUT.shape.node(id);
        if node >= 24
            && self.world.peek(&Lease::at("default", node)).is_some_and(|it| it.is_spare())
        {
            self.on_spares.lock().unwrap().insert(*life);
        }
        Some(node)
    }

    /// A second passes, in which each unpinned host's thread runs. Gives the nodes that then serve.
    fn tick(&self) -> Vec<u64> {
        (0..UNPINNED).for_each(|host| self.run_lease_thread(host));
        self.pass(1000);
        (0..UNPINNED).filter_map(|host| self.call(host)).collect()
    }

    /// With the faults over, a whole fleet that restarts at a fail-over is back in seconds, and stays so.
    fn assert_recovery(&self) {
        let seed = self.seed;
        self.world.faulty.store(false, Relaxed);
        self.world.has_old_data.store(false, Relaxed);
        self.set_clocks_right();
        (0..HOSTS).for_each(|host| self.close(host));
        (0..2 * QUIET_MS / 1000).for_each(|_| drop(self.tick()));
        self.set_spares(u64::MAX);
        (0..UNPINNED).for_each(|host| self.close(host));
        (0..2 * LAG_MS / 1000).for_each(|_| drop(self.tick()));

        self.world.lose_the_last(LAG_MS - 1);
        self.hosts.iter().for_each(|host| drop(host.holder.lock().unwrap().take()));
        (0..=LAG_MS / 1000).for_each(|_| drop(self.tick()));
        let spares = self.tick();
        assert_eq!(spares.len(), UNPINNED, "seed {seed}: no recovery");
        for _ in 0..(QUIET_MS + HORIZON_MS) / 1000 {
            assert_eq!(self.tick().len(), UNPINNED, "seed {seed}: a gap");
        }
        assert!(self.tick().iter().all(|node| !spares.contains(node)), "seed {seed}: no move");
    }
}

#[test]
fn spares_never_overlap_and_bring_a_fleet_back_in_seconds() {
    let mut totals = [0; 3];
    for seed in super::seeds() {
        let fleet = Fleet::new(seed);
        while fleet.steps.load(Relaxed) < STEPS {
            fleet.act();
        }
        totals[0] += fleet.on_spares.lock().unwrap().len() as u64;
        totals[1] += fleet.world.lost_writes.load(Relaxed);
        totals[2] += fleet.given_back.load(Relaxed);
        fleet.assert_recovery();
    }
    let seeds = super::seeds().end;
    assert!(
        totals[0] > 2 * seeds && totals[1] > 10 * seeds && totals[2] > seeds / 20,
        "too tame: {totals:?}"
    );
}
