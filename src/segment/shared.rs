//! What a segment's handles share with its fetcher.

use std::{
    ops::Range,
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use super::{ceiling::LONGEST_WAIT, ranges::Ranges, status::SegmentStatus, worker::Slot};
use crate::{
    generator::{
        backoff::Backoff,
        observer::{Count, Observer},
    },
    store::Store,
    sys::{fork::Process, thread::lock},
    value::error::{Error, ErrorKind, GenerateError, Refusal},
};

/// The kinds of failure that a caller can be told of without a lock. Any other is told as the first.
const FAILURES: [ErrorKind; 4] =
    [ErrorKind::Store, ErrorKind::BadRecord, ErrorKind::OutOfRange, ErrorKind::UnknownKey];

/// What a caller will do if there is nothing to take.
#[derive(Clone, Copy)]
pub(super) enum Caller {
    /// It waits for the next range, and asks once for each.
    Waits,
    /// It gets an error, and may ask again for the same values any number of times.
    Polls,
}

/// The atomics here are hints and statistics that publish nothing, so they are `Relaxed`.
pub(crate) struct Shared {
    pub(super) store: Store,
    pub(super) key: String,
    /// The limit that the user has set, if any.
    max_wait: Option<Duration>,
    /// Whether a range has ever had to wait for the replicas, which the default limit then allows for.
    waits_for_replicas: AtomicBool,
    ranges: Ranges,
    process: Process,
    pub(crate) observer: Arc<Observer>,
    pub(crate) slot: Slot,
    /// How many values callers wanted since the last fetch, and could not have.
    missed: AtomicU64,
    /// An index into [`FAILURES`] while waiting is pointless, and past its end otherwise.
    failure: AtomicUsize,
    last_fetch: Mutex<LastFetch>,
    fetched: Condvar,
}

#[derive(Default)]
struct LastFetch {
    /// The length of the latest range.
    step: u64,
    error: Option<Error>,
}

impl Shared {
    pub(super) fn new(
        store: Store,
        key: String,
        max_wait: Option<Duration>,
        observer: Observer,
    ) -> Result<Self, Error> {
        Ok(Self {
            slot: Slot::new(&store)?,
            store,
            key,
            max_wait,
            waits_for_replicas: AtomicBool::new(false),
            ranges: Ranges::default(),
            process: Process::current()?,
            observer: Arc::new(observer),
            missed: AtomicU64::new(0),
            failure: AtomicUsize::new(FAILURES.len()),
            last_fetch: Mutex::default(),
            fetched: Condvar::new(),
        })
    }

    /// How long a caller waits for a range.
    pub(crate) fn max_wait(&self) -> Duration {
        let extra =
            if self.waits_for_replicas.load(Relaxed) { LONGEST_WAIT } else { Duration::ZERO };
        self.max_wait.unwrap_or(self.store.timeout() * 2 + extra)
    }

    /// Tells the callers that a range is reserved, and waits for the replicas.
    pub(super) fn report_wait(&self, reason: &str) {
        self.waits_for_replicas.store(true, Relaxed);
        self.report_failure(Error::new(ErrorKind::SegmentEmpty, reason), false);
    }

    /// The fast path: one attempt at a value.
    #[inline]
    pub(super) fn take_quickly(&self) -> Result<u64, Backoff> {
        if self.process.is_current() { self.ranges.take_quickly() } else { Err(Backoff::default()) }
    }

    /// Takes 1 to `count` values without a lock.
    pub(super) fn take(
        &self,
        count: u64,
        backoff: Backoff,
        caller: Caller,
    ) -> Result<Range<u64>, GenerateError> {
        if !self.process.is_current() {
            return Err(GenerateError::new(Refusal::Forked));
        }
        self.ranges.take(count, backoff, || self.slot.wake()).ok_or_else(|| {
            self.observer.add(Count::Shortages);
            if let Some(&kind) = FAILURES.get(self.failure.load(Relaxed)) {
                return GenerateError::new(Refusal::FetchFailed { kind });
            }
            match caller {
                Caller::Waits => self.missed.fetch_add(count, Relaxed),
                Caller::Polls => self.missed.fetch_max(count, Relaxed),
            };
            // The thread whose turn it was to wake the fetcher may have been paused before it did.
            self.slot.wake();
            GenerateError::new(Refusal::SegmentEmpty)
        })
    }

    /// Whether there is nothing in hand, and a fetch may still bring something soon.
    pub(crate) fn is_waiting_for_range(&self) -> bool {
        self.ranges.left() == 0 && self.failure.load(Relaxed) == FAILURES.len()
    }

    /// Sleeps until a fetch ends, unless there is no reason to wait. It may return early.
    pub(super) fn wait_for_fetch(&self, limit: Duration) {
        let last_fetch = lock(&self.last_fetch);
        if self.is_waiting_for_range() {
            drop(self.fetched.wait_timeout(last_fetch, limit));
        }
    }

    pub(super) fn wait_for_first_range(&self) -> Result<(), Error> {
        let start = Instant::now();
        let mut last_fetch = lock(&self.last_fetch);
        while let Some(left) = self.max_wait().checked_sub(start.elapsed())
            && self.is_waiting_for_range()
        {
            let waited = self.fetched.wait_timeout(last_fetch, left);
            last_fetch = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        drop(last_fetch);
        self.first_range()
    }

    /// Fails, with the reason, unless the first range has come.
    pub(crate) fn first_range(&self) -> Result<(), Error> {
        if self.ranges.left() > 0 {
            return Ok(());
        }
        Err(lock(&self.last_fetch)
            .error
            .clone()
            .unwrap_or_else(|| self.store.unresponsive(self.max_wait())))
    }

    pub(super) fn wants_range(&self) -> bool {
        self.ranges.wants_spare()
    }

    /// How many values callers have missed since this was last asked.
    pub(super) fn take_missed(&self) -> u64 {
        self.missed.swap(0, Relaxed)
    }

    /// Hands a fetched range to the callers.
    pub(super) fn add_range(&self, range: Range<u64>) {
        let step = range.end - range.start;
        self.observer.add(Count::Fetches);
        self.ranges.put_spare(range);
        let mut last_fetch = lock(&self.last_fetch);
        self.failure.store(FAILURES.len(), Relaxed);
        *last_fetch = LastFetch { step, error: None };
        self.fetched.notify_all();
    }

    pub(super) fn discard_range(&self) {
        self.ranges.discard();
    }

    /// Tells the callers that a fetch failed. With `fail_fast`, they stop waiting for the next.
    pub(super) fn report_failure(&self, error: Error, fail_fast: bool) {
        let kind = FAILURES.iter().position(|&kind| kind == error.kind()).unwrap_or(0);
        let mut last_fetch = lock(&self.last_fetch);
        self.failure.store(if fail_fast { kind } else { FAILURES.len() }, Relaxed);
        last_fetch.error = Some(error);
        drop(last_fetch);
        self.fetched.notify_all();
    }

    pub(crate) fn fetches(&self) -> u64 {
        self.observer.get(Count::Fetches)
    }

    pub(super) fn status(&self) -> SegmentStatus {
        // A forked child must not touch the lock.
        let (left, step, store_error) = if self.process.is_current() {
            let last_fetch = lock(&self.last_fetch);
            (self.ranges.left(), last_fetch.step, last_fetch.error.clone())
        } else {
            (0, 0, Some(GenerateError::new(Refusal::Forked).into()))
        };
        let shortages = self.observer.get(Count::Shortages);
        SegmentStatus { left, step, fetches: self.fetches(), shortages, store_error }
    }

    pub(super) fn ranges(&self) -> Vec<Range<u64>> {
        let is_usable = |range: &Range<u64>| !range.is_empty() && self.process.is_current();
        self.ranges.in_hand().into_iter().filter(is_usable).collect()
    }
}

impl Drop for Shared {
    /// The worker then finds that the job has ended.
    fn drop(&mut self) {
        if self.process.is_current() {
            self.slot.wake();
        }
    }
}
