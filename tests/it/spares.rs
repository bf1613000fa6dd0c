//! Spare nodes: how many a namespace keeps, when they are given out, and how to have them back.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::UNIX_EPOCH,
};

use rimeid::{
    Builder, ErrorKind, Generator, Layout, ManualClock, Store,
    store::{Backend, Record},
};

use crate::support::{
    stores::{Site, Switches, change_field, load, overwrite, switched},
    *,
};

/// The default options give this.
const QUIET_MS: u64 = 100_001;
/// Where the spares of the namespace `default` have their leases.
const SPARES: &str = "_spares-ebada5168620c5fe";

/// A fenced store whose clock the test sets.
struct Scene {
    store: Store,
    switches: Arc<Switches>,
    site: Site,
}

impl Scene {
    fn new() -> Self {
        let site = Site::file();
        let (store, switches) = switched(&site, ms(5000));
        switches.incarnation.store(1, SeqCst);
        Self { store, switches, site }
    }

    /// A generator that starts at this time, and does not wait.
    fn at(&self, unix_ms: u64) -> Builder {
        *self.switches.clock.lock().unwrap() = Some(UNIX_EPOCH + ms(unix_ms));
        let builder = Generator::builder(Layout::DEFAULT).store(&self.store);
        builder.clock(ManualClock::new(unix_ms)).claim_timeout(ms(0))
    }

    fn fail_over(&self) {
        self.switches.incarnation.fetch_add(1, SeqCst);
    }

    fn spares(&self) -> Vec<u64> {
        self.store.namespace("default").unwrap().unwrap().spares
    }
}

fn refusal(builder: Builder) -> String {
    builder.build().unwrap_err().to_string()
}

#[test]
fn a_namespace_keeps_twice_as_many_as_it_has_holders_within_limits() {
    for (last_node, holders, spares) in
        [(1023, 1, 8), (1023, 10, 20), (63, 10, 8), (31, 1, 4), (30, 1, 0)]
    {
        let scene = Scene::new();
        let builder = scene.at(T0).nodes(0..=last_node);
        let mut fleet =
            Vec::from_iter((1..holders).map(|node| builder.clone().node(node).build().unwrap()));
        fleet.push(builder.build().unwrap());
        // It sets spares aside before it gives its own node back.
        drop(fleet.pop());
        assert_eq!(
            scene.spares().len(),
            spares,
            "{holders} holders on the nodes up to {last_node}"
        );
        assert!(scene.spares().iter().all(|node| node + spares as u64 >= last_node));
        assert_eq!(scene.store.leases("default").unwrap().len() as u64, holders);
    }
}

#[test]
fn a_range_that_is_nearly_full_gets_none() {
    let scene = Scene::new();
    let builder = scene.at(T0).nodes(0..=31);
    let _fleet = Vec::from_iter((0..24).map(|node| builder.clone().node(node).build().unwrap()));
    drop(builder.build().unwrap());
    assert!(scene.spares().is_empty());
}

#[test]
fn a_spare_is_given_out_after_ten_seconds_and_not_beyond_the_quiet_period() {
    let scene = Scene::new();
    drop(scene.at(T0).build().unwrap());
    scene.fail_over();
    assert!(refusal(scene.at(T0)).ends_with("none is given out for another 10s"));
    assert!(refusal(scene.at(T0 + 9999)).ends_with("none is given out for another 1ms"));
    for (at, left) in [(10_000, 60_001), (100_000, 10_002)] {
        let status = scene.at(T0 + at).build().unwrap().status();
        assert_eq!(
            (scene.spares().contains(&status.node), status.lease_left),
            (true, Some(ms(left)))
        );
    }
    assert!(!scene.spares().contains(&scene.at(T0 + QUIET_MS + 1).build().unwrap().status().node));
}

#[test]
fn after_a_second_fail_over_the_spares_wait_for_the_leases_of_the_first() {
    let scene = Scene::new();
    drop(scene.at(T0).build().unwrap());
    scene.fail_over();
    refusal(scene.at(T0));
    scene.fail_over();
    assert!(refusal(scene.at(T0 + 50_000)).ends_with("for another 60.002s"));

    // A clock that then steps back does not reach into those leases.
    let first_ms = T0 + QUIET_MS + 10_001;
    let clock = ManualClock::new(first_ms);
    let ids = scene.at(first_ms).clock(clock.clone()).build().unwrap();
    clock.set(first_ms - 5000);
    assert!(Layout::DEFAULT.decode(ids.next_id().unwrap()).unwrap().unix_ms() >= first_ms);
}

#[test]
fn those_who_cannot_have_a_spare_are_told_why() {
    let scene = Scene::new();
    let above_time: Layout = "node:10,time:41,seq:12,epoch=1577836800000".parse().unwrap();
    let ordered =
        |at| Generator::builder(above_time).store(&scene.store).clock(ManualClock::new(at));
    drop(scene.at(T0).build().unwrap());
    scene.fail_over();
    for (builder, why) in [
        (scene.at(T0).node(3), "a node of its own"),
        (scene.at(T0).namespace("small").nodes(0..=30), "under 32 nodes"),
        (scene.at(T0).namespace("new"), "no spare nodes for it"),
        (ordered(T0).namespace("ordered").claim_timeout(ms(0)), "the node above the time"),
    ] {
        let error = refusal(builder);
        assert!(error.contains("100.002s") && error.contains(why), "{error}");
    }
}

#[test]
fn a_loss_that_the_server_does_not_show_gives_out_no_spare() {
    // A holder has come back from another server.
    let scene = Scene::new();
    drop(scene.at(T0).build().unwrap());
    change_field(&scene.store, ["_fence", "default", "floor"], |_| (T0 + QUIET_MS).into());
    refusal(scene.at(T0));
    assert!(refusal(scene.at(T0 + 20_000)).contains("may be in use too"));

    // A holder has found its own record lost, as well as a fail-over.
    let scene = Scene::new();
    drop(scene.at(T0).build().unwrap());
    scene.fail_over();
    refusal(scene.at(T0));
    let quiet =
        include_str!("../fixtures/era-1/records.tsv").lines().find(|it| it.contains("quiet"));
    load(&scene.store, quiet.unwrap());
    assert!(refusal(scene.at(T0 + 20_000)).contains("may be in use too"));
}

#[test]
fn a_store_that_may_have_old_data_gives_out_no_spare() {
    let scene = Scene::new();
    drop(scene.at(T0).build().unwrap());
    scene.switches.may_be_empty.store(true, SeqCst);
    scene.fail_over();
    refusal(scene.at(T0));
    assert!(refusal(scene.at(T0 + 20_000)).contains("an old snapshot"));
}

#[test]
fn no_node_becomes_a_spare_in_a_quiet_period() {
    let scene = Scene::new();
    drop(scene.at(T0).build().unwrap());
    let _fleet = Vec::from_iter((0..10).map(|node| scene.at(T0 + 1).node(node).build().unwrap()));
    scene.fail_over();
    refusal(scene.at(T0 + 1));
    drop(scene.at(T0 + 10_001).build().unwrap());
    assert_eq!(scene.spares().len(), 8);
}

#[test]
fn a_reservation_that_reaches_the_new_primary_makes_no_spare() {
    let scene = Scene::new();
    let store = scene.site.open();
    let switches = scene.switches.clone();
    // The fail-over comes when the claim and the record of the spares have been written.
    *scene.switches.before_each_write.lock().unwrap() = Some(Box::new(move || {
        if store.get(SPARES, "period").unwrap().is_some() {
            switches.incarnation.store(2, SeqCst);
        }
    }));
    drop(scene.at(T0).build().unwrap());
    refusal(scene.at(T0));
    assert_eq!(scene.spares().len(), 8);
    assert!(refusal(scene.at(T0 + 20_000)).contains("no spare nodes for it"));
}

#[test]
fn a_spare_is_not_given_back_if_a_fail_over_comes_before_the_replicas_know() {
    let scene = Scene::new();
    drop(scene.at(now_ms()).build().unwrap());
    std::thread::scope(|scope| {
        let giving = scope.spawn(|| scene.store.set_spares("default", 0));
        let is_retired = |(_, record): &(String, Record)| record.value.contains("(retired)");
        let count = || scene.store.list(SPARES).unwrap().into_iter().filter(is_retired).count();
        eventually("the first step", || (count() == 8).then_some(()));
        std::thread::sleep(ms(500));
        scene.fail_over();
        assert!(giving.join().unwrap().is_err());
    });
    assert_eq!(scene.spares().len(), 8);
    assert!(refusal(scene.at(now_ms())).contains("no spare nodes for it"));
}

#[test]
fn a_fleet_that_needs_the_spares_is_told_how_to_have_them_back() {
    let scene = Scene::new();
    let builder = scene.at(now_ms()).nodes(0..=31);
    drop(builder.clone().build().unwrap());
    let spare = scene.spares()[3];
    let later = |builder: Builder| builder.clock(ManualClock::new(now_ms() + 1000));
    let mut fleet = Vec::from_iter((0..28).map(|_| later(builder.clone()).build().unwrap()));
    for builder in [builder.clone(), builder.clone().node(spare)] {
        let error = builder.build().unwrap_err();
        assert!(
            error.kind() == ErrorKind::NoFreeNode && error.to_string().contains("set-spares 0"),
            "{error}"
        );
    }
    scene.store.set_spares("default", 0).unwrap();
    fleet.extend((0..4).map(|_| scene.at(now_ms()).nodes(0..=31).build().unwrap()));
    assert_distinct(fleet.drain(..).map(|ids| ids.status().node).collect());
    assert!(scene.spares().is_empty());
}

#[test]
fn a_narrower_range_gives_its_spares_to_other_namespaces() {
    let scene = Scene::new();
    drop(scene.at(now_ms() - 1000).build().unwrap());
    let spare = scene.spares()[7];
    scene.store.set_nodes("default", 0..=511).unwrap();
    drop(scene.at(now_ms()).namespace("other").node(spare).build().unwrap());
    drop(scene.at(now_ms()).nodes(0..=511).build().unwrap());
    assert!(scene.spares().len() == 8 && scene.spares()[7] <= 511);

    let error = refusal(scene.at(now_ms()).nodes(0..=99));
    assert!(error.contains("set-nodes 0-99") && error.contains("run it again"), "{error}");
}

#[test]
fn a_damaged_record_of_the_spares_costs_only_the_spares() {
    let scene = Scene::new();
    drop(scene.at(now_ms() - 200_000).build().unwrap());
    overwrite(&scene.store, SPARES, "period", "damaged");
    scene.fail_over();
    assert!(refusal(scene.at(now_ms() - 200_000)).contains("set-spares"));
    drop(scene.at(now_ms()).build().unwrap());
    scene.store.set_spares("default", u64::MAX).unwrap();
    scene.fail_over();
    assert!(refusal(scene.at(now_ms())).contains("goes on with its spare nodes"));
}

#[test]
fn spares_of_format_1_open() {
    let scene = Scene::new();
    load(&scene.store, include_str!("../fixtures/spares-1/records.tsv"));
    assert_eq!(scene.spares(), [28, 29, 30, 31]);
    scene.fail_over();
    let at = |ms| scene.at(T0 + ms).nodes(0..=31);
    refusal(at(500_000));
    // The fourth is retired.
    let fleet = [(); 3].map(|()| at(510_000).build().unwrap());
    assert!(refusal(at(510_000)).contains("all of its spare nodes are held"));
    assert!(fleet.iter().all(|ids| (28..31).contains(&ids.status().node)));
}
