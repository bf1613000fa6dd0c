//! After a fault of the clock, a generator serves as soon as its policy allows.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use crate::support::{stores::Site, *};
use rimeid::{Builder, Clock, ErrorKind, Generator, Id, Layout, ManualClock, Rollback};

#[test]
fn extend_recovers_under_load_from_a_step_just_past_its_bound() {
    let (ids, clock) = manual(Layout::DEFAULT, |builder| builder);
    batch(&ids, 10_000);
    clock.set(T0 + 2 - 10_500);
    let mut buffer = vec![Id::default(); 10_000];
    assert_eq!(ids.fill(&mut buffer).unwrap_err().retry_after(), Some(ms(500)));

    clock.advance(ms(500));
    let start = clock.monotonic();
    assert_increasing(&batch(&ids, 100 * 4096));
    assert_eq!((clock.monotonic() - start, ids.status().lead), (ms(100), ms(10_000)));
}

#[test]
fn a_node_that_was_claimed_back_during_a_jump_ahead_serves_after_the_correction() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let pinned = Generator::builder(Layout::JS).store(&site.url).node(3).horizon(ms(100));
    let ids = pinned.clone().clock(clock.clone()).build().unwrap();
    ids.next_id().unwrap();
    let last = pinned.clock(ManualClock::new(T0 + 7000)).build().unwrap().next_id().unwrap();
    clock.set(T0 + 8000);
    eventually("the claim", || ids.status().lease_left.filter(|left| !left.is_zero()));

    clock.set(T0);
    assert!(ids.status().ready);
    assert!(batch(&ids, 10 * 128)[0] > last);
    assert_eq!(clock.monotonic(), ms(9));
}

#[test]
fn a_lease_stays_ahead_of_a_rollback_on_ticks_that_are_longer_than_its_horizon() {
    let layout = Layout::parse(&format!("time:30,node:2,seq:2,epoch={},tick=6s", T0 - 600_000));
    let site = Site::file();
    let (ids, clock) = manual(layout.unwrap(), |builder| builder.store(&site.url));
    batch(&ids, 4);
    clock.set(T0 - 9000);
    for tick in 1..=3 {
        clock.advance(ms(6000));
        let id = eventually("the next tick", || ids.try_next_id().ok());
        assert_eq!(place(&ids, id), (tick * 6000, 0));
        batch(&ids, 3);
    }
}

/// A manual clock whose sleeps run a script, and are not otherwise special to the generator.
struct Scripted<F>(ManualClock, F);

impl<F: Fn(&ManualClock, Duration) + Send + Sync + 'static> Clock for Scripted<F> {
    fn now(&self) -> SystemTime {
        self.0.now()
    }

    fn monotonic(&self) -> Duration {
        self.0.monotonic()
    }

    fn sleep(&self, duration: Duration) {
        (self.1)(&self.0, duration);
    }
}

/// A generator that has made an ID at [`T0`]. `sleep` gets it, and plays each later sleep.
fn scripted(
    options: impl FnOnce(Builder) -> Builder,
    sleep: fn(&Generator, &ManualClock, Duration),
) -> (Generator, ManualClock) {
    let clock = ManualClock::new(T0 - 1);
    let slot = Arc::new(OnceLock::new());
    let own = slot.clone();
    let script = move |clock: &ManualClock, duration| match own.get() {
        Some(ids) => sleep(ids, clock, duration),
        None => clock.advance(duration),
    };
    let builder = Generator::builder(Layout::JS).node(1).clock(Scripted(clock.clone(), script));
    let ids = options(builder).build().unwrap();
    ids.next_id().unwrap();
    (slot.get_or_init(|| ids).clone(), clock)
}

fn waiting_a_minute(builder: Builder) -> Builder {
    builder.rollback(Rollback::Wait(ms(60_000)))
}

#[test]
fn a_waiting_call_notices_that_the_clock_was_corrected() {
    let (ids, clock) = scripted(waiting_a_minute, |_, clock, duration| {
        clock.advance(duration);
        clock.set(T0 + 5);
    });
    clock.set(T0 - 50_000);
    assert_eq!(place(&ids, ids.next_id().unwrap()), (5, 0));
    assert_eq!(clock.monotonic(), ms(1 + 10));
}

#[test]
fn a_waiting_call_notices_close() {
    let (ids, clock) = scripted(waiting_a_minute, |ids, clock, duration| {
        ids.close().unwrap();
        clock.advance(duration);
    });
    clock.set(T0 - 50_000);
    assert_eq!(ids.next_id().unwrap_err().kind(), ErrorKind::Closed);
    assert_eq!(clock.monotonic(), ms(1 + 10));
}

#[test]
fn the_limit_of_a_wait_counts_the_time_that_its_sleeps_really_took() {
    // Each sleep takes 20 ms too long, and others use up the tick before it ends.
    let (ids, clock) = scripted(
        |builder| builder,
        |ids, clock, duration| {
            clock.advance(duration + ms(20));
            ids.try_fill(&mut [Id::default(); 128]).unwrap();
        },
    );
    batch(&ids, 127);
    assert!(ids.next_id().unwrap_err().to_string().contains("within 30060 ms"));
    assert!((ms(30_060)..ms(30_060 + 22)).contains(&clock.monotonic()), "{:?}", clock.monotonic());
}

#[test]
fn a_local_wastes_nothing_while_borrowing_or_extending() {
    for is_extending in [false, true] {
        let borrow = ms(if is_extending { 0 } else { 50 });
        let (ids, clock) = manual(Layout::DEFAULT, |builder| builder.borrow(borrow));
        let mut local = ids.local();
        local.next_id().unwrap();
        clock.set(T0 - if is_extending { 1000 } else { 0 });
        let last = (1..10 * 4096).map(|_| local.next_id().unwrap()).last().unwrap();
        assert_eq!(place(&ids, last), (9, 4095));
    }
}

const YEAR_MS: u64 = 365 * 86_400_000;

#[test]
fn an_idle_holder_gives_back_a_lease_that_it_wrote_while_its_clock_was_far_ahead() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let ids = Generator::builder(Layout::JS).store(&site.url).clock(clock.clone()).horizon(ms(100));
    let ids = ids.build().unwrap();
    let first = ids.next_id().unwrap();
    let until = || site.open().leases("default").unwrap()[0].until_unix_ms;
    clock.set(T0 + YEAR_MS);
    eventually("a renewal", || (until() > T0 + YEAR_MS).then_some(()));
    clock.set(T0 + 2000);
    eventually("a shorter lease", || (until() == T0 + 2100).then_some(()));
    assert!(eventually("an ID", || ids.next_id().ok()) > first);
}

#[test]
fn where_ids_were_made_far_ahead_the_errors_name_the_clock_and_the_way_out() {
    let site = Site::file();
    let clock = ManualClock::new(T0 + YEAR_MS);
    let builder = Generator::builder(Layout::JS).store(&site.url).clock(clock.clone()).node(1);
    let ids = builder.clone().build().unwrap();
    ids.next_id().unwrap();
    clock.set(T0);
    assert!(
        ids.next_id()
            .unwrap_err()
            .to_string()
            .contains("if it was far ahead when that ID was made")
    );
    drop(ids);
    let error = builder.claim_timeout(ms(0)).build().unwrap_err().to_string();
    assert!(error.contains("a clock was far ahead") && error.contains("free-node"), "{error}");
}
