//! The clock's window, and threads that are overtaken while they read the time.

use std::cell::Cell;

use super::{
    models,
    rig::{Options, Rig, SHAPE},
};
use crate::{
    generator::{clock::ticker::Ticker, engine::Block, observer::Count},
    value::{id::Id, rollback::Rollback},
};

models! {
    a_paused_thread_cannot_make_an_old_time_look_current, 3;
    a_calibration_in_the_middle_of_a_call_keeps_true_time, 3;
    an_open_window_vouches_for_the_word, 3;
    an_overtaken_thread_sees_no_rollback, 3, RelaxedLoads => "false rollback";
    one_step_back_is_reported_once, 3;
    a_reading_from_a_rollback_that_is_over_starts_no_tick, 3;
    a_new_beat_never_carries_an_old_time, 3, RelaxedLoads => "old time";
}

fn assert_current(rig: &Rig, call: impl FnOnce() -> u64) {
    let before = rig.now();
    let tick = SHAPE.tick(call());
    assert!((before..=rig.now()).contains(&tick), "tick {tick} in a call that began at {before}");
}

fn a_paused_thread_cannot_make_an_old_time_look_current() {
    let rig = Rig::new(Rollback::Reject, 0);
    let paused = rig.spawn(|rig| {
        let block = Cell::new(Block::EMPTY);
        assert_current(rig, || rig.next_local(&block).unwrap());
    });
    rig.set_time(11);
    assert_current(&rig, || rig.next().unwrap());
    paused.join().unwrap();
    assert_current(&rig, || rig.next().unwrap());
}

fn a_calibration_in_the_middle_of_a_call_keeps_true_time() {
    let rig = Rig::with(Options { calibrated: false, ..Options::default() });
    let call = |rig: &Rig| assert_current(rig, || rig.next().unwrap());
    let caller = rig.spawn(call);
    rig.set_time(11);
    rig.calibrate();
    call(&rig);
    caller.join().unwrap();
    call(&rig);
}

fn an_open_window_vouches_for_the_word() {
    let rig = Rig::new(Rollback::Reject, 1);
    rig.set_time(11);
    crate::sys::sync::BEFORE_CAS
        .set(|_, new| assert_ne!(SHAPE.tick(new), 10, "an attempt in an old tick"));
    let opener = rig.spawn(|rig| assert_current(rig, || rig.next().unwrap()));
    assert_current(&rig, || rig.next().unwrap());
    opener.join().unwrap();
}

fn an_overtaken_thread_sees_no_rollback() {
    let rig = Rig::new(Rollback::Reject, 0);
    let slow = rig.spawn(Rig::next);
    rig.set_time(11);
    for result in [rig.next(), slow.join().unwrap()] {
        assert!(result.is_ok(), "false rollback: {result:?}");
    }
    assert_eq!(rig.engine.count(Count::Rollbacks), 0, "false rollback");
}

fn one_step_back_is_reported_once() {
    let rig = Rig::new(Rollback::Reject, 1);
    rig.set_time(7);
    let other = rig.spawn(Rig::next);
    assert!(rig.next().is_err() && other.join().unwrap().is_err());
    assert_eq!(rig.engine.count(Count::Rollbacks), 1);
}

/// In the rollback, paced time is far ahead. It must not apply to a tick that came afterwards.
fn a_reading_from_a_rollback_that_is_over_starts_no_tick() {
    let rig = Rig::new(Rollback::default(), 1);
    rig.set_monotonic_time(100);
    rig.set_time(8);
    let paused = rig.spawn(|rig| rig.calls(1));
    rig.set_time(11);
    rig.engine.take_into(&mut [Id::default(); 4]).unwrap();
    for id in paused.join().unwrap() {
        assert!(SHAPE.tick(id) <= 11, "tick {} is ahead of the clock", SHAPE.tick(id));
    }
}

/// The model plays the ticker's thread, which starts a new beat when the time has moved on.
fn a_new_beat_never_carries_an_old_time() {
    static TICKER: std::sync::LazyLock<Ticker> = std::sync::LazyLock::new(Ticker::default);
    crate::sys::fork::BEAT.start();
    let rig = Rig::with(Options { counter: false, ticker: Some(&TICKER), ..Options::default() });
    TICKER.next_beat();
    let caller = rig.spawn(|rig| rig.calls(2));
    rig.set_time(11);
    TICKER.next_beat();
    let ids = [caller.join().unwrap(), rig.calls(1)].concat();
    super::assert_increasing(&ids);
    assert_eq!((ids.len(), SHAPE.tick(ids[2])), (3, 11), "an old time in a new beat");
}
