//! Nodes that are taken out of leasing for good.

use std::{
    sync::atomic::Ordering::SeqCst,
    time::{Duration, SystemTime},
};

use rimeid::{
    Builder, ErrorKind, Generator, Layout, ManualClock, Store,
    store::{Backend, Severity},
};

use crate::support::{
    stores::{Site, overwrite, switched},
    *,
};

/// Four nodes.
fn small() -> OwnEpoch {
    OwnEpoch::new("time:41,node:2,seq:7")
}

fn on(store: &Store, layout: &Layout) -> Builder {
    Generator::builder(*layout).store(store).claim_timeout(Duration::ZERO)
}

#[track_caller]
fn refused(builder: Builder, name: &str, why: &str) {
    let error = builder.reserve(name).unwrap_err().to_string();
    assert!(error.contains(why), "{error}");
}

crate::on_every_store!(a_name_keeps_its_node_and_no_generator_gets_it);

fn a_name_keeps_its_node_and_no_generator_gets_it(site: &Site) {
    let store = site.open();
    let layout = small();
    let builder = || on(&store, &layout).namespace(&site.name);
    if site.kind == "redis" {
        return refused(builder(), "billing", "a store that loses writes at a restart");
    }
    let all = on_threads(6, |_| builder().reserve("billing").unwrap());
    assert!(all.iter().all(|it| *it == all[0]), "{all:?}");
    let leases = store.leases(&site.name).unwrap();
    let names = leases.iter().filter_map(|it| Some((it.node, it.reservation()?)));
    assert_eq!(Vec::from_iter(names), [(all[0].node, "billing")]);

    let held = [(); 3].map(|()| builder().build().unwrap());
    assert!(held.iter().all(|ids| ids.status().node != all[0].node));
    assert_eq!(builder().build().unwrap_err().kind(), ErrorKind::NoFreeNode);
    assert_eq!(builder().reserve("other").unwrap_err().kind(), ErrorKind::NoFreeNode);
}

#[test]
fn no_wait_and_no_repair_gives_a_reserved_node_back() {
    let site = Site::file();
    let layout = small();
    let store = site.open();
    on(&store, &layout).node(2).reserve("billing").unwrap();

    let in_30_years = ManualClock::new(now_ms() + 30 * 365 * 86_400_000);
    let pinned = Generator::builder(*layout).store(&store).node(2);
    let error = pinned.clone().clock(in_30_years).build().unwrap_err().to_string();
    assert!(error.starts_with("node 2 is held for good") && error.contains("billing"), "{error}");
    let error = pinned.namespace("other").build().unwrap_err().to_string();
    assert!(error.starts_with("node 2 belongs to other namespaces"), "{error}");
    for error in [store.free_node("default", 2).map(drop), store.set_nodes("default", 0..=1)] {
        assert!(error.unwrap_err().to_string().contains("reserved for good, as \"billing\""));
    }
    let findings = store.check().unwrap();
    assert!(findings.iter().any(|it| it.topic == "namespaces" && it.severity == Severity::Ok));
}

#[test]
fn with_no_range_given_it_is_the_namespace_s_own() {
    let site = Site::file();
    let layout = small();
    let store = site.open();
    let running = on(&store, &layout).nodes(2..=3).node(2).build().unwrap();
    refused(on(&store, &layout).nodes(0..=3), "a", "give it the same range");
    refused(on(&store, &small()), "a", "give it the same layout");
    refused(on(&store, &layout).node(0), "a", "node 0 is not one that is free");
    refused(on(&store, &layout).node(2), "a", "node 2 is not one that is free");
    assert_eq!(on(&store, &layout).reserve("a").unwrap().node, 3);
    refused(on(&store, &layout).node(2), "a", "has node 3, and not the one");

    // The same name in another namespace is another reservation.
    assert!(on(&store, &layout).namespace("other").reserve("a").unwrap().node < 2);
    assert!(running.next_id().is_ok());
}

#[test]
fn a_bad_name_or_no_store_is_refused_and_nothing_is_written() {
    let site = Site::file();
    let layout = small();
    for name in ["", "a b", "a/b", "a'--", "é", "postgres://a:secret@b", &"x".repeat(41)] {
        refused(on(&site.open(), &layout), name, "1 to 40 letters");
    }
    refused(Generator::builder(*layout).node(1), "a", "none is set");
    assert_eq!(site.open().namespaces().unwrap(), []);
    on(&site.open(), &layout).isolated().reserve(&"X".repeat(40)).unwrap();
    assert_eq!(site.open().leases("default").unwrap()[0].reservation(), Some(&*"X".repeat(40)));
}

#[test]
fn a_claim_that_comes_first_keeps_its_node() {
    let site = Site::file();
    let layout = small();
    let (store, switches) = switched(&site, ms(5000));
    drop(on(&store, &layout).node(1).build().unwrap());
    std::thread::sleep(ms(5));
    let rival = on(&site.open(), &layout).node(1);
    let (sender, built) = std::sync::mpsc::channel();
    let claim = move || sender.send(rival.build().unwrap()).unwrap();
    *switches.before_write.lock().unwrap() = Some(Box::new(claim));
    refused(on(&store, &layout).node(1), "a", "node 1 is not one that is free");
    assert!(built.recv().unwrap().next_id().is_ok());
}

#[test]
fn nothing_is_reserved_in_a_quiet_period_or_by_a_wrong_clock() {
    // The store may have lost all that it knew of the namespace, too.
    for has_fence_record in [true, false] {
        let site = Site::file();
        let layout = small();
        let (store, switches) = switched(&site, ms(5000));
        switches.incarnation.store(1, SeqCst);
        let _running = has_fence_record.then(|| on(&store, &layout).build().unwrap());
        let before = on(&store, &layout).reserve("before").unwrap();
        switches.incarnation.store(2, SeqCst);
        for namespace in ["default", "other"] {
            refused(on(&store, &layout).namespace(namespace), "after", "in a quiet period");
        }
        assert_eq!(on(&store, &layout).reserve("before").unwrap(), before);
    }
    let site = Site::file();
    let layout = small();
    let (store, switches) = switched(&site, ms(5000));
    *switches.clock.lock().unwrap() = Some(SystemTime::now() + ms(3_600_000));
    assert_eq!(on(&store, &layout).reserve("a").unwrap_err().kind(), ErrorKind::ClockSkew);
}

#[test]
fn a_reservation_records_its_own_reach_for_a_new_namespace_and_changes_no_other() {
    let site = Site::file();
    let layout = small();
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let short = || on(&store, &layout).horizon(ms(3000)).max_skew(ms(500));
    drop(short().build().unwrap());
    let reach = |name| store.get("_fence", name).unwrap().unwrap().value;
    let recorded =
        reach("default").split(' ').find(|it| it.starts_with("reach=")).unwrap().to_owned();
    switches.incarnation.store(2, SeqCst);
    refused(on(&store, &layout), "a", "in a quiet period");
    refused(short().namespace("new"), "a", "in a quiet period");
    for name in ["default", "new"] {
        assert!(reach(name).contains(&format!(" {recorded} ")), "{}", reach(name));
    }
}

#[test]
fn a_name_whose_node_was_freed_is_refused() {
    let site = Site::file();
    let layout = small();
    let store = site.open();
    drop(on(&store, &layout).node(1).build().unwrap());
    let released = rimeid::store::Backend::get(&store, "default", "1").unwrap().unwrap();
    eventually("the node", || on(&store, &layout).node(1).reserve("a").ok());
    overwrite(&store, "default", "1", &released.value);
    refused(on(&store, &layout), "a", "has since been freed or lost");
}

#[test]
fn a_call_that_failed_half_way_is_finished_by_the_next() {
    let site = Site::file();
    let layout = small();
    let (store, switches) = switched(&site, ms(5000));
    drop(on(&store, &layout).node(1).build().unwrap());
    std::thread::sleep(ms(5));
    switches.lost_replies.store(1, SeqCst);
    refused(on(&store, &layout).node(1), "a", "reply lost");
    let backfill = on(&store, &layout).node(1).backfill("a").unwrap();
    assert_eq!(backfill.node(), 1);
    assert_eq!(backfill.ids_for(&[T0]).unwrap_err().kind(), ErrorKind::OutOfRange);
}

#[test]
fn a_name_that_stays_locked_for_a_while_takes_one_node_only() {
    let site = Site::file();
    let layout = small();
    let store = site.open();
    on(&store, &layout).reserve("a").unwrap();
    let key = rimeid::store::Backend::list(&store, "_reserved").unwrap().remove(0).0;
    let lock_of_b = format!("store/ns-_reserved/lock-b{}", key.strip_prefix('a').unwrap());
    let lock = std::fs::File::create(site.folder.path().join(lock_of_b)).unwrap();
    lock.lock().unwrap();
    let nodes_of_b = || {
        let leases = store.leases("default").unwrap().into_iter();
        Vec::from_iter(leases.filter(|it| it.reservation() == Some("b")).map(|it| it.node))
    };

    let reserved = std::thread::scope(|scope| {
        let reserving = scope.spawn(|| on(&store, &layout).reserve("b").unwrap());
        eventually("a node", || nodes_of_b().pop());
        std::thread::sleep(ms(300));
        lock.unlock().unwrap();
        reserving.join().unwrap()
    });
    assert_eq!(nodes_of_b(), [reserved.node]);
}

#[test]
fn a_caller_that_lost_the_name_cannot_free_a_node_that_the_name_has_got_since() {
    let site = Site::file();
    let layout = small();
    let (slow_store, switches) = switched(&site, ms(5000));
    let (store, names) = (site.open(), site.folder.path().join("store/ns-_reserved"));
    let other = on(&store, &layout);
    let interfere = move || match store.leases("default").unwrap().len() {
        0 => {}
        // The slow caller has node 1 and is about to name it, but another comes first.
        1 => assert_eq!(other.clone().node(2).reserve("a").unwrap().node, 2),
        // It is about to free node 1. The store loses the name, and a third caller gives it that node.
        _ => {
            std::fs::remove_dir_all(&names).unwrap();
            assert_eq!(other.clone().node(1).reserve("a").unwrap().node, 1);
        }
    };
    *switches.before_each_write.lock().unwrap() = Some(Box::new(interfere));
    let outcome = on(&slow_store, &layout).node(1).reserve("a");
    assert_eq!(site.open().leases("default").unwrap()[0].reservation(), Some("a"));
    assert_eq!(outcome.unwrap().node, 1);
}
