//! Holders on four nodes, while an operator changes their range and their processes are cloned.
//!
//! A node that `set_nodes` has left out goes to a fixed generator, as the operator intended.

use std::{
    collections::HashMap,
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
    Clock, Layout,
    generator::state::Rules,
    node::lease::{holder::Holder, terms::LeaseOptions},
    setup::admin::repair::set_nodes,
    value::time::unix_ms,
};

const LAYOUT: Layout = crate::layout!("time:30,node:2,seq:2,epoch=0");
const HORIZON_MS: u64 = 24;

#[derive(Default)]
struct Host {
    /// Locked while its lease thread is inside a store call. Its callers run regardless.
    holder: Mutex<Option<Holder<FakeCounter>>>,
    /// The process, and a number that no other has.
    callers: Mutex<Option<(Process, u64)>>,
}

struct Fleet {
    seed: u64,
    world: Arc<World>,
    hosts: [Host; 4],
    lives: AtomicU64,
    /// Which process used each tick of each node.
    owners: Mutex<HashMap<u64, u64>>,
    /// For each node, the last tick that was granted to a process when it was cloned.
    shared_until: Mutex<[u64; 4]>,
    /// Locked during a repair.
    operator: Mutex<()>,
    /// The last node that may be leased, as far as the operator has been told.
    last_node: AtomicU64,
    /// For each node, the tick after which it is the fixed generator's.
    fixed_after: Mutex<[u64; 4]>,
    clones: AtomicU64,
}

impl Actors for Fleet {
    fn act(&self) {
        let world = &self.world;
        let host = &self.hosts[self.world.index(self.hosts.len())];
        match world.below(20) {
            0..=5 => self.call(host),
            6..=12 => self.run_lease_thread(host),
            13..=15 => {
                let ms = world.below(if world.fault(4) { 2 * HORIZON_MS } else { 4 });
                world.true_time.advance(Duration::from_millis(ms));
            }
            16 => world.land_one(),
            17 => self.clone_onto(host, &self.hosts[world.index(self.hosts.len())]),
            18 => drop(host.holder.try_lock().map(|mut holder| holder.take())),
            _ => self.narrow(),
        }
    }
}

impl Fleet {
    fn start(&self, host: &Host) -> Holder<FakeCounter> {
        let world = &self.world;
        let process = Process::new(world, LAYOUT, Rules::new(LAYOUT.shape), &world.true_time);
        let options = LeaseOptions {
            horizon: Some(Duration::from_millis(HORIZON_MS)),
            max_skew: Some(Duration::from_millis(8)),
            nodes: Some(0..=self.last_node.load(Relaxed)),
            ..LeaseOptions::default()
        };
        let holder = process.holder(world, options, None);
        *host.callers.lock().unwrap() = Some((process, self.lives.fetch_add(1, Relaxed)));
        holder
    }

    fn run_lease_thread(&self, host: &Host) {
        let Ok(mut slot) = host.holder.try_lock() else { return };
        let holder = slot.get_or_insert_with(|| self.start(host));
        if holder.is_due() {
            let _ = holder.advance();
        }
    }

    fn clone_onto(&self, host: &Host, from: &Host) {
        let (Ok(mut slot), Ok(original)) = (host.holder.try_lock(), from.holder.try_lock()) else {
            return;
        };
        let Some(original) = &*original else { return };
        if let Some((node, last_tick)) = slot.insert(self.start(host)).copy_claim(original) {
            let until = &mut self.shared_until.lock().unwrap()[usize::try_from(node).unwrap()];
            *until = last_tick.max(*until);
            self.clones.fetch_add(1, Relaxed);
        }
    }

    fn narrow(&self) {
        let Ok(_one_at_a_time) = self.operator.try_lock() else { return };
        let last = self.last_node.load(Relaxed);
        if last > 0 && set_nodes(&self.world.store(), "default", 0..last).is_ok() {
            self.last_node.store(last - 1, Relaxed);
            self.fixed_after.lock().unwrap()[usize::try_from(last).unwrap()] =
                unix_ms(self.world.true_time.now());
        }
    }

    fn call(&self, host: &Host) {
        let mut callers = host.callers.lock().unwrap();
        let Some((process, life)) = callers.as_mut() else { return };
        let Ok(ids) = process.call(&self.world) else { return };
        let shape = &LAYOUT.shape;
        let seed = self.seed;
        let id = ids[0];
        let node = usize::try_from(LAYOUT.decode(id).unwrap().node()).unwrap();
        let tick = shape.tick(id);
        // Two copies part at their next renewal. Until then they share the grant that was copied.
        if tick > self.shared_until.lock().unwrap()[node] {
            let owner = *self.owners.lock().unwrap().entry(id & !shape.seq_mask).or_insert(*life);
            assert_eq!(owner, *life, "seed {seed}: two holders used the tick of {id}");
            let fixed_after = self.fixed_after.lock().unwrap()[node];
            assert!(tick <= fixed_after, "seed {seed}: {id} is on a node that was given up");
        }
    }
}

#[test]
fn clones_part_and_no_holder_uses_a_node_that_was_given_up() {
    let mut ticks = 0;
    let mut clones = 0;
    let mut repairs = 0;
    for seed in super::seeds() {
        let fleet = Arc::new_cyclic(|fleet: &Weak<Fleet>| Fleet {
            seed,
            world: World::new(seed, fleet.clone()),
            hosts: Default::default(),
            lives: 0.into(),
            owners: Mutex::default(),
            shared_until: Mutex::default(),
            operator: Mutex::default(),
            last_node: 3.into(),
            fixed_after: Mutex::new([u64::MAX; 4]),
            clones: 0.into(),
        });
        // The repair goes by the earlier of the store's clock and the real one.
        fleet.world.is_replicated.store(true, Relaxed);
        fleet.world.has_stale_reads.store(false, Relaxed);
        (0..500).for_each(|_| fleet.act());
        ticks += fleet.owners.lock().unwrap().len() as u64;
        clones += fleet.clones.load(Relaxed);
        repairs += 3 - fleet.last_node.load(Relaxed);
    }
    let seeds = super::seeds().end;
    assert!(
        ticks > 5 * seeds && clones > seeds && repairs > seeds,
        "too tame: {ticks}, {clones}, {repairs}"
    );
}
