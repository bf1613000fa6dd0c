//! Four processes on one key.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, Weak, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use super::world::{Actors, World};
use crate::{Segment, segment::fetcher::Fetcher};

#[derive(Default)]
struct Host {
    /// Locked while it is inside a store call. Its callers run regardless.
    fetcher: Mutex<Option<(Segment, Fetcher)>>,
    /// The segment, and the last value that it gave.
    callers: Mutex<Option<(Segment, u64)>>,
}

struct Fleet {
    seed: u64,
    world: Arc<World>,
    now: Mutex<Instant>,
    hosts: [Host; 4],
    given: Mutex<HashSet<u64>>,
}

impl Actors for Fleet {
    fn act(&self) {
        let world = &self.world;
        let host = &self.hosts[self.world.index(self.hosts.len())];
        match world.below(20) {
            0..=8 => drop(self.call(host)),
            9..=14 => self.fetch(host),
            15..=17 => self.pass(1 << world.below(18)),
            18 => world.land_one(),
            _ => drop(host.fetcher.try_lock().map(|mut fetcher| fetcher.take())),
        }
    }
}

impl Fleet {
    fn pass(&self, ms: u64) {
        *self.now.lock().unwrap() += Duration::from_millis(ms);
    }

    fn fetch(&self, host: &Host) {
        let Ok(mut slot) = host.fetcher.try_lock() else { return };
        let (segment, fetcher) = slot.get_or_insert_with(|| {
            let builder =
                Segment::builder(self.world.store(), "key").create(1).min_step(2).max_step(30);
            let (segment, fetcher) = builder.unstarted().unwrap();
            *host.callers.lock().unwrap() = Some((segment.clone(), 0));
            (segment, fetcher)
        });
        fetcher.poll(&segment.shared, || *self.now.lock().unwrap());
    }

    fn call(&self, host: &Host) -> Option<()> {
        let mut callers = host.callers.lock().unwrap();
        let (segment, last) = callers.as_mut()?;
        let mut values = vec![0; self.world.index(9)];
        let len = segment.try_fill(&mut values).unwrap_or(0);
        values.truncate(len);
        values.extend(segment.try_next_id());
        for &value in &values {
            assert!(value > std::mem::replace(last, value), "seed {}: out of order", self.seed);
            assert!(
                self.given.lock().unwrap().insert(value),
                "seed {}: {value} repeated",
                self.seed
            );
        }
        assert!(segment.status().left < 2 * 30, "seed {}: too much in hand", self.seed);
        (!values.is_empty()).then_some(())
    }
}

#[test]
fn segments_never_repeat_and_recover_when_the_faults_stop() {
    let mut late_landings = 0;
    for seed in super::seeds() {
        let fleet = Arc::new_cyclic(|fleet: &Weak<Fleet>| Fleet {
            seed,
            world: World::new(seed, fleet.clone()),
            now: Mutex::new(Instant::now()),
            hosts: Default::default(),
            given: Mutex::default(),
        });
        (0..200).for_each(|_| fleet.act());
        fleet.world.faulty.store(false, Relaxed);
        for host in fleet.hosts.iter().cycle().take(12) {
            fleet.pass(2000);
            fleet.fetch(host);
            assert!(fleet.call(host).is_some(), "seed {seed}: no recovery");
        }
        late_landings += fleet.world.late_landings.load(Relaxed);
    }
    assert!(late_landings > super::seeds().end / 10, "too tame: {late_landings}");
}
