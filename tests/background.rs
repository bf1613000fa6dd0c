//! The threads that the crate starts. One test, since it looks at the whole process.
#![cfg(target_os = "linux")]

mod support;

use std::{fs, thread};

use rimeid::{Generator, Layout};
use support::*;

/// How often each of the crate's threads has gone to sleep.
fn sleeps() -> Vec<u64> {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let statuses =
        tasks.map(|task| fs::read_to_string(task.unwrap().path().join("status")).unwrap());
    let count = |status: String| {
        let line = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        line.unwrap().trim().parse().unwrap()
    };
    statuses.filter(|status| status.starts_with("Name:\trimeid-")).map(count).collect()
}

#[test]
fn there_is_no_thread_but_one_ticker_which_parks_when_idle() {
    let threads = || fs::read_dir("/proc/self/task").unwrap().count();
    let before = threads();
    batch(&Generator::new(Layout::DEFAULT, 1).unwrap(), 10_000);
    assert_eq!(threads(), before);

    let tickers =
        [2, 3].map(|node| Generator::builder(Layout::DEFAULT).node(node).ticker().build().unwrap());
    assert_eq!(threads(), before + 1);
    for ids in tickers {
        let start = eventually("the thread to start", || sleeps().pop());
        eventually("it to tick while in use", || {
            (ids.next_id().is_ok() && sleeps()[0] > start + 50).then_some(())
        });
        eventually("it to park", || {
            let earlier = sleeps();
            thread::sleep(ms(200));
            (sleeps() == earlier).then_some(())
        });
    }
}
