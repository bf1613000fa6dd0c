//! Runs the fetches of all of a store's segments.
//!
//! One thread keeps the [`Schedule`], and starts a short-lived thread for each job that it lets run.

use std::{
    mem,
    sync::{
        Arc, Mutex,
        atomic::{
            AtomicU64, AtomicUsize,
            Ordering::{Acquire, Relaxed, Release},
        },
        mpsc,
    },
    thread::{self, Thread},
    time::Instant,
};

use super::schedule::{BUCKETS, Entry, Job, Outcome, Schedule};
use crate::{
    store::Store,
    sys::thread::{lock, spawn},
    value::error::Error,
};

/// It lives as long as its store.
struct Worker {
    inbox: Arc<Inbox>,
    watcher: Thread,
    slots: AtomicUsize,
}

/// One job's place at a store's worker.
#[derive(Clone)]
pub(crate) struct Slot {
    inbox: Arc<Inbox>,
    watcher: Thread,
    bucket: usize,
}

/// A job that is new, or one that has finished a run, with its outcome.
type Arrival = (Entry, Option<Outcome>);

struct Inbox {
    /// `None` once the store is gone.
    arrivals: Mutex<Option<Vec<Arrival>>>,
    /// One bit for each bucket. Release and Acquire show the jobs whatever their waker had changed.
    woken: [AtomicU64; BUCKETS / 64],
}

impl Worker {
    fn start() -> Result<Self, Error> {
        let arrivals = Mutex::new(Some(Vec::new()));
        let inbox = Arc::new(Inbox { arrivals, woken: Default::default() });
        let theirs = inbox.clone();
        let watcher = spawn("rimeid-segments", move || watch(&theirs))?;
        Ok(Self { inbox, watcher, slots: AtomicUsize::new(0) })
    }

    fn slot(&self) -> Slot {
        let bucket = self.slots.fetch_add(1, Relaxed) % BUCKETS;
        Slot { inbox: self.inbox.clone(), watcher: self.watcher.clone(), bucket }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        *lock(&self.inbox.arrivals) = None;
        self.slot().wake();
    }
}

impl Slot {
    /// A new place at the store's worker, which is started on first use.
    pub(crate) fn new(store: &Store) -> Result<Self, Error> {
        store.attachment(Worker::start).map(Worker::slot)
    }

    pub(crate) fn add(&self, job: impl Job) {
        self.send((Entry::new(job, self.bucket), None));
    }

    /// Has the job looked at again. This takes no lock, and does not wait.
    pub(crate) fn wake(&self) {
        self.inbox.woken[self.bucket / 64].fetch_or(1 << (self.bucket % 64), Release);
        self.watcher.unpark();
    }

    fn send(&self, arrival: Arrival) {
        if let Some(arrivals) = &mut *lock(&self.inbox.arrivals) {
            arrivals.push(arrival);
        }
        self.wake();
    }
}

fn watch(inbox: &Arc<Inbox>) {
    let mut schedule = Schedule::new();
    loop {
        for (at, word) in inbox.woken.iter().enumerate() {
            let bits = word.swap(0, Acquire);
            let woken = (0..64).filter(|bit| bits >> bit & 1 == 1);
            woken.for_each(|bit| schedule.wake(at * 64 + bit));
        }
        let Some(arrivals) = lock(&inbox.arrivals).as_mut().map(mem::take) else { return };
        for (entry, outcome) in arrivals {
            schedule.take_back(entry, outcome, Instant::now());
        }
        let now = Instant::now();
        while let Some(entry) = schedule.next_to_run(now) {
            start(entry, inbox);
        }
        if inbox.woken.iter().all(|word| word.load(Relaxed) == 0) {
            match schedule.next_change(now) {
                Some(at) => thread::park_timeout(at.saturating_duration_since(Instant::now())),
                None => thread::park(),
            }
        }
    }
}

/// Runs the job on a thread of its own, or on this one if no thread can be started.
fn start(entry: Entry, inbox: &Arc<Inbox>) {
    let slot = Slot { inbox: inbox.clone(), watcher: thread::current(), bucket: entry.bucket };
    let run = move |mut entry: Entry| {
        let outcome = entry.job.run();
        slot.send((entry, Some(outcome)));
    };
    let (sender, receiver) = mpsc::channel();
    let theirs = run.clone();
    let _ = spawn("rimeid-fetch", move || receiver.into_iter().take(1).for_each(theirs));
    if let Err(mpsc::SendError(entry)) = sender.send(entry) {
        run(entry);
    }
}
