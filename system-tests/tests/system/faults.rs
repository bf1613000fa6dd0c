//! Real processes under every fault at once. Each test starts a server of its own, to kill.
//!
//! `RIMEID_TEST_FAULT_IDS` is how many IDs to collect on each store; each fault is applied regardless.

use std::{
    process::Command,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

use crate::fleet::{Fleet, repeats, total};
use crate::support::{stores::Site, *};
use rimeid::store::Backend;

const SERVERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/servers");

crate::on_servers!([postgres mysql zookeeper k8s redis] nothing_repeats_under_faults);

#[test]
#[ignore = "needs libfaketime"]
fn nothing_repeats_under_faults_on_files() {
    nothing_repeats_under_faults(&Site::file());
}

#[test]
#[ignore = "needs libfaketime"]
fn the_comparison_finds_repeats_when_two_isolated_fleets_use_the_same_nodes() {
    let site = Site::file();
    let [mut one, mut other] =
        ["one", "other"].map(|namespace| Fleet::new("ids", &site.url, namespace, 3));
    for _ in 0..50 {
        one.wait_for_more();
        other.wait_for_more();
    }
    assert!(repeats([one.finish(), other.finish()].concat()) > 0);
}

/// Kills the server in the middle of a stream of writes, none of which may be lost. Redis loses all.
fn crash_server(site: &Site) {
    let store = site.open();
    let done = AtomicBool::new(false);
    let key = format!("probe{}", now_ms());
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut acknowledged = None;
            while !done.load(SeqCst) {
                let Ok(record) = store.get("probes", &key) else {
                    thread::sleep(ms(20));
                    continue;
                };
                let version = record.as_ref().map(|record| record.version);
                assert!(
                    version >= acknowledged || site.kind == "redis",
                    "the server lost an acknowledged write"
                );
                acknowledged = store
                    .compare_and_set("probes", &key, record.as_ref(), "")
                    .ok()
                    .flatten()
                    .or(acknowledged);
            }
        });
        thread::sleep(ms(200));
        let crashed = Command::new(SERVERS).args(["crash", site.kind]).status();
        thread::sleep(ms(300));
        done.store(true, SeqCst);
        assert!(crashed.unwrap().success());
    });
}

fn nothing_repeats_under_faults(site: &Site) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let mut with_own_server = Command::new(SERVERS);
    with_own_server
        .arg("run")
        .arg(std::env::current_exe().unwrap())
        .env("RIMEID_TEST_START", site.kind);
    if site.kind != "file" && !is_alone_in(with_own_server) {
        return;
    }
    let wanted =
        std::env::var("RIMEID_TEST_FAULT_IDS").map_or(1_000_000, |count| count.parse().unwrap());
    let proxy = (site.kind != "file").then(|| site.proxy());
    let url = proxy.as_ref().map_or(&site.url, |(_, url)| url);
    // Five processes for three nodes, so that a free node is taken at once.
    let mut fleets = vec![Fleet::new("ids", url, &site.name, 5)];
    if site.kind != "redis" {
        fleets.push(Fleet::new("segment", url, &site.name, 3));
    }
    let random = &mut fastrand::Rng::with_seed(6);
    let mut rounds = 0;

    while rounds == 0 || fleets[0].count.load(SeqCst) < wanted {
        rounds += 1;
        for fault in ["step", "kill", "stop", "swallow", "step", "kill", "cut", "crash", "kill"] {
            fleets.iter_mut().for_each(|fleet| {
                fleet.wait_for_more();
                random.shuffle(&mut fleet.workers);
            });
            match (fault, &proxy) {
                ("step", _) => fleets[0]
                    .workers
                    .iter()
                    .for_each(|worker| worker.step_clock(random.f64() * 3.0 - 1.5)),
                ("kill", _) => fleets.iter_mut().for_each(|fleet| {
                    fleet.workers.drain(..2);
                    (0..2).for_each(|_| drop(fleet.add(-random.f64())));
                }),
                ("stop", _) => {
                    fleets.iter().for_each(|fleet| fleet.signal("-STOP", 2));
                    thread::sleep(ms(1200));
                    fleets.iter().for_each(|fleet| fleet.signal("-CONT", 2));
                }
                ("crash", Some(_)) => crash_server(site),
                (_, Some((proxy, _))) => {
                    let switch = if fault == "cut" { &proxy.cut } else { &proxy.swallow };
                    switch.store(true, SeqCst);
                    thread::sleep(ms(900));
                    switch.store(false, SeqCst);
                }
                (_, None) => {}
            }
            thread::sleep(ms(400));
        }
    }
    fleets.iter_mut().for_each(Fleet::wait_for_more);
    for (fleet, what) in fleets.into_iter().zip(["IDs", "segment values"]) {
        let runs = fleet.finish();
        println!(
            "{}: {} {what} in {} runs, over {rounds} rounds of faults",
            site.kind,
            total(&runs),
            runs.len()
        );
        assert_eq!(repeats(runs), 0);
    }
}
