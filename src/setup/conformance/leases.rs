//! What leases need from a back end.

use std::time::SystemTime;

use super::support::{Site, assert_distinct, cases, eventually, ms, on_threads};
use crate::{
    Builder, ErrorKind, Generator, Id, Layout, ManualClock, Store, store::Backend,
    value::time::unix_ms,
};

cases!(
    its_clock_if_any_is_near_ours,
    released_nodes_never_run_out_and_a_ninth_is_an_error,
    a_crowd_gets_a_node_each,
    a_pinned_node_waits_for_its_holder,
    a_lease_is_renewed_in_the_background,
    a_namespace_refuses_other_terms,
    namespaces_that_start_together_get_different_nodes,
    a_damaged_or_newer_record_is_never_a_fresh_start
);

const EIGHT_NODES: Layout = crate::layout!("time:41,node:3,seq:12,epoch=1577836800000");

/// The cases share a store, and would use up each other's nodes if they were not isolated.
fn leased(site: &Site, layout: Layout) -> Builder {
    Generator::builder(layout).store(site.open()).namespace(&site.name).isolated()
}

fn batch(ids: &Generator, len: usize) -> Vec<Id> {
    let mut batch = vec![Id::default(); len];
    ids.fill(&mut batch).unwrap();
    batch
}

fn now_ms() -> u64 {
    unix_ms(SystemTime::now())
}

fn overwrite(store: &Store, namespace: &str, key: &str, value: &str) {
    let old = store.get(namespace, key).unwrap();
    store.compare_and_set(namespace, key, old.as_ref(), value).unwrap().unwrap();
}

fn its_clock_if_any_is_near_ours(site: &Site) {
    let before = SystemTime::now() - ms(5000);
    let Some(now) = site.open().now().unwrap() else { return };
    assert!((before..SystemTime::now() + ms(5000)).contains(&now));
    let year_ahead = leased(site, EIGHT_NODES).clock(ManualClock::new(now_ms() + 365 * 86_400_000));
    assert_eq!(year_ahead.build().unwrap_err().kind(), ErrorKind::ClockSkew);
    assert_eq!(site.open().leases(&site.name), Ok(vec![]));
}

fn released_nodes_never_run_out_and_a_ninth_is_an_error(site: &Site) {
    let builder = leased(site, EIGHT_NODES).horizon(ms(600_000));
    assert_distinct(
        (0..200).map(|_| builder.clone().build().unwrap().try_next_id().unwrap()).collect(),
    );

    let held: Vec<_> = (0..8).map(|_| builder.clone().build().unwrap()).collect();
    assert_distinct(held.iter().map(|ids| ids.status().node).collect());
    let error = builder.claim_timeout(ms(50)).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoFreeNode);
    assert!(
        error.to_string().contains("0..=7 are held")
            && error.to_string().contains("may come free in 5"),
        "{error}"
    );
}

fn a_crowd_gets_a_node_each(site: &Site) {
    // A range of more nodes would have spares.
    let crowd = on_threads(31, || leased(site, Layout::DEFAULT).nodes(100..=130).build().unwrap());
    let mut nodes: Vec<_> = crowd.iter().map(|ids| ids.status().node).collect();
    nodes.sort_unstable();
    assert_eq!(nodes, Vec::from_iter(100..=130));
    assert_distinct(crowd.iter().flat_map(|ids| batch(ids, 100)).collect());
}

fn a_pinned_node_waits_for_its_holder(site: &Site) {
    let builder = leased(site, EIGHT_NODES).node(5);
    let first = builder.clone().borrow(ms(40)).build().unwrap();
    let error = builder.clone().claim_timeout(ms(0)).build().unwrap_err();
    assert!(error.to_string().starts_with("node 5 is held"), "{error}");

    let second = std::thread::spawn(|| builder.build().unwrap());
    let last = batch(&first, 40 * 4096).pop().unwrap();
    first.close().unwrap();
    let second = second.join().unwrap();
    assert!(second.try_next_id().unwrap() > last);
    assert_eq!(second.status().node, 5);
}

fn a_lease_is_renewed_in_the_background(site: &Site) {
    let ids = leased(site, EIGHT_NODES).horizon(ms(300)).build().unwrap();
    let lease = || site.open().leases(&site.name).unwrap().remove(0);
    let first = lease();
    assert_eq!(first.node, ids.status().node);
    assert_eq!((first.pid, first.released), (std::process::id(), false));
    eventually("renewals", || (lease().until_unix_ms > first.until_unix_ms + 600).then_some(()));
    assert!(lease().until_unix_ms <= now_ms() + 300);

    let last = EIGHT_NODES.decode(eventually("an ID", || ids.next_id().ok())).unwrap();
    drop(ids);
    assert_eq!((lease().until_unix_ms, lease().released), (last.unix_ms(), true));
}

fn a_namespace_refuses_other_terms(site: &Site) {
    drop(leased(site, Layout::TWITTER).build().unwrap());
    leased(site, "time:41,n:10,seq:12,epoch=1288834974657".parse().unwrap()).build().unwrap();
    for builder in [leased(site, Layout::DEFAULT), leased(site, Layout::TWITTER).nodes(1..=1023)] {
        let error = builder.build().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NamespaceMismatch);
        assert!(error.to_string().contains("epoch=1288834974657 nodes=0-1023, but"), "{error}");
    }
}

fn namespaces_that_start_together_get_different_nodes(site: &Site) {
    // Nodes stay owned, so each run needs an epoch of its own. The manual clocks keep the host's
    // guard, which would also part the namespaces, out of it.
    let layout = EIGHT_NODES.with_epoch(now_ms() - 1000).unwrap();
    let crowd = on_threads(8, || {
        let name = format!("{}-{:?}", site.name, std::thread::current().id());
        let builder = Generator::builder(layout).store(site.open()).namespace(name);
        builder.clock(ManualClock::new(now_ms())).claim_timeout(ms(600_000)).build().unwrap()
    });
    assert_distinct(crowd.iter().map(|ids| ids.status().node).collect());
}

fn a_damaged_or_newer_record_is_never_a_fresh_start(site: &Site) {
    let store = site.open();
    let builder = leased(site, EIGHT_NODES);
    drop(builder.clone().node(0).build().unwrap());
    for key in ["0", "terms"] {
        let good = store.get(&site.name, key).unwrap().unwrap().value;
        for (bad, message) in [
            (String::new(), "is damaged"),
            (good[..good.len() - 1].to_owned(), "is damaged"),
            (good.replacen("=1", "=0", 1), "is damaged"),
            (good.replacen("/1", "/2", 1), "has format version 2"),
        ] {
            overwrite(&store, &site.name, key, &bad);
            let error = builder.clone().node(0).build().unwrap_err();
            let is_named = error.to_string().contains(message);
            assert!(error.kind() == ErrorKind::BadRecord && is_named, "{error}");
            // A damaged lease blocks only its own node.
            let other = builder.clone().build().map(|ids| ids.status().node > 0);
            assert_eq!(other.ok(), (key == "0").then_some(true));
            assert_eq!(store.get(&site.name, key).unwrap().unwrap().value, bad);
        }
        overwrite(&store, &site.name, key, &good);
    }
    // A record that is whole, but another node's.
    overwrite(&store, &site.name, "1", &store.get(&site.name, "0").unwrap().unwrap().value);
    assert!(store.leases(&site.name).unwrap().iter().filter(|it| it.node <= 1).count() == 1);
    assert_eq!(builder.node(1).build().unwrap_err().kind(), ErrorKind::BadRecord);
}
