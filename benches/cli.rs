//! `rimeid inspect --json` on a stream: its speed, and its memory as the stream grows.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use rimeid::{Generator, Layout};
use rimeid_benches::report;

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(root)
        .args(["build", "--release", "--features", "cli", "--target-dir"])
        .arg(target);
    assert!(cargo.status().unwrap().success());

    let ids = Generator::new(Layout::DEFAULT, 1).unwrap();
    let mut rows = Vec::new();
    for (input, args, header, rest) in [
        ("lines", &[][..], "", ""),
        ("CSV", &["--column", "id"], "id,item,price\n", ",green tea,4.50"),
    ] {
        let million: String =
            (0..1_000_000).map(|_| format!("{}{rest}\n", ids.next_id().unwrap())).collect();
        for millions in [1, 20] {
            let start = Instant::now();
            let mut command = Command::new(target.join("release/rimeid"));
            command
                .args(["inspect", "--json"])
                .args(args)
                .stdin(Stdio::piped())
                .stdout(Stdio::null());
            let mut child = command.spawn().unwrap();
            for text in [header].into_iter().chain(std::iter::repeat_n(&*million, millions)) {
                child.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
            }
            let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
            let peak = status
                .lines()
                .find_map(|line| line.strip_prefix("VmHWM:"))
                .unwrap()
                .trim()
                .to_owned();
            assert!(child.wait().unwrap().success());
            let rate = millions as f64 / start.elapsed().as_secs_f64();
            rows.push(vec![
                format!("{input}, {millions} million"),
                format!("{rate:.1} million"),
                peak,
            ]);
        }
    }
    report::table("cli", &["Input", "IDs a second", "Peak memory"], &rows);
}
