//! Alarms and warnings on standard error, for a program that has given them nowhere else to go.

use std::{
    collections::HashMap,
    io::{self, Write},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    time::{Duration, Instant},
};

use crate::{
    event::Event,
    sys::{
        fork::PerProcess,
        thread::{lock, spawn},
    },
};

/// Each kind of event gets this many lines in a minute, so that one kind cannot drown another.
const LINES: u32 = 5;
const MINUTE: Duration = Duration::from_secs(60);
/// A pipe that nobody reads must not hold up a renewal for longer than this.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Printer {
    /// For each kind of event, when its minute began and how many there have been since.
    counts: Mutex<HashMap<&'static str, (Instant, u32)>>,
    /// Whether a line is still waiting to be written. It only drops lines, so it is `Relaxed`.
    is_stuck: AtomicBool,
}

pub(super) fn raise(event: &Event) {
    static PRINTER: PerProcess<Printer> = PerProcess::new();
    // A rollback is raised inside a call for an ID, and the other two are good news.
    if !matches!(event, Event::Rollback { .. } | Event::Claimed { .. } | Event::Recovered) {
        PRINTER.get(Printer::default).print(event);
    }
}

impl Printer {
    fn print(&'static self, event: &Event) {
        let note = match self.count(event.name()) {
            ..LINES => "",
            LINES => " (no more of this kind for up to a minute)",
            _ => return,
        };
        if self.is_stuck.load(Relaxed) {
            return;
        }
        let (line, (done, is_done)) = (format!("rimeid: {event}{note}\n"), mpsc::channel::<()>());
        let started = spawn("rimeid-stderr", move || {
            let _ = io::stderr().write_all(line.as_bytes());
            drop(done);
            self.is_stuck.store(false, Relaxed);
        });
        if started.is_ok()
            && is_done.recv_timeout(LONGEST_WAIT) == Err(mpsc::RecvTimeoutError::Timeout)
        {
            self.is_stuck.store(true, Relaxed);
        }
    }

    fn count(&self, kind: &'static str) -> u32 {
        let mut counts = lock(&self.counts);
        counts.retain(|_, (since, _)| since.elapsed() < MINUTE);
        let (_, count) = counts.entry(kind).or_insert((Instant::now(), 0));
        *count = count.saturating_add(1);
        *count
    }
}
