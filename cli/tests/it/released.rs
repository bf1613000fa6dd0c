//! The released command and today's on one store, as during a rolling upgrade.
//!
//! `.ci/compatibility` builds the released command, and runs these tests.

use std::process::Command;

use crate::support::{stores::Site, *};

/// Two nodes with 16 IDs a tick. Every tick is filled, so two leases that overlap repeat an ID.
const FIELDS: &str = "time:41,node:1,seq:4";

macro_rules! on_stores {
    ($($store:ident: $site:expr;)*) => {$(
        #[test]
        #[ignore = "needs the released command and servers: .ci/compatibility"]
        fn $store() {
            let site = $site;
            leases_are_shared(&site);
            each_build_keeps_off_the_other_s_nodes(&site);
            if site.kind != "redis" {
                segments_are_shared(&site);
                the_release_keeps_off_a_reserved_node(&site);
            }
        }
    )*};
}

on_stores! {
    a_file_store_is_shared_with_the_release: Site::file();
    postgres_is_shared_with_the_release: Site::server("postgres");
    mysql_is_shared_with_the_release: Site::server("mysql");
    zookeeper_is_shared_with_the_release: Site::server("zookeeper");
    redis_is_shared_with_the_release: Site::server("redis");
    kubernetes_is_shared_with_the_release: Site::server("k8s");
}

fn command(turn: usize, site: &Site, args: &str) -> std::process::Output {
    prepared(turn, site, args).output().unwrap()
}

/// The released command if `turn` is even, and today's if it is odd.
fn prepared(turn: usize, site: &Site, args: &str) -> Command {
    let released = std::env::var("RIMEID_TEST_RELEASED").expect("the released command's path");
    let program = [&released, env!("CARGO_BIN_EXE_rimeid")][turn % 2];
    let mut command = Command::new(program);
    command
        .args(args.split_whitespace())
        .env_clear()
        .env("RIMEID_STORE", &site.url)
        // On Redis, every new namespace would begin with a quiet period.
        .env("RIMEID_NO_FENCE", (site.kind == "redis").to_string())
        .env("XDG_STATE_HOME", site.folder.path());
    command
}

/// The output of a run that must succeed.
fn run(turn: usize, site: &Site, args: &str) -> String {
    let ran = command(turn, site, args);
    assert!(ran.status.success(), "turn {turn}: {}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}

fn numbers(turn: usize, site: &Site, args: &str) -> Vec<u64> {
    run(turn, site, args).lines().map(|line| line.parse().unwrap()).collect()
}

fn leases_are_shared(site: &Site) {
    // Each version in turn is the one that sets the namespace up.
    for first in [0, 1] {
        let layout = OwnEpoch::new(FIELDS);
        let place = format!("--layout {} --namespace {}-{first}", *layout, site.name);
        let pinned = format!("new -n 200 --node 0 {place}");
        let in_turn: Vec<_> = (first..6).flat_map(|turn| numbers(turn, site, &pinned)).collect();
        assert_increasing(&in_turn);

        let at_once = on_threads(6, |turn| numbers(turn, site, &format!("new -n 3000 {place}")));
        assert!(at_once.iter().all(|ids| ids.len() == 3000));
        assert_distinct([in_turn, at_once.concat()].concat());

        let [old, new] = [0, 1].map(|turn| run(turn, site, &format!("nodes --json {place}")));
        assert_eq!((&old, old.matches("released").count()), (&new, 2));
    }
}

fn each_build_keeps_off_the_other_s_nodes(site: &Site) {
    let layout = OwnEpoch::new(FIELDS);
    let place = |name| format!("--layout {} --namespace {}-{name}", *layout, site.name);
    let new = |turn, name| numbers(turn, site, &format!("new -n 3000 {}", place(name)));
    let first = new(0, "old");
    let at_once = on_threads(2, |turn| new(turn, ["old", "new"][turn]));
    assert_distinct([first, at_once.concat()].concat());

    let intruder = command(0, site, &format!("new --node 0 {}", place("third")));
    assert!(String::from_utf8_lossy(&intruder.stderr).contains("belongs to other namespaces"));

    // The release reads and takes over an isolated lease.
    let isolated = format!("new -n 200 --node 0 --isolated {}", place("isolated"));
    let in_turn = [1, 0].map(|turn| numbers(turn, site, &isolated));
    assert_increasing(&in_turn.concat());
    assert!(run(0, site, "store").contains(&format!("{}-new", site.name)));
}

fn the_release_keeps_off_a_reserved_node(site: &Site) {
    let layout = OwnEpoch::new(FIELDS);
    let place = format!("--layout {} --namespace {}-reserved", *layout, site.name);
    let reserved = numbers(1, site, &format!("store reserve billing --node 0 {place}"));
    let ids = on_threads(3, |_| numbers(0, site, &format!("new -n 200 {place}"))).concat();
    let node = |&id: &u64| layout.decode(rimeid::Id::new(id)).unwrap().node();
    assert!(reserved == [0] && ids.len() == 600 && ids.iter().all(|id| node(id) == 1));
    let pinned = command(0, site, &format!("new --node 0 --claim-timeout 0s {place}"));
    assert!(String::from_utf8_lossy(&pinned.stderr).contains("node 0 is held"), "{pinned:?}");
    assert!(run(0, site, "store").contains("reserved:billing"));
}

fn segments_are_shared(site: &Site) {
    for first in [0, 1] {
        let take = format!("segment {}-{first} --create -n 50", site.name);
        let in_turn = (first..first + 4).flat_map(|turn| numbers(turn, site, &take));
        assert!(in_turn.eq(1..=200));

        let five_runs = |turn| [(); 5].map(|()| numbers(turn, site, &take)).concat();
        let mut at_once = on_threads(6, five_runs).concat();
        at_once.sort_unstable();
        assert!(at_once.into_iter().eq(201..=200 + 6 * 5 * 50));
    }
}

/// Each event makes today's build start a quiet period.
#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the released command and servers: .ci/compatibility"]
fn quiet_periods_are_shared_with_the_release() {
    use rimeid::store::Backend;

    for kind in ["postgres", "mariadb", "redis"] {
        let mut cluster = cluster::Cluster::new(kind);
        let layout = OwnEpoch::new(FIELDS);
        let site = Site { url: cluster.url.clone(), ..Site::file() };
        let new = format!(
            "new -n 200 --layout {} --horizon 2s --max-skew 500ms --rollback reject",
            *layout
        );
        let before = [0, 1].map(|turn| numbers(turn, &site, &new)).concat();
        if kind == "mariadb" {
            cluster.primary.dump()();
        } else {
            cluster.primary.kill();
            cluster.primary.start(&[]);
        }

        let fence = || cluster.store().get("_fence", "default").unwrap();
        let waits =
            |turn| !command(turn, &site, &format!("{new} --claim-timeout 0s")).status.success();
        assert!(waits(1));
        let first = fence();
        assert!(waits(0) && waits(1));
        let after = on_threads(4, |turn| numbers(turn, &site, &new)).concat();
        assert_eq!(fence(), first, "{kind}");
        assert_distinct([before, after].concat());
    }
}

/// The release keeps off the spares and waits as it always has, and neither build starts the other's quiet
/// period again.
#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the released command and servers: .ci/compatibility"]
fn a_store_with_spares_is_shared_with_the_release() {
    let mut cluster = cluster::Cluster::new("postgres");
    let layout = OwnEpoch::new("time:41,node:5,seq:4");
    let site = Site { url: cluster.url.clone(), ..Site::file() };
    let new =
        format!("new -n 200 --layout {} --horizon 18s --max-skew 500ms --rollback reject", *layout);
    let nodes = |turn| {
        let first = rimeid::Id::new(numbers(turn, &site, &new)[0]);
        layout.decode(first).unwrap().node()
    };
    nodes(1);
    let spares = cluster.store().namespace("default").unwrap().unwrap().spares;
    assert!(spares.len() == 4 && (0..40).all(|_| !spares.contains(&nodes(0))));
    assert!(run(1, &site, &format!("nodes --layout {}", *layout)).contains("(0 of 4 held)"));

    // Today's build sees that nothing was lost, and the release goes by that.
    cluster.primary.crash_a_backend();
    for turn in [1, 0] {
        run(turn, &site, &format!("{new} --claim-timeout 0s"));
    }

    cluster.fail_over(|| nodes(0));
    assert!(!command(0, &site, &format!("{new} --claim-timeout 0s")).status.success());
    let quiet_until_ms =
        || cluster.store().namespace("default").unwrap().unwrap().quiet_until_unix_ms;
    let first = quiet_until_ms();
    let is_spare = on_threads(4, |turn| spares.contains(&nodes(turn)));
    assert_eq!((is_spare, quiet_until_ms()), (vec![false, true, false, true], first));
}

/// Each build in turn holds a fixed node, with a lead over the clock, and is killed.
#[test]
#[ignore = "needs the released command and servers: .ci/compatibility"]
fn a_host_is_shared_with_the_release() {
    use std::{
        io::{BufRead, BufReader},
        process::Stdio,
    };

    for store in ["--no-store", "--horizon 4s"] {
        let layout = OwnEpoch::new(FIELDS);
        let sites = [Site::file(), Site::file()];
        let new = format!("new --layout {} --node 1 {store}", *layout);
        let mut all: Vec<u64> = Vec::new();
        for turn in 0..3 {
            let args = format!("{new} --borrow 1s -n 100000000");
            let mut holder = prepared(turn, &sites[turn % 2], &args);
            let mut holder = holder.stdout(Stdio::piped()).spawn().unwrap();
            let mut lines = BufReader::new(holder.stdout.take().unwrap()).lines();
            all.extend(
                lines.by_ref().take(10_000).map(|line| line.unwrap().parse::<u64>().unwrap()),
            );

            let rival = format!("new --layout {} --node 1 --no-store", *layout);
            let refusal = command(turn + 1, &sites[0], &rival).stderr;
            holder.kill().and(holder.wait()).unwrap();
            assert!(String::from_utf8_lossy(&refusal).contains("node 1 is in use by process"));
        }
        assert_eq!(all.len(), 30_000);
        assert_increasing(&all);
    }
}
