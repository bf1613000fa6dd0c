//! The `rimeid` command, run as a user would run it.

#[path = "../../../tests/support/mod.rs"]
mod support;

mod audit;
mod backfill;
mod ids_in_text;
mod inspect;
mod links;
mod mysql;
mod new;
mod range_and_layout;
mod released;
mod reserve;
mod serve;
mod settings;
mod sql;
mod store;
mod suspect_ids;
mod tables;
mod times;

use std::{
    io::Write,
    process::{Command, Stdio},
};

/// A user with an empty state folder.
struct User(tempfile::TempDir);

#[derive(Debug, PartialEq)]
struct Ran {
    status: i32,
    out: String,
    err: String,
}

impl User {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rimeid"));
        command.args(args.split_whitespace());
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("RIMEID_")) {
            command.env_remove(name);
        }
        // Parallel tests pin the same nodes in stores of their own.
        command
            .env("RIMEID_ISOLATED", "true")
            .env("XDG_STATE_HOME", self.0.path())
            .env("HOME", self.0.path())
            .env("TZ", "America/New_York");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The flag that names the state folder as the store.
    fn store(&self) -> String {
        format!("--store file:{}/rimeid", self.0.path().display())
    }

    fn run(&self, args: &str) -> Ran {
        feed(&mut self.command(args), b"")
    }

    /// The output of a run that must succeed without a warning.
    #[track_caller]
    fn out(&self, args: &str) -> String {
        self.run(args).quiet()
    }

    #[track_caller]
    fn fails(&self, args: &str, message: &str) {
        let ran = self.run(args);
        assert!(matches!(ran.status, 1 | 2) && ran.err.contains(message), "{args}: {ran:?}");
    }
}

impl Ran {
    #[track_caller]
    fn quiet(self) -> String {
        assert_eq!((self.status, &*self.err), (0, ""));
        self.out
    }
}

/// Output is read as Latin-1, so that bytes of any code page can be compared.
fn feed(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let out = output.stdout.into_iter().map(char::from).collect();
    Ran {
        status: output.status.code().unwrap(),
        out,
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

fn inspect(args: &str, input: impl AsRef<[u8]>) -> Ran {
    feed(&mut User::new().command(&format!("inspect --layout discord {args}")), input.as_ref())
}

fn pipe(args: &str, input: impl AsRef<[u8]>) -> Ran {
    feed(&mut User::new().command(args), input.as_ref())
}

fn json_lines(out: &str) -> Vec<serde_json::Value> {
    out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn numbers(out: &str) -> Vec<u64> {
    out.lines().map(|line| line.parse().unwrap()).collect()
}
