//! The one thread on which all of a store's segments fetch their ranges.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Release},
        },
    },
    thread::{self, Thread},
    time::Instant,
};

use crate::{error::Error, sys::thread::lock};

/// Work that is looked at whenever the thread wakes.
pub(crate) type Job = Box<dyn FnMut() -> Next + Send>;

pub(crate) enum Next {
    WhenWoken,
    At(Instant),
    Never,
}

pub(crate) struct Worker {
    inbox: Arc<Inbox>,
    thread: Thread,
}

struct Inbox {
    /// New jobs, or `None` once the store is gone.
    jobs: Mutex<Option<Vec<Job>>>,
    /// `unpark` alone could be swallowed by a back end that parks. Release and Acquire show the
    /// jobs whatever their waker had changed.
    woken: AtomicBool,
}

impl Worker {
    pub(super) fn start() -> Result<Self, Error> {
        let inbox =
            Arc::new(Inbox { jobs: Mutex::new(Some(Vec::new())), woken: AtomicBool::new(false) });
        let theirs = inbox.clone();
        Ok(Self {
            inbox,
            thread: crate::sys::thread::spawn("rimeid-segments", move || run(&theirs))?,
        })
    }

    pub(crate) fn add(&self, job: Job) {
        lock(&self.inbox.jobs).get_or_insert_default().push(job);
        self.wake();
    }

    /// Takes no lock, and does not wait.
    pub(crate) fn wake(&self) {
        self.inbox.woken.swap(true, Release);
        self.thread.unpark();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        *lock(&self.inbox.jobs) = None;
        self.wake();
    }
}

fn run(inbox: &Inbox) {
    let mut jobs = Vec::new();
    loop {
        match &mut *lock(&inbox.jobs) {
            Some(new) => jobs.append(new),
            None => return,
        }
        let mut due: Option<Instant> = None;
        jobs.retain_mut(|job| {
            let next = job();
            if let Next::At(at) = next {
                due = Some(due.map_or(at, |due| due.min(at)));
            }
            !matches!(next, Next::Never)
        });
        while !inbox.woken.swap(false, Acquire) {
            match due.map(|due| due.checked_duration_since(Instant::now())) {
                Some(Some(left)) => thread::park_timeout(left),
                Some(None) => break,
                None => thread::park(),
            }
        }
    }
}
