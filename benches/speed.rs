//! The time of one call, beside the peers and the floors.

use std::{
    cell::RefCell,
    hint::{black_box, spin_loop},
    thread::{available_parallelism, yield_now},
};

use rimeid::{Id, Layout};
use rimeid_benches::{
    chart,
    contenders::*,
    race::{Race, Results, VERSUS, assert_distinct},
    report, timing,
};

const SPINNING: &str = "ferroid, spinning";
const YIELDING: &str = "ferroid, yielding";
const CACHED: &str = "ferroid, `CachedClock`";
const DIRECT: &str = "ferroid, `DirectClock`";
const COUNTER_FLOOR: &str = "floor: counter read and CAS";
const READ_FLOOR: &str = "floor: counter read";
const FAST_UUID: &str = "fast-uuid-v7";
const PER_THREAD: &str = "`per_thread`";
const PER_THREAD_TICKER: &str = "`per_thread`, ticker";
const LOCAL: &str = "`Local`, ticker";
const BURSTS: &str = "1 thread, in bursts";
const ALONE: &str = "1 thread";

fn main() {
    let one = one_thread();
    let many = contended();
    let mut rows = Vec::from(
        [DIRECT, "snowid", "snowflake_me", "snowflaked", "textbook", COUNTER_FLOOR]
            .map(|peer| one.versus("default, 1 thread", BURSTS, "fixed node", peer)),
    );
    rows.extend([
        one.versus("leased node, 1 thread", BURSTS, "leased", "fixed node"),
        one.versus("`OrderId::generate()`, 1 thread", BURSTS, "global", "fixed node"),
        one.versus("ticker, 1 thread", ALONE, "ticker", CACHED),
        one.versus("ticker, 1 thread", ALONE, "ticker", "floor: bare CAS"),
        one.versus("`Local`, ticker, 1 thread", ALONE, "local", "ferroid basic"),
    ]);
    let cores = &format!("{} threads", cores());
    let crowd = &format!("{} threads", thread_counts().last().unwrap());
    rows.push(many.versus(&format!("default, {cores}"), cores, "default", DIRECT));
    for (ours, group) in [("default", cores), ("ticker", cores), ("ticker", crowd), (LOCAL, cores)]
    {
        rows.extend(
            [SPINNING, YIELDING]
                .map(|peer| many.versus(&format!("{ours}, {group}"), group, ours, peer)),
        );
    }
    rows.push(fill().versus("`fill`, 2,048 IDs", "fill", "rimeid", "`slice::fill`"));
    report::table("speed", &VERSUS, &rows);

    let mut rows = Vec::new();
    for (ours, on_one, on_many) in [
        (PER_THREAD, &[FAST_UUID, READ_FLOOR][..], &[FAST_UUID, READ_FLOOR][..]),
        (PER_THREAD_TICKER, &[CACHED], &[YIELDING]),
    ] {
        for (results, group, peers) in
            [(&one, ALONE, on_one), (&many, cores, on_many), (&many, crowd, on_many)]
        {
            let work = format!("{ours}, {group}");
            rows.extend(peers.iter().map(|peer| results.versus(&work, group, ours, peer)));
        }
    }
    report::table("per-thread", &VERSUS, &rows);

    let names = ["default", "ticker", PER_THREAD, PER_THREAD_TICKER, SPINNING, YIELDING, FAST_UUID];
    let row = |threads: u64| {
        let rate = |name| format!("{:.0}", 1000.0 / many.ns(&format!("{threads} threads"), name));
        [threads.to_string()].into_iter().chain(names.map(rate)).collect()
    };
    let rows: Vec<_> = thread_counts().into_iter().map(row).collect();
    report::table("threads", &[&["Threads"][..], &names].concat(), &rows);

    let mut bars = [
        ("rimeid Local, ticker", one.ns(ALONE, "local")),
        ("ferroid basic (one thread only)", one.ns(ALONE, "ferroid basic")),
        ("rimeid per_thread, ticker", one.ns(ALONE, PER_THREAD_TICKER)),
        ("rimeid, ticker", one.ns(ALONE, "ticker")),
        ("ferroid, CachedClock (ticker)", one.ns(ALONE, CACHED)),
        ("rimeid", one.ns(BURSTS, "fixed node")),
        ("fast-uuid-v7 (128 bits)", one.ns(ALONE, FAST_UUID)),
        ("ferroid, DirectClock", one.ns(BURSTS, DIRECT)),
        ("snowid", one.ns(BURSTS, "snowid")),
        ("snowflaked", one.ns(BURSTS, "snowflaked")),
        ("snowflake_me", one.ns(BURSTS, "snowflake_me")),
        ("mutex and system clock", one.ns(BURSTS, "textbook")),
    ];
    bars.sort_by(|a, b| a.1.total_cmp(&b.1));
    chart::bars("speed", "Time for one ID on one thread", "nanoseconds (less is better)", &bars);
}

fn one_thread() -> Results {
    let folder = tempfile::tempdir().unwrap();
    let mut race = Race::default();
    let store = format!("file:{}", folder.path().display());
    race.bursts(BURSTS, "leased", rimeid(builder(Layout::DEFAULT).node(1).store(store)));
    race.bursts(BURSTS, "fixed node", rimeid(builder(Layout::DEFAULT)));
    rimeid::define_id!(OrderId, prefix = "ord");
    rimeid::global::install(builder(Layout::DEFAULT).build().unwrap()).unwrap();
    race.bursts(BURSTS, "global", || OrderId::generate().unwrap().get());
    race.bursts(BURSTS, COUNTER_FLOOR, counter_and_cas());
    race.bursts(BURSTS, DIRECT, ferroid_direct());
    race.bursts(BURSTS, "snowid", snowid());
    race.bursts(BURSTS, "snowflake_me", snowflake_me());
    race.bursts(BURSTS, "snowflaked", snowflaked());
    race.bursts(BURSTS, "textbook", textbook());
    race.alone(ALONE, CACHED, ferroid_atomic(spin_loop));
    race.alone(ALONE, "ticker", rimeid(builder(ROOMY).ticker()));
    race.alone(ALONE, "floor: bare CAS", bare_cas());
    race.alone(ALONE, "local", rimeid_local(builder(ROOMY).ticker()));
    race.alone(ALONE, "ferroid basic", ferroid_basic());
    race.alone(ALONE, PER_THREAD_TICKER, rimeid(builder(ROOMY).per_thread().ticker()));
    race.alone(ALONE, PER_THREAD, rimeid(builder(ROOMY).per_thread()));
    race.alone(ALONE, FAST_UUID, fast_uuid());
    race.alone(ALONE, READ_FLOOR, bare_counter());
    race.run()
}

/// How many cores this process may use, but no fewer than can contend.
fn cores() -> u64 {
    available_parallelism().map_or(2, |cores| cores.get().max(2) as u64)
}

/// 1, 2, 4 and so on, then one thread for each core, and then four.
fn thread_counts() -> Vec<u64> {
    let fewer = (0..).map(|power| 1 << power).take_while(|&threads| threads < cores());
    fewer.chain([cores(), 4 * cores()]).collect()
}

fn contended() -> Results {
    let mut race = Race::default();
    let group = &format!("{} threads", cores());
    race.threads(group, DIRECT, cores(), ferroid_direct());
    race.threads(group, LOCAL, cores(), rimeid_local(builder(ROOMY).ticker()));
    for threads in thread_counts() {
        let group = &format!("{threads} threads");
        race.threads(group, "default", threads, rimeid(builder(ROOMY)));
        race.threads(group, SPINNING, threads, ferroid_atomic(spin_loop));
        race.threads(group, "ticker", threads, rimeid(builder(ROOMY).ticker()));
        race.threads(group, YIELDING, threads, ferroid_atomic(yield_now));
        race.threads(
            group,
            PER_THREAD_TICKER,
            threads,
            rimeid(builder(ROOMY).per_thread().ticker()),
        );
        race.threads(group, PER_THREAD, threads, rimeid(builder(ROOMY).per_thread()));
        race.threads(group, FAST_UUID, threads, fast_uuid());
        // Two threads can read the same count, so these are not checked for repeats.
        let floor = bare_counter();
        race.time(group, READ_FLOOR, move |count| timing::contended(&floor, threads, count));
    }
    race.run()
}

fn fill() -> Results {
    // Even 22 bits of seq would cap `fill`, so this layout has 30, and began yesterday.
    let now_ms = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let layout = rimeid::layout!("time:33,seq:30,epoch=0").with_epoch(now_ms - 86_400_000).unwrap();
    let ids = builder(layout).build().unwrap();
    let buffer = RefCell::new(vec![Id::new(0); 2048]);
    let batch = |_| {
        ids.fill(&mut buffer.borrow_mut()).unwrap();
        buffer.borrow().iter().map(|id| id.get()).collect::<Vec<_>>()
    };
    assert_distinct("fill", (0..200).flat_map(batch).collect());

    let mut race = Race::default();
    race.time("fill", "rimeid", |count| {
        let buffer = &mut buffer.borrow_mut()[..];
        timing::flat_out(&mut || ids.fill(black_box(buffer)).unwrap(), count)
    });
    race.time("fill", "`slice::fill`", |count| {
        let buffer = &mut buffer.borrow_mut()[..];
        timing::flat_out(&mut || black_box(&mut *buffer).fill(black_box(Id::new(7))), count)
    });
    race.run()
}
