//! Timed loops. Each gives the time that `count` calls took.

use std::{
    hint::{black_box, spin_loop},
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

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
