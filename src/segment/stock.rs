//! What a segment's handles share with its fetcher.

use std::{
    ops::Range,
    sync::{
        Condvar, Mutex,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use super::ranges::Ranges;
use crate::{
    error::{Error, ErrorKind, GenerateError, Reason},
    fork::Process,
    observer::{Count, Observer},
    store::Store,
    thread::lock,
};

/// The kinds that a caller can be told of without a lock. Any other is told as the first.
const FAILURES: [ErrorKind; 4] =
    [ErrorKind::Store, ErrorKind::BadRecord, ErrorKind::OutOfRange, ErrorKind::UnknownKey];

/// The atomics here are hints and statistics that publish nothing, so they are `Relaxed`.
pub(crate) struct Stock {
    pub(crate) ranges: Ranges,
    pub(super) process: Process,
    pub(super) store: Store,
    pub(super) key: String,
    pub(super) max_wait: Duration,
    pub(crate) observer: Observer,
    /// How many values were asked for in vain since the last fetch.
    pub(super) missed: AtomicU64,
    /// An index into [`FAILURES`] while waiting is pointless, and past its end otherwise.
    failure: AtomicUsize,
    pub(super) news: Mutex<News>,
    pub(super) changed: Condvar,
}

#[derive(Default)]
pub(super) struct News {
    /// The length of the latest range.
    pub(super) step: u64,
    pub(super) error: Option<Error>,
}

impl Stock {
    pub(super) fn new(
        process: Process,
        store: Store,
        key: String,
        max_wait: Duration,
        observer: Observer,
    ) -> Self {
        Self {
            ranges: Ranges::default(),
            process,
            store,
            key,
            max_wait,
            observer,
            missed: AtomicU64::new(0),
            failure: AtomicUsize::new(FAILURES.len()),
            news: Mutex::default(),
            changed: Condvar::new(),
        }
    }

    /// Takes 1 to `count` values without a lock. `lost_by` is the error of a quick try, or 0.
    pub(crate) fn take(&self, count: u64, lost_by: u64) -> Result<Range<u64>, GenerateError> {
        if !self.process.is_current() {
            return Err(GenerateError::new(Reason::Forked));
        }
        self.ranges.take(count, lost_by, || self.wake_fetcher()).ok_or_else(|| {
            self.observer.add(Count::Shortages);
            if let Some(&kind) = FAILURES.get(self.failure.load(Relaxed)) {
                return GenerateError::new(Reason::FetchFailed { kind });
            }
            self.missed.fetch_add(count, Relaxed);
            // The thread that should wake the fetcher may be paused just short of it.
            self.wake_fetcher();
            GenerateError::new(Reason::SegmentEmpty)
        })
    }

    /// Whether a caller that found nothing has reason to go on waiting.
    pub(crate) fn is_awaited(&self) -> bool {
        self.ranges.left() == 0 && self.failure.load(Relaxed) == FAILURES.len()
    }

    /// Tells the callers how a fetch went. With `fail_fast`, they stop waiting for the next.
    pub(super) fn post(&self, outcome: Result<u64, Error>, fail_fast: bool) {
        let mut news = lock(&self.news);
        let failure = match &outcome {
            Err(error) if fail_fast => {
                FAILURES.iter().position(|&kind| kind == error.kind()).unwrap_or(0)
            }
            _ => FAILURES.len(),
        };
        self.failure.store(failure, Relaxed);
        *news = News { step: *outcome.as_ref().unwrap_or(&news.step), error: outcome.err() };
        self.changed.notify_all();
    }

    fn wake_fetcher(&self) {
        if let Ok(worker) = self.store.worker() {
            worker.wake();
        }
    }
}
