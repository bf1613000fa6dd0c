//! Runs the fetches of all of a store's segments.
//!
//! One thread watches the jobs, and starts a short-lived thread for each that is due. They run one
//! at a time, unless one is stuck, as it is on a row that another client has locked.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Release},
        },
        mpsc,
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

use crate::{
    error::Error,
    store::Store,
    sys::thread::{lock, spawn},
};

/// A job that has run for this long no longer holds the others up.
const STUCK_AFTER: Duration = Duration::from_millis(250);
/// One less than a SQL store's connections, so that a lease can always be renewed.
const MAX_RUNNING: usize = 3;

/// Work that is looked at whenever the worker wakes.
pub(crate) trait Job: Send + 'static {
    /// When it should next run. This must be quick.
    fn next(&self) -> Next;
    /// Does the work, and says whether that went well.
    fn run(&mut self) -> bool;
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Now,
    At(Instant),
    WhenWoken,
    Never,
}

pub(crate) struct Worker {
    inbox: Arc<Inbox>,
    thread: Thread,
}

struct Inbox {
    /// Jobs that are new or have finished a run, or `None` once the store is gone.
    jobs: Mutex<Option<Vec<Entry>>>,
    /// Release and Acquire show the jobs whatever their waker had changed.
    woken: AtomicBool,
}

struct Entry {
    job: Box<dyn Job>,
    /// Whether its last run failed. Only one such job runs at a time, so that any number of locked
    /// rows leave room for the other keys.
    is_failing: bool,
    /// When the run that it has just finished began.
    ran_at: Option<Instant>,
}

impl Worker {
    /// The store's worker, which is started on first use. After that this takes no lock.
    pub(crate) fn of(store: &Store) -> Result<&Self, Error> {
        store.attachment(Self::start)
    }

    fn start() -> Result<Self, Error> {
        let inbox =
            Arc::new(Inbox { jobs: Mutex::new(Some(Vec::new())), woken: AtomicBool::new(false) });
        let theirs = inbox.clone();
        Ok(Self { inbox, thread: spawn("rimeid-segments", move || watch(&theirs))? })
    }

    pub(crate) fn add(&self, job: impl Job) {
        self.inbox.add(Entry { job: Box::new(job), is_failing: false, ran_at: None }, &self.thread);
    }

    /// Takes no lock, and does not wait.
    pub(crate) fn wake(&self) {
        self.inbox.wake(&self.thread);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        *lock(&self.inbox.jobs) = None;
        self.wake();
    }
}

impl Inbox {
    fn add(&self, entry: Entry, watcher: &Thread) {
        if let Some(jobs) = &mut *lock(&self.jobs) {
            jobs.push(entry);
        }
        self.wake(watcher);
    }

    fn wake(&self, watcher: &Thread) {
        self.woken.swap(true, Release);
        watcher.unpark();
    }
}

fn watch(inbox: &Arc<Inbox>) {
    // The jobs wait in the order of their last runs, so that each gets its turn.
    let mut waiting = VecDeque::<Entry>::new();
    // When each job that is running began, and whether it had been failing.
    let mut running = Vec::<(Instant, bool)>::new();
    loop {
        let Some(arrived) = lock(&inbox.jobs).as_mut().map(std::mem::take) else { return };
        for entry in arrived {
            if let Some(at) = running.iter().position(|&(began, _)| Some(began) == entry.ran_at) {
                running.remove(at);
            }
            waiting.push_back(entry);
        }

        let mut wake_times = Vec::new();
        for _ in 0..waiting.len() {
            let Some(entry) = waiting.pop_front() else { break };
            let has_room = running.len() < MAX_RUNNING
                && !(entry.is_failing && running.iter().any(|&(_, is_failing)| is_failing));
            let stuck_at = running.last().map(|&(began, _)| began + STUCK_AFTER);
            match (entry.job.next(), stuck_at.filter(|&at| at > Instant::now())) {
                (Next::Never, _) => continue,
                (Next::Now, None) if has_room => {
                    let began = Instant::now();
                    running.push((began, entry.is_failing));
                    start(Entry { ran_at: Some(began), ..entry }, inbox);
                    continue;
                }
                (Next::Now, Some(at)) | (Next::At(at), _) => wake_times.push(at),
                (Next::Now | Next::WhenWoken, _) => {}
            }
            waiting.push_back(entry);
        }

        let due = wake_times.into_iter().min();
        while !inbox.woken.swap(false, Acquire) {
            match due.map(|due| due.checked_duration_since(Instant::now())) {
                Some(Some(left)) => thread::park_timeout(left),
                Some(None) => break,
                None => thread::park(),
            }
        }
    }
}

/// Runs the job on a thread of its own, or on this one if no thread can be started.
fn start(entry: Entry, inbox: &Arc<Inbox>) {
    let (inbox, watcher) = (inbox.clone(), thread::current());
    let run = move |mut entry: Entry| {
        entry.is_failing = !entry.job.run();
        inbox.add(entry, &watcher);
    };
    let ((sender, receiver), theirs) = (mpsc::channel(), run.clone());
    let _ = spawn("rimeid-fetch", move || receiver.into_iter().take(1).for_each(theirs));
    if let Err(mpsc::SendError(entry)) = sender.send(entry) {
        run(entry);
    }
}
