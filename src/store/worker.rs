//! The one thread on which all of a store's segments fetch their ranges.

use std::{
    sync::mpsc::{self, Receiver, Sender, TryRecvError},
    thread::{self, Thread},
    time::Instant,
};

use crate::error::Error;

/// Work that is looked at whenever the thread wakes.
pub(crate) type Job = Box<dyn FnMut() -> Next + Send>;

pub(crate) enum Next {
    WhenWoken,
    At(Instant),
    Never,
}

pub(crate) struct Worker {
    jobs: Option<Sender<Job>>,
    thread: Thread,
}

impl Worker {
    pub(super) fn start() -> Result<Self, Error> {
        let (jobs, inbox) = mpsc::channel();
        Ok(Self {
            jobs: Some(jobs),
            thread: crate::thread::spawn("rimeid-segments", move || run(&inbox))?,
        })
    }

    pub(crate) fn add(&self, job: Job) {
        if let Some(jobs) = &self.jobs {
            // The thread listens for as long as the sender lives.
            let _ = jobs.send(job);
        }
        self.wake();
    }

    /// Takes no lock, and does not wait.
    pub(crate) fn wake(&self) {
        self.thread.unpark();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.jobs = None;
        self.wake();
    }
}

fn run(inbox: &Receiver<Job>) {
    let mut jobs: Vec<Job> = Vec::new();
    loop {
        let mut due: Option<Instant> = None;
        loop {
            match inbox.try_recv() {
                Ok(job) => jobs.push(job),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => return,
            }
        }
        let mut worked = false;
        jobs.retain_mut(|job| match job() {
            Next::WhenWoken => true,
            Next::At(at) => {
                due = Some(due.map_or(at, |due| due.min(at)));
                true
            }
            Next::Never => {
                worked = true;
                false
            }
        });
        match due {
            _ if worked => {}
            Some(due) => thread::park_timeout(due.saturating_duration_since(Instant::now())),
            None => thread::park(),
        }
    }
}
