//! The time of one call, beside the peers and the floors.

use std::{
    hint::{black_box, spin_loop},
    thread::yield_now,
};

use rimeid::{Id, Layout};
use rimeid_benches::{
    contenders::*,
    race::{Race, VERSUS, assert_distinct},
    report, timing,
};

const SPINNING: &str = "ferroid atomic, spinning";
const YIELDING: &str = "ferroid atomic, yielding";

fn main() {
    let race = &mut Race::default();
    let mut rows = default_clock(race);
    rows.extend(one_thread(race));
    rows.extend(contended(race));
    rows.push(fill(race));
    report::table("speed", &VERSUS, &rows);
}

fn default_clock(race: &mut Race) -> Vec<Vec<String>> {
    let group = "bursts";
    race.bursts(group, "rimeid", rimeid(builder(Layout::DEFAULT)));
    race.bursts(group, "floor: counter read and CAS", counter_and_cas());
    race.bursts(group, "snowid", snowid());
    race.bursts(group, "snowflake_me", snowflake_me());
    race.bursts(group, "snowflaked", snowflaked());
    race.bursts(group, "textbook", textbook());
    ["snowid", "snowflake_me", "snowflaked", "textbook", "floor: counter read and CAS"]
        .map(|peer| race.versus("default, 1 thread", group, "rimeid", peer))
        .into()
}

fn one_thread(race: &mut Race) -> Vec<Vec<String>> {
    let group = "1 thread";
    race.alone(group, "ticker", rimeid(builder(ROOMY).ticker()));
    race.alone(group, "ferroid atomic", ferroid_atomic(spin_loop));
    race.alone(group, "floor: bare CAS", bare_cas());
    race.alone(group, "local", rimeid_local(builder(ROOMY).ticker()));
    race.alone(group, "ferroid basic", ferroid_basic());
    vec![
        race.versus("ticker, 1 thread", group, "ticker", "ferroid atomic"),
        race.versus("ticker, 1 thread", group, "ticker", "floor: bare CAS"),
        race.versus("`Local`, ticker, 1 thread", group, "local", "ferroid basic"),
    ]
}

fn contended(race: &mut Race) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for threads in [2, 8] {
        let group = &format!("{threads} threads");
        race.threads(group, "default", threads, rimeid(builder(ROOMY)));
        race.threads(group, "ticker", threads, rimeid(builder(ROOMY).ticker()));
        race.threads(group, "`Local`, ticker", threads, rimeid_local(builder(ROOMY).ticker()));
        race.threads(group, SPINNING, threads, ferroid_atomic(spin_loop));
        race.threads(group, YIELDING, threads, ferroid_atomic(yield_now));
        for ours in ["default", "ticker", "`Local`, ticker"] {
            let work = format!("{ours}, {group}");
            rows.extend([SPINNING, YIELDING].map(|peer| race.versus(&work, group, ours, peer)));
        }
    }
    rows
}

fn fill(race: &mut Race) -> Vec<String> {
    // Even 22 bits of seq would cap `fill`, so this layout has 30, and began yesterday.
    let now_ms = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let layout = rimeid::layout!("time:33,seq:30,epoch=0").with_epoch(now_ms - 86_400_000).unwrap();
    let ids = builder(layout).build().unwrap();
    let mut buffer = vec![Id::new(0); 2048];

    let batch = |_| {
        ids.fill(&mut buffer).unwrap();
        buffer.iter().map(|id| id.get()).collect::<Vec<_>>()
    };
    assert_distinct("fill", (0..200).flat_map(batch).collect());
    race.time("fill", "rimeid", |count| {
        timing::flat_out(&mut || ids.fill(black_box(&mut buffer)).unwrap(), count)
    });
    race.time("fill", "`slice::fill`", |count| {
        timing::flat_out(&mut || black_box(&mut buffer[..]).fill(black_box(Id::new(7))), count)
    });
    race.versus("`fill`, 2,048 IDs", "fill", "rimeid", "`slice::fill`")
}
