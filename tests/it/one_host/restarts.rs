//! A node's next holder starts above the last one's IDs, whatever the clock has done.

use std::{fs, sync::atomic::Ordering::SeqCst};

use super::{
    FIELDS,
    process::{Fast, Process},
};
use crate::support::{stores::Site, *};
use rimeid::Generator;

const YEAR_MS: i64 = 365 * 86_400_000;

#[test]
fn a_lease_that_renews_during_a_rollback_keeps_its_lead_in_the_mark() {
    let layout = OwnEpoch::new(FIELDS);
    let site = Site::file();
    let settings = format!("STORE={} NODE=0 HORIZON=300ms", site.url);
    let mut first = Process::start(&layout, 5000, &settings).unwrap();
    let all = [first.ids(5000, 100), first.ids(0, 500 * 16)].concat();
    first.end(true);
    assert!(Process::start(&layout, 0, "NODE=0").unwrap().ids(0, 1)[0] > all[all.len() - 1]);
}

#[test]
fn a_restart_starts_above_the_last_id_after_the_clock_went_back() {
    for is_killed in [false, true] {
        // The clock goes back between the two processes, and then while the first is running.
        for later_ms in [9000, 0] {
            let layout = OwnEpoch::new(FIELDS);
            let mut first = Process::start(&layout, 9000, "NODE=1").unwrap();
            let mut all = [first.ids(9000, 100), first.ids(later_ms, 1000)].concat();
            first.end(is_killed);

            let error = Process::start(&layout, 0, "NODE=1 ROLLBACK=reject").err().unwrap();
            assert!(
                error.contains("ahead of the clock (the rollback policy allows 0 ms)"),
                "{error}"
            );
            all.extend(Process::start(&layout, 0, "NODE=1").unwrap().ids(0, 100));
            assert_increasing(&all);
        }
    }
}

#[test]
fn a_restart_starts_above_a_borrowed_lead() {
    for (is_killed, next) in [(false, "NODE=1"), (true, "NODE=1"), (true, "NODE=1 BORROW=3s")] {
        let layout = OwnEpoch::new(FIELDS);
        let mut first = Process::start(&layout, 0, "NODE=1 BORROW=3s").unwrap();
        let mut all = first.ids(0, 2900 * 16);
        first.end(is_killed);
        all.extend(Process::start(&layout, 0, next).unwrap().ids(0, 100));
        assert_increasing(&all);
    }
}

#[test]
fn a_lead_that_would_block_the_node_after_a_crash_is_refused() {
    let error = Process::start(&OwnEpoch::new(FIELDS), 0, "NODE=1 BORROW=25h").err().unwrap();
    assert!(error.contains("can borrow at most a day"), "{error}");
}

#[test]
fn after_a_clock_that_was_far_ahead_the_error_has_the_remedy() {
    let layout = OwnEpoch::new(FIELDS);
    Process::start(&layout, YEAR_MS, "NODE=1").unwrap().ids(YEAR_MS, 1);
    let error = Process::start(&layout, 0, "NODE=1").err().unwrap();
    for file in error.split_once(", remove ").unwrap().1.split(' ') {
        fs::remove_file(file).unwrap();
    }
    Process::start(&layout, 0, "NODE=1").unwrap();
}

#[test]
fn a_step_just_before_a_kill_repeats_nothing() {
    // The clock's offset while the last IDs are made, and afterwards.
    on_threads(4, |case| {
        let [during_ms, after_ms] = [[90, 0], [0, -8], [1000, 0], [4000, 0]][case];
        let layout = OwnEpoch::new(FIELDS);
        let mut first = Process::start(&layout, 0, "NODE=1").unwrap();
        let mut all = [first.ids(0, 16), first.ids(during_ms, 100)].concat();
        first.end(true);
        let clock = Fast::default();
        clock.0.store(after_ms, SeqCst);
        let ids = Generator::builder(*layout).node(1).clock(clock).build().unwrap();
        all.extend(batch(&ids, 100));
        assert_increasing(&all);
    });
}

#[test]
fn a_step_just_before_a_lease_is_killed_repeats_nothing() {
    on_threads(2, |case| {
        let layout = OwnEpoch::new(FIELDS);
        let sites = [Site::file(), Site::file()];
        let settings = format!("STORE={} NODE=0", sites[0].url);
        let mut first = Process::start(&layout, 0, &settings).unwrap();
        let mut all = first.ids(1000, 100);
        first.end(true);
        let fixed = Generator::builder(*layout).node(0);
        let successor = [fixed.clone(), fixed.store(&sites[1].url)][case].clone();
        all.extend(batch(&successor.build().unwrap(), 100));
        assert_increasing(&all);
    });
}

#[test]
fn after_a_kill_the_next_holder_waits_and_its_ids_carry_the_true_time() {
    let layout = OwnEpoch::new(FIELDS);
    Process::start(&layout, 0, "NODE=1").unwrap().end(true);
    let id = Generator::new(*layout, 1).unwrap().next_id().unwrap();
    assert!(layout.decode(id).unwrap().unix_ms() <= now_ms());
}

#[test]
fn a_generator_that_is_never_dropped_leaves_an_exact_mark_at_the_exit() {
    let layout = OwnEpoch::new(FIELDS);
    let mut first = Process::start(&layout, 0, "NODE=1").unwrap();
    let last_ms = layout.decode(first.ids(0, 1)[0]).unwrap().unix_ms();
    first.end(false);
    let marks = layout.marks();
    assert!(!marks.is_empty());
    assert!(marks.iter().all(|it| it.contains(&format!(" last={last_ms} sum="))), "{marks:?}");
}

#[test]
fn a_mark_that_a_wrong_clock_has_moved_comes_back_if_no_id_was_made() {
    let layout = OwnEpoch::new(FIELDS);
    let clock = Fast::default();
    let ids = Generator::builder(*layout).node(1).clock(clock.clone()).build().unwrap();
    let first = ids.next_id().unwrap();
    let is_far_ahead = |mark: &String| {
        let last_ms = mark.split(' ').find_map(|field| field.strip_prefix("last="));
        last_ms.is_some_and(|it| it.parse::<u64>().unwrap() > now_ms() + 60_000)
    };
    clock.0.store(YEAR_MS, SeqCst);
    eventually("a mark far ahead", || layout.marks().iter().all(is_far_ahead).then_some(()));
    clock.0.store(0, SeqCst);
    eventually("a nearer one", || (!layout.marks().iter().any(is_far_ahead)).then_some(()));
    assert!(ids.next_id().unwrap() > first);
}

#[test]
fn a_generator_that_is_built_for_each_request_goes_on_in_its_tick() {
    let layout = OwnEpoch::new("time:41,node:1,seq:12,tick=1s");
    let build = || Generator::new(*layout, 1).unwrap();
    (0..50).for_each(|_| build().close().unwrap());
    let ids: Vec<_> = (0..50).map(|_| build().next_id().unwrap()).collect();
    assert_increasing(&ids);
    assert!(ids.windows(2).any(|pair| pair[1].get() == pair[0].get() + 1));
}

#[test]
fn a_layout_is_served_in_its_last_seconds() {
    // It ends 2 s from now, which is before its mark does.
    let layout = OwnEpoch::at("time:12,node:1,seq:4", now_ms() - 2048);
    let ids = Generator::builder(*layout).node(1).clock(rimeid::SystemClock).build().unwrap();
    let outcome = ids.next_id().map_err(|error| error.kind());
    assert!(matches!(outcome, Ok(_) | Err(rimeid::ErrorKind::ClockOutOfRange)), "{outcome:?}");
}
