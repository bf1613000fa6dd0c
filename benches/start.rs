//! The first ID of a new process, and the command as a whole process.

use std::{
    env,
    hint::black_box,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use rimeid::{Generator, Layout, SystemClock};
use rimeid_benches::{
    command::{self, output},
    contenders::{ROOMY, builder, rimeid},
    race::median,
    report, timing,
};

const RUNS: usize = 200;
/// A call's time is measured over this much of a process's life, from each of these ages on.
const SLICE: Duration = Duration::from_millis(50);
const AGES_MS: [u64; 4] = [0, 350, 950, 1950];

fn main() {
    match &env::args().collect::<Vec<_>>()[1..] {
        [clock, store] => return first_id(clock == "system", store),
        [kind] if kind == "ages" => return calls_by_age(),
        _ => {}
    }
    let folder = tempfile::tempdir().unwrap();
    let store = &format!("file:{}", folder.path().display());
    let head = ["From `build` to the first ID", "Median, ms", "p99, ms", "Against `SystemClock`"];
    let rows = [("A fixed node", ""), ("A lease in a folder", store)].map(first_ids);
    report::table("start", &head, &rows);

    let runs: Vec<_> = (0..11).map(|_| figures(&["ages"])).collect();
    let at_age = |at| format!("{:.1}", median(runs.iter().map(|run| run[at])));
    let row = ["A call, ns".to_owned()].into_iter().chain((0..AGES_MS.len()).map(at_age));
    let head = [vec!["Age".to_owned()], AGES_MS.map(|ms| format!("{ms} ms")).into()].concat();
    report::table("start-steady", &head, &[row.collect()]);

    commands(store);
}

/// Runs this program again, and gives the numbers that it prints.
fn figures(args: &[&str]) -> Vec<f64> {
    let printed = output(Command::new(env::current_exe().unwrap()).args(args));
    printed.lines().map(|figure| figure.parse().unwrap()).collect()
}

fn first_id(on_system_clock: bool, store: &str) {
    let builder = Generator::builder(Layout::DEFAULT);
    let builder = if store.is_empty() { builder.node(0) } else { builder.store(store) };
    let builder = if on_system_clock { builder.clock(SystemClock) } else { builder };
    let began = Instant::now();
    let ids = builder.build().unwrap();
    black_box(ids.next_id().unwrap());
    println!("{}", began.elapsed().as_secs_f64() * 1000.0);
}

fn calls_by_age() {
    let began = Instant::now();
    let mut next = rimeid(builder(ROOMY));
    for age in AGES_MS.map(Duration::from_millis) {
        let mut times = Vec::new();
        while began.elapsed() < age + SLICE {
            let time = timing::flat_out(&mut next, 10_000).as_secs_f64() * 1e5;
            times.extend((began.elapsed() >= age).then_some(time));
        }
        println!("{}", median(times.into_iter()));
    }
}

/// The median and the 99th percentile of each contender's times. The contenders take turns.
fn percentiles<const N: usize>(contenders: [&dyn Fn() -> f64; N]) -> [[f64; 2]; N] {
    let runs: Vec<_> = (0..RUNS).map(|_| contenders.map(|run| run())).collect();
    std::array::from_fn(|who| {
        let mut times: Vec<_> = runs.iter().map(|run| run[who]).collect();
        times.sort_by(f64::total_cmp);
        [times[RUNS / 2], times[RUNS * 99 / 100 - 1]]
    })
}

fn first_ids((name, store): (&str, &str)) -> Vec<String> {
    let [ours, system] =
        percentiles([&|| figures(&["default", store])[0], &|| figures(&["system", store])[0]]);
    let against = format!("{:.2}x and {:.2}x", ours[0] / system[0], ours[1] / system[1]);
    vec![name.to_owned(), format!("{:.2}", ours[0]), format!("{:.2}", ours[1]), against]
}

fn commands(store: &str) {
    let rimeid = command::build(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    let rimeid = rimeid.to_str().unwrap();
    let commands = [
        ("`rimeid new`, on a folder", &[rimeid, "new", "--store", store][..]),
        ("`rimeid new --node 0 --no-store`", &[rimeid, "new", "--node", "0", "--no-store"]),
        ("`rimeid --version`", &[rimeid, "--version"]),
        ("`uuidgen`", &["uuidgen"]),
    ];
    let mut cpu_ms = [0.0; 4];
    let mut times = [const { Vec::new() }; 4];
    for (at, (_, words)) in (0..RUNS).flat_map(|_| commands.iter().enumerate()) {
        let (began, cpu_before) = (Instant::now(), children_cpu_ms());
        output(Command::new(words[0]).args(&words[1..]));
        times[at].push(began.elapsed().as_secs_f64() * 1000.0);
        cpu_ms[at] += (children_cpu_ms() - cpu_before) / RUNS as f64;
    }
    let row = |at: usize| {
        let time = median(times[at].iter().copied());
        vec![commands[at].0.to_owned(), format!("{time:.2}"), format!("{:.2}", cpu_ms[at])]
    };
    let head = ["Command", "Median time, ms", "Mean CPU time, ms"];
    report::table("start-command", &head, &[0, 1, 2, 3].map(row));
}

fn children_cpu_ms() -> f64 {
    use nix::sys::{resource, time::TimeValLike};

    let used = resource::getrusage(resource::UsageWho::RUSAGE_CHILDREN).unwrap();
    (used.user_time() + used.system_time()).num_microseconds() as f64 / 1000.0
}
