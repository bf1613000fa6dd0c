//! The window: on a CPU counter that misbehaves, on the real one, and on the ticker.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use crate::{
    Clock, Layout, ManualClock, SystemClock,
    generator::{
        clock::{
            counter::{Counter, CpuCounter, Reading, measure_counts_per_ms},
            source::Source,
            ticker::Ticker,
        },
        engine::{Block, Engine, share},
        observer::{Count, Observer},
        state::{Grant, Rules, State, Word},
    },
    value::time::unix_ms,
};

const PER_US: u64 = 3000;

#[derive(Default)]
struct Dials {
    count: AtomicU64,
    per_read: AtomicU64,
    clock_reads: AtomicU64,
    is_uncalibrated: AtomicBool,
}

impl Counter for Arc<Dials> {
    fn read(&self) -> Option<Reading> {
        let count = self.count.fetch_add(self.per_read.load(Relaxed), Relaxed);
        let reading = Reading { count, counts_per_ms: PER_US * 1000 };
        (!self.is_uncalibrated.load(Relaxed)).then_some(reading)
    }
}

struct Watched(ManualClock, Arc<Dials>);

impl Clock for Watched {
    fn now(&self) -> SystemTime {
        self.1.clock_reads.fetch_add(1, Relaxed);
        self.0.now()
    }

    fn monotonic(&self) -> Duration {
        self.0.monotonic()
    }
}

struct Rig {
    clock: ManualClock,
    dials: Arc<Dials>,
    engine: Engine<Arc<Dials>>,
    block: Cell<Block>,
}

impl Rig {
    fn new() -> Self {
        let clock = ManualClock::new(1_700_000_000_000);
        let shape = Layout::DEFAULT.shape;
        let dials =
            Arc::new(Dials { count: (1 << 50).into(), per_read: 1.into(), ..Dials::default() });
        let watched = Arc::new(Watched(clock.clone(), dials.clone()));
        let source = Source::new(watched, Some(dials.clone()), None).unwrap();
        let rules = Rules::new(shape);
        let state = share(State::new(&shape, Word(0), Grant::UNLIMITED));
        let engine = Engine::new(Layout::DEFAULT, rules, state, source, None, Observer::new(None));
        Self { clock, dials, engine, block: Cell::new(Block::EMPTY) }
    }

    fn pass(&self, us: u64, counts: u64) {
        self.clock.advance(Duration::from_micros(us));
        self.dials.count.fetch_add(counts, Relaxed);
    }

    /// Takes an ID by each path, and checks how old its time is.
    fn assert_true_within(&self, ms: u64) {
        let engine = &self.engine;
        let shape = self.engine.shape();
        let shared = engine
            .take_quickly(engine.state())
            .or_else(|backoff| engine.take_slowly(backoff))
            .unwrap();
        let local = Block::take_quickly(&self.block, engine.source())
            .unwrap_or_else(|| engine.take_from_block(&self.block, Block::NO_OWNER).unwrap());
        let now_ms = unix_ms(self.clock.now());
        for id in [shared.get(), local.get()] {
            let id_ms = shape.start_ms(shape.tick(id));
            assert!((now_ms - ms..=now_ms).contains(&id_ms), "{id_ms} at {now_ms}");
        }
        assert_eq!(engine.count(Count::Rollbacks), 0);
    }
}

#[test]
fn a_sound_counter_gives_the_exact_millisecond_and_spares_the_clock() {
    let rig = Rig::new();
    for _ in 0..10_000 {
        rig.pass(7, 7 * PER_US);
        rig.assert_true_within(0);
    }
    let reads = rig.dials.clock_reads.load(Relaxed);
    assert!((70..400).contains(&reads), "{reads} readings in 70 ms");
}

#[test]
fn every_call_reads_the_clock_until_the_counter_is_calibrated() {
    let rig = Rig::new();
    let reads_in_1000_calls = |is_uncalibrated| {
        rig.dials.is_uncalibrated.store(is_uncalibrated, Relaxed);
        rig.dials.clock_reads.store(0, Relaxed);
        for _ in 0..500 {
            rig.pass(7, 7 * PER_US);
            rig.assert_true_within(0);
        }
        rig.dials.clock_reads.load(Relaxed)
    };
    assert!(reads_in_1000_calls(true) >= 1000);
    assert!(reads_in_1000_calls(false) < 50);
}

#[test]
fn a_counter_that_is_seconds_off_on_one_core_keeps_true_time() {
    let rig = Rig::new();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let us = random.u64(..400);
        rig.pass(us, us * PER_US);
        let skew = if random.bool() { 1_600_000 * PER_US } else { 0 };
        rig.pass(0, skew);
        rig.assert_true_within(0);
        rig.pass(0, skew.wrapping_neg());
    }
}

#[test]
fn a_counter_that_drifts_for_a_day_keeps_true_time() {
    for ppm in [999_900, 1_000_100] {
        let rig = Rig::new();
        for _ in 0..86_400 {
            for us in [999_001, 333, 666] {
                rig.pass(us, us * PER_US * ppm / 1_000_000);
                rig.assert_true_within(1);
            }
        }
    }
}

#[test]
fn a_counter_that_skipped_a_suspend_is_right_again_within_a_millisecond() {
    let rig = Rig::new();
    rig.assert_true_within(0);
    rig.pass(3_600_000_000, 0);
    rig.pass(1000, 1000 * PER_US);
    rig.assert_true_within(0);
}

#[test]
fn a_counter_that_stands_still_for_an_hour_opens_no_window() {
    let rig = Rig::new();
    rig.dials.per_read.store(0, Relaxed);
    for _ in 0..3600 {
        rig.assert_true_within(0);
        rig.pass(1_000_000, 0);
    }
}

#[test]
fn a_counter_that_resets_to_zero_keeps_true_time() {
    let rig = Rig::new();
    rig.assert_true_within(0);
    rig.dials.count.store(0, Relaxed);
    for _ in 0..100 {
        rig.pass(1300, 1300 * PER_US);
        rig.assert_true_within(0);
    }
}

/// Measures a counter that makes 3 counts a nanosecond. Each reading of it or of the clock takes
/// 1 µs, and `fault` is called before each with its number, the time and the counter's error.
fn calibrate(fault: impl Fn(u64, &Cell<u64>, &Cell<u64>)) -> u64 {
    let readings = Cell::new(0);
    let ns = Cell::new(0);
    let error = Cell::new(0);
    let read_ns = || {
        fault(readings.replace(readings.get() + 1), &ns, &error);
        ns.replace(ns.get() + 1000)
    };
    measure_counts_per_ms(|| read_ns() * 3 + error.get(), || Duration::from_nanos(read_ns()))
}

#[test]
fn neither_a_pause_nor_a_jump_at_any_point_spoils_the_calibration() {
    for at in 0..1100 {
        let pause = calibrate(|n, ns, _| ns.set(ns.get() + u64::from(n == at) * 300_000_000));
        let jump = calibrate(|n, _, error| error.set(u64::from(n >= at) << 40));
        assert_eq!([pause, jump], [3_000_000; 2], "at reading {at}");
    }
}

#[test]
fn the_real_counter_counts_milliseconds() {
    let counter = CpuCounter;
    CpuCounter::calibrate_soon();
    let mut tries = (0..6000).inspect(|_| std::thread::sleep(Duration::from_millis(10)));
    assert!(tries.any(|_| counter.read().is_some()), "the counter was never calibrated");
    let outer = SystemClock.monotonic();
    let start = counter.read().unwrap();
    std::thread::sleep(Duration::from_millis(20));
    let ms = u128::from((counter.read().unwrap().count - start.count) / start.counts_per_ms);
    // The bounds allow for any delay, and for a rate that is a twentieth off.
    let most_ms = (SystemClock.monotonic() - outer).as_millis() * 21 / 20 + 1;
    assert!((19..=most_ms).contains(&ms), "{ms} ms");
}

#[test]
fn the_ticker_alone_opens_windows_and_shuts_them() {
    let source =
        Source::<CpuCounter>::new(Arc::new(SystemClock), None, Ticker::start().ok()).unwrap();
    let tries = || (0..10_000).inspect(|_| std::thread::sleep(Duration::from_micros(300)));
    for _ in 0..3 {
        let open = tries().map(|_| source.read().1).find(|&window| source.is_open(window)).unwrap();
        assert!(open.0 % 2 == 1 && tries().any(|_| !source.is_open(open)));
    }
}
