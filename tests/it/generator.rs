//! The generator on a clock that the test controls.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use crate::support::*;
use rimeid::*;

#[test]
fn seq_starts_at_zero_and_a_full_tick_waits_for_the_next() {
    let (ids, clock) = manual(Layout::JS, |builder| builder);
    for n in 0..128 {
        assert_eq!(place(&ids, ids.try_next_id().unwrap()), (0, n));
    }
    clock.advance(Duration::from_micros(300));
    let error = ids.try_next_id().unwrap_err();
    assert_eq!(
        (error.kind(), error.retry_after()),
        (ErrorKind::TickFull, Some(Duration::from_micros(700)))
    );
    assert_eq!(place(&ids, ids.next_id().unwrap()), (1, 0));
    assert_eq!(clock.now(), UNIX_EPOCH + ms(T0 + 1));
    assert_eq!((ids.status().full_ticks, ids.status().refusals), (2, 0));
}

#[test]
fn fill_gives_the_same_ids_as_single_calls_on_any_layout() {
    let random = &mut fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let (layout, text) = random_layout(random);
        let build = || {
            let clock = ManualClock::new(layout.epoch_unix_ms() + 1000);
            Generator::builder(layout).node(layout.max_node()).clock(clock).build()
        };
        let (Ok(single), Ok(batched)) = (build(), build()) else {
            assert!(layout.end_unix_ms() <= layout.epoch_unix_ms() + 1000, "{text}");
            continue;
        };
        let expected: Vec<_> = (0..300).map_while(|_| single.next_id().ok()).collect();
        let mut found = vec![Id::default(); 300];
        let written = batched.fill(&mut found).map_or_else(|error| error.written(), |()| 300);
        assert_eq!(found[..written], expected, "{text}");
        assert!(expected.is_sorted_by(|a, b| a < b), "{text}");
        assert!(expected.iter().all(|&id| layout.decode(id).unwrap().node() == layout.max_node()));
    }
}

#[test]
fn try_fill_stops_at_a_full_tick() {
    let (ids, _) = manual(Layout::JS, |builder| builder);
    assert_eq!(ids.try_fill::<Id>(&mut []), Ok(0));
    assert_eq!(ids.try_fill(&mut [Id::default(); 100]), Ok(100));
    assert_eq!(ids.try_fill(&mut [Id::default(); 100]), Ok(28));
    assert_eq!(ids.try_fill(&mut [Id::default(); 100]).unwrap_err().kind(), ErrorKind::TickFull);
}

#[test]
fn borrowing_runs_ahead_by_no_more_than_its_bound() {
    let (ids, clock) =
        manual(Layout::SONYFLAKE, |builder| builder.borrow(ms(39)).rollback(Rollback::Reject));
    assert_eq!(ids.try_fill(&mut [Id::default(); 2000]), Ok(4 * 256));
    assert_eq!(ids.try_next_id().unwrap_err().retry_after(), Some(ms(10)));
    assert_eq!((ids.status().lead, ids.status().rollbacks, ids.status().ready), (ms(30), 0, true));

    clock.set(T0 - 1);
    assert_eq!(ids.try_next_id().unwrap_err().kind(), ErrorKind::ClockBehind);
    clock.set(T0 + 10);
    assert_eq!(place(&ids, ids.try_next_id().unwrap()), (40, 0));
}

#[test]
fn spreading_shards_evenly_at_low_traffic() {
    for per_tick in [1, 2] {
        let (ids, clock) = manual(Layout::DEFAULT, Builder::spread);
        let tick = |_| {
            clock.advance(ms(1));
            (0..per_tick).map(|_| ids.next_id().unwrap().get()).collect::<Vec<_>>()
        };
        let all: Vec<u64> = (0..102_400).flat_map(tick).collect();
        assert_increasing(&all);
        for stream in 0..per_tick {
            for shards in [2, 4, 16, 256] {
                let mut counts = vec![0_u64; 256];
                for id in all.iter().skip(stream).step_by(per_tick) {
                    counts[usize::try_from(id % shards).unwrap()] += 1;
                }
                let mean = 102_400 / shards;
                for count in counts.into_iter().take(shards.try_into().unwrap()) {
                    assert!(
                        count.abs_diff(mean) < 5 * mean.isqrt(),
                        "{count} in one of {shards} shards"
                    );
                }
            }
        }
    }
}

#[test]
fn spread_over_accepts_just_the_numbers_of_shards_that_come_out_even() {
    for (layout, shards, problem) in [
        (Layout::JS, 32, ""),
        (Layout::JS, 96, ""),
        (Layout::SONYFLAKE, 7, ""),
        (Layout::JS, 0, "at least one"),
        (Layout::JS, 192, "a multiple of 64, and the seq covers at most 32"),
        (Layout::SONYFLAKE, 6, "seq is not the lowest field"),
    ] {
        let clock = ManualClock::new(T0);
        let built =
            Generator::builder(layout).node(1).clock(clock.clone()).spread_over(shards).build();
        let Ok(ids) = built else {
            assert!(!problem.is_empty() && built.unwrap_err().to_string().contains(problem));
            continue;
        };
        let mut counts = std::collections::HashMap::<u64, u64>::new();
        for _ in 0..400 * shards {
            clock.advance(layout.tick());
            *counts.entry(ids.next_id().unwrap().get() % shards).or_default() += 1;
        }
        assert_eq!((problem, counts.len() as u64), ("", shards));
        assert!(counts.values().all(|count| (300..500).contains(count)), "{counts:?}");
    }
}

#[test]
fn spreading_costs_no_capacity_under_load() {
    let (ids, _) = manual(Layout::DEFAULT, Builder::spread);
    assert!((0..=4096).any(|_| ids.try_next_id().is_err()));
    let last = (0..5 * 4096).map(|_| ids.next_id().unwrap()).max().unwrap();
    assert_eq!(place(&ids, last), (5, 4095));
}

#[test]
fn a_local_block_grows_while_used_up_and_dies_with_its_tick() {
    let (ids, clock) = manual(Layout::DEFAULT, |builder| builder);
    let mut local = ids.local();
    let mut seqs =
        |count| (0..count).map(|_| place(&ids, local.next_id().unwrap())).last().unwrap();
    let shared_seq = || place(&ids, ids.next_id().unwrap()).1;
    assert_eq!((seqs(1), shared_seq()), ((0, 0), 1));
    assert_eq!((seqs(1), shared_seq()), ((0, 2), 4));
    assert_eq!(seqs(1), (0, 3));
    // Blocks of 4, 8, 16, 32, 64 and, at the limit, 64 again.
    assert_eq!((seqs(124 + 10), shared_seq()), ((0, 138), 193));

    clock.advance(ms(1));
    assert_eq!((seqs(1), shared_seq()), ((1, 0), 10));
    clock.advance(ms(1));
    assert_eq!((seqs(1), shared_seq()), ((2, 0), 1));
}

#[test]
fn a_local_block_shrinks_wherever_the_seq_stands() {
    let (ids, clock) = manual(rimeid::layout!("time:41,seq:12,node:10,epoch=0"), |builder| builder);
    let mut local = ids.local();
    (0..1 + 2 + 4 + 6).for_each(|_| assert!(local.next_id().is_ok()));
    clock.advance(ms(1));
    assert_eq!(
        [local.next_id(), ids.next_id()].map(|id| place(&ids, id.unwrap())),
        [(1, 0), (1, 6)]
    );
}

#[test]
fn a_local_fills_a_tick_and_says_so() {
    let (ids, _) = manual(Layout::SONYFLAKE, |builder| builder);
    let mut local = ids.local();
    let all: Vec<_> = (0..1000).map_while(|_| local.try_next_id().ok()).collect();
    assert_eq!(all.len(), 256);
    assert_increasing(&all);
    assert_eq!(local.try_next_id().unwrap_err().kind(), ErrorKind::TickFull);
    assert_eq!(place(&ids, local.next_id().unwrap()), (10, 0));
}

#[test]
fn building_needs_a_node_that_fits() {
    let error = Generator::builder(Layout::DEFAULT).build().unwrap_err().to_string();
    assert!(error.contains(".node(n)") && error.contains(".store(..)"), "{error}");
    let error = Generator::new(Layout::DEFAULT, 1024).unwrap_err();
    assert_eq!(error.to_string(), "node 1024 does not fit in 10 bits (at most 1023)");
    let ticking = Generator::builder(Layout::DEFAULT).node(1).clock(ManualClock::new(T0)).ticker();
    assert_eq!(ticking.build().unwrap_err().kind(), ErrorKind::InvalidConfig);
}

#[test]
fn a_clock_outside_the_layout_is_an_error() {
    let layout = rimeid::layout!("time:28,worker:22,seq:13,epoch=1463673600000,tick=1s");
    let (ids, clock) = manual(layout, |builder| builder.borrow(ms(5000)));
    clock.set(1_732_109_055_999);
    let error = ids.fill(&mut vec![Id::default(); 9000]).unwrap_err();
    assert_eq!((error.kind(), error.written()), (ErrorKind::ClockOutOfRange, 8192));

    for (unix_ms, message) in [
        (
            1_732_109_056_000,
            "Unix ms 1732109056000 is past the layout's end date (at most 1732109055999)",
        ),
        (1_463_673_599_999, "Unix ms 1463673599999, before the layout's epoch, 1463673600000"),
    ] {
        clock.set(unix_ms);
        let error = ids.next_id().unwrap_err();
        assert!(error.to_string().contains(message) && error.retry_after().is_none(), "{error}");
        assert!(!ids.status().ready);
        let error = Generator::builder(layout).node(1).clock(clock.clone()).build().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ClockOutOfRange);
    }
}

#[test]
fn a_manual_clock_stops_at_its_end_instead_of_wrapping() {
    let clock = ManualClock::new(u64::MAX);
    let end = clock.now();
    for duration in [ms(1)].into_iter().chain([Duration::MAX; 30]) {
        clock.advance(duration);
        assert_eq!(clock.now(), end);
    }
}

/// Shows one time for ever, and adds up the sleeps on another clock.
struct Frozen(SystemTime, ManualClock);

impl Clock for Frozen {
    fn now(&self) -> SystemTime {
        self.0
    }

    fn monotonic(&self) -> Duration {
        Duration::ZERO
    }

    fn sleep(&self, duration: Duration) {
        self.1.advance(duration);
    }
}

#[test]
fn a_frozen_clock_gives_a_bounded_wait_and_then_an_error() {
    let slept = ManualClock::new(0);
    let clock = Frozen(UNIX_EPOCH + ms(T0), slept.clone());
    let ids =
        Generator::builder(Layout::DEFAULT).node(1).clock(clock).borrow(ms(1)).build().unwrap();
    let error = ids.fill(&mut vec![Id::default(); 5000]).unwrap_err();
    assert_eq!((error.kind(), error.written()), (ErrorKind::TimedOut, 4096));
    assert!(error.to_string().contains("within 1002 ms"), "{error}");
    assert_eq!(slept.monotonic(), ms(1 + 1002));
}

#[test]
fn a_clock_before_1970_is_an_error() {
    let clock = Frozen(UNIX_EPOCH - Duration::from_micros(1500), ManualClock::new(0));
    let error = Generator::builder(Layout::MASTODON).node(0).clock(clock).build().unwrap_err();
    assert_eq!(error.to_string(), "the clock reads Unix ms -2, before the layout's epoch, 0");
}

/// While one caller sleeps, a rival takes all of the next tick.
struct Crowded(ManualClock, std::sync::Arc<std::sync::OnceLock<Generator>>);

impl Clock for Crowded {
    fn now(&self) -> SystemTime {
        self.0.now()
    }

    fn monotonic(&self) -> Duration {
        self.0.monotonic()
    }

    fn sleep(&self, duration: Duration) {
        self.0.advance(duration);
        if let Some(rival) = self.1.get() {
            rival.try_fill(&mut [Id::default(); 128]).unwrap();
        }
    }
}

#[test]
fn a_caller_that_loses_every_tick_waits_longer_but_not_for_ever() {
    let clock = ManualClock::new(T0);
    let rival = std::sync::Arc::default();
    let crowded = Crowded(clock.clone(), std::sync::Arc::clone(&rival));
    let ids = Generator::builder(Layout::JS).node(1).clock(crowded).build().unwrap();
    batch(rival.get_or_init(|| ids.clone()), 128);
    assert_eq!(ids.next_id().unwrap_err().kind(), ErrorKind::TimedOut);
    assert_eq!(clock.monotonic(), ms(1 + 30 * 1002));
}

#[test]
fn the_public_types_cross_threads_and_the_errors_stay_small() {
    fn shared<T: Clone + Send + Sync + std::fmt::Debug + 'static>() {}
    fn owned<T: Send + Sync + std::fmt::Debug + 'static>() {}
    shared::<(Generator, Builder, Layout, Parts, Tags, Id, Status, Event)>();
    shared::<(Error, GenerateError, ValueError, ManualClock, SystemClock, Rollback)>();
    owned::<(Local, BareGenerator)>();
    assert!(size_of::<Result<Id, GenerateError>>() <= 32);
    assert!(size_of::<Error>() <= 24 && size_of::<ValueError>() <= 48);
}

/// A generator on a clock that, after each reading from outside, lets `interrupt` come in between.
fn interrupted(interrupt: fn(&Generator, &ManualClock)) -> Generator {
    struct Interrupting {
        clock: ManualClock,
        ids: Arc<Mutex<Option<Generator>>>,
        interrupt: fn(&Generator, &ManualClock),
    }

    impl Clock for Interrupting {
        fn now(&self) -> SystemTime {
            let now = self.clock.now();
            if let Ok(Some(ids)) = self.ids.try_lock().as_deref() {
                (self.interrupt)(ids, &self.clock);
            }
            now
        }

        fn monotonic(&self) -> Duration {
            self.clock.monotonic()
        }

        fn sleep(&self, duration: Duration) {
            self.clock.sleep(duration);
        }
    }

    let slot = Arc::<Mutex<_>>::default();
    let clock = Interrupting { clock: ManualClock::new(T0 - 1), ids: slot.clone(), interrupt };
    let ids = Generator::builder(Layout::JS).node(1).clock(clock).build().unwrap();
    *slot.lock().unwrap() = Some(ids.clone());
    ids
}

#[test]
fn a_call_is_not_starved_by_others_that_come_while_it_reads_the_clock() {
    let ids = interrupted(|ids, _| _ = ids.try_next_id());
    let first = ids.try_next_id().unwrap().get();
    assert_eq!(ids.try_next_id().unwrap().get(), first + 2);
}

#[test]
fn a_call_is_not_refused_for_a_tick_that_came_and_went_while_it_read_the_clock() {
    let ids = interrupted(|ids, clock| {
        if clock.now() == UNIX_EPOCH + ms(T0) {
            clock.advance(ms(1));
            batch(ids, 128);
            clock.advance(ms(1));
        }
    });
    assert_eq!(place(&ids, ids.try_next_id().unwrap()), (2, 0));
}

#[test]
fn a_call_that_reads_the_clock_after_close_fails() {
    let ids = interrupted(|ids, _| ids.close().unwrap());
    assert_eq!(ids.try_next_id().unwrap_err().kind(), ErrorKind::Closed);
}

#[test]
fn debug_output_says_which_value_it_is() {
    let (ids, _) = manual(Layout::JS, |builder| builder);
    let site = stores::Site::file();
    let segment = Segment::builder(site.open(), "orders").create(1);
    for (shown, part) in [
        (format!("{:?}", Generator::builder(Layout::JS).node(9)), "node: Some(9)"),
        (format!("{ids:?}"), "Layout(time:41,node:5,seq:7,epoch=1577836800000)"),
        (format!("{:?}", ids.local()), "node: 1"),
        (format!("{segment:?}"), r#"key: "orders""#),
        (format!("{:?}", segment.build().unwrap()), "left: 1000"),
    ] {
        assert!(shown.contains(part), "{shown}");
    }
}

#[test]
fn the_general_error_keeps_when_to_retry() {
    let (ids, _) = manual(Layout::JS, |builder| builder);
    batch(&ids, 128);
    let error = Error::from(ids.try_next_id().unwrap_err());
    assert_eq!(error.retry_after(), Some(ms(1)));
    assert_eq!(error, Error::new(error.kind(), &error));
    assert_eq!(Error::new(error.kind(), &error).retry_after(), None);
}

#[test]
fn spread_is_refused_where_it_would_leave_every_id_on_one_shard() {
    for layout in [Layout::SONYFLAKE, rimeid::layout!("time:41,node:10,seq:1,epoch=0")] {
        let builder = Generator::builder(layout).node(1).clock(ManualClock::new(T0));
        assert_eq!(builder.spread().build().unwrap_err().kind(), ErrorKind::InvalidConfig);
    }
}
