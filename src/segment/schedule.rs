//! Which of a store's fetches may run, and when. It never sleeps and starts no thread.
//!
//! Several run at once, and one that is stuck on a locked row makes way for another. While the store
//! is down, one fetch at a time tries it for all, after growing pauses.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    generator::observer::Observer,
    value::{error::Error, event::Event},
};

/// Jobs that wait to be woken are kept in this many groups, so a wake-up concerns few of them.
pub(super) const BUCKETS: usize = 1024;
const MAX_ACTIVE: usize = 8;
/// A job that has run for this long no longer counts as active.
const STUCK_AFTER: Duration = Duration::from_millis(250);
/// One less than a SQL store's connections, so that a lease can always be renewed.
const MAX_RUNNING: usize = 15;
/// Only so many jobs that keep failing run at once, so that locked rows leave room for the others.
const MAX_FAILING: usize = 4;

/// The pause after this many failures in a row: 10 ms after the first, and at most 2 s.
pub(super) fn pause_after(failures: u32) -> Duration {
    Duration::from_millis((5 << failures.min(16)).min(2000))
}

pub(crate) trait Job: Send + 'static {
    /// When it should next run. This must be quick.
    fn next(&self) -> Next;
    fn run(&mut self) -> Outcome;
    /// Says that the job is due, and is held back because the store is down. This must be quick.
    fn hold(&self, _error: &Error) {}
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Now,
    At(Instant),
    WhenWoken,
    Never,
}

pub(crate) enum Outcome {
    /// The run did not call the store.
    Idle,
    Done,
    /// The store answers, so the failure concerns this job alone.
    Failed,
    /// If it is news, it is reported to this observer.
    StoreDown {
        key: String,
        error: Error,
        observer: Arc<Observer>,
    },
}

pub(super) struct Entry {
    pub(super) job: Box<dyn Job>,
    pub(super) bucket: usize,
    /// How many of its runs in a row have failed.
    failures: u32,
    /// The number of its latest run.
    run: u64,
}

impl Entry {
    pub(super) fn new(job: impl Job, bucket: usize) -> Self {
        Self { job: Box::new(job), bucket, failures: 0, run: 0 }
    }

    /// One failure may be just a lost connection.
    fn keeps_failing(&self) -> bool {
        self.failures > 1
    }
}

struct Run {
    began: Instant,
    keeps_failing: bool,
}

struct Outage {
    /// Who was told of it, and will be told of its end.
    observer: Arc<Observer>,
    failures: u32,
    /// Runs up to this number began before the latest failure, and so tell nothing new.
    last_old_run: u64,
    retry_at: Instant,
}

#[derive(Default)]
pub(super) struct Schedule {
    asleep: Vec<Vec<Entry>>,
    timed: BTreeMap<Instant, Vec<Entry>>,
    due: VecDeque<Entry>,
    due_and_failing: VecDeque<Entry>,
    /// By their numbers.
    running: BTreeMap<u64, Run>,
    runs: u64,
    outage: Option<Outage>,
}

impl Schedule {
    pub(super) fn new() -> Self {
        Self { asleep: (0..BUCKETS).map(|_| Vec::new()).collect(), ..Self::default() }
    }

    pub(super) fn wake(&mut self, bucket: usize) {
        mem::take(&mut self.asleep[bucket]).into_iter().for_each(|entry| self.place(entry));
    }

    /// Takes a job that is new, or one that has run with this outcome.
    pub(super) fn take_back(&mut self, mut entry: Entry, outcome: Option<Outcome>, now: Instant) {
        self.running.remove(&entry.run);
        let is_news = self.outage.as_ref().is_none_or(|outage| entry.run > outage.last_old_run);
        match outcome {
            Some(outcome @ (Outcome::Done | Outcome::Failed)) => {
                let has_failed = matches!(outcome, Outcome::Failed);
                entry.failures = if has_failed { entry.failures.saturating_add(1) } else { 0 };
                if let Some(outage) = self.outage.take_if(|_| is_news) {
                    outage.observer.post(Event::Recovered);
                }
            }
            Some(Outcome::StoreDown { key, error, observer }) => {
                entry.job.hold(&error);
                if is_news {
                    self.back_off(key, &error, observer, now);
                }
            }
            Some(Outcome::Idle) | None => {}
        }
        self.place(entry);
    }

    /// A job that may start now. It must come back through [`take_back`](Self::take_back).
    pub(super) fn next_to_run(&mut self, now: Instant) -> Option<Entry> {
        while let Some(timer) = self.timed.first_entry().filter(|timer| *timer.key() <= now) {
            timer.remove().into_iter().for_each(|entry| self.place(entry));
        }
        let is_held = self.outage.as_ref().is_some_and(|outage| {
            let mut trials = self.running.range(outage.last_old_run + 1..);
            now < outage.retry_at || trials.any(|(_, run)| now < run.began + STUCK_AFTER)
        });
        if is_held || self.running.len() >= MAX_RUNNING || self.active(now).count() >= MAX_ACTIVE {
            return None;
        }
        let failing = self.running.values().filter(|run| run.keeps_failing).count();
        let entry = match self.due.pop_front() {
            None if failing < MAX_FAILING => self.due_and_failing.pop_front()?,
            entry => entry?,
        };
        self.runs += 1;
        self.running.insert(self.runs, Run { began: now, keeps_failing: entry.keeps_failing() });
        Some(Entry { run: self.runs, ..entry })
    }

    /// When a job may next be able to start, if none is woken or comes back before that.
    pub(super) fn next_change(&self, now: Instant) -> Option<Instant> {
        let retry_at = self.outage.as_ref().map(|outage| outage.retry_at).filter(|&at| at > now);
        self.active(now).chain(retry_at).chain(self.timed.keys().next().copied()).min()
    }

    /// For each active job, when it will count as stuck.
    fn active(&self, now: Instant) -> impl Iterator<Item = Instant> {
        self.running.values().map(|run| run.began + STUCK_AFTER).filter(move |&at| at > now)
    }

    fn place(&mut self, entry: Entry) {
        match entry.job.next() {
            Next::Now if entry.keeps_failing() => self.due_and_failing.push_back(entry),
            Next::Now => self.due.push_back(entry),
            Next::At(at) => self.timed.entry(at).or_default().push(entry),
            Next::WhenWoken => self.asleep[entry.bucket].push(entry),
            Next::Never => {}
        }
    }

    fn back_off(&mut self, key: String, error: &Error, observer: Arc<Observer>, now: Instant) {
        let (observer, failures) = match self.outage.take() {
            Some(outage) => (outage.observer, outage.failures.saturating_add(1)),
            None => {
                observer.post(Event::FetchFailed { key, error: error.clone() });
                (observer, 1)
            }
        };
        let retry_at = now + pause_after(failures);
        self.outage = Some(Outage { observer, failures, last_old_run: self.runs, retry_at });
        for queue in [&mut self.due, &mut self.due_and_failing] {
            queue.retain(|entry| entry.job.next() != Next::Never);
            queue.iter().for_each(|entry| entry.job.hold(error));
        }
    }
}
