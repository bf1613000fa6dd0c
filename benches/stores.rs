//! Segments and claims, on real servers.

use std::{
    env, thread,
    time::{Duration, Instant},
};

use rimeid::{Generator, Layout, Segment, Store};
use rimeid_benches::{
    contenders::bare_fetch_add,
    race::{Race, VERSUS},
    report,
};

fn url(name: &str) -> String {
    env::var(format!("RIMEID_TEST_{name}")).expect("run this with scripts/benchmarks stores")
}

fn server(name: &str) -> Store {
    Store::open(&url(name)).unwrap()
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let stores = [
        ("PostgreSQL", server("POSTGRES")),
        ("MariaDB", server("MYSQL")),
        ("ZooKeeper", server("ZOOKEEPER")),
        ("Kubernetes", server("K8S")),
        ("Redis", server("REDIS")),
        ("file", Store::open(&format!("file:{}", folder.path().display())).unwrap()),
    ];
    segments(&stores[..2]);
    let rows = stores.map(|(name, store)| {
        let waits =
            if name == "Redis" { "No segments".to_owned() } else { steady_shortages(&store) };
        [vec![name.to_owned()], claims(&store), vec![waits]].concat()
    });
    let head = [
        "Store",
        "Claim with 100 held, ms",
        "With 250",
        "With 500",
        "With 1,000",
        "Segment calls that waited",
    ];
    report::table("stores", &head, &rows);
}

fn segments(stores: &[(&str, Store)]) {
    let groups = [(1, "segment, 1 thread"), (2, "segment, 2 threads")];
    let mut race = Race::default();
    for (threads, group) in groups {
        race.threads(group, "`fetch_add`", threads, bare_fetch_add());
        for (name, store) in stores {
            let segment = Segment::builder(store, "speed").create(1).build().unwrap();
            race.threads(group, name, threads, move || segment.next_id().unwrap());
        }
    }
    let results = race.run();
    let mut rows = Vec::new();
    for (_, group) in groups {
        rows.extend(stores.iter().map(|(name, _)| {
            results.versus(&format!("{group}, {name}"), group, name, "`fetch_add`")
        }));
    }
    report::table("segments", &VERSUS, &rows);
}

/// The median time of the last 25 claims, as the namespace fills up.
fn claims(store: &Store) -> Vec<String> {
    // On Redis the first claim waits for about a horizon after the server's start.
    let builder = Generator::builder(Layout::DEFAULT).store(store);
    let claim = |_| {
        let start = Instant::now();
        (builder.clone().build().unwrap(), start.elapsed())
    };
    let (_held, mut times): (Vec<_>, Vec<_>) = (0..1000).map(claim).unzip();
    let median =
        |count: usize| times[count - 25..count].select_nth_unstable(12).1.as_secs_f64() * 1000.0;
    [100, 250, 500, 1000].map(median).map(|ms| format!("{ms:.1}")).into()
}

/// At a million values a second, after a second of warm-up.
fn steady_shortages(store: &Store) -> String {
    let segment = Segment::builder(store, "steady").create(1).build().unwrap();
    let run = |seconds: u64| {
        let start = Instant::now();
        for ms in 1..=1000 * seconds {
            (0..1000).for_each(|_| _ = segment.next_id().unwrap());
            thread::sleep(Duration::from_millis(ms).saturating_sub(start.elapsed()));
        }
        segment.status().shortages
    };
    let warm = run(1);
    format!("{} of 5 million", run(5) - warm)
}
