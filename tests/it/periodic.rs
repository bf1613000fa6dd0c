//! Numbers that start again each day, month or year.
#![cfg(feature = "jiff")]

use std::sync::atomic::Ordering::SeqCst;

use crate::support::{
    stores::{Site, switched},
    *,
};
use jiff::{Timestamp, tz::TimeZone};
use rimeid::{ErrorKind, ManualClock, Period, PeriodicSegment, Segment, Store};

fn unix_ms(time: &str) -> u64 {
    time.parse::<Timestamp>().unwrap().as_millisecond().unsigned_abs()
}

fn daily(store: &Store, clock: &ManualClock) -> PeriodicSegment {
    let beijing = jiff::tz::offset(8).to_time_zone();
    let builder = Segment::builder(store, "biz").restart_each(Period::Day, beijing);
    builder.digits(3).clock(clock.clone()).build().unwrap()
}

fn next(numbers: &PeriodicSegment) -> String {
    numbers.next_id().unwrap().to_string()
}

fn wait_for_counter(store: &Store, key: &str) -> u64 {
    let find = || store.counters().unwrap().into_iter().find(|(name, _)| name == key);
    eventually(key, find).1.next
}

#[test]
fn each_period_starts_again_at_the_zone_s_midnight_under_a_key_that_never_changes() {
    for (period, old, new) in [
        (Period::Day, "20261231", "20270101"),
        (Period::Month, "202612", "202701"),
        (Period::Year, "2026", "2027"),
    ] {
        let site = Site::file();
        let clock = ManualClock::new(unix_ms("2026-12-31T23:59:59.999-05:00"));
        let builder = Segment::builder(site.open(), "biz").create(998);
        let builder = builder.restart_each(period, jiff::tz::offset(-5).to_time_zone());
        let numbers = builder.digits(3).clock(clock.clone()).build().unwrap();
        for value in [998, 999, 1000] {
            assert_eq!(next(&numbers), format!("{old}{value}"));
        }
        clock.advance(ms(1));
        let number = numbers.next_id().unwrap();
        assert_eq!((number.date(), number.value()), (jiff::civil::date(2027, 1, 1), 998));
        assert_eq!(number.to_string(), format!("{new}998"));
        let keys: Vec<_> =
            site.open().counters().unwrap().into_iter().map(|(key, _)| key).collect();
        assert_eq!(keys, [format!("biz:{old}"), format!("biz:{new}")]);
    }
}

#[test]
fn midnight_needs_no_store_and_has_a_range_to_suit_the_load() {
    let site = Site::file();
    let clock = ManualClock::new(unix_ms("2026-03-18T23:58:00+08:00"));
    let (store, switches) = switched(&site, ms(30_000));
    let numbers = daily(&store, &clock);
    (0..5000).for_each(|_| drop(next(&numbers)));
    clock.set(unix_ms("2026-03-18T23:59:30+08:00"));
    next(&numbers);
    let reserved = wait_for_counter(&site.open(), "biz:20260319") - 1;
    assert_eq!(reserved / 100, 50, "{reserved}");

    switches.down.store(true, SeqCst);
    clock.advance(ms(30_000));
    assert!((1..=reserved).all(|value| next(&numbers) == format!("20260319{value:03}")));
    let error = numbers.next_id().unwrap_err();
    assert_eq!((&*error.to_string(), error.retry_after()), ("the store: down", Some(ms(100))));

    // The burst is over, and must not lengthen the next day's first range too.
    switches.down.store(false, SeqCst);
    clock.advance(ms(86_400_000));
    next(&numbers);
    assert_eq!(wait_for_counter(&site.open(), "biz:20260320"), 11);
}

#[test]
fn the_next_period_is_fetched_without_any_call() {
    let site = Site::file();
    let clock = ManualClock::new(unix_ms("2026-03-18T12:00:00+08:00"));
    let _numbers = daily(&site.open(), &clock);
    clock.set(unix_ms("2026-03-18T23:59:01+08:00"));
    assert_eq!(wait_for_counter(&site.open(), "biz:20260319"), 11);
}

#[test]
fn nothing_repeats_while_clocks_jump_over_midnights_and_processes_restart() {
    let site = Site::file();
    let start_ms = unix_ms("2026-03-18T00:00:00+08:00");
    let per_process = on_threads(2, |seed| {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let clock = ManualClock::new(start_ms);
        let mut all = Vec::new();
        for _ in 0..3 {
            let numbers = daily(&site.open(), &clock);
            for _ in 0..20 {
                clock.set(start_ms + random.u64(..6) * 86_400_000 - random.u64(..2));
                all.extend(on_threads(2, |_| [(); 8].map(|()| next(&numbers))).concat());
            }
        }
        all
    });
    assert_distinct(per_process.concat());
}

#[test]
fn a_zone_may_skip_midnight_or_go_back_over_it() {
    // The first rule skips from 00:00 to 01:00, and the second goes back from 00:01 to 23:01.
    let zone = TimeZone::posix("AAA3BBB,M3.2.0/0,M11.1.0/0:01").unwrap();
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let builder = Segment::builder(site.open(), "biz").restart_each(Period::Day, zone);
    let numbers = builder.clock(clock.clone()).build().unwrap();
    for (time, expected) in [
        ("2026-03-07T23:59:59-03:00", "202603071"),
        ("2026-03-08T01:00:00-02:00", "202603081"),
        ("2026-10-31T23:30:00-03:00", "202611011"),
        ("2026-10-31T23:30:00-02:00", "202610311"),
        ("2026-11-01T00:00:30-02:00", "202611012"),
    ] {
        clock.set(unix_ms(time));
        assert_eq!(next(&numbers), expected, "{time}");
    }
}

#[test]
fn bad_options_and_clocks_are_errors() {
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let builder =
        |key: &str| Segment::builder(site.open(), key).restart_each(Period::Day, TimeZone::UTC);
    for bad in [builder(""), builder(&"k".repeat(120)), builder("biz").digits(21)] {
        assert_eq!(bad.build().unwrap_err().kind(), ErrorKind::InvalidConfig);
    }
    let numbers = daily(&site.open(), &clock);
    clock.set(u64::MAX);
    assert_eq!(numbers.next_id().unwrap_err().kind(), ErrorKind::ClockOutOfRange);
}
