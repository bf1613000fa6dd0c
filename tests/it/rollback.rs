//! A wall clock that goes back.

use crate::support::*;
use rimeid::{Clock, ErrorKind, Id, Layout, Rollback};

#[test]
fn reject_refuses_while_behind_and_changes_nothing() {
    let (ids, clock) = manual(Layout::DEFAULT, |builder| builder.rollback(Rollback::Reject));
    let found = [100, 100, 100, 99, 100].map(|at| {
        clock.set(T0 + at);
        let ready = ids.status().ready;
        (ready, ids.next_id().map(|id| place(&ids, id).1).map_err(|error| error.kind()))
    });
    let refused = (false, Err(ErrorKind::ClockBehind));
    assert_eq!(found, [(true, Ok(0)), (true, Ok(1)), (true, Ok(2)), refused, (true, Ok(3))]);
    assert_eq!((ids.status().rollbacks, ids.status().refusals), (1, 1));
}

#[test]
fn wait_sleeps_through_a_small_step_and_refuses_a_larger_one() {
    let (ids, clock) = manual(Layout::DEFAULT, |builder| builder.rollback(Rollback::Wait(ms(5))));
    ids.next_id().unwrap();
    clock.set(T0 - 5);
    let error = ids.try_next_id().unwrap_err();
    assert_eq!((error.kind(), error.retry_after()), (ErrorKind::ClockBehind, Some(ms(5))));
    assert_eq!(place(&ids, ids.next_id().unwrap()), (0, 1));
    assert_eq!(clock.monotonic(), ms(5));

    clock.set(T0 - 7);
    let error = ids.next_id().unwrap_err();
    assert_eq!(
        error.to_string(),
        "the clock is 7 ms behind the last ID (the rollback policy allows 5 ms)"
    );
    assert_eq!((error.retry_after(), clock.monotonic()), (Some(ms(2)), ms(5)));
}

#[test]
fn wait_may_sleep_as_long_as_its_bound() {
    let (ids, clock) =
        manual(Layout::DEFAULT, |builder| builder.rollback(Rollback::Wait(ms(60_000))));
    ids.next_id().unwrap();
    clock.set(T0 - 60_000);
    assert_eq!(place(&ids, ids.next_id().unwrap()), (0, 1));
}

#[test]
fn extend_keeps_full_speed_and_its_lead_never_grows() {
    let (ids, clock) = manual(Layout::DEFAULT, |builder| builder);
    clock.advance(ms(40));
    let first = ids.next_id().unwrap();
    clock.set(T0 + 40 - 1000);
    let all = batch(&ids, 50 * 4096 - 1);
    assert_increasing(&[&[first], &all[..]].concat());
    assert_eq!((clock.monotonic(), ids.status().lead), (ms(40 + 49), ms(1000)));

    // Idle time shortens the lead, and a burst does not win it back.
    clock.advance(ms(400));
    assert_eq!(ids.try_fill(&mut vec![Id::default(); 50_000]), Ok(4096));
    batch(&ids, 10 * 4096);
    assert_eq!(ids.status().lead, ms(601));

    clock.advance(ms(700));
    let id = ids.next_id().unwrap();
    assert_eq!(ids.layout().decode(id).unwrap().system_time(), clock.now());
    assert_eq!((ids.status().lead, ids.status().rollbacks), (ms(0), 1));
}

#[test]
fn extend_loses_no_time_to_late_calls() {
    let (ids, clock) = manual(Layout::JS, |builder| builder);
    ids.next_id().unwrap();
    clock.set(T0 - 1000);
    clock.advance(std::time::Duration::from_micros(1400));
    // The rest of this tick and all of the next, which began 400 µs ago.
    assert_eq!(ids.try_fill(&mut [Id::default(); 500]), Ok(127 + 128));
    assert_eq!(ids.try_next_id().unwrap_err().retry_after().unwrap().as_micros(), 600);
}

#[test]
fn extend_bounds_the_sum_of_several_steps() {
    let (ids, clock) = manual(Layout::JS, |builder| builder.rollback(Rollback::Extend(ms(100))));
    ids.next_id().unwrap();
    clock.set(T0 - 80);
    batch(&ids, 200 * 128);
    clock.set(T0 + 120 - 21);
    assert!(ids.next_id().unwrap_err().to_string().contains("101 ms behind"));
    clock.advance(ms(1));
    assert_eq!(place(&ids, ids.next_id().unwrap()), (200, 1));
}

#[test]
fn eight_hours_back_is_a_prompt_error_that_states_the_gap() {
    let (ids, clock) = manual(Layout::DEFAULT, |builder| builder);
    batch(&ids, 4096);
    clock.set(T0 - 8 * 3_600_000);
    let error = ids.next_id().unwrap_err();
    assert!(error.to_string().contains("28800000 ms behind"), "{error}");
    assert_eq!((error.retry_after(), clock.monotonic()), (Some(ms(28_790_000)), ms(0)));
}

#[test]
fn each_step_back_raises_one_event_under_every_policy() {
    for policy in [Rollback::default(), Rollback::Wait(ms(5)), Rollback::Reject] {
        let events = Events::default();
        let (ids, clock) =
            manual(Layout::DEFAULT, |builder| builder.rollback(policy).on_event(events.handler()));
        for at in [500, 200, 200, 201, 150, 600] {
            clock.set(T0 + at);
            let _ = (ids.try_next_id(), ids.local().try_next_id());
        }
        assert_eq!(
            events.texts(),
            ["the clock went back by 300 ms", "the clock went back by 51 ms"]
        );
        assert_eq!(ids.status().rollbacks, 2);
    }
}

#[test]
fn a_handler_that_panics_costs_no_id() {
    let (ids, clock) =
        manual(Layout::DEFAULT, |builder| builder.on_event(|_| panic!("on purpose")));
    ids.next_id().unwrap();
    clock.set(T0 - 1);
    assert_eq!(place(&ids, ids.next_id().unwrap()), (0, 1));
}

#[test]
fn a_local_obeys_the_policy_in_the_middle_of_a_block() {
    let (ids, clock) = manual(Layout::DEFAULT, |builder| builder.rollback(Rollback::Reject));
    let mut local = ids.local();
    assert!(local.next_id().unwrap() < local.next_id().unwrap());
    clock.set(T0 + 1);
    ids.next_id().unwrap();
    clock.set(T0);
    assert_eq!(local.next_id().unwrap_err().kind(), ErrorKind::ClockBehind);
}

#[test]
fn a_flapping_clock_never_breaks_the_order() {
    let random = &mut fastrand::Rng::with_seed(4);
    for policy in [Rollback::default(), Rollback::Wait(ms(200)), Rollback::Reject] {
        let (ids, clock) = manual(Layout::DEFAULT, |builder| builder.rollback(policy));
        let call = |n: u64| {
            clock.set(T0 + n / 5000 - if random.bool() { 100 } else { 0 });
            ids.try_next_id().ok()
        };
        let all: Vec<_> = (0..1_000_000).filter_map(call).collect();
        assert!(all.len() > 400_000);
        assert_increasing(&all);
    }
}

/// Snowflake as it is usually written down, on a clock that it moves by sleeping.
struct Textbook {
    now: u64,
    last: u64,
    seq: u64,
}

impl Textbook {
    fn next(&mut self) -> Option<u64> {
        if self.last > self.now + 5 {
            return None;
        }
        self.now = self.now.max(self.last);
        self.seq = if self.now == self.last { (self.seq + 1) % 4096 } else { 0 };
        if self.now == self.last && self.seq == 0 {
            self.now += 1;
        }
        self.last = self.now;
        Some((self.now - 1_288_834_974_657) << 22 | 1 << 12 | self.seq)
    }
}

#[test]
fn wait_5_ms_gives_the_same_ids_as_the_textbook_algorithm() {
    let (ids, clock) = manual(Layout::TWITTER, |builder| builder.rollback(Rollback::Wait(ms(5))));
    let mut model = Textbook { now: T0, last: 0, seq: 0 };
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..600 {
        model.now = model.now + random.u64(..20) - 8;
        clock.set(model.now);
        for _ in 0..random.choice([1, 2, 50, 5000]).unwrap() {
            assert_eq!(ids.next_id().ok().map(Id::get), model.next());
        }
    }
    let status = ids.status();
    assert!(status.full_ticks > 0 && status.refusals > 0 && status.rollbacks > 0, "{status:?}");
}
