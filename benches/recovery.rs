//! How long a fleet with every default is without IDs once its store is back.
//!
//! Three fleets and the command share each server, each in a namespace of its own. The program runs
//! itself as the fleets' processes.

#[path = "../tests/support/mod.rs"]
mod support;

use std::{
    env,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    thread,
    time::Instant,
};

use rimeid::{Generator, Layout};
use rimeid_benches::{
    command::{self, output},
    report,
};
use support::{OwnEpoch, cluster::Cluster, ms, now_ms};

const PROCESSES: usize = 50;
/// How long a process lives if it is recycled.
const LIFE_MS: u64 = 3000;
/// A process that makes no ID for longer than this counts as not served.
const PAUSE_MS: u64 = 1000;
/// Every process must have been served for this long before a run ends.
const STEADY_MS: u64 = 4000;
const LIMIT_MS: u64 = 150_000;

#[derive(Clone, Copy, PartialEq)]
enum Life {
    KeptRunning,
    Recycled,
    Restarted,
}

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Crash,
    SwitchOver,
    FailOver,
}

/// One place in a fleet, which one process after another fills.
#[derive(Default)]
struct Slot {
    last_id_ms: AtomicU64,
    /// When its latest pause ended.
    resumed_ms: AtomicU64,
}

fn main() {
    if let [_, url, layout, namespace, life_ms] = &Vec::from_iter(env::args())[..] {
        return work(url, layout.parse().unwrap(), namespace, life_ms.parse().unwrap());
    }
    // A Redis server gives out no node in its first 100 s, so all of them are started now.
    let stores = [("PostgreSQL", "postgres"), ("MariaDB", "mariadb"), ("Redis", "redis")];
    let events = [
        ("A crash of 2 s", Event::Crash),
        ("A switch-over", Event::SwitchOver),
        ("A fail-over of 90 s", Event::FailOver),
    ];
    let runs = stores.iter().flat_map(|store| events.map(|event| (store.0, event, start(store.1))));
    let mut rows = Vec::new();
    for (store, (name, event), cluster) in Vec::from_iter(runs) {
        let cells = measure(cluster, event).map(|ms| format!("{:.1}", ms as f64 / 1000.0));
        rows.push([&[store.to_owned(), name.to_owned()][..], &cells].concat());
        println!("{:?}", rows.last());
    }
    let head = ["Store", "Event", "Kept running", "Recycled", "All restarted", "`rimeid new`"];
    report::table("recovery", &head, &rows);
}

/// A process of a fleet. It prints a line for each ID, and tries again as a supervisor would.
fn work(url: &str, layout: Layout, namespace: &str, life_ms: u64) {
    let builder = Generator::builder(layout).store(url).namespace(namespace).on_event(|_| ());
    let ids = loop {
        match builder.clone().build() {
            Ok(ids) => break ids,
            Err(_) => thread::sleep(ms(250)),
        }
    };
    let start = Instant::now();
    while start.elapsed() < ms(life_ms) {
        ids.try_next_id().into_iter().for_each(|id| println!("{id}"));
        thread::sleep(ms(100));
    }
}

fn start(kind: &'static str) -> Cluster {
    let mut cluster = Cluster::new(kind);
    let options: &[&str] = match kind {
        "redis" => &["--appendonly", "yes"],
        _ => &["--max-connections=400"],
    };
    cluster.primary.options = options.iter().map(|&it| it.to_owned()).collect();
    cluster.primary.shut_down();
    cluster.primary.start(&[]);
    cluster
}

/// Gives the milliseconds from the store's return until each kind of fleet, and the command, is served.
fn measure(mut cluster: Cluster, event: Event) -> [u64; 4] {
    let url = cluster.url.clone();
    let layouts = [(); 4].map(|()| OwnEpoch::like(Layout::DEFAULT));
    let run_command = || {
        let mut command = Command::new(command::beside());
        output(command.args(["new", "--store", &url, "--layout", &layouts[3].to_string()]));
    };
    let replica = (event != Event::Crash).then(|| cluster.primary.replica());
    run_command();

    let lives = [Life::KeptRunning, Life::Recycled, Life::Restarted];
    let fleets = lives.map(|_| [(); PROCESSES].map(|()| Slot::default()));
    let [is_down, is_over] = [false; 2].map(AtomicBool::new);
    let wait_until_steady = |since_ms: u64| {
        let is_steady = |slot: &Slot| {
            slot.last_id_ms.load(SeqCst) > slot.resumed_ms.load(SeqCst).max(since_ms) + STEADY_MS
                && slot.last_id_ms.load(SeqCst) + PAUSE_MS > now_ms()
        };
        while !fleets.iter().flatten().all(is_steady) && now_ms() < since_ms + LIMIT_MS {
            thread::sleep(ms(100));
        }
        now_ms() < since_ms + LIMIT_MS
    };
    thread::scope(|scope| {
        for (number, (life, fleet)) in lives.into_iter().zip(&fleets).enumerate() {
            let args = [url.clone(), layouts[number].to_string(), format!("fleet-{number}")];
            let must_stop = {
                let [is_down, is_over] = [&is_down, &is_over];
                move || is_over.load(SeqCst) || life == Life::Restarted && is_down.load(SeqCst)
            };
            for slot in fleet {
                let args = args.clone();
                let is_over = &is_over;
                scope.spawn(move || {
                    while !is_over.load(SeqCst) {
                        keep_filled(slot, &args, life, must_stop);
                        thread::sleep(ms(10));
                    }
                });
            }
        }
        let has_started = wait_until_steady(now_ms());

        is_down.store(true, SeqCst);
        // The fleet that restarts has ended by then.
        thread::sleep(ms(300));
        match event {
            Event::Crash => cluster.primary.kill(),
            Event::SwitchOver => cluster.primary.shut_down(),
            Event::FailOver => {
                replica.iter().for_each(|replica| replica.lag());
                thread::sleep(ms(3000));
                cluster.primary.kill();
            }
        }
        thread::sleep(ms([2000, 0, 90_000][event as usize]));
        match replica {
            None => cluster.primary.start(&[]),
            Some(replica) => {
                replica.promote();
                cluster.move_to(replica);
            }
        }
        let back_ms = now_ms();
        is_down.store(false, SeqCst);
        run_command();
        let command_ms = now_ms() - back_ms;
        let has_recovered = wait_until_steady(back_ms);
        is_over.store(true, SeqCst);
        assert!(has_started && has_recovered, "some process was never served");

        let slowest = |fleet: &[Slot; PROCESSES]| {
            fleet
                .iter()
                .map(|slot| slot.resumed_ms.load(SeqCst).saturating_sub(back_ms))
                .max()
                .unwrap()
        };
        let [kept, recycled, restarted] = fleets.each_ref().map(slowest);
        [kept, recycled, restarted, command_ms]
    })
}

/// Runs one process, until it ends or is to be killed.
fn keep_filled(slot: &Slot, args: &[String], life: Life, must_stop: impl Fn() -> bool) {
    if must_stop() {
        return;
    }
    let life_ms = if life == Life::Recycled { LIFE_MS } else { u64::MAX };
    let mut command = Command::new(env::current_exe().unwrap());
    let mut child =
        command.args(args).arg(life_ms.to_string()).stdout(Stdio::piped()).spawn().unwrap();
    for _ in BufReader::new(child.stdout.take().unwrap()).lines().take_while(|_| !must_stop()) {
        let now_ms = now_ms();
        if now_ms > slot.last_id_ms.swap(now_ms, SeqCst) + PAUSE_MS {
            slot.resumed_ms.store(now_ms, SeqCst);
        }
    }
    child.kill().and(child.wait()).unwrap();
}
