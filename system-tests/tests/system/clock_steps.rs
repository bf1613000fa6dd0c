//! The real clock path, with the process's wall clock stepped.

use std::io::{BufRead, BufReader, Write};

use rimeid::{Id, Layout};

use crate::{process::Worker, support::*};

/// Gives a function that steps the clock, and asks for IDs until this many rollbacks were seen.
fn start(policy: &str, clock: &str) -> impl FnMut(f64, u64) -> Result<Id, String> {
    let mut worker = Worker::start(&["answer", policy, clock], 0.0);
    let mut answers = BufReader::new(worker.child.stdout.take().unwrap()).lines();
    move |offset_s, rollbacks| {
        worker.step_clock(offset_s);
        // A window stays open for up to a millisecond, or until the ticker runs.
        std::thread::sleep(ms(50));
        eventually("the step to be seen", || {
            writeln!(worker.child.stdin.as_ref().unwrap()).unwrap();
            let line = answers.next().unwrap().unwrap();
            let answer = line.strip_prefix(&format!("{rollbacks} "))?;
            Some(answer.parse().map_err(|_| answer.to_owned()))
        })
    }
}

fn time(id: Id) -> u64 {
    Layout::DEFAULT.decode(id).unwrap().unix_ms()
}

#[test]
#[ignore = "needs libfaketime"]
fn extend_carries_on_refuses_a_big_step_and_follows_a_step_forward() {
    for clock in ["counter", "ticker"] {
        let mut ask = start("extend", clock);
        let first = ask(0.0, 0).unwrap();
        assert_eq!(ask(-8.0, 1).unwrap().get(), first.get() + 1);
        assert!(ask(-28_800.0, 2).unwrap_err().starts_with("the clock is 2879"));
        let before = now_ms();
        let later = time(ask(3600.0, 2).unwrap()) - 3_600_000;
        assert!((before..=now_ms()).contains(&later));
    }
}

#[test]
#[ignore = "needs libfaketime"]
fn reject_refuses_and_recovers() {
    let mut ask = start("reject", "counter");
    let first = ask(0.0, 0).unwrap();
    assert!(ask(-60.0, 1).unwrap_err().contains("allows 0 ms"));
    assert!(ask(0.0, 1).unwrap() > first);
}

#[test]
#[ignore = "needs libfaketime"]
fn wait_sleeps_until_the_clock_has_caught_up() {
    let mut ask = start("wait", "counter");
    let first = ask(0.0, 0).unwrap();
    let second = ask(-1.5, 1).unwrap();
    assert!(second > first && time(second) <= now_ms() - 1500);
}
