//! The threads that the crate starts.
#![cfg(target_os = "linux")]

use std::{fs, thread};

use crate::support::*;
use rimeid::{Generator, Layout, SystemClock};

/// How often each ticker has gone to sleep.
fn sleeps() -> Vec<u64> {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let statuses =
        tasks.map(|task| fs::read_to_string(task.unwrap().path().join("status")).unwrap());
    let count = |status: String| {
        let line = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        line.unwrap().trim().parse().unwrap()
    };
    statuses.filter(|status| status.starts_with("Name:\trimeid-tick")).map(count).collect()
}

#[test]
fn one_thread_keeps_the_marks_while_they_are_needed_and_one_ticker_parks_when_idle() {
    if !is_alone() {
        return;
    }
    let threads = || fs::read_dir("/proc/self/task").unwrap().count();
    let before = threads();
    let isolated = || Generator::builder(Layout::DEFAULT).isolated();
    batch(&isolated().node(1).clock(SystemClock).build().unwrap(), 10_000);
    assert_eq!(threads(), before);
    batch(&isolated().node(1).build().unwrap(), 10_000);
    eventually("the calibration to end", || (threads() == before).then_some(()));

    let layout = OwnEpoch::new("time:41,node:10,seq:12");
    let guarded = [1, 2].map(|node| Generator::new(*layout, node).unwrap());
    assert_eq!(threads(), before + 1);
    let first = layout.marks();
    assert!(!first.is_empty());
    eventually("new marks", || {
        layout.marks().iter().all(|mark| !first.contains(mark)).then_some(())
    });
    drop(guarded);
    eventually("the thread to end", || (threads() == before).then_some(()));

    let tickers = [2, 3].map(|node| isolated().node(node).ticker().build().unwrap());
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

#[test]
fn a_build_that_fails_starts_no_calibration() {
    if !is_alone() {
        return;
    }
    let threads = || fs::read_dir("/proc/self/task").unwrap().count();
    let before = threads();
    let future = Layout::DEFAULT.with_epoch(now_ms() + 86_400_000).unwrap();
    assert!(Generator::builder(future).node(1).isolated().build().is_err());
    assert_eq!(threads(), before);
}
