//! Another process on this host, whose clock can be stepped.

use std::{
    env,
    io::{BufRead, BufReader, Lines, Write, stdin},
    process::{Child, ChildStderr, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    time::{Duration, SystemTime},
};

use crate::support::*;
use rimeid::{Clock, Config, Id, Layout, SystemClock};

/// The host's clock while it is this many milliseconds fast.
#[derive(Clone, Default)]
pub struct Fast(pub Arc<AtomicI64>);

impl Clock for Fast {
    fn now(&self) -> SystemTime {
        let fast_ms = self.0.load(SeqCst);
        SystemTime::now() + ms(fast_ms.max(0).unsigned_abs()) - ms(fast_ms.min(0).unsigned_abs())
    }

    fn monotonic(&self) -> Duration {
        SystemClock.monotonic()
    }

    fn is_real_time(&self) -> bool {
        true
    }
}

/// A process that has a generator.
pub struct Process {
    pub child: Child,
    answers: Lines<BufReader<ChildStderr>>,
}

/// The program of a [`Process`]. For each line it sets its clock, and answers with IDs.
pub fn be_the_child(fast_ms: i64) {
    let fast = Arc::new(AtomicI64::new(fast_ms));
    let builder = Config::from_env().unwrap().builder().unwrap().clock(Fast(fast.clone()));
    let ids = match builder.on_event(|_| ()).build() {
        Ok(ids) => ids,
        Err(error) => return eprintln!("{error}"),
    };
    eprintln!("built");
    for line in stdin().lines() {
        let numbers: Vec<i64> = line.unwrap().split(' ').map(|it| it.parse().unwrap()).collect();
        fast.store(numbers[0], SeqCst);
        let texts: Vec<_> = (0..numbers[1])
            .map(|_| eventually("an ID", || ids.next_id().ok()).to_string())
            .collect();
        eprintln!("{}", texts.join(" "));
    }
    // It ends as a generator in a static does, without being dropped.
    std::mem::forget(ids);
}

impl Process {
    /// `settings` are such as `NODE=1 BORROW=2s`. If `build` fails, gives its message.
    pub fn start(layout: &Layout, fast_ms: i64, settings: &str) -> Result<Self, String> {
        Self::run(Command::new(env::current_exe().unwrap()), layout, fast_ms, settings)
    }

    /// The same, with a command that ends by running this program.
    pub fn run(
        mut command: Command,
        layout: &Layout,
        fast_ms: i64,
        settings: &str,
    ) -> Result<Self, String> {
        command.args(["one_host::sharing::a_second_process", "--nocapture"]).env_clear();
        command
            .env("RIMEID_TEST_CHILD", fast_ms.to_string())
            .env("RIMEID_LAYOUT", layout.to_string());
        for (name, value) in settings.split(' ').map(|it| it.split_once('=').unwrap()) {
            command.env(format!("RIMEID_{name}"), value);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let answers = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut process = Self { child, answers };
        let answer = process.answers.next().unwrap().unwrap();
        if answer == "built" { Ok(process) } else { Err(answer) }
    }

    pub fn ids(&mut self, fast_ms: i64, count: u64) -> Vec<Id> {
        writeln!(self.child.stdin.as_ref().unwrap(), "{fast_ms} {count}").unwrap();
        self.answers.next().unwrap().unwrap().split(' ').map(|id| id.parse().unwrap()).collect()
    }

    /// Sends it a signal, such as `-STOP`.
    pub fn signal(&self, name: &str) {
        let mut kill = Command::new("kill");
        assert!(kill.args([name, &self.child.id().to_string()]).status().unwrap().success());
    }

    pub fn end(mut self, is_killed: bool) {
        assert!(is_killed || self.child.wait().unwrap().success());
    }
}

impl Drop for Process {
    /// `kill -9`.
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
