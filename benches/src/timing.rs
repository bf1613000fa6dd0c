//! Timed loops. Most give the time that `count` calls took.

use std::{
    hint::{black_box, spin_loop},
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use hdrhistogram::Histogram;

use crate::contenders::Contender;

/// Calls in a burst. Two bursts in one tick still fit 12 bits of seq.
const BURST: u64 = 2000;

#[inline(never)]
pub fn flat_out<T>(next: &mut impl FnMut() -> T, count: u64) -> Duration {
    let start = Instant::now();
    for _ in 0..count {
        black_box(next());
    }
    start.elapsed()
}

/// Starts a burst each millisecond, and leaves the pauses out of the time.
pub fn in_bursts(next: &mut impl FnMut() -> u64, count: u64) -> Duration {
    let bursts = count.div_ceil(BURST);
    let burst = |_| {
        let start = Instant::now();
        let spent = flat_out(next, BURST);
        while start.elapsed() < Duration::from_millis(1) {
            spin_loop();
        }
        spent
    };
    (0..bursts).map(burst).sum::<Duration>().mul_f64(count as f64 / (bursts * BURST) as f64)
}

/// Runs `work` on each of `threads` threads, which start together.
pub fn on_threads<C: Contender, T: Send>(
    contender: &C,
    threads: u64,
    work: impl Fn(&mut C) -> T + Sync,
) -> Vec<T> {
    let barrier = &Barrier::new(threads as usize);
    let work = &work;
    thread::scope(|scope| {
        let spawn = |_| {
            let contender = contender.clone();
            scope.spawn(move || {
                let mut contender = contender;
                barrier.wait();
                work(&mut contender)
            })
        };
        let running: Vec<_> = (0..threads).map(spawn).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Shares the calls among threads, and times from the first start to the last finish.
pub fn contended(contender: &impl Contender, threads: u64, count: u64) -> Duration {
    let each = count.div_ceil(threads);
    let spans = on_threads(contender, threads, |next| (Instant::now(), flat_out(next, each)));
    let first = spans.iter().map(|&(start, _)| start).min().unwrap();
    spans.iter().map(|&(start, spent)| start + spent).max().unwrap() - first
}

/// Times each call for `span`. Gives the 50th, 99th, 99.9th and 99.99th percentiles and the maximum in
/// ns, and then the least and the greatest share of a thread, in per cent of a fair one.
pub fn latency(
    contender: &impl Contender,
    threads: u64,
    span: Duration,
    other_work: Duration,
    clock: &quanta::Clock,
) -> Vec<f64> {
    let counts =
        |time: Duration| (1 << 30) * time.as_nanos() as u64 / clock.delta_as_nanos(0, 1 << 30);
    // The threads sleep until one moment, so that none is late for want of a core to start on.
    let delay = Duration::from_millis(30);
    let start = Instant::now();
    let end = clock.raw() + counts(delay + span);
    let other_work = counts(other_work);
    let each = on_threads(contender, threads, |next| {
        thread::sleep(delay.saturating_sub(start.elapsed()));
        let mut histogram = Histogram::<u64>::new_with_max(1 << 36, 2).unwrap();
        loop {
            let before = clock.raw();
            black_box(next());
            let after = clock.raw();
            histogram.saturating_record(after.saturating_sub(before));
            if after > end {
                return histogram;
            }
            if other_work > 0 {
                let done = after + fastrand::u64(..other_work);
                while clock.raw() < done {}
            }
        }
    });
    let all: Histogram<u64> = each.iter().cloned().sum();
    let shares = || each.iter().map(|one| 100.0 * (one.len() * threads) as f64 / all.len() as f64);
    let times = [0.5, 0.99, 0.999, 0.9999, 1.0]
        .map(|part| clock.delta_as_nanos(0, all.value_at_quantile(part)) as f64);
    [&times[..], &[shares().fold(f64::MAX, f64::min), shares().fold(0.0, f64::max)]].concat()
}
