//! Speed against tail for two threads on the ticker, as the pause after a lost swap grows.
//!
//! rimeid's pause is a constant, so `scripts/benchmarks backoff` builds this program once for each
//! length. It passes those programs as `HINTS=PATH`.

use std::{
    env,
    hint::spin_loop,
    process::Command,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread::yield_now,
    time::{Duration, Instant},
};

use rimeid_benches::{
    command::output,
    contenders::*,
    race::median,
    report,
    timing::{self, on_threads},
};

const ROUNDS: usize = 31;
const CALLS: u64 = 4_000_000;
const SPAN: Duration = Duration::from_millis(60);
/// Cores count as far apart if a cache line takes longer than this to go from one to the other.
const NEAR_NS: f64 = 50.0;

fn main() {
    let args: Vec<_> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [contender, hints] = &args[..]
        && let Ok(hints) = hints.parse::<u32>()
    {
        return match contender.as_str() {
            "rimeid" => measure(rimeid(builder(ROOMY).ticker())),
            _ => measure(ferroid_atomic(move || (0..hints).for_each(|_| spin_loop()))),
        };
    }
    let builds = args.iter().map(|arg| arg.split_once('=').expect("see this file's first lines"));
    let runs: Vec<_> = builds.flat_map(|build| [("rimeid", build), ("ferroid", build)]).collect();
    let run = |&(contender, (hints, path)): &(&str, (&str, &str))| -> Vec<f64> {
        let printed = output(Command::new(path).args([contender, hints]));
        printed.lines().map(|figure| figure.parse().unwrap()).collect()
    };
    let rounds: Vec<Vec<_>> = (0..ROUNDS).map(|_| runs.iter().map(run).collect()).collect();

    let row = |(at, (contender, (hints, _))): (usize, &(&str, (&str, &str)))| {
        let cell = |is_near: bool| {
            let all = rounds.iter().map(|round| &round[at]);
            let kept: Vec<_> =
                all.filter(|it| it[..2].iter().all(|&ns| (ns < NEAR_NS) == is_near)).collect();
            let [speed, tail] = [2, 3].map(|figure| median(kept.iter().map(|it| it[figure])));
            match kept.len() {
                ..3 => "Not seen".to_owned(),
                runs => format!("{speed:.2}x, {tail:.2}x ({runs} runs)"),
            }
        };
        vec![contender.to_string(), hints.to_string(), cell(true), cell(false)]
    };
    let mut rows: Vec<_> = runs.iter().enumerate().map(row).collect();
    rows.sort_by_key(|row| row[0] != "rimeid");
    let head = ["Generator", "Spin hints", "Near cores: speed, p99.9", "Far cores: speed, p99.9"];
    report::table("backoff", &head, &rows);
}

/// Prints the distance of the cores before and after, and the speed and the tail against those of
/// ferroid when it yields.
fn measure(contender: impl Contender) {
    let clock = quanta::Clock::new();
    let peer = ferroid_atomic(yield_now);
    wait_for_calibration();
    let before = move_ns();
    let [ours, theirs] = [time_and_tail(&contender, &clock), time_and_tail(&peer, &clock)];
    for figure in [before, move_ns(), theirs[0] / ours[0], ours[1] / theirs[1]] {
        println!("{figure}");
    }
}

fn time_and_tail(contender: &impl Contender, clock: &quanta::Clock) -> [f64; 2] {
    timing::contended(contender, 2, CALLS / 4);
    let time = timing::contended(contender, 2, CALLS).as_secs_f64();
    [time, timing::latency(contender, 2, SPAN, Duration::ZERO, clock)[2]]
}

/// Two threads hand a cache line to and fro.
fn move_ns() -> f64 {
    const MOVES: u64 = 20_000;
    let (line, roles) = (leak(AtomicU64::new(0)), leak(AtomicU64::new(0)));
    let times = on_threads(&|| 0, 2, |_| {
        let mut began = Instant::now();
        for turn in (roles.fetch_add(1, Relaxed)..2 * MOVES).step_by(2) {
            while line.load(Relaxed) != turn {}
            line.store(turn + 1, Relaxed);
            // The first half gives the threads time to reach cores of their own.
            if turn / 2 == MOVES / 2 {
                began = Instant::now();
            }
        }
        began.elapsed()
    });
    times[0].as_secs_f64() * 1e9 / MOVES as f64
}
