//! The namespaces of one store do not repeat each other's IDs, and two stores seldom do.
//!
//! The clocks are manual, so that the host's guard plays no part, as between two machines.

use std::{collections::HashSet, process::Command};

use crate::support::{
    stores::{Site, load, switched},
    *,
};
use rimeid::{Builder, ErrorKind, Generator, Layout, ManualClock, store::Backend};

const TWO_NODES: Layout = rimeid::layout!("time:41,node:1,seq:4,epoch=1577836800000");

fn leased(site: &Site, layout: Layout, namespace: &str) -> Builder {
    Generator::builder(layout).store(&site.url).namespace(namespace).clock(ManualClock::new(T0))
}

#[track_caller]
fn assert_owned(builder: Builder, owner: &str) {
    let error = builder.build().unwrap_err();
    let message = error.to_string();
    assert!(message.contains(&format!("other namespaces, such as {owner:?}")), "{message}");
    assert!(error.kind() == ErrorKind::NoFreeNode && message.contains(".isolated()"));
}

#[test]
fn two_namespaces_never_get_the_same_node() {
    let site = Site::file();
    let mut all = Vec::new();
    // A node stays its namespace's while nobody holds it.
    for name in ["orders", "refunds"].repeat(10) {
        all.extend(batch(&leased(&site, TWO_NODES, name).build().unwrap(), 40));
    }
    assert_distinct(all);
    assert_eq!(
        leased(&site, TWO_NODES, "third").build().unwrap_err().kind(),
        ErrorKind::NoFreeNode
    );
}

#[test]
fn an_isolated_namespace_neither_owns_nodes_nor_heeds_owners() {
    let site = Site::file();
    let on_node_1 = |name| leased(&site, TWO_NODES, name).node(1);
    let all = [on_node_1("before").isolated(), on_node_1("owner"), on_node_1("after").isolated()];
    let _held = all.map(|builder| builder.build().unwrap());
    assert_owned(on_node_1("other"), "owner");
    let error = on_node_1("after").isolated().claim_timeout(ms(0)).build().unwrap_err();
    assert!(error.to_string().starts_with("node 1 is held in namespace"), "{error}");
}

#[test]
fn layouts_that_can_make_the_same_ids_are_kept_apart_and_others_are_not() {
    let site = Site::file();
    let layout = |fields| Layout::parse(&format!("{fields},epoch=1577836800000")).unwrap();
    leased(&site, layout("time:41,node:2,seq:4"), "narrow").node(2).build().unwrap();
    // Node 1 here has the bits of nodes 2 and 3 there.
    let wide = leased(&site, layout("time:41,node:1,seq:5"), "wide");
    assert_owned(wide.clone().node(1), "narrow");
    assert_eq!(wide.build().unwrap().status().node, 0);
    assert_owned(leased(&site, layout("time:42,node:2,seq:4"), "longer").node(2), "narrow");

    let later = layout("time:41,node:2,seq:4").with_epoch(T0 - 1000).unwrap();
    leased(&site, later, "later").node(2).build().unwrap();
}

#[test]
fn of_two_layouts_that_race_for_the_same_bits_at_most_one_wins() {
    let site = Site::file();
    let layout = |fields| Layout::parse(&format!("{fields},epoch=0")).unwrap();
    let (store, switches) = switched(&site, ms(5000));
    let narrow = leased(&site, layout("time:41,node:2,seq:4"), "narrow").store(store);
    narrow.clone().node(0).build().unwrap();
    // The rival does all of its claim between our reading of the owners and our first write.
    let wide = leased(&site, layout("time:41,node:1,seq:5"), "wide").node(1);
    *switches.before_write.lock().unwrap() = Some(Box::new(|| drop(wide.build().unwrap())));
    assert_owned(narrow.node(2), "wide");
}

#[test]
fn a_lease_of_a_build_without_owners_counts_as_ownership() {
    let site = Site::file();
    leased(&site, TWO_NODES, "old").node(0).build().unwrap();
    std::fs::remove_dir_all(site.folder.path().join("store/ns-_owners")).unwrap();
    assert_owned(leased(&site, TWO_NODES, "new").node(0), "old");
    leased(&site, TWO_NODES, "old").node(0).build().unwrap();
}

#[test]
fn a_node_that_is_left_out_of_a_range_passes_on_above_its_last_id() {
    let site = Site::file();
    let last = batch(&leased(&site, TWO_NODES, "first").node(1).build().unwrap(), 1000)[999];
    site.open().set_nodes("first", 0..=0).unwrap();
    let second = leased(&site, TWO_NODES, "second").node(1).build().unwrap();
    assert!(second.next_id().unwrap() > last);

    let error = site.open().set_nodes("first", 0..=1).unwrap_err().to_string();
    assert!(error.contains("node 1 belongs to the namespace \"second\""), "{error}");
}

#[test]
fn a_stored_owner_and_an_isolated_lease_open() {
    let site = Site::file();
    load(&site.open(), include_str!("../fixtures/owner-1/records.tsv"));
    assert_owned(leased(&site, Layout::DEFAULT, "new").node(7), "orders");
    assert_eq!(site.open().leases("tests").unwrap()[0].host, "pod-1");
    leased(&site, Layout::DEFAULT, "new").node(8).build().unwrap();
    // Another key would not be decided by the same compare-and-set.
    assert!(site.open().get("_owners", "1577836800000-1-22-fff-8000").unwrap().is_some());
}

/// The nodes of this many generators, each of which ends before the next is built.
fn nodes_in_turn(builder: &Builder, count: usize) -> HashSet<u64> {
    (0..count).map(|_| builder.clone().build().unwrap().status().node).collect()
}

#[test]
fn copies_of_a_store_take_different_nodes() {
    for (layout, runs_before) in [(Layout::DEFAULT, 1), (Layout::DEFAULT, 40), (Layout::JS, 3)] {
        let original = Site::file();
        nodes_in_turn(&leased(&original, layout, "default"), runs_before);
        let node_of_a_copy = |_| {
            let copy = Site::file();
            let mut command = Command::new("cp");
            command.arg("-r").arg(original.folder.path().join("store")).arg(copy.folder.path());
            assert!(command.status().unwrap().success());
            leased(&copy, layout, "default").build().unwrap().status().node
        };
        // Even with two nodes to draw from, 30 copies agree once in 500 million runs.
        assert!((0..30).map(node_of_a_copy).collect::<HashSet<_>>().len() > 1, "{layout}");
    }
}

#[test]
fn a_32nd_of_the_nodes_is_used_in_turn_and_no_more() {
    for (layout, used) in [(Layout::SONYFLAKE, 32), (Layout::DEFAULT, 32), (Layout::JS, 2)] {
        assert_eq!(nodes_in_turn(&leased(&Site::file(), layout, "default"), 50).len(), used);
    }
}

#[test]
fn a_lease_that_ran_out_is_taken_last_until_32_have() {
    let crash = |builder: &Builder, number: u64| {
        let builder = builder.clone().clock(ManualClock::new(T0 + number * 10_000));
        let ids = builder.build().unwrap();
        let node = ids.status().node;
        std::mem::forget(ids);
        node
    };
    for (last_node, crashes, used) in [(3, 4, 4), (1023, 40, 32)] {
        let site = Site::file();
        let builder = leased(&site, Layout::DEFAULT, "default").nodes(0..=last_node);
        let nodes: HashSet<_> = (0..crashes).map(|number| crash(&builder, number)).collect();
        assert_eq!(nodes.len(), used);
    }
}
