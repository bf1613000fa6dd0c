//! Five holders on two nodes, in one namespace or two, on a store that loses nothing and on one that
//! fails over.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use super::{
    process::{FakeCounter, Process},
    world::{Actors, World},
};
use crate::{
    Clock, Layout, ManualClock, Rollback,
    generator::state::Rules,
    node::lease::{holder::Holder, terms::LeaseOptions},
    value::time::unix_ms,
};

const LAYOUTS: [Layout; 4] = [
    crate::layout!("node:1,time:30,seq:7,epoch=0"),
    crate::layout!("time:30,node:1,seq:1,epoch=0"),
    crate::layout!("time:30,seq:1,node:1,epoch=0"),
    crate::layout!("time:30,node:1,seq:2,epoch=7,tick=4ms"),
];
const HORIZON_MS: u64 = 24;
/// On the store that fails over, some holders have a longer horizon, and a replica lags by less
/// than the shorter one.
const LONG_HORIZON_MS: u64 = 120;
const SKEW_MS: u64 = 8;
const HOSTS: usize = 5;

/// A machine. Its clock outlives the processes on it.
struct Host {
    clock: ManualClock,
    namespace: usize,
    /// Locked while its lease thread is inside a store call. Its callers run regardless.
    holder: Mutex<Option<Holder<FakeCounter>>>,
    callers: Mutex<Option<Callers>>,
}

struct Callers {
    process: Process,
    life: u64,
    closed_at: Option<u64>,
}

struct Fleet {
    seed: u64,
    layout: Layout,
    world: Arc<World>,
    hosts: [Host; HOSTS],
    lives: AtomicU64,
    /// Which process used each tick of each node.
    owners: Mutex<HashMap<u64, u64>>,
}

impl Actors for Fleet {
    fn act(&self) {
        let world = &self.world;
        let host = &self.hosts[self.world.index(HOSTS)];
        match world.below(20) {
            0..=6 => drop(self.call(host)),
            7..=12 => self.run_lease_thread(host),
            13..=15 => {
                self.pass(if world.fault(8) { world.below(3 * HORIZON_MS) } else { world.below(3) })
            }
            16 => world.land_one(),
            17 => {
                // Beyond the allowed skew a holder stops renewing, so that is rare where it is checked.
                let is_wild = !self.fails_over() || world.fault(8);
                let most_ms = if is_wild { HORIZON_MS * 3 / 2 } else { SKEW_MS };
                host.clock
                    .set(unix_ms(world.true_time.now()) + world.below(2 * most_ms + 1) - most_ms);
            }
            _ if self.fails_over() && world.fault(12) => {
                // Sometimes there are two in a row.
                (0..=world.below(2)).for_each(|_| world.fail_over(HORIZON_MS));
            }
            18 => self.close(host),
            _ => self.crash(host),
        }
    }
}

impl Fleet {
    fn new(seed: u64, namespaces: usize) -> Arc<Self> {
        Arc::new_cyclic(|fleet: &Weak<Self>| {
            let world = World::new(seed, fleet.clone());
            let host = |number| Host {
                clock: ManualClock::new(1000),
                namespace: number % namespaces,
                holder: Mutex::default(),
                callers: Mutex::default(),
            };
            let layout = LAYOUTS[world.index(LAYOUTS.len())];
            let hosts = std::array::from_fn(host);
            Self { seed, layout, world, hosts, lives: 0.into(), owners: Mutex::default() }
        })
    }

    fn fails_over(&self) -> bool {
        self.world.is_replicated.load(Relaxed)
    }

    fn pass(&self, ms: u64) {
        let clocks = self.hosts.iter().map(|host| &host.clock).chain([&self.world.true_time]);
        clocks.for_each(|clock| clock.advance(Duration::from_millis(ms)));
    }

    fn start(&self, host: &Host) -> Holder<FakeCounter> {
        // The clocks jump by up to one and a half horizons, so the short bound is often passed.
        let world = &self.world;
        let horizon = Duration::from_millis(HORIZON_MS);
        let policies = [
            Rollback::default(),
            Rollback::Extend(horizon),
            Rollback::Wait(horizon),
            Rollback::Reject,
        ];
        // On a store that can come back empty, all holders must have the same options.
        let is_uniform = world.is_forgetful.load(Relaxed);
        let choice =
            if is_uniform { usize::from(self.seed.to_le_bytes()[0]) } else { world.index(8) };
        let rules = Rules {
            rollback: policies[choice % 4],
            borrow_ticks: if choice % 8 < 4 { 0 } else { 3 },
            spread: world.below(2) == 0,
            ..Rules::new(self.layout.shape)
        };
        let process = Process::new(world, self.layout, rules, &host.clock);
        let is_long = self.fails_over() && !is_uniform && world.fault(5);
        let options = LeaseOptions {
            namespace: Some(format!("n{}", host.namespace)),
            horizon: Some(if is_long { Duration::from_millis(LONG_HORIZON_MS) } else { horizon }),
            // With a small skew, a lease that a jump of the clock made too long is shortened.
            max_skew: (self.fails_over() || world.below(2) == 0)
                .then(|| Duration::from_millis(SKEW_MS)),
            ..LeaseOptions::default()
        };
        let holder = process.holder(world, options, world.fault(4).then(|| world.below(2)));
        // A life's lowest bit is its namespace.
        let life = self.lives.fetch_add(2, Relaxed) + host.namespace as u64;
        *host.callers.lock().unwrap() = Some(Callers { process, life, closed_at: None });
        holder
    }

    fn run_lease_thread(&self, host: &Host) {
        let Ok(mut slot) = host.holder.try_lock() else { return };
        let holder = slot.get_or_insert_with(|| self.start(host));
        let closed_at = host.callers.lock().unwrap().as_ref().and_then(|callers| callers.closed_at);
        if let Some(last_tick) = closed_at {
            let _ = holder.release(last_tick);
            *slot = None;
        } else if holder.is_due() {
            let _ = holder.advance();
        }
    }

    fn close(&self, host: &Host) {
        if let Some(callers) = host.callers.lock().unwrap().as_mut().filter(|_| self.world.fault(3))
        {
            // The closed word alone must stop the callers, so the generator is not marked closed.
            let state = callers.process.engine.state();
            callers
                .closed_at
                .get_or_insert_with(|| state.close(&self.layout.shape).tick(&self.layout.shape));
        }
    }

    /// The lease thread dies. The callers go on until the restart, like a process that is cut off.
    fn crash(&self, host: &Host) {
        if let Ok(mut holder) = host.holder.try_lock()
            && self.world.fault(4)
        {
            *holder = None;
        }
    }

    /// Takes a few IDs, checks them, and says whether there were any.
    fn call(&self, host: &Host) -> Option<()> {
        let mut callers = host.callers.lock().unwrap();
        let callers = callers.as_mut()?;
        let shape = &self.layout.shape;
        let seed = self.seed;
        let mut any = None;
        for _ in 0..=self.world.below(6) {
            let Ok(ids) = callers.process.call(&self.world) else { break };
            // Stricter than comparing IDs: two processes may not even share a tick.
            let mut owners = self.owners.lock().unwrap();
            let owner = *owners.entry(ids[0] & !shape.seq_mask).or_insert(callers.life);
            assert_eq!(owner, callers.life, "seed {seed}: two holders used the tick of {}", ids[0]);
            any = Some(());
        }
        any
    }

    /// With the faults over and two hosts left, both get IDs again, and keep getting them.
    fn assert_recovery(&self) {
        self.world.faulty.store(false, Relaxed);
        let left = &self.hosts[..2];
        for host in left {
            host.clock.set(unix_ms(self.world.true_time.now()));
            let mut holder = host.holder.lock().unwrap();
            // Two holders pinned to one node could not both run.
            holder.take_if(|holder| holder.terms().pinned.is_some());
        }
        let mut last_served = [0; 2];
        // A quiet period may have to pass, and then a lease with the long horizon.
        let rounds = if self.fails_over() { 5 * LONG_HORIZON_MS / 4 } else { 10 * HORIZON_MS / 4 };
        for round in 0..rounds {
            self.pass(4);
            self.world.land_one();
            for (host, last_served) in left.iter().zip(&mut last_served) {
                (0..3).for_each(|_| self.run_lease_thread(host));
                if self.call(host).is_some() {
                    *last_served = round;
                }
                if round < rounds - 12 {
                    continue;
                }
                // One round may find its tick full, as a lead over the clock comes to an end.
                assert!(round - *last_served <= 1, "seed {}: no recovery", self.seed);
                let left =
                    host.callers.lock().unwrap().as_ref().unwrap().process.engine.grant_left();
                // A lease ends with a whole tick, and in a rollback allows for two more.
                let horizon = host.holder.lock().unwrap().as_ref().unwrap().terms().horizon;
                let longest = horizon + self.layout.tick() * 3;
                assert!(left <= longest, "seed {}: the lease ran away", self.seed);
            }
        }
    }
}

/// Which acknowledged writes the store can lose.
#[derive(Clone, Copy, PartialEq)]
enum Losses {
    None,
    TheLastFew,
    Any,
}

/// What happened in a run.
#[derive(Debug, Default)]
struct Totals {
    /// How many holders made IDs.
    holders: u64,
    /// In how many seeds two namespaces made IDs.
    shared_seeds: u64,
    late_landings: u64,
    lost_writes: u64,
}

impl Totals {
    /// Checks that an average seed had at least this many holders, late writes and lost writes.
    #[track_caller]
    fn assert_at_least(&self, least: [u64; 3]) {
        let counts = [self.holders, self.late_landings, self.lost_writes];
        let mut pairs = counts.into_iter().zip(least);
        assert!(
            pairs.all(|(count, least)| count >= least * super::seeds().end),
            "too tame: {self:?}"
        );
    }
}

fn run(losses: Losses, namespaces: usize, acts: u32) -> Totals {
    let mut totals = Totals::default();
    for seed in super::seeds() {
        let fleet = Fleet::new(seed, namespaces);
        let world = &fleet.world;
        world.is_replicated.store(losses != Losses::None, Relaxed);
        world.is_forgetful.store(losses == Losses::Any, Relaxed);
        // A store that has an incarnation must show the latest write.
        world.has_stale_reads.store(losses == Losses::None, Relaxed);
        (0..acts).for_each(|_| fleet.act());
        // Of two namespaces, one may rightly be left with no node.
        if namespaces == 1 {
            fleet.assert_recovery();
        }
        let lives: HashSet<u64> = fleet.owners.lock().unwrap().values().copied().collect();
        let has_made_ids = |namespace| lives.iter().any(|life| life % 2 == namespace);
        totals.holders += lives.len() as u64;
        totals.shared_seeds += u64::from(has_made_ids(0) && has_made_ids(1));
        totals.late_landings += world.late_landings.load(Relaxed);
        totals.lost_writes += world.lost_writes.load(Relaxed);
    }
    totals
}

#[test]
fn leases_never_overlap_and_recover_when_the_faults_stop() {
    run(Losses::None, 1, 600).assert_at_least([5, 1, 0]);
}

#[test]
fn leases_never_overlap_when_fail_overs_lose_writes() {
    run(Losses::TheLastFew, 1, 1000).assert_at_least([4, 1, 10]);
}

#[test]
fn leases_never_overlap_when_the_store_comes_back_empty() {
    run(Losses::Any, 1, 1000).assert_at_least([4, 0, 10]);
}

#[test]
fn two_namespaces_never_share_a_tick_whatever_the_store_loses() {
    for losses in [Losses::None, Losses::TheLastFew, Losses::Any] {
        let totals = run(losses, 2, 1000);
        assert!(totals.shared_seeds > super::seeds().end / 4, "too tame: {totals:?}");
    }
}
