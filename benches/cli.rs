//! `rimeid inspect --json` on a stream: its speed, and its memory as the stream grows.

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use rimeid::{Generator, Layout};
use rimeid_benches::{command, report};

fn main() {
    let program = command::build(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());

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
            let mut command = Command::new(&program);
            command
                .args(["inspect", "--json"])
                .args(args)
                .stdin(Stdio::piped())
                .stdout(Stdio::null());
            let mut child = command.spawn().unwrap();
            for text in [header].into_iter().chain(std::iter::repeat_n(&*million, millions)) {
                child.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
            }
            let peak = format!("{} kB", command::peak_kb(&child));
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
