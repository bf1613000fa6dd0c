//! A record that cannot be read stops whatever depends on it.

use std::{fs, sync::atomic::Ordering::SeqCst};

use crate::support::{
    stores::{Site, assert_quiet, overwrite, switched},
    *,
};
use rimeid::{Builder, ErrorKind, Generator, Layout, ManualClock, Segment, Store};

fn leased(store: &Store, namespace: &str) -> Builder {
    Generator::builder(Layout::JS)
        .store(store)
        .namespace(namespace)
        .claim_timeout(ms(0))
        .clock(ManualClock::new(now_ms()))
}

#[track_caller]
fn assert_damaged<T: std::fmt::Debug>(outcome: Result<T, rimeid::Error>, record: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::BadRecord && error.to_string().contains(record), "{error}");
}

#[test]
fn a_damaged_record_of_a_quiet_period_stops_claims_until_it_is_reset() {
    let site = Site::file();
    let store = site.open();
    let holder = leased(&store, "default").build().unwrap();
    overwrite(&store, "_store", "quiet", "damaged");
    assert_damaged(leased(&store, "default").build(), "quiet");
    assert_damaged(leased(&store, "default").reserve("billing"), "quiet");
    assert_damaged(store.set_nodes("default", 0..=31), "quiet");
    assert!(holder.next_id().is_ok() && store.namespaces().unwrap().len() == 1);
    store.reset_fence().unwrap();
    assert_quiet(&leased(&store, "default"));
}

#[test]
fn another_namespace_s_damaged_fence_record_stops_what_needs_its_quiet_period() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    for name in ["ours", "theirs"] {
        leased(&store, name).build().unwrap();
    }
    overwrite(&store, "_fence", "theirs", "damaged");
    leased(&store, "ours").build().unwrap();
    switches.incarnation.store(2, SeqCst);
    assert_damaged(leased(&store, "ours").reserve("billing"), "theirs");
    assert_damaged(leased(&store, "ours").build(), "theirs");
}

#[test]
fn another_namespace_s_damaged_terms_stop_claims_only_if_its_nodes_have_no_owner() {
    let site = Site::file();
    let store = site.open();
    let _theirs = leased(&store, "theirs").node(0).build().unwrap();
    overwrite(&store, "theirs", "terms", "damaged");
    leased(&store, "ours").node(1).build().unwrap();
    fs::remove_dir_all(site.folder.path().join("store/ns-_owners")).unwrap();
    assert_damaged(leased(&store, "ours").node(0).build(), "theirs");
}

#[test]
fn a_generator_whose_terms_are_damaged_claims_no_other_node() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let store = site.open();
    let builder = leased(&store, "default").horizon(ms(100));
    let ids = builder.clone().clock(clock.clone()).build().unwrap();
    let successor = builder.clock(ManualClock::new(T0 + 1000)).node(ids.status().node);
    let _successor = successor.build().unwrap();
    overwrite(&store, "default", "terms", "damaged");
    clock.set(T0 + 1000);
    assert_damaged(eventually("a failure", || ids.status().store_error.map(Err::<(), _>)), "terms");
}

#[test]
fn a_warning_that_a_store_gives_later_reaches_each_handler_once() {
    let site = Site::file();
    let events = Events::default();
    let store = site.open();
    let ids = leased(&store, "default").horizon(ms(100)).node(0).on_event(events.handler());
    let ids = ids.build().unwrap();
    let segment = Segment::builder(&store, "key").create(1).max_step(10).on_event(events.handler());
    let segment = segment.build().unwrap();
    let told = || events.texts().iter().filter(|text| text.contains("is damaged")).count();
    for (node, expected) in [("5", 2), ("6", 4)] {
        overwrite(&store, "default", node, "damaged");
        store.leases("default").unwrap();
        eventually("the warnings", || {
            (segment.next_id().is_ok() && told() >= expected).then_some(())
        });
    }
    segment.fill(&mut [0; 100]).unwrap();
    ids.close().unwrap();
    assert_eq!(told(), 4);
}
