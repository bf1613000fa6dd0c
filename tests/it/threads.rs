//! Real threads on the real clock. Each test has an epoch of its own, since generators share words.

use std::{
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    thread,
};

use crate::support::*;
use rimeid::{ErrorKind, Generator, Layout, Rollback, SystemClock};

#[test]
fn many_threads_and_every_kind_of_call_never_repeat() {
    let layout = OwnEpoch::like(Layout::DEFAULT);
    let builder = Generator::builder(*layout).node(1).rollback(Rollback::Reject);
    let generators = [
        builder.clone(),
        builder.clone().ticker(),
        builder.clone().clock(SystemClock),
        builder.spread(),
    ]
    .map(|builder| builder.build().unwrap());
    let work = |n: usize| {
        let ids = &generators[n % 4];
        let mut local = ids.local();
        let calls = 0..60_000;
        let mine: Vec<_> = match n / 4 % 4 {
            0 => calls.map(|_| ids.next_id().unwrap()).collect(),
            1 => calls.map(|_| local.next_id().unwrap()).collect(),
            2 => calls.step_by(100).flat_map(|_| batch(ids, 100)).collect(),
            _ => calls.map(|_| ids.try_next_id().or_else(|_| ids.next_id()).unwrap()).collect(),
        };
        assert_increasing(&mine);
        mine
    };
    assert_distinct(on_threads(32, work).concat());
    assert!(generators.iter().all(|ids| ids.status().rollbacks == 0));
}

#[test]
fn a_call_that_starts_after_another_has_returned_gets_a_greater_id() {
    let layout = OwnEpoch::like(Layout::WIDE);
    let ids = Generator::new(*layout, 2).unwrap();
    let latest = AtomicU64::new(0);
    on_threads(4, |_| {
        for _ in 0..300_000 {
            let before = latest.load(SeqCst);
            let id = ids.next_id().unwrap().get();
            assert!(id > before);
            latest.fetch_max(id, SeqCst);
        }
    });
}

#[test]
fn a_generator_for_each_request_never_repeats() {
    let layout = OwnEpoch::like(Layout::TWITTER);
    let same_ids = OwnEpoch::at("time:41,node:10,seq:12", layout.epoch_unix_ms());
    let request = |n: usize| {
        let builder = Generator::builder([*layout, *same_ids][n % 2]).node(3);
        let builder = if n < 2 { builder.clock(SystemClock) } else { builder };
        (0..5000).map(|_| builder.clone().build().unwrap().next_id().unwrap()).collect::<Vec<_>>()
    };
    assert_distinct(on_threads(4, request).concat());
}

#[test]
fn a_word_outlives_its_generator_and_each_generator_keeps_its_policy() {
    let tagged = Layout::parse("time:41,line:5:tag,node:5,seq:12,epoch=1577836800000").unwrap();
    let borrower =
        Generator::builder(Layout::DEFAULT).node(4).isolated().borrow(ms(60_000)).build().unwrap();
    eventually("a long lead", || {
        (0..10).for_each(|_| drop(batch(&borrower, 100 * 4096)));
        (borrower.status().lead >= ms(30_000)).then_some(())
    });
    let last = borrower.next_id().unwrap();
    drop(borrower);

    let strict =
        Generator::builder(tagged).node(4).isolated().rollback(Rollback::Reject).build().unwrap();
    let rest: Vec<_> = (0..4096).map_while(|_| strict.try_next_id().ok()).collect();
    assert!(rest.len() < 4096 && rest.iter().all(|&id| id > last));
    assert_eq!(strict.try_next_id().unwrap_err().kind(), ErrorKind::TickFull);
    assert_eq!((strict.status().rollbacks, strict.status().ready), (0, false));
}

#[test]
fn a_new_word_skips_its_first_tick_and_build_waits_for_a_short_one() {
    let layouts = [Layout::DEFAULT, Layout::SONYFLAKE].map(OwnEpoch::like);
    for (layout, node) in (10..30).flat_map(|node| [(*layouts[0], node), (*layouts[1], node)]) {
        let before = now_ms();
        let id = Generator::new(layout, node).unwrap().try_next_id().unwrap();
        assert!(id > layout.last_id_at(before).unwrap());
    }
    let daily = OwnEpoch::at("time:20,seq:10,tick=86400s", now_ms());
    assert_eq!(
        Generator::new(*daily, 0).unwrap().try_next_id().unwrap_err().kind(),
        ErrorKind::TickFull
    );
}

/// A virtual machine that is frozen can make a few IDs stale. The exact bound is tested on a
/// simulated counter.
#[test]
fn ids_carry_the_wall_clock_s_time() {
    let layout = OwnEpoch::like(Layout::WIDE);
    let ids = Generator::new(*layout, 5).unwrap();
    let mut local = ids.local();
    let mut stale = 0;
    for n in 0..400_000 {
        let before = now_ms();
        let id = if n % 2 == 0 { ids.next_id() } else { local.next_id() };
        let at = layout.decode(id.unwrap()).unwrap().unix_ms();
        assert!(at <= now_ms(), "{at} is in the future");
        stale += u32::from(at + 1 < before);
    }
    assert!(stale < 40_000, "{stale} IDs were over a millisecond old");
}

#[test]
fn the_ticker_follows_the_clock_and_comes_back_from_parking() {
    let layout = OwnEpoch::like(Layout::WIDE);
    let ids = Generator::builder(*layout).node(6).ticker().build().unwrap();
    for pause_ms in [0, 2, 2, 100, 2, 2, 2] {
        thread::sleep(ms(pause_ms));
        let before = now_ms();
        let time = || layout.decode(ids.next_id().unwrap()).unwrap().unix_ms();
        assert!(eventually("a current ID", || Some(time()).filter(|&at| at >= before)) <= now_ms());
    }
}
