//! IDs for old rows.

use std::{fs, sync::atomic::Ordering::SeqCst, time::UNIX_EPOCH};

use rimeid::{Backfill, Builder, ErrorKind, Generator, Id, Layout, ManualClock, Store};

use crate::support::{
    stores::{Site, assert_quiet, load, switched},
    *,
};

/// Two nodes, and 128 IDs a tick, of which one pass takes 8.
const LAYOUT: Layout = rimeid::layout!("time:41,node:1,seq:7,epoch=1577836800000");

fn on(store: &Store) -> Builder {
    Generator::builder(LAYOUT).store(store)
}

fn time(id: Id) -> u64 {
    LAYOUT.decode(id).unwrap().unix_ms()
}

#[track_caller]
fn refused(backfill: &Backfill, unix_ms: u64, why: &str) {
    let error = backfill.ids_for(&[unix_ms]).unwrap_err().to_string();
    assert!(error.contains(why), "{error}");
}

#[test]
fn a_run_that_is_stopped_after_each_batch_gives_what_one_call_gives() {
    let times: Vec<_> = (0..300).map(|row| T0 + row / 3).chain([T0 + 5000; 20]).collect();
    let in_steps = Site::file();
    let at_once = Site::file();
    let open = |site: &Site| on(&site.open()).node(1).backfill("orders").unwrap();
    let ids = times.chunks(7).flat_map(|batch| open(&in_steps).ids_for(batch).unwrap());
    let ids = Vec::from_iter(ids);
    assert_eq!(ids, open(&at_once).ids_for(&times).unwrap());
    assert_increasing(&ids);
    let spilled = [vec![T0 + 5000; 8], vec![T0 + 5001; 8], vec![T0 + 5002; 4]].concat();
    assert!(ids.into_iter().map(time).eq(times[..300].iter().copied().chain(spilled)));
}

#[test]
fn rows_out_of_order_and_second_runs_get_new_ids_until_it_refuses() {
    for seed in 0..5 {
        let site = Site::file();
        let mut random = fastrand::Rng::with_seed(seed);
        let mut all = vec![];
        let backfill = on(&site.open()).backfill("orders").unwrap();
        let error = loop {
            let start = T0 + random.u64(..6);
            let times = Vec::from_iter((0..random.u64(..24)).map(|_| start + random.u64(..4)));
            match backfill.ids_for(&times) {
                Ok(ids) => {
                    let is_near = |(&id, &asked)| (asked..asked + 200).contains(&time(id));
                    assert!(ids.len() == times.len() && ids.iter().zip(&times).all(is_near));
                    all.extend(ids);
                }
                Err(error) => break error,
            }
        };
        assert!(error.to_string().contains("seqs are used up") && all.len() > 100, "{error}");
        all.extend(on(&site.open()).backfill("again").unwrap().ids_for(&[T0; 50]).unwrap());
        assert_distinct(all);
    }
}

#[test]
fn runs_at_once_and_lost_replies_repeat_nothing() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    let backfill = on(&store).backfill("orders").unwrap();
    switches.lost_replies.store(1, SeqCst);
    assert_eq!(backfill.ids_for(&[T0]).unwrap_err().kind(), ErrorKind::Store);
    let run = |_| [0, 1, 2, 3].map(|step| backfill.ids_for(&[T0 + step; 2]).unwrap()).concat();
    assert_distinct(on_threads(4, run).concat());
}

#[test]
fn a_time_that_is_not_the_node_s_own_is_refused() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let store = site.open();
    on(&store).node(0).clock(clock).build().unwrap().next_id().unwrap();

    let on_unused = on(&store).backfill("first").unwrap();
    assert_eq!(on_unused.node(), 1);
    refused(&on_unused, 1_700_000_000, "epoch");
    refused(&on_unused, u64::MAX, "end");
    let since_ms = on(&store).reserve("first").unwrap().since_unix_ms;
    refused(&on_unused, since_ms + 1, "when the node was reserved");
    assert!(on_unused.ids_for(&[since_ms; 9]).is_err());
    assert_eq!(time(on_unused.ids_for(&[since_ms]).unwrap()[0]), since_ms);

    let on_used = on(&store).backfill("second").unwrap();
    refused(&on_used, T0, "node 0 has been in use until");
    assert_eq!(time(on_used.ids_for(&[T0 + 1]).unwrap()[0]), T0 + 1);
}

#[test]
fn a_node_that_another_namespace_gave_up_keeps_its_past() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let store = site.open();
    on(&store).namespace("old").node(0).clock(clock).build().unwrap().next_id().unwrap();
    store.set_nodes("old", 1..=1).unwrap();
    assert!(on(&store).backfill("first").unwrap().ids_for(&[T0]).is_ok());
    refused(&on(&store).backfill("second").unwrap(), T0, "node 0 has been in use until");
}

#[test]
fn after_a_fail_over_it_refuses_since_its_record_may_have_gone_back() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let backfill = on(&store).backfill("orders").unwrap();
    assert!(backfill.ids_for(&[T0]).is_ok());
    for incarnation in [2, 1] {
        switches.incarnation.store(incarnation, SeqCst);
        refused(&backfill, T0, "may have lost writes");
        refused(&on(&store).backfill("orders").unwrap(), T0, "may have lost writes");
    }
}

#[test]
fn a_reservation_of_format_1_opens() {
    let site = Site::file();
    let store = site.open();
    load(&store, include_str!("../fixtures/reserved-1/records.tsv"));
    assert_eq!(store.leases("default").unwrap()[0].reservation(), Some("orders"));
    let ids = on(&store).backfill("orders").unwrap().ids_for(&[T0 + 1, T0]).unwrap();
    assert_eq!(ids, [T0 + 1, T0].map(|unix_ms| LAYOUT.compose(unix_ms, 1, 3).unwrap()));
}

#[test]
fn after_a_fail_over_only_the_times_of_leases_that_may_be_lost_are_refused() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    let builder = Generator::builder(Layout::JS).store(&store).nodes(0..=1).isolated();
    let at = |unix_ms| {
        *switches.clock.lock().unwrap() = Some(UNIX_EPOCH + ms(unix_ms));
        builder.clone().clock(ManualClock::new(unix_ms))
    };
    let [first_use, failure] = [9, 3].map(|hours| now_ms() - hours * 3_600_000);
    switches.incarnation.store(1, SeqCst);
    for unix_ms in [first_use, failure - 1000] {
        at(unix_ms).node(0).build().unwrap().next_id().unwrap();
    }
    at(failure).node(1).build().unwrap().next_id().unwrap();
    fs::remove_file(site.folder.path().join("store/ns-default/key-1")).unwrap();
    switches.incarnation.store(2, SeqCst);
    assert_quiet(&at(failure + 5000));

    *switches.clock.lock().unwrap() = None;
    let backfill = builder.node(1).backfill("old-rows").unwrap();
    let error = backfill.ids_for(&[failure]).unwrap_err();
    assert!(error.kind() == ErrorKind::OutOfRange && error.to_string().contains("lost"), "{error}");
    backfill.ids_for(&[T0, first_use, failure - 600_000, failure + 600_000]).unwrap();
}

#[test]
fn an_isolated_run_does_not_hide_the_past_of_a_node_that_was_given_up() {
    let site = Site::file();
    let builder = Generator::builder(Layout::JS).store(&site.url).node(1);
    let theirs = builder.clone().namespace("theirs").nodes(0..=1);
    theirs.clone().clock(ManualClock::new(T0)).build().unwrap().next_id().unwrap();
    drop(theirs.isolated().clock(ManualClock::new(T0 + 1000)).build().unwrap());
    site.open().set_nodes("theirs", 0..=0).unwrap();
    let error = builder.backfill("old-rows").unwrap().ids_for(&[T0]).unwrap_err();
    assert!(error.to_string().contains("is too early"), "{error}");
}
