//! Alarms and warnings on standard error, for a program that has given them nowhere else to go.

use std::{
    collections::HashMap,
    io::{self, Write},
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::{
    sys::{fork::PerProcess, thread::lock},
    value::event::Event,
};

/// Each kind of event gets this many lines in a minute, so that one kind cannot drown another.
const LINES: u32 = 5;
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Printer {
    /// For each kind of event, when its minute began and how many there have been since.
    counts: Mutex<HashMap<&'static str, (Instant, u32)>>,
}

pub(super) fn raise(event: &Event) {
    static PRINTER: PerProcess<Printer> = PerProcess::new();
    // A rollback that the policy allows does no harm, and the other two are good news.
    if !matches!(event, Event::Rollback { .. } | Event::Claimed { .. } | Event::Recovered) {
        PRINTER.get(Printer::default).print(event);
    }
}

impl Printer {
    fn print(&self, event: &Event) {
        let note = match self.count(event.name()) {
            ..LINES => "",
            LINES => " (no more of this kind for up to a minute)",
            _ => return,
        };
        let _ = io::stderr().write_all(format!("rimeid: {event}{note}\n").as_bytes());
    }

    fn count(&self, kind: &'static str) -> u32 {
        let mut counts = lock(&self.counts);
        counts.retain(|_, (since, _)| since.elapsed() < MINUTE);
        let (_, count) = counts.entry(kind).or_insert((Instant::now(), 0));
        *count = count.saturating_add(1);
        *count
    }
}
