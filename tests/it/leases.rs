//! The life of a lease, on a store that can be made to fail.

use std::{
    sync::{Arc, OnceLock, atomic::Ordering::SeqCst},
    time::UNIX_EPOCH,
};

use crate::support::{
    stores::{Site, prefer, switched},
    *,
};
use rimeid::{Builder, Clock, ErrorKind, Event, Generator, Layout, ManualClock, Segment, Store};

/// The lease's thread then looks at its clock every 10 ms.
const HORIZON: u64 = 100;

fn leased(store: &Store, clock: &ManualClock) -> Builder {
    Generator::builder(Layout::JS).store(store).clock(clock.clone()).horizon(ms(HORIZON))
}

/// A lease that gets node 0, and could move to another.
fn on_node_0(site: &Site, store: &Store, clock: &ManualClock) -> Builder {
    prefer(&leased(&site.open(), &ManualClock::new(T0)).nodes(0..=2), [0]);
    leased(store, clock).nodes(0..=2)
}

fn until(site: &Site, node: usize) -> u64 {
    site.open().leases("default").unwrap()[node].until_unix_ms - T0
}

#[test]
fn a_lease_is_renewed_when_a_third_has_gone_and_ids_do_no_io() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    let events = Events::default();
    let watched = Watched::new(&clock);
    let ids = on_node_0(&site, &store, &clock)
        .clock(watched.clone())
        .on_event(events.handler())
        .build()
        .unwrap();
    let calls = switches.calls.load(SeqCst);
    batch(&ids, 34 * 128);
    watched.wait_for_lease_thread();
    assert_eq!((switches.calls.load(SeqCst), ids.status().lease_left), (calls, Some(ms(68))));

    clock.advance(ms(1));
    eventually("the renewal", || (ids.status().lease_left == Some(ms(101))).then_some(()));
    // A renewal is one write, and one read of the namespace's terms.
    assert_eq!((until(&site, 0), switches.calls.load(SeqCst)), (34 + HORIZON, calls + 2));
    drop(ids);
    assert_eq!(events.texts(), ["claimed node 0"]);
}

#[test]
fn a_lease_keeps_ahead_of_ids_that_are_ahead_of_the_clock() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let ids = leased(&site.open(), &clock).build().unwrap();
    ids.next_id().unwrap();
    clock.set(T0 - 5000);
    batch(&ids, 50 * 128);
    eventually("a renewal", || (until(&site, 0) >= 34 + HORIZON).then_some(()));
    assert!(until(&site, 0) <= 50 + HORIZON);
}

#[test]
fn with_the_store_down_readiness_fails_first_then_ids_and_both_recover() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let events = Events::default();
    let (store, switches) = switched(&site, ms(5000));
    let ids = on_node_0(&site, &store, &clock).on_event(events.handler()).build().unwrap();
    switches.down.store(true, SeqCst);
    clock.set(T0 + 67);
    let error = eventually("a failure", || ids.status().store_error);
    assert_eq!((&*error.to_string(), ids.status().ready), ("the store: down", true));

    clock.set(T0 + 68);
    assert!(!ids.status().ready);
    clock.set(T0 + HORIZON);
    let error = ids.fill(&mut [rimeid::Id::default(); 200]).unwrap_err();
    assert_eq!(
        (error.kind(), error.written(), error.retry_after()),
        (ErrorKind::LeaseExpired, 128, Some(ms(100)))
    );
    assert!(error.to_string().contains("node 0 ends at Unix ms 1700000000101"), "{error}");

    switches.down.store(false, SeqCst);
    eventually("recovery", || (events.texts().last()? == "recovered").then_some(()));
    assert_eq!(place(&ids, ids.next_id().unwrap()), (101, 0));
    assert_eq!((ids.status().ready, ids.status().store_error), (true, None));
    let mut texts = events.texts();
    texts.dedup();
    assert_eq!(
        texts,
        ["claimed node 0", "could not renew the lease: the store: down", "recovered"]
    );
}

#[test]
fn a_holder_that_was_stopped_past_its_lease_moves_to_another_node() {
    let site = Site::file();
    let events = Events::default();
    let slow = ManualClock::new(T0);
    let fast = ManualClock::new(T0 + HORIZON + 1);
    let first = on_node_0(&site, &site.open(), &slow).on_event(events.handler()).build().unwrap();
    let second = leased(&site.open(), &fast).nodes(0..=2).node(0).build().unwrap();
    assert_eq!([first.status().node, second.status().node], [0, 0]);

    let mut ids = batch(&first, 128);
    slow.set(T0 + HORIZON + 1);
    ids.extend((0..128).map(|_| eventually("an ID", || first.next_id().ok())));
    assert_increasing(&ids);
    assert_distinct([ids, batch(&second, 128)].concat());
    eventually("the events", || (events.texts().len() == 4).then_some(()));
    let claimed = format!("claimed node {}", first.status().node);
    assert_eq!(
        events.texts(),
        ["claimed node 0", "lost node 0 to another holder", &claimed, "recovered"]
    );
}

#[test]
fn a_node_that_was_lost_in_an_outage_is_replaced_without_another_failure() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let events = Events::default();
    let (store, switches) = switched(&site, ms(5000));
    let ids = leased(&store, &clock).on_event(events.handler()).build().unwrap();
    switches.down.store(true, SeqCst);
    clock.set(T0 + 2 * HORIZON);
    eventually("many failures", || (events.texts().len() > 12).then_some(()));
    let _successor = leased(&site.open(), &clock).node(ids.status().node).build().unwrap();
    switches.down.store(false, SeqCst);
    eventually("recovery", || (events.texts().last()? == "recovered").then_some(()));
    let texts = events.texts();
    assert!(texts[texts.len() - 3].starts_with("lost node"), "{texts:?}");
}

#[test]
fn a_pinned_holder_that_lost_its_node_waits_for_it() {
    let site = Site::file();
    let slow = ManualClock::new(T0);
    let fast = ManualClock::new(T0 + 200);
    let first = leased(&site.open(), &slow).node(3).build().unwrap();
    let second = leased(&site.open(), &fast).node(3).build().unwrap();
    slow.set(T0 + 201);
    assert_eq!(
        eventually("a failure", || first.status().store_error).kind(),
        ErrorKind::NoFreeNode
    );
    assert_eq!(first.next_id().unwrap_err().kind(), ErrorKind::LeaseExpired);

    let last = second.next_id().unwrap();
    drop(second);
    assert!(eventually("an ID", || first.next_id().ok()) > last);
    assert_eq!(first.status().node, 3);
}

#[test]
fn a_clustered_layout_leases_any_free_node_and_then_keeps_it() {
    let site = Site::file();
    let slow = ManualClock::new(T0);
    let fast = ManualClock::new(T0 + 200);
    let builder = Generator::builder(Layout::CLUSTERED).store(&site.url).horizon(ms(HORIZON));
    let [other, ids] = [(); 2].map(|()| builder.clone().clock(slow.clone()).build().unwrap());
    let first = ids.next_id().unwrap();
    let node = ids.status().node;
    let successor = builder.clock(fast).node(node).build().unwrap();
    assert_ne!(other.status().node, node);

    // Every other node is free, but it waits for its own.
    slow.set(T0 + 201);
    let error = eventually("a failure", || ids.status().store_error);
    assert!(error.to_string().starts_with(&format!("node {node} is held")), "{error}");
    drop(successor);
    assert!(eventually("an ID", || ids.next_id().ok()) > first);
    assert_eq!(ids.status().node, node);
}

#[test]
fn a_restart_five_seconds_earlier_outwaits_the_crashed_holder() {
    let site = Site::file();
    let start = |clock| {
        Generator::builder(Layout::JS).store(&site.url).node(1).clock(clock).build().unwrap()
    };
    let crashed = start(ManualClock::new(T0));
    let last = crashed.next_id().unwrap();
    std::mem::forget(crashed);

    let clock = ManualClock::new(T0 - 5000);
    let restarted = start(clock.clone());
    let id = restarted.try_next_id().unwrap();
    assert!(id > last);
    assert_eq!((place(&restarted, id), clock.monotonic()), ((5001, 0), ms(10_001)));
}

#[test]
fn a_claim_gives_up_at_its_time_out_and_says_when_a_node_may_be_free() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let _held = leased(&site.open(), &ManualClock::new(T0)).nodes(4..=4).build().unwrap();
    let error = leased(&site.open(), &clock).nodes(4..=4).claim_timeout(ms(0)).build().unwrap_err();
    assert_eq!(
        error.to_string(),
        "all of the nodes 4..=4 are held in namespace \"default\"; one may come free in 101ms, unless its holder renews"
    );
    assert_eq!(clock.now(), UNIX_EPOCH + ms(T0));

    // The default is the horizon, the borrowing, a tick, the allowed skew and 5 s.
    let pinned = leased(&site.open(), &clock).namespace("long").node(1);
    let _held_for_long = pinned.clone().horizon(ms(3_600_000)).build().unwrap();
    assert!(pinned.borrow(ms(20)).build().is_err());
    assert_eq!(clock.monotonic(), ms(HORIZON + 20 + 1 + 15_000 + 5000));
}

#[test]
fn a_lost_reply_costs_neither_the_node_nor_the_release() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    prefer(&leased(&store, &clock), [0]);
    switches.lost_replies.store(2, SeqCst);
    let ids = leased(&store, &clock).node(0).claim_timeout(ms(0)).build().unwrap();

    switches.lost_replies.store(u64::MAX, SeqCst);
    clock.set(T0 + 500);
    eventually("a write", || (until(&site, 0) == 500 + HORIZON).then_some(()));
    assert_eq!(ids.next_id().unwrap_err().kind(), ErrorKind::LeaseExpired);
    switches.lost_replies.store(0, SeqCst);
    eventually("an ID", || ids.next_id().ok());
    assert_eq!((ids.close(), until(&site, 0)), (Ok(()), 500));
}

#[test]
fn a_claim_that_lands_late_is_still_ours() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    prefer(&leased(&store, &clock), [0]);
    // An isolated lease needs no owner, so its first write is the claim on the new node.
    for builder in [leased(&store, &clock).node(0), leased(&store, &clock).node(1).isolated()] {
        switches.late_write.store(true, SeqCst);
        builder.claim_timeout(ms(0)).build().unwrap();
    }
}

#[test]
fn build_returns_only_with_a_lease_that_covers_the_present() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    drop(leased(&store, &clock).build().unwrap());
    let slow = clock.clone();
    *switches.before_write.lock().unwrap() = Some(Box::new(move || slow.advance(ms(5000))));
    let ids = leased(&store, &clock).build().unwrap();
    assert_eq!(place(&ids, ids.try_next_id().unwrap()), (5000, 0));
}

#[test]
fn a_lease_works_up_to_the_end_date() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let layout = Layout::parse(&format!("time:4,node:2,seq:2,epoch={}", T0 - 10)).unwrap();
    let ids = Generator::builder(layout).store(&site.url).clock(clock).build().unwrap();
    let error = ids.fill(&mut [rimeid::Id::default(); 100]).unwrap_err();
    assert_eq!((error.kind(), error.written()), (ErrorKind::ClockOutOfRange, 6 * 4));
}

#[test]
fn a_renewal_that_meets_a_lock_is_reported() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let ids = leased(&site.open(), &clock).node(0).build().unwrap();
    let lock = std::fs::File::open(site.folder.path().join("store/ns-default/lock-0")).unwrap();
    lock.lock().unwrap();
    clock.advance(ms(50));
    assert!(
        eventually("a failure", || ids.status().store_error)
            .to_string()
            .contains("may hold a lock")
    );
    drop(lock);
    eventually("recovery", || ids.status().store_error.is_none().then_some(()));
}

#[test]
fn the_lease_ends_with_the_last_handle_or_with_close() {
    let site = Site::file();
    let released = || site.open().leases("default").unwrap().iter().all(|lease| lease.released);
    let layout = OwnEpoch::like(Layout::WIDE);
    let build = || Generator::builder(*layout).store(&site.url).ticker().build().unwrap();
    let mut local = build().local();
    assert!(local.next_id().is_ok() && !released());
    drop(local);
    assert!(released());

    let ids = build();
    let clone = ids.clone();
    let mut local = ids.local();
    (0..1000).for_each(|_| assert!(local.next_id().is_ok()));
    assert_eq!((ids.close(), ids.close(), released()), (Ok(()), Ok(()), true));
    assert_eq!(
        [local.next_id(), clone.next_id()].map(|id| id.unwrap_err().kind()),
        [ErrorKind::Closed; 2]
    );
    assert_eq!(
        (ids.status().ready, ids.status().lease_left, ids.status().lead),
        (false, Some(ms(0)), ms(0))
    );
}

#[test]
fn closing_a_fixed_node_leaves_other_generators_on_it_running() {
    let layout = OwnEpoch::like(Layout::WIDE);
    let builder = Generator::builder(*layout).node(1);
    for builder in [builder.clone(), builder.ticker()].iter().cycle().take(20) {
        let [closed, other] = [(); 2].map(|()| builder.clone().build().unwrap());
        let mut local = closed.local();
        let last = (0..1000).map(|_| local.next_id().unwrap()).max().unwrap();
        closed.close().unwrap();
        assert!(other.next_id().unwrap() > last);
        assert_eq!(
            [closed.next_id(), local.next_id()].map(|id| id.unwrap_err().kind()),
            [ErrorKind::Closed; 2]
        );
    }
}

#[test]
fn an_event_handler_can_close_its_own_generator() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let slot = Arc::new(OnceLock::<Generator>::new());
    let (store, switches) = switched(&site, ms(60_000));
    let own = slot.clone();
    let close = move |event: &Event| {
        if let Event::RenewalFailed { .. } = event {
            own.wait().close().unwrap();
        }
    };
    slot.set(leased(&store, &clock).on_event(close).build().unwrap()).unwrap();
    switches.lost_replies.store(1, SeqCst);
    clock.advance(ms(50));
    eventually("the release", || site.open().leases("default").unwrap()[0].released.then_some(()));
}

#[test]
fn a_handler_that_is_stuck_holds_up_neither_a_renewal_nor_the_release() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let events = Events::default();
    let (store, switches) = switched(&site, ms(10_000));
    let gate = Arc::new(OnceLock::<()>::new());
    let record = events.handler();
    let theirs = gate.clone();
    let stick = move |event: &Event| {
        record(event);
        if let Event::RenewalFailed { .. } = event {
            theirs.wait();
        }
    };
    let ids = leased(&store, &clock).on_event(stick).build().unwrap();
    let until = || site.open().leases("default").unwrap()[0].until_unix_ms;
    switches.lost_replies.store(1, SeqCst);
    for _ in 0..3 {
        let before = until();
        clock.advance(ms(50));
        eventually("a renewal", || (until() > before).then_some(()));
    }
    ids.close().unwrap();
    gate.set(()).unwrap();
    eventually("the later events", || (events.texts().last()? == "recovered").then_some(()));
}

#[test]
fn a_store_that_is_down_or_hung_gives_an_error_in_time() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(400));
    let ids = eventually("a claim in time", || leased(&store, &clock).build().ok());
    switches.down.store(true, SeqCst);
    assert_eq!(leased(&store, &clock).build().unwrap_err().to_string(), "the store: down");

    switches.hung.store(true, SeqCst);
    for error in
        [leased(&store, &clock).build().err(), store.leases("default").err(), ids.close().err()]
    {
        assert!(error.unwrap().to_string().starts_with("the store: no answer within"));
    }
    assert_eq!(ids.next_id().unwrap_err().kind(), ErrorKind::Closed);
    switches.hung.store(false, SeqCst);
}

#[test]
fn a_store_that_is_slow_but_within_its_time_out_works() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(4000));
    switches.delay_ms.store(2050, SeqCst);
    on_threads(3, |n| match n {
        0 => assert!(Generator::builder(Layout::JS).store(&store).isolated().build().is_ok()),
        1 => assert_eq!(store.leases("other").unwrap(), []),
        _ => {
            assert_eq!(Segment::builder(&store, "key").create(7).build().unwrap().next_id(), Ok(7))
        }
    });
}

#[test]
fn a_renewal_that_hangs_shows_in_the_status() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(400));
    let ids = eventually("a claim in time", || leased(&store, &clock).build().ok());
    switches.hung.store(true, SeqCst);
    clock.advance(ms(HORIZON / 2));
    let error = eventually("an error", || ids.status().store_error);
    assert_eq!(error.to_string(), "the renewal has been waiting for the store for over 400ms");
    switches.hung.store(false, SeqCst);
    eventually("it to go", || ids.status().store_error.is_none().then_some(()));
}

#[test]
fn a_node_that_is_listed_twice_counts_once() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    let builder = leased(&store, &clock).nodes(0..=1).claim_timeout(ms(0));
    let _first = builder.clone().node(0).build().unwrap();
    switches.lists_twice.store(true, SeqCst);
    assert_eq!(builder.build().unwrap().status().node, 1);
    assert_eq!(store.leases("default").unwrap().len(), 2);
}

#[test]
fn a_clock_far_from_the_store_s_is_refused() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    *switches.clock.lock().unwrap() = Some(UNIX_EPOCH + ms(T0));
    let build = |clock: &ManualClock| leased(&store, clock).max_skew(ms(1000)).build();
    for (at, side) in [(T0 + 1001, "ahead of"), (T0 - 1001, "behind")] {
        let message = format!("this host's clock is 1001 ms {side} the store's (at most 1000 ms)");
        assert_eq!(build(&ManualClock::new(at)).unwrap_err().to_string(), message);
    }
    let clock = ManualClock::new(T0 + 1000);
    let ids = build(&clock).unwrap();
    clock.set(T0 + 86_400_000);
    assert_eq!(eventually("a failure", || ids.status().store_error).kind(), ErrorKind::ClockSkew);
    assert_eq!(
        (ids.next_id().unwrap_err().kind(), until(&site, 0)),
        (ErrorKind::LeaseExpired, 1000 + HORIZON)
    );
    clock.set(T0 + 1000);
    assert_eq!(place(&ids, ids.next_id().unwrap()), (1000, 0));
}

#[test]
fn the_nodes_can_be_any_kind_of_range() {
    let nodes = |with: fn(Builder) -> Builder| {
        let site = Site::file();
        let built = with(leased(&site.open(), &ManualClock::new(T0))).build();
        built.ok().map(|_| site.open().namespaces().unwrap().remove(0).nodes)
    };
    assert_eq!(nodes(|ids| ids.nodes(16..32)), Some(16..=31));
    assert_eq!(nodes(|ids| ids.nodes(16..)), Some(16..=31));
    assert_eq!(nodes(|ids| ids.nodes(..4)), Some(0..=3));
    assert_eq!(nodes(|ids| ids.nodes(..)), Some(0..=31));
    assert_eq!([nodes(|ids| ids.nodes(..0)), nodes(|ids| ids.nodes(32..))], [None, None]);
}

#[test]
fn options_that_cannot_work_are_refused() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let builder = || leased(&site.open(), &clock);
    for (builder, message) in [
        (builder().nodes(0..=32), "node 32 does not fit in 5 bits"),
        (builder().nodes(std::ops::RangeInclusive::new(3, 2)), "is empty"),
        (builder().nodes(8..=15).node(7), "node 7 is not among the leasable nodes, 8..=15"),
        (builder().horizon(ms(9)), "must be from 10 ms to a day"),
        (builder().borrow(ms(51)), "at most half the horizon"),
        (
            Generator::builder(Layout::SONYFLAKE).store(&site.url).borrow(ms(2510)),
            "borrowing 2.51s could outrun",
        ),
        (builder().namespace("_segments"), "kept for rimeid's own use"),
        (builder().namespace(""), "1 to 128 characters"),
        (Generator::builder(Layout::JS).node(1).namespace("orders"), "but no .store(..)"),
        (Generator::builder(Layout::JS).store("memcached://localhost"), "starts with file:"),
    ] {
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    builder().borrow(ms(50)).namespace("other").build().unwrap();
}
