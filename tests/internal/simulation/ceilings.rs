//! Four processes take ranges of two keys, on a store that fails over to replicas that lag by up to 10 s.

use std::{
    ops::Range,
    sync::{Arc, Mutex, Weak, atomic::Ordering::Relaxed},
    time::Duration,
};

use super::world::{Actors, World};
use crate::{
    segment::ceiling::{Ceiling, Taken},
    store::{Counter, Reservation},
};

/// The second has a small allowance, as daily numbers have.
const KEYS: [&str; 2] = ["orders", "tickets:20260318"];
const NEW: Counter = Counter { next: 1, step: 1 };
const HIGH: Counter = Counter { next: 1_900_000, step: 1 };

struct Fleet {
    seed: u64,
    world: Arc<World>,
    /// Each is locked while it is inside a store call. Host `n` uses key `n % 2`.
    hosts: [Mutex<Option<Ceiling>>; 4],
    given: Mutex<Vec<(usize, Range<u64>)>>,
}

impl Actors for Fleet {
    fn act(&self) {
        let world = &self.world;
        let host = self.world.index(self.hosts.len());
        match world.below(20) {
            0..=11 => drop(self.take(host)),
            12..=15 => world.true_time.advance(Duration::from_millis(1 << world.below(15))),
            16 => world.land_one(),
            17 => drop(self.hosts[host].try_lock().map(|mut ceiling| ceiling.take())),
            _ if world.fault(3) => world.lose_the_last(world.below(10_000)),
            _ => {}
        }
    }
}

impl Fleet {
    /// Asks for a range, which now and then is a burst far beyond the ceiling.
    fn take(&self, host: usize) -> Option<()> {
        let mut slot = self.hosts[host].try_lock().ok()?;
        let key = host % 2;
        // Two processes of one key may disagree about where it starts.
        let new = if host == 2 && self.seed.is_multiple_of(2) { HIGH } else { NEW };
        let ceiling = slot.get_or_insert_with(|| Ceiling::new(KEYS[key], Some(new)));
        let len = 1 << self.world.below(if key == 0 { 23 } else { 16 });
        let taken = ceiling.take(&self.world.store(), &Reservation::new(len..=len, Some(new)));
        let Ok(Taken::Range(range)) = taken else { return None };
        let mut given = self.given.lock().unwrap();
        for (_, other) in given.iter().filter(|(theirs, _)| *theirs == key) {
            let is_apart = range.end <= other.start || other.end <= range.start;
            assert!(is_apart, "seed {}: {range:?} after {other:?}", self.seed);
        }
        given.push((key, range));
        Some(())
    }
}

#[test]
fn ranges_never_overlap_when_a_replica_lags_by_ten_seconds() {
    let mut ranges = 0;
    let mut lost_writes = 0;
    for seed in super::seeds() {
        let fleet = Arc::new_cyclic(|fleet: &Weak<Fleet>| Fleet {
            seed,
            world: World::new(seed, fleet.clone()),
            hosts: Default::default(),
            given: Mutex::default(),
        });
        let world = &fleet.world;
        world.is_replicated.store(true, Relaxed);
        world.has_stale_reads.store(false, Relaxed);
        (0..200).for_each(|_| fleet.act());
        ranges += fleet.given.lock().unwrap().len() as u64;
        lost_writes += world.lost_writes.load(Relaxed);

        // With the faults over, a range waits for two ceilings at most.
        world.faulty.store(false, Relaxed);
        for host in 0..4 {
            let after_a_lag = |_| {
                world.true_time.advance(Duration::from_secs(10));
                fleet.take(host)
            };
            assert!((0..3).find_map(after_a_lag).is_some(), "seed {seed}: no recovery");
        }
    }
    let seeds = super::seeds().end;
    assert!(ranges > 20 * seeds && lost_writes > 10 * seeds, "too tame: {ranges}, {lost_writes}");
}
