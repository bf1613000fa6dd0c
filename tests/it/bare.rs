//! The generator that is given the time. `wasm-tests` runs it on WebAssembly.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::support::*;
use rimeid::{BareGenerator, ErrorKind, Layout, Rollback};

/// Takes all that there is at this time. Gives how many that was, and the last one's time.
fn drain(ids: &BareGenerator, unix_ms: u64) -> (usize, u64) {
    let all: Vec<_> = (0..1000).map_while(|_| ids.try_next_id(unix_ms).ok()).collect();
    (all.len(), all.last().map_or(0, |&id| Layout::JS.decode(id).unwrap().unix_ms()))
}

#[test]
fn it_gives_the_same_ids_and_errors_as_a_generator_while_time_goes_forward() {
    let (ids, clock) = manual(Layout::JS, |builder| builder);
    let bare = BareGenerator::constant(Layout::JS, 1);
    let mut random = fastrand::Rng::with_seed(8);
    let mut now = T0;
    for _ in 0..20_000 {
        now += u64::from(random.u8(..) < 2);
        clock.set(now);
        assert_eq!(bare.try_next_id(now), ids.try_next_id());
    }
    assert!(ids.status().full_ticks > 0);
}

#[test]
fn extend_keeps_the_full_rate_by_the_given_times_and_stops_at_its_bound() {
    let ids = BareGenerator::constant(Layout::JS, 1).rollback(Rollback::Extend(ms(100)));
    assert_eq!(drain(&ids, T0), (128, T0));
    for passed in 0..200 {
        assert_eq!(drain(&ids, T0 - 50 + passed), (128, T0 + 1 + passed));
    }
    let error = ids.try_next_id(T0 + 97).unwrap_err();
    assert_eq!((error.kind(), error.retry_after()), (ErrorKind::ClockBehind, Some(ms(3))));
    assert_eq!([drain(&ids, T0 + 100), drain(&ids, T0 + 101)], [(0, 0), (128, T0 + 201)]);
}

#[test]
fn slightly_stale_times_start_no_tick() {
    let ids = BareGenerator::constant(Layout::JS, 1);
    assert_eq!(drain(&ids, T0), (128, T0));
    for stale_ms in [1, 0, 20, 0, 2] {
        assert_eq!(drain(&ids, T0 - stale_ms), (0, 0));
    }
}

#[test]
fn reject_and_wait_refuse_until_the_time_has_caught_up() {
    for policy in [Rollback::Reject, Rollback::Wait(ms(100))] {
        let ids = BareGenerator::constant(Layout::JS, 1).rollback(policy);
        let first = ids.try_next_id(T0).unwrap();
        assert_eq!(ids.try_next_id(T0 - 7).unwrap_err().retry_after(), Some(ms(7)));
        assert_eq!(ids.try_next_id(T0).unwrap().get(), first.get() + 1);
    }
}

#[test]
fn a_time_outside_the_layout_is_an_error() {
    let ids = BareGenerator::constant(Layout::JS, 1);
    for unix_ms in [0, Layout::JS.end_unix_ms(), u64::MAX] {
        assert_eq!(ids.try_next_id(unix_ms).unwrap_err().kind(), ErrorKind::ClockOutOfRange);
    }
    // This layout goes on for longer than a time can be counted in microseconds.
    let endless = BareGenerator::constant(rimeid::layout!("time:62,seq:2,epoch=0"), 0);
    assert_eq!(endless.try_next_id(1 << 61).unwrap_err().kind(), ErrorKind::ClockOutOfRange);
}

#[test]
fn threads_with_stale_times_never_repeat() {
    static IDS: BareGenerator = BareGenerator::constant(Layout::DEFAULT, 9);
    let calls = AtomicU64::new(0);
    let work = |n| {
        let time = || T0 + calls.fetch_add(1, Relaxed) / 3000 - n as u64;
        let mine: Vec<_> = (0..50_000).filter_map(|_| IDS.try_next_id(time()).ok()).collect();
        assert_increasing(&mine);
        mine
    };
    assert_distinct(on_threads(4, work).concat());
}
