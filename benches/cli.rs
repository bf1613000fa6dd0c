//! The command on large inputs: the speed and the memory of `inspect`, and `audit` beside `sort`.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use rimeid::Layout;
use rimeid_benches::{command, race::median, report};

const ROUNDS: usize = 9;
const AUDITED: usize = 20_000_000;

/// An input: its name, `inspect`'s flags, and what stands first, around each ID, and last.
type Input = (&'static str, &'static str, [&'static str; 4]);

const RECORD: [&str; 2] = [
    r#"{"created_at":"2023-11-14T22:13:20.000Z","user":{"name":"someone","id":"#,
    r#"},"text":"an ordinary sentence of an ordinary length, as people write","lang":"en"}"#,
];

fn main() {
    let program = command::build(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    // The input is in memory, so that no disk is measured.
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let program = program.display();
    let file = folder.path().join("input");
    let mut ids = sample_ids();

    let log = [
        "2023-11-14T22:13:20.123Z INFO gateway: message from someone (id=",
        ") in channel general took 0.0123 s\n",
    ];
    let [json_line, json_element] = ["\n", ",\n"].map(|end| &*format!("{}{end}", RECORD[1]).leak());
    let inputs: [Input; 5] = [
        ("Lines", "", ["", "", "\n", ""]),
        ("CSV", "--column id", ["id,item,price\n", "", ",green tea,4.50\n", ""]),
        ("A log", "--find", ["", log[0], log[1], ""]),
        ("JSON lines", "--field user.id", ["", RECORD[0], json_line, ""]),
        ("A JSON array", "--field user.id", ["[", RECORD[0], json_element, "[]]"]),
    ];
    let rows = inputs.map(|(name, flags, texts)| {
        let inspect = format!("{program} inspect --json {flags}");
        write(&file, &ids[..200_000], texts);
        let (_, small_kb) = measure(&inspect, &file);
        let bytes = write(&file, &ids[..2_000_000], texts);
        let runs = [(); ROUNDS].map(|()| measure(&inspect, &file));
        let seconds = median(runs.iter().map(|run| run.0));
        let name = format!(
            "{name} {}",
            if flags.is_empty() { String::new() } else { format!("`{flags}`") }
        );
        let memory = format!("{small_kb} kB, {} kB", runs[0].1);
        vec![
            name.trim().to_owned(),
            format!("{:.1} million", 2.0 / seconds),
            format!("{:.0}", bytes / 1e6 / seconds),
            memory,
        ]
    });
    report::table(
        "cli",
        &["Input", "IDs a second", "MB a second", "Peak memory for 0.2 and 2 million"],
        &rows,
    );

    fastrand::Rng::with_seed(1).shuffle(&mut ids);
    write(&file, &ids, inputs[0].2);
    let commands = [format!("{program} audit"), "LC_ALL=C sort -S 4G | uniq -d".to_owned()];
    let rounds = [(); ROUNDS].map(|()| commands.each_ref().map(|command| measure(command, &file)));
    let seconds = |at: usize| median(rounds.iter().map(|round| round[at].0));
    let rows = [0, 1].map(|at| {
        let name = format!("`{}`", if at == 0 { "rimeid audit" } else { &commands[at] })
            .replace('|', "\\|");
        let bytes = rounds[0][at].1 as f64 * 1024.0 / AUDITED as f64;
        vec![
            name,
            format!("{:.1}", seconds(at)),
            format!("{:.1}x", seconds(at) / seconds(0)),
            format!("{bytes:.1}"),
        ]
    });
    report::table(
        "audit",
        &["Command", "Seconds", "Against `audit`", "Bytes of memory for an ID"],
        &rows,
    );
}

/// Different IDs from 16 nodes, about ten to a millisecond.
fn sample_ids() -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(0);
    let id = |at| {
        Layout::DEFAULT
            .compose(1_700_000_000_000 + at / 10, random.u64(..16), at % 10)
            .unwrap()
            .get()
    };
    (0..AUDITED as u64).map(id).collect()
}

/// Gives the file's length.
fn write(path: &Path, ids: &[u64], [first, before, after, last]: [&str; 4]) -> f64 {
    let mut file = BufWriter::new(File::create(path).unwrap());
    write!(file, "{first}").unwrap();
    ids.iter().for_each(|id| write!(file, "{before}{id}{after}").unwrap());
    write!(file, "{last}").unwrap();
    file.flush().unwrap();
    fs::metadata(path).unwrap().len() as f64
}

/// The seconds that a shell command takes, and the peak memory in kB of its largest process.
fn measure(command: &str, input: &Path) -> (f64, u64) {
    let mut time = Command::new("/usr/bin/time");
    let start = Instant::now();
    time.args(["-f", "%M", "sh", "-c", command])
        .stdin(File::open(input).unwrap())
        .stdout(Stdio::null());
    let ran = time.output().expect("GNU time");
    assert!(ran.status.success(), "{ran:?}");
    (start.elapsed().as_secs_f64(), String::from_utf8(ran.stderr).unwrap().trim().parse().unwrap())
}
