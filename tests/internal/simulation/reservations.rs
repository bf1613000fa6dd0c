//! Holders, reservations and backfills on eight nodes, on a store that fails over and loses the writes
//! of up to the last 10 s.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use super::{
    process::{FakeCounter, Process},
    world::{Actors, World},
};
use crate::{
    Clock, Error, Layout, Rollback,
    generator::state::Rules,
    node::{
        lease::{holder::Holder, terms::LeaseOptions},
        reserved::{backfill, take::Reserver},
    },
    store::records::{Era, LAG_MS, NameRecord},
    value::time::{millis, unix_ms},
};

const LAYOUT: Layout = crate::layout!("time:30,node:3,seq:5,epoch=0,tick=500ms");
const HORIZON_MS: u64 = 3000;
/// The store is first used at this time, so there is a past that no lease can have touched.
const START_MS: u64 = 1_000_000;
const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];
/// How many things are done in one run, including those that happen while another is paused.
const STEPS: u64 = 1500;

/// Who has used a tick of a node.
#[derive(Clone, Copy, Debug, PartialEq)]
enum User {
    /// A generator's process, by a number that no other has.
    Holder(u64),
    /// What makes IDs on a reserved node as time goes.
    Function(&'static str),
    Backfill,
}

#[derive(Default)]
struct Host {
    /// Locked while its lease thread is inside a store call. Its callers run regardless.
    holder: Mutex<Option<Holder<FakeCounter>>>,
    callers: Mutex<Option<(Process, u64)>>,
}

struct Fleet {
    seed: u64,
    me: Weak<Self>,
    world: Arc<World>,
    hosts: [Host; 2],
    lives: AtomicU64,
    steps: AtomicU64,
    fail_overs: AtomicU64,
    /// Each is locked while that operator is at work.
    operators: [Mutex<()>; 2],
    /// What each successful reservation was told.
    reserved: Mutex<Vec<(&'static str, NameRecord)>>,
    users: Mutex<HashMap<u64, User>>,
    /// The ticks that holders have used, which are the ones that a backfill is most likely to spoil.
    busy_ticks: Mutex<Vec<u64>>,
    backfilled: Mutex<HashSet<u64>>,
    /// How many IDs were backfilled for times before the store's first use, after a fail-over.
    old_rows_after_loss: AtomicU64,
}

impl Actors for Fleet {
    fn act(&self) {
        if self.steps.fetch_add(1, Relaxed) >= STEPS {
            return;
        }
        let world = &self.world;
        let host = &self.hosts[world.index(self.hosts.len())];
        // Where holders often crash, every node soon has a past. Where they seldom do, some have none.
        let crash_odds = if self.seed.is_multiple_of(2) { 2 } else { 30 };
        let fail_over_odds = if self.seed.is_multiple_of(3) { 2 } else { 12 };
        match world.below(24) {
            0..=3 => self.call(host),
            4..=8 => self.run_lease_thread(host),
            9..=11 => self.pass(world.below(if world.fault(12) { 12_000 } else { 700 })),
            12 => world.land_one(),
            13 if world.fault(crash_odds) => drop(host.holder.try_lock().map(|mut it| it.take())),
            14 if world.fault(fail_over_odds) => {
                self.fail_overs.fetch_add(1, Relaxed);
                world.lose_the_last(world.below(LAG_MS));
            }
            13..=15 => self.run_function(),
            16..=18 => self.operate(Self::reserve),
            _ => self.operate(Self::backfill),
        }
    }
}

/// While an operator sleeps, the others go on.
struct Busy(Weak<Fleet>);

impl Clock for Busy {
    fn now(&self) -> SystemTime {
        self.0.upgrade().unwrap().world.true_time.now()
    }

    fn monotonic(&self) -> Duration {
        self.0.upgrade().unwrap().world.true_time.monotonic()
    }

    fn sleep(&self, duration: Duration) {
        let fleet = self.0.upgrade().unwrap();
        fleet.act();
        fleet.pass(millis(duration));
    }
}

fn options() -> (LeaseOptions, Rules) {
    let options = LeaseOptions {
        horizon: Some(Duration::from_millis(HORIZON_MS)),
        max_skew: Some(Duration::from_millis(500)),
        ..LeaseOptions::default()
    };
    (options, Rules { rollback: Rollback::Reject, ..Rules::new(LAYOUT.shape) })
}

impl Fleet {
    fn new(seed: u64) -> Arc<Self> {
        let fleet = Arc::new_cyclic(|fleet: &Weak<Self>| Self {
            seed,
            world: World::new(seed, fleet.clone()),
            me: fleet.clone(),
            hosts: Default::default(),
            lives: 0.into(),
            steps: 0.into(),
            fail_overs: 0.into(),
            operators: Default::default(),
            reserved: Mutex::default(),
            users: Mutex::default(),
            busy_ticks: Mutex::default(),
            backfilled: Mutex::default(),
            old_rows_after_loss: 0.into(),
        });
        let world = &fleet.world;
        world.is_replicated.store(true, Relaxed);
        world.has_stale_reads.store(false, Relaxed);
        // The fence needs the replica to have the store's first write. Until then, a reservation
        // would go by the default reach, so the namespace's is on record too.
        world.true_time.set(START_MS);
        world.faulty.store(false, Relaxed);
        Era::enter(&world.store(), None, || 0).unwrap();
        fleet.run_lease_thread(&fleet.hosts[0]);
        fleet.pass(LAG_MS);
        world.faulty.store(true, Relaxed);
        fleet
    }

    fn pass(&self, ms: u64) {
        self.world.true_time.advance(Duration::from_millis(ms));
    }

    fn now_tick(&self) -> u64 {
        LAYOUT.shape.nearest_tick(unix_ms(self.world.true_time.now()))
    }

    fn note_use(&self, node: u64, tick: u64, user: User) {
        let first = *self.users.lock().unwrap().entry(tick << 3 | node).or_insert(user);
        assert_eq!(first, user, "seed {}: both used tick {tick} of node {node}", self.seed);
    }

    fn run_lease_thread(&self, host: &Host) {
        let Ok(mut slot) = host.holder.try_lock() else { return };
        let holder = slot.get_or_insert_with(|| {
            let (options, rules) = options();
            let process = Process::new(&self.world, LAYOUT, rules, &self.world.true_time);
            let holder = process.holder(&self.world, options, None);
            *host.callers.lock().unwrap() = Some((process, self.lives.fetch_add(1, Relaxed)));
            holder
        });
        if holder.is_due() {
            let _ = holder.advance();
        }
        drop(slot);
        self.call(host);
    }

    fn call(&self, host: &Host) {
        let mut callers = host.callers.lock().unwrap();
        let Some((process, life)) = callers.as_mut() else { return };
        let Ok(ids) = process.call(&self.world) else { return };
        let tick = LAYOUT.shape.tick(ids[0]);
        self.note_use(LAYOUT.shape.node(ids[0]), tick, User::Holder(*life));
        self.busy_ticks.lock().unwrap().push(tick);
    }

    fn any_reservation(&self) -> Option<(&'static str, NameRecord)> {
        let reserved = self.reserved.lock().unwrap();
        let newest = *reserved.last()?;
        Some(if self.world.fault(2) { reserved[self.world.index(reserved.len())] } else { newest })
    }

    fn run_function(&self) {
        if let Some((name, record)) = self.any_reservation()
            && self.now_tick() > LAYOUT.shape.nearest_tick(record.since_ms)
        {
            self.note_use(record.node, self.now_tick(), User::Function(name));
        }
    }

    fn operate(&self, work: fn(&Self, Reserver<'_>) -> Result<(), Error>) {
        let world = &self.world;
        let Ok(_at_work) = self.operators[world.index(2)].try_lock() else { return };
        let (options, rules) = options();
        let terms = &options.into_terms(world.store(), LAYOUT, None, &rules, false).unwrap();
        let clock = &Busy(self.me.clone());
        let _ = work(self, Reserver { terms, name: "", clock, random: &|| world.below(u64::MAX) });
    }

    /// A backfill ends at a fail-over, so each of those brings one more name into use.
    fn reserve(&self, operator: Reserver<'_>) -> Result<(), Error> {
        let newest = usize::try_from(self.fail_overs.load(Relaxed)).unwrap().min(NAMES.len() - 1);
        let name = NAMES[if self.world.fault(4) { self.world.index(newest + 1) } else { newest }];
        let reserver = Reserver { name, ..operator };
        let pending = reserver.find_or_take()?;
        reserver.clock.sleep(pending.wait);
        let record = pending.confirm(reserver.terms)?;
        self.reserved.lock().unwrap().push((name, record));
        Ok(())
    }

    fn backfill(&self, operator: Reserver<'_>) -> Result<(), Error> {
        let Some((name, record)) = self.any_reservation() else { return Ok(()) };
        let world = &self.world;
        let tick = match (world.below(4), &self.busy_ticks.lock().unwrap()[..]) {
            (0, _) | (_, []) => world.below(3),
            (1, _) => self.now_tick() - world.below(4),
            (_, busy) => busy[world.index(busy.len())],
        };
        let rows = [(LAYOUT.shape.start_ms(tick), 0)];
        let id = backfill::take(&Reserver { name, ..operator }, record.node, &rows)?[0].get();
        self.note_use(record.node, LAYOUT.shape.tick(id), User::Backfill);
        assert!(self.backfilled.lock().unwrap().insert(id), "seed {}: {id} again", self.seed);
        let is_after_loss = tick < 3 && world.lost_writes.load(Relaxed) > 0;
        self.old_rows_after_loss.fetch_add(is_after_loss.into(), Relaxed);
        Ok(())
    }
}

#[test]
fn holders_functions_and_backfills_never_share_a_tick() {
    let mut totals = [0; 4];
    for seed in super::seeds() {
        let fleet = Fleet::new(seed);
        while fleet.steps.load(Relaxed) < STEPS {
            fleet.act();
        }
        let counts = [
            fleet.reserved.lock().unwrap().len() as u64,
            fleet.backfilled.lock().unwrap().len() as u64,
            fleet.world.lost_writes.load(Relaxed),
            fleet.old_rows_after_loss.load(Relaxed),
        ];
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    assert!(totals.iter().all(|&total| total > super::seeds().end / 2), "too tame: {totals:?}");
}

/// A name's record can reach a new server without its lease. If the node is then reserved again, the
/// lease is younger than the record says.
#[test]
fn a_name_from_an_earlier_era_does_not_show_that_the_replicas_have_its_lease() {
    let fleet = Fleet::new(0);
    let world = &fleet.world;
    world.faulty.store(false, Relaxed);
    let (options, rules) = options();
    let terms = &options.into_terms(world.store(), LAYOUT, None, &rules, false).unwrap();
    let reserver = Reserver { terms, name: "a", clock: &world.true_time, random: &|| 0 };
    let wait_ms = || millis(reserver.find_or_take().unwrap().wait);
    assert_eq!(wait_ms(), LAG_MS);
    fleet.pass(LAG_MS);
    assert_eq!(wait_ms(), 0);
    world.lose_the_last(0);
    assert_eq!(wait_ms(), LAG_MS);
}
