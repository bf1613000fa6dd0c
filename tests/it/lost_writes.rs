//! A store that loses writes: what the fence prevents, and what is at least noticed.

use std::{fs, sync::atomic::Ordering::SeqCst, time::UNIX_EPOCH};

use crate::support::{
    stores::{Site, assert_quiet, change_field, overwrite, prefer, switched},
    *,
};
use rimeid::{
    Builder, ErrorKind, Event, Generator, Layout, ManualClock, Segment, Store, store::Backend,
};

const HORIZON: u64 = 300;

/// Its range is too small for spares, which would be written in the background.
fn leased(store: &Store, clock: &ManualClock) -> Builder {
    let builder = Generator::builder(Layout::DEFAULT).store(store).clock(clock.clone());
    builder.nodes(0..=30).horizon(ms(HORIZON)).max_skew(ms(50))
}

fn empty(site: &Site) {
    fs::remove_dir_all(site.folder.path().join("store/ns-default")).unwrap();
}

#[test]
fn after_the_store_was_emptied_a_holder_stops_raises_the_alarm_and_overwrites_nothing() {
    let site = Site::file();
    // The file store compares the value itself, and a back end of the user's own is read first.
    for store in [site.open(), switched(&site, ms(5000)).0] {
        let clock = ManualClock::new(T0);
        let events = Events::default();
        let builder = leased(&store, &clock).nodes(0..=2);
        prefer(&builder, [0]);
        let first = builder.clone().on_event(events.handler()).build().unwrap();
        let mut local = first.local();
        assert!(local.next_id().is_ok() && local.next_id().is_ok());
        empty(&site);
        let second = builder.clock(ManualClock::new(T0)).node(0).horizon(ms(60_000));
        let second = second.build().unwrap();
        let record = store.get("default", "0").unwrap().unwrap();

        clock.set(T0 + HORIZON / 2);
        let error = eventually("the loss", || first.status().store_error);
        assert!(error.to_string().contains("has lost a write"), "{error}");
        assert_eq!(
            events.texts()[1..3],
            [
                "lost node 0 to another holder".to_owned(),
                format!(
                    "the store has lost a write: IDs of node 0 with times from Unix ms {} to {} may have repeated",
                    T0 - 50,
                    T0 + HORIZON / 2
                )
            ]
        );
        // Its old grant would cover this time, and the block has an ID left for it.
        clock.set(T0);
        assert_eq!(
            [first.next_id(), local.next_id()].map(|id| id.unwrap_err().kind()),
            [ErrorKind::LeaseExpired; 2]
        );
        assert_eq!(
            (first.status().ready, store.get("default", "0").unwrap()),
            (false, Some(record))
        );

        // It starts a quiet period for everyone, and takes another node after that.
        let newcomer = leased(&store, &ManualClock::new(T0 + 2 * HORIZON)).namespace("other");
        assert_quiet(&newcomer);
        clock.advance(ms(4 * HORIZON));
        eventually("a new node", || first.next_id().ok());
        assert_ne!(first.status().node, second.status().node);
        drop((first, local, second));
        fs::remove_dir_all(site.folder.path().join("store")).unwrap();
    }
}

#[test]
fn after_the_store_was_emptied_the_same_version_is_another_record() {
    let site = Site::file();
    let store = site.open();
    let write_first = |value| {
        overwrite(&store, "default", "0", value);
        store.get("default", "0").unwrap().unwrap()
    };
    let ours = write_first("ours");
    empty(&site);
    assert_eq!(write_first("theirs").version, ours.version);
    assert_eq!(store.compare_and_set("default", "0", Some(&ours), "ours again"), Ok(None));
}

#[test]
fn a_holder_whose_record_has_vanished_takes_its_own_node_again_and_no_other() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let _unaware = leased(&site.open(), &ManualClock::new(T0)).build().unwrap();
    let events = Events::default();
    let ids = leased(&site.open(), &clock).on_event(events.handler()).build().unwrap();
    let node = ids.status().node;
    empty(&site);
    clock.set(T0 + HORIZON / 2);
    eventually("recovery", || (events.texts().last()? == "recovered").then_some(()));
    assert_eq!(events.texts()[3], format!("claimed node {node}"));
}

#[test]
fn a_segment_whose_counter_went_back_or_vanished_stops_at_once() {
    for (vanishes, kind) in [(false, ErrorKind::BadRecord), (true, ErrorKind::UnknownKey)] {
        let site = Site::file();
        let (sender, events) = std::sync::mpsc::channel();
        let store = site.open();
        let builder = Segment::builder(&store, "key").create(1).min_step(100).max_step(100);
        builder.clone().build().unwrap();
        let backup = store.get("_segments", "key").unwrap().unwrap().value;
        let segment =
            builder.on_event(move |event| drop(sender.send(event.clone()))).build().unwrap();
        match vanishes {
            true => fs::remove_dir_all(site.folder.path().join("store")).unwrap(),
            false => overwrite(&store, "_segments", "key", &backup),
        }
        segment.fill(&mut [0; 20]).unwrap();
        let alarm = eventually("the alarm", || {
            events.try_iter().find(|event| event.name() == "lost_write")
        });
        assert!(matches!(&alarm, Event::LostWrite { span, .. } if *span == (101..=200)), "{alarm}");
        assert!(segment.try_next_id().is_err() && segment.status().left == 0);
        // The alarm comes before the error has its cause, since that may end the program.
        eventually("the cause", || {
            (segment.try_next_id().unwrap_err().kind() == kind).then_some(())
        });
    }
}

#[test]
fn after_a_fail_over_a_holder_writes_its_claim_again_and_a_newcomer_waits() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let events = Events::default();
    let (store, switches) = switched(&site, ms(5000));
    let set_time = |unix_ms| {
        *switches.clock.lock().unwrap() = Some(UNIX_EPOCH + ms(unix_ms));
        clock.set(unix_ms);
    };
    set_time(T0);
    switches.incarnation.store(1, SeqCst);
    let builder = leased(&store, &clock).rollback(rimeid::Rollback::Reject).nodes(0..=1);
    prefer(&builder, [0]);
    let ids = builder.clone().on_event(events.handler()).build().unwrap();
    fs::remove_file(site.folder.path().join("store/ns-default/key-0")).unwrap();
    switches.incarnation.store(2, SeqCst);

    let error = builder.clone().claim_timeout(ms(0)).build().unwrap_err().to_string();
    // The horizon, a tick, twice the skew, and the rest of the last tick.
    assert!(error.contains("is given out for another 402ms;"), "{error}");
    for at in [140, 280] {
        set_time(T0 + at);
        eventually("a renewal", || {
            (ids.status().lease_left == Some(ms(HORIZON + 1))).then_some(())
        });
    }
    set_time(T0 + 402);
    assert_eq!(builder.claim_timeout(ms(0)).build().unwrap().status().node, 1);
    assert!(!events.texts().concat().contains("lost"), "{:?}", events.texts());
}

#[test]
fn a_holder_starts_the_quiet_period_if_the_fence_record_itself_was_lost() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let _ids = leased(&store, &clock).build().unwrap();
    fs::remove_dir_all(site.folder.path().join("store")).unwrap();
    switches.incarnation.store(2, SeqCst);
    clock.set(T0 + HORIZON / 2);
    eventually("the claim", || store.leases("default").unwrap().pop());
    let error = leased(&store, &clock).claim_timeout(ms(0)).build().unwrap_err();
    assert!(error.to_string().contains("failed over"), "{error}");
}

#[test]
fn a_holder_that_slept_through_a_fail_over_and_the_fail_back_does_not_renew() {
    let site = Site::file();
    let slow = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let sleeper = leased(&store, &slow).node(0).build().unwrap();
    let path = site.folder.path().join("store/ns-default/key-0");
    let before = fs::read(&path).unwrap();

    switches.incarnation.store(2, SeqCst);
    let fast = ManualClock::new(T0);
    let successor = leased(&store, &fast).node(0).build().unwrap();
    let taken = Layout::DEFAULT.decode(successor.next_id().unwrap()).unwrap();
    fs::write(&path, before).unwrap();
    switches.incarnation.store(1, SeqCst);

    slow.set(taken.unix_ms());
    let error = eventually("the end of its lease", || sleeper.status().store_error);
    assert!(taken.node() == 0 && error.to_string().contains("failed over"), "{error}");
    assert_eq!(sleeper.next_id().unwrap_err().kind(), ErrorKind::LeaseExpired);
}

/// A release without eras records only the floor.
#[test]
fn a_holder_that_finds_a_new_floor_in_the_same_era_does_not_renew_a_lease_that_has_ended() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let ids = leased(&store, &clock).build().unwrap();
    change_field(&store, ["_fence", "default", "floor"], |_| (T0 + 60_000).into());
    clock.set(T0 + 2 * HORIZON);
    let is_over = || ids.status().store_error.is_some() || ids.try_next_id().is_ok();
    eventually("the next round", || is_over().then_some(()));
    assert_eq!(ids.try_next_id().unwrap_err().kind(), ErrorKind::LeaseExpired);
}

#[test]
fn a_holder_does_not_renew_while_the_store_stops_showing_its_incarnation() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let ids = leased(&store, &clock).build().unwrap();
    switches.incarnation.store(0, SeqCst);
    clock.set(T0 + 2 * HORIZON);
    let error = eventually("a failure", || ids.status().store_error);
    assert!(error.to_string().contains("stopped showing its incarnation"), "{error}");
    assert_eq!(ids.next_id().unwrap_err().kind(), ErrorKind::LeaseExpired);
    switches.incarnation.store(1, SeqCst);
    eventually("a renewal", || ids.next_id().ok());
}

#[test]
fn a_successor_whose_clock_is_a_little_ahead_raises_no_alarm() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let events = Events::default();
    let first = leased(&site.open(), &clock).on_event(events.handler()).build().unwrap();
    let _second = leased(&site.open(), &ManualClock::new(T0 + HORIZON + 1))
        .node(first.status().node)
        .build()
        .unwrap();
    clock.set(T0 + HORIZON - 30);
    eventually("recovery", || (events.texts().last()? == "recovered").then_some(()));
    assert!(!events.texts().concat().contains("lost a write"), "{:?}", events.texts());
}

#[test]
fn a_claim_after_a_quiet_period_owns_no_tick_of_it() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    drop(leased(&store, &clock).build().unwrap());
    switches.incarnation.store(2, SeqCst);
    let ids = leased(&store, &clock).build().unwrap();
    let quiet_until_ms = store.namespace("default").unwrap().unwrap().quiet_until_unix_ms.unwrap();
    clock.set(quiet_until_ms - 100);
    assert!(Layout::DEFAULT.decode(ids.next_id().unwrap()).unwrap().unix_ms() > quiet_until_ms);
}

#[test]
fn a_longer_horizon_is_used_only_after_it_has_been_on_record_for_the_old_reach() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let builder = leased(&store, &clock).rollback(rimeid::Rollback::Reject);
    drop(builder.clone().build().unwrap());
    let ids = builder.horizon(ms(1000)).build().unwrap();
    // The old reach is the old horizon, the skew and a tick.
    assert_eq!((ids.status().lease_left, ids.status().ready), (Some(ms(351 + 1)), true));
    for (at, left) in [(200, 351), (400, 351), (600, 1000)] {
        clock.set(T0 + at);
        eventually("a renewal", || (ids.status().lease_left == Some(ms(left + 1))).then_some(()));
    }
}

#[test]
fn under_the_fence_a_host_whose_clock_is_ahead_takes_no_node_early() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let first = leased(&store, &ManualClock::new(T0)).build().unwrap();
    *switches.clock.lock().unwrap() = Some(UNIX_EPOCH + ms(T0 + HORIZON - 10));
    let ahead = leased(&store, &ManualClock::new(T0 + HORIZON + 10)).build().unwrap();
    assert_ne!(ahead.status().node, first.status().node);
}

#[test]
fn a_fail_over_that_loses_an_owner_does_not_give_its_node_to_another_namespace() {
    for has_fence_record in [true, false] {
        let site = Site::file();
        let clock = ManualClock::new(T0);
        let (store, switches) = switched(&site, ms(5000));
        switches.incarnation.store(1, SeqCst);
        let builder = |clock| leased(&store, clock).rollback(rimeid::Rollback::Reject).node(0);
        let holder = builder(&clock).horizon(ms(3000)).build().unwrap();
        let other = |at| {
            let builder = builder(&clock).clock(ManualClock::new(T0 + at)).namespace("other");
            builder.claim_timeout(ms(0))
        };
        if has_fence_record {
            other(0).node(1).build().unwrap();
        }
        fs::remove_dir_all(site.folder.path().join("store/ns-_owners")).unwrap();
        fs::remove_file(site.folder.path().join("store/ns-default/key-0")).unwrap();
        switches.incarnation.store(2, SeqCst);

        // The other namespace's own horizon is short, but it waits for the holder's.
        for at in [0, 2000] {
            let error = other(at).build().unwrap_err().to_string();
            assert!(error.contains("has failed over"), "{error}");
        }
        clock.set(T0 + 2000);
        eventually("a renewal", || (holder.status().lease_left == Some(ms(3001))).then_some(()));
        let error = other(4000).build().unwrap_err().to_string();
        assert!(error.contains("other namespaces"), "{error}");
        let owners = store.list("_owners").unwrap();
        assert!(owners.iter().any(|(_, owner)| owner.value.contains("namespace=default")));
    }
}

#[test]
fn an_isolated_run_does_not_shorten_its_namespace_s_quiet_period() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let at = |ms| leased(&store, &ManualClock::new(T0 + ms)).rollback(rimeid::Rollback::Reject);
    let _rival = at(0).namespace("other").horizon(ms(30_000)).build().unwrap();
    drop(at(0).build().unwrap());
    switches.incarnation.store(2, SeqCst);
    assert_quiet(&at(0).isolated());
    assert_quiet(&at(20_000));
}

#[test]
fn a_holder_whose_copy_has_renewed_first_moves_to_another_node() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let events = Events::default();
    let builder = leased(&site.open(), &clock).nodes(0..=2);
    prefer(&builder, [0]);
    let ids = builder.clone().on_event(events.handler()).build().unwrap();
    // A copy of the process has the same claim, and draws another nonce for its renewal.
    change_field(&site.open(), ["default", "0", "token"], |token| token ^ 1);
    change_field(&site.open(), ["default", "0", "until"], |until| until + 60_000);
    clock.set(T0 + HORIZON / 2);
    eventually("the alarm", || events.texts().concat().contains("may have repeated").then_some(()));
    clock.advance(ms(HORIZON));
    assert_ne!(
        Layout::DEFAULT.decode(eventually("an ID", || ids.next_id().ok())).unwrap().node(),
        0
    );
}

#[test]
fn a_loss_that_one_namespace_has_seen_is_a_fail_over_for_all() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let builder = |name| leased(&store, &clock).isolated().namespace(name);
    drop(builder("old").build().unwrap());
    // A damaged era counts as a loss, although the incarnation's name is the same.
    overwrite(&store, "_store", "era", "damaged");
    assert_quiet(&builder("new"));
    assert_quiet(&builder("old"));
}

#[test]
fn a_namespace_that_was_idle_through_a_fail_over_and_the_fail_back_has_a_quiet_period() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let (store, switches) = switched(&site, ms(5000));
    let builder = |name| leased(&store, &clock).isolated().namespace(name);
    switches.incarnation.store(1, SeqCst);
    drop(builder("idle").build().unwrap());
    switches.incarnation.store(2, SeqCst);
    assert_quiet(&builder("busy"));
    switches.incarnation.store(1, SeqCst);
    assert_quiet(&builder("idle"));
}

#[test]
fn a_segment_that_was_idle_through_a_fail_over_and_the_fail_back_skips_and_waits() {
    let site = Site::file();
    let events = Events::default();
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let builder = Segment::builder(&store, "key").create(1).min_step(100).max_step(100);
    let idle = builder.on_event(events.handler()).build().unwrap();
    switches.incarnation.store(2, SeqCst);
    assert_quiet(&leased(&store, &ManualClock::new(now_ms())));
    switches.incarnation.store(1, SeqCst);
    std::thread::sleep(ms(1000));

    idle.fill(&mut [0; 100]).unwrap();
    eventually("the wait", || events.texts().concat().contains("is held back").then_some(()));
    assert!(events.texts()[0].contains("skips to 2000001"), "{:?}", events.texts());
}

#[test]
fn a_busy_key_that_vanishes_in_a_fail_over_is_not_created_again() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let segment = Segment::builder(&store, "key").create(1).min_step(3_000_000).build().unwrap();
    fs::remove_dir_all(site.folder.path().join("store")).unwrap();
    switches.incarnation.store(2, SeqCst);
    segment.fill(&mut vec![0; 300_001]).unwrap();
    let error = eventually("the loss", || segment.status().store_error);
    assert_eq!((error.kind(), store.counters().unwrap()), (ErrorKind::UnknownKey, vec![]));
}

/// Where a new key's counter stands once a process has asked for its first value.
fn first_value(store: &Store, key: &str, start: impl FnOnce(rimeid::SegmentBuilder)) -> u64 {
    start(Segment::builder(store, key).min_step(1).max_step(1).max_wait(ms(1000)));
    let counter = || store.counters().unwrap().into_iter().find(|(name, _)| name.starts_with(key));
    eventually("the counter", counter).1.next
}

#[test]
fn a_key_that_may_have_been_lost_skips_however_long_ago_that_was() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    for incarnation in [1, 2] {
        switches.incarnation.store(incarnation, SeqCst);
        *switches.clock.lock().unwrap() = Some(UNIX_EPOCH + ms(T0));
        drop(leased(&store, &ManualClock::new(T0)).claim_timeout(ms(0)).build());
    }
    *switches.clock.lock().unwrap() = Some(UNIX_EPOCH + ms(T0 + 400 * 86_400_000));
    assert!(first_value(&store, "orders", |it| drop(it.create(1).build())) > 2_000_000);

    // Numbers that restart are in doubt only in a period that had begun by then.
    #[cfg(feature = "jiff")]
    for (key, days, skips) in [("today", 0, true), ("tomorrow", 1, false)] {
        let next = first_value(&store, key, move |it| {
            let daily = it.restart_each(rimeid::Period::Day, jiff::tz::TimeZone::UTC);
            drop(daily.clock(ManualClock::new(T0 + days * 86_400_000)).build());
        });
        assert_eq!(next > 20_000, skips, "{key} is at {next}");
    }
}

#[test]
fn a_high_start_waits_for_the_replicas_and_a_low_one_does_not() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    let builder = |key, start| Segment::builder(&store, key).create(start);
    assert_eq!(builder("low", 50_001).build().unwrap().next_id(), Ok(50_001));
    let error = builder("high", 2_000_001).max_wait(ms(2000)).build().unwrap_err();
    assert!(error.to_string().contains("is held back"), "{error}");
}
