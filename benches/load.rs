//! What a mean hides: the tail, each thread's share, and the whole process's CPU.
//!
//! Each measurement runs in a process of its own, since a peer's ticker thread never stops.

use std::{
    env,
    hint::black_box,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use cpu_time::ProcessTime;
use rimeid::Layout;
use rimeid_benches::{
    chart,
    contenders::*,
    race::median,
    report,
    timing::{latency, on_threads},
};

const SPAN: Duration = Duration::from_millis(250);
/// The charts show the first [`CHARTED`].
const CONTENDERS: [&str; 11] = [
    "rimeid",
    "rimeid, ticker",
    "rimeid, per thread",
    "ferroid, spinning",
    "ferroid, yielding",
    "fast-uuid-v7",
    "snowid",
    "textbook",
    "snowflake_me",
    "snowflaked",
    "rimeid, per thread, ticker",
];
const CHARTED: usize = 8;
const THREADS: [u64; 4] = [1, 2, 8, 32];
/// The most that a busy thread does between two calls. Two such stay under 4 million IDs a second.
const OTHER_WORK: Duration = Duration::from_nanos(1200);
const RATES: [u64; 4] = [1000, 100_000, 1_000_000, 4_000_000];

fn main() {
    if let [_, contender, kind, amount] = &env::args().collect::<Vec<_>>()[..] {
        return child(contender, kind, amount.parse().unwrap());
    }
    tails();
    busy_tails();
    cpu();
    cap();
}

/// Measures each contender in `rounds` new processes, and gives the median of each of its figures.
///
/// The contenders take turns, because the cost of moving a cache line changes from minute to minute
/// on a virtual machine.
fn measure_all(contenders: &[&str], kind: &str, amount: u64, rounds: usize) -> Vec<Vec<f64>> {
    let run = |contender: &&str| -> Vec<f64> {
        let mut command = Command::new(env::current_exe().unwrap());
        let output = command.args([contender, kind, &amount.to_string()]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let figures = String::from_utf8(output.stdout).unwrap();
        figures.lines().map(|figure| figure.parse().unwrap()).collect()
    };
    let rounds: Vec<Vec<_>> = (0..rounds).map(|_| contenders.iter().map(run).collect()).collect();
    let medians = |who: usize| {
        let median_at = |at| median(rounds.iter().map(|round| round[who][at]));
        (0..rounds[0][who].len()).map(median_at).collect()
    };
    (0..contenders.len()).map(medians).collect()
}

fn measure(contender: &str, kind: &str, amount: u64) -> Vec<f64> {
    measure_all(&[contender], kind, amount, 3).remove(0)
}

const PERCENTILES: [&str; 5] = ["p50, ns", "p99, ns", "p99.9, ns", "p99.99, ns", "Maximum, µs"];

/// The cells under [`PERCENTILES`].
fn times(figures: &[f64]) -> Vec<String> {
    figures[..4].iter().chain(&[figures[4] / 1000.0]).map(|time| format!("{time:.0}")).collect()
}

fn tails() {
    let mut rows = Vec::new();
    let mut series = CONTENDERS.map(|name| (name, Vec::new()));
    for threads in THREADS {
        let all = measure_all(&CONTENDERS, "latency", threads, 5);
        for ((name, points), figures) in series.iter_mut().zip(all) {
            let share = format!("{:.0}% to {:.0}%", figures[5], figures[6]);
            let who = vec![threads.to_string(), name.to_string()];
            rows.push([who, times(&figures), vec![share]].concat());
            points.push(figures[2]);
        }
    }
    let head = [&["Threads", "Generator"][..], &PERCENTILES, &["Shares"]].concat();
    report::table("latency", &head, &rows);
    let steps = THREADS.map(|threads| threads.to_string());
    chart::lines(
        "latency",
        ["99.9th percentile of one call", "threads, flat out", "nanoseconds"],
        &steps,
        &series[..CHARTED],
        true,
    );
}

/// Two threads that do other work between calls, and so collide mostly by chance.
fn busy_tails() {
    let row = |(name, figures): (&str, Vec<f64>)| [vec![name.to_owned()], times(&figures)].concat();
    let all = CONTENDERS.into_iter().zip(measure_all(&CONTENDERS, "busy", 2, 11));
    report::table(
        "busy",
        &[&["Generator"][..], &PERCENTILES].concat(),
        &Vec::from_iter(all.map(row)),
    );
}

fn cpu() {
    let steps = ["1,000", "100,000", "1 million", "4 million"].map(str::to_owned);
    let names = [&CONTENDERS[..], &["no generator"]].concat();
    let by_rate = RATES.map(|rate| measure_all(&names, "rate", rate, 5));
    let at_each_rate = |who: usize| by_rate.iter().map(|all| all[who][0]).collect();
    let series: Vec<_> = (0..names.len()).map(|who| (names[who], at_each_rate(who))).collect();
    let row = |(name, loads): &(&str, Vec<f64>)| {
        [name.to_string()]
            .into_iter()
            .chain(loads.iter().map(|load| format!("{load:.2}%")))
            .collect()
    };
    let head = [&["IDs a second".to_owned()], &steps[..]].concat();
    report::table("cpu", &head, &series.iter().map(row).collect::<Vec<_>>());
    chart::lines(
        "cpu",
        ["CPU of the whole process", "IDs a second", "per cent of a core"],
        &steps,
        &series[..CHARTED],
        false,
    );
}

fn cap() {
    let row = |work: &str, name, threads| {
        let figures = measure(name, "cap", threads);
        vec![work.to_owned(), format!("{:.1}%", figures[0]), format!("{:.1}%", figures[1])]
    };
    let idle = vec![
        "an idle ticker".to_owned(),
        "none".to_owned(),
        format!("{:.3}%", measure("rimeid, ticker", "idle", 0)[0]),
    ];
    let rows = [
        row("`next_id`, 1 thread", "capped", 1),
        row("16 `Local`s", "capped locals", 16),
        row("`per_thread`, 64 threads", "capped per thread", 64),
        idle,
    ];
    report::table("cap", &["Work", "Share of the cap", "Share of a core"], &rows);
}

fn child(contender: &str, kind: &str, amount: u64) {
    match contender {
        "rimeid" => run(rimeid(builder(ROOMY)), kind, amount),
        "rimeid, ticker" => run(rimeid(builder(ROOMY).ticker()), kind, amount),
        "rimeid, per thread" => run(rimeid(builder(ROOMY).per_thread()), kind, amount),
        "rimeid, per thread, ticker" => {
            run(rimeid(builder(ROOMY).per_thread().ticker()), kind, amount)
        }
        "fast-uuid-v7" => run(fast_uuid(), kind, amount),
        "capped per thread" => run(rimeid(builder(Layout::DEFAULT).per_thread()), kind, amount),
        "capped" => run(rimeid(builder(Layout::DEFAULT)), kind, amount),
        "capped locals" => run(rimeid_local(builder(Layout::DEFAULT)), kind, amount),
        "ferroid, yielding" => run(ferroid_atomic(thread::yield_now), kind, amount),
        "ferroid, spinning" => run(ferroid_atomic(std::hint::spin_loop), kind, amount),
        "snowid" => run(snowid(), kind, amount),
        "snowflake_me" => run(snowflake_me(), kind, amount),
        "snowflaked" => run(snowflaked(), kind, amount),
        "textbook" => run(textbook(), kind, amount),
        _ => run(|| 0, kind, amount),
    }
}

fn run(mut next: impl Contender, kind: &str, amount: u64) {
    let clock = quanta::Clock::new();
    wait_for_calibration();
    next();
    let start = Instant::now();
    let cpu = ProcessTime::now();
    let load = || 100.0 * cpu.elapsed().as_secs_f64() / start.elapsed().as_secs_f64();
    let figures = match kind {
        "latency" => {
            latency(&next, amount, if amount > 8 { 4 * SPAN } else { SPAN }, Duration::ZERO, &clock)
        }
        "busy" => latency(&next, amount, SPAN, OTHER_WORK, &clock),
        "rate" => {
            for ms in 1..=SPAN.as_millis() as u64 {
                (0..amount / 1000).for_each(|_| _ = black_box(next()));
                thread::sleep(Duration::from_millis(ms).saturating_sub(start.elapsed()));
            }
            vec![load()]
        }
        "cap" => {
            let ids = 2 * 4_096_000;
            on_threads(&next, amount, |next| (0..ids / amount).for_each(|_| _ = black_box(next())));
            vec![100.0 * 2.0 / start.elapsed().as_secs_f64(), load()]
        }
        _ => {
            thread::sleep(8 * SPAN);
            vec![load()]
        }
    };
    figures.iter().for_each(|figure| println!("{figure}"));
}
