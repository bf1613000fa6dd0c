//! Generators in one process do not repeat each other's IDs. Each test has an epoch of its own,
//! which keeps its nodes apart from the other tests'.

use std::time::{Duration, SystemTime};

use crate::support::{
    stores::{Site, prefer, switched},
    *,
};
use rimeid::{Builder, Clock, ErrorKind, Generator, Layout, ManualClock, SystemClock};

const FIELDS: &str = "time:41,node:10,seq:12";

/// Takes turns, so that two generators with separate words would make the same IDs.
fn assert_no_repeats(one: &Generator, other: &Generator) {
    assert_distinct((0..200).flat_map(|_| [batch(one, 10), batch(other, 10)].concat()).collect());
}

#[test]
fn layouts_that_differ_in_the_width_of_time_share_a_word() {
    for (node, pair) in [
        (5, ["time:41,node:10,seq:12", "time:42,node:10,seq:12"]),
        (0, ["node:10,time:41,seq:12", "node:9,time:42,seq:12"]),
    ] {
        let first = OwnEpoch::new(pair[0]);
        let second = OwnEpoch::at(pair[1], first.epoch_unix_ms());
        let [one, other] = [*first, *second].map(|layout| Generator::new(layout, node).unwrap());
        assert_no_repeats(&one, &other);
    }
}

#[test]
fn a_word_that_is_past_the_narrower_layout_s_end_is_an_error_there() {
    let epoch = now_ms();
    let layouts = ["time:1,seq:1,tick=86400s", "time:8,seq:1,tick=86400s"]
        .map(|fields| OwnEpoch::at(fields, epoch));
    let [narrow, wide] = layouts.each_ref().map(|layout| {
        let builder = Generator::builder(**layout).node(0).clock(SystemClock).isolated();
        builder.borrow(Duration::from_secs(9 * 86_400)).build().unwrap()
    });
    assert_eq!(narrow.next_id().unwrap().get(), 2);
    assert_eq!(batch(&wide, 2)[1].get(), 4);
    assert_eq!(narrow.next_id().unwrap_err().kind(), ErrorKind::ClockOutOfRange);
    assert_eq!((narrow.status().ready, wide.next_id().unwrap().get()), (false, 5));
}

/// A fixed generator on node 0, whose wait for a lease to move runs out ten times as fast.
fn impatient(layout: Layout) -> Result<Generator, rimeid::Error> {
    struct Hasty;

    impl Clock for Hasty {
        fn now(&self) -> SystemTime {
            SystemTime::now()
        }

        fn monotonic(&self) -> Duration {
            SystemClock.monotonic() * 10
        }
    }

    Generator::builder(layout).node(0).clock(Hasty).build()
}

/// A builder for leases from a store in which the next one gets node 0.
fn leasing(layout: Layout, site: &Site) -> Builder {
    let builder = Generator::builder(layout).store(&site.url).nodes(0..=1);
    prefer(&builder, [0]);
    builder
}

#[test]
fn a_lease_avoids_the_nodes_of_fixed_generators() {
    let site = Site::file();
    let layout = OwnEpoch::new(FIELDS);
    let builder = Generator::builder(*layout).store(&site.url).nodes(0..=2);
    prefer(&builder, [0, 1]);
    let fixed = Generator::new(*layout, 0).unwrap();
    // A generator that is built for each request is not there all of the time.
    drop(Generator::new(*layout, 1).unwrap());
    let leased = builder.build().unwrap();
    assert_no_repeats(&fixed, &leased);
    assert_eq!(leased.status().node, 2);
}

#[test]
fn a_lease_moves_away_for_a_fixed_generator_that_comes_later() {
    let site = Site::file();
    let layout = OwnEpoch::new(FIELDS);
    let leased = leasing(*layout, &site).borrow(ms(2000)).build().unwrap();
    let mut ids = batch(&leased, 1000 * 4096);
    let fixed = Generator::new(*layout, 0).unwrap();
    assert_eq!(leased.status().node, 1);
    assert!(fixed.next_id().unwrap() > ids[ids.len() - 1]);
    ids.extend(batch(&leased, 10));
    assert_increasing(&ids);
}

#[test]
fn a_fixed_generator_and_a_lease_in_turn_start_above_each_other() {
    let site = Site::file();
    let layout = OwnEpoch::new("time:41,node:10,seq:6");
    let fixed = Generator::builder(*layout).node(7).borrow(ms(2000));
    let turns = [fixed.clone(), fixed.clone().store(&site.url), fixed];
    assert_increasing(&turns.map(|builder| batch(&builder.build().unwrap(), 300 * 64)).concat());
}

#[test]
fn a_fixed_node_and_a_lease_that_cannot_give_way_refuse_each_other() {
    let site = Site::file();
    let layout = OwnEpoch::new("node:10,time:41,seq:12");
    let fixed = |node| Generator::new(*layout, node);
    let leased = Generator::builder(*layout).store(&site.url).claim_timeout(ms(0));
    let for_life = leased.clone().build().unwrap();
    let error = fixed(for_life.status().node).unwrap_err().to_string();
    assert!(error.contains("is in use by a lease in this process that cannot move"), "{error}");
    drop(for_life);

    let first = fixed(1).unwrap();
    let pinned = leased.node(1);
    let error = pinned.clone().build().unwrap_err().to_string();
    assert_eq!(error, "node 1 is in use in this process, as a fixed node");
    drop(first);
    let _pinned = pinned.build().unwrap();
    assert_eq!(fixed(1).unwrap_err().kind(), ErrorKind::NoFreeNode);
}

#[test]
fn generators_on_a_clock_that_tells_real_time_share_a_word() {
    struct Own;

    impl Clock for Own {
        fn now(&self) -> SystemTime {
            SystemTime::now()
        }

        fn monotonic(&self) -> Duration {
            SystemClock.monotonic()
        }
    }

    let layout = OwnEpoch::new(FIELDS);
    let builder = Generator::builder(*layout).node(1);
    let [one, other, built_in] = [builder.clone().clock(Own), builder.clone().clock(Own), builder]
        .map(|builder| builder.build().unwrap());
    assert_no_repeats(&one, &other);
    assert_no_repeats(&one, &built_in);
}

#[test]
fn a_lease_does_not_move_to_another_fixed_node() {
    let site = Site::file();
    let layout = OwnEpoch::new(FIELDS);
    let _fixed = Generator::new(*layout, 1).unwrap();
    let leased = leasing(*layout, &site).horizon(ms(1000)).build().unwrap();
    assert_eq!(impatient(*layout).unwrap_err().kind(), ErrorKind::NoFreeNode);
    assert_eq!(layout.decode(eventually("an ID", || leased.next_id().ok())).unwrap().node(), 0);
}

#[test]
fn a_lease_that_is_closed_while_it_moves_leaves_its_node_usable() {
    let site = Site::file();
    let layout = OwnEpoch::new(FIELDS);
    let (store, switches) = switched(&site, ms(30_000));
    let leased = leasing(*layout, &site).store(store).build().unwrap();
    let close = move || {
        let closing = leased.clone();
        std::thread::spawn(move || closing.close().unwrap());
        eventually("the generator to stop", || {
            leased.try_next_id().err().filter(|it| it.kind() == ErrorKind::Closed)
        });
        // Dropping a handle could wait for this very thread.
        std::mem::forget(leased);
    };
    *switches.before_write.lock().unwrap() = Some(Box::new(close));
    assert!(Generator::new(*layout, 0).unwrap().next_id().is_ok());
}

#[test]
fn a_lease_that_loses_the_race_for_another_node_keeps_its_own() {
    let site = Site::file();
    let layout = OwnEpoch::new(FIELDS);
    let (store, switches) = switched(&site, ms(30_000));
    let builder = leasing(*layout, &site);
    let leased = builder.clone().store(store).horizon(ms(1000)).build().unwrap();
    let rival = builder.clock(ManualClock::new(now_ms()));
    let claim_first = move || std::mem::forget(rival.horizon(ms(600_000)).build().unwrap());
    *switches.before_write.lock().unwrap() = Some(Box::new(claim_first));
    assert!(impatient(*layout).is_err());
    eventually("the race", || switches.before_write.lock().unwrap().is_none().then_some(()));
    leased.close().unwrap();
    assert!(site.open().leases("default").unwrap()[0].released);
}
