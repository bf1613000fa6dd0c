//! Getting a key's next range from the store. It never sleeps and starts no thread.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use super::{shared::Shared, sizing::next_step};
use crate::{
    error::{Error, ErrorKind},
    event::Event,
    store::{Backend, Counter, MAX_COUNTER, Reservation, worker::Next},
};

const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_secs(2);

pub(crate) struct Fetcher {
    /// `None` means the counter's stored step, which is not known until the first range has come.
    min_step: Option<u64>,
    max_step: u64,
    create: Option<Counter>,
    /// The latest range, and when it came.
    last: Option<(Range<u64>, Instant)>,
    failures: u32,
    retry_at: Option<Instant>,
}

impl Fetcher {
    pub(super) fn new(min_step: Option<u64>, max_step: u64, create: Option<Counter>) -> Self {
        Self { min_step, max_step, create, last: None, failures: 0, retry_at: None }
    }

    /// Fetches a range if one is wanted, and says when to look again.
    pub(crate) fn poll(&mut self, shared: &Shared, now: impl Fn() -> Instant) -> Next {
        if !shared.wants_range() {
            return Next::WhenWoken;
        }
        if let Some(at) = self.retry_at.filter(|&at| at > now()) {
            return Next::At(at);
        }
        // If this fails, the store may still have reserved a range. That range is never used.
        let range = match shared.store.reserve(&shared.key, &self.reservation(shared, now())) {
            Ok(range) => range,
            Err(error) => return self.fail(shared, error, now()),
        };
        if let Err(error) = self.check(shared, &range) {
            // Asking again would only run the counter up through values that are in use.
            self.fail(shared, error, now());
            return Next::Never;
        }
        let len = range.end - range.start;
        self.min_step.get_or_insert(len);
        // The counter is created once only. If it vanishes later, it must not start again.
        (self.last, self.create, self.retry_at) = (Some((range.clone(), now())), None, None);
        shared.add_range(range);
        if std::mem::take(&mut self.failures) > 0 {
            shared.raise(&Event::Recovered);
        }
        Next::WhenWoken
    }

    fn reservation(&self, shared: &Shared, now: Instant) -> Reservation {
        let min_step = self.min_step.unwrap_or(1);
        let Some((last, came)) = &self.last else {
            return Reservation::new(min_step..=self.max_step, self.create);
        };
        let step = next_step(last.end - last.start, now - *came, shared.take_missed());
        // Near the counter's end, a long range would be refused while short ones are left.
        let step = step.min(self.max_step).min((MAX_COUNTER - last.end) / 2).max(min_step);
        Reservation::new(step..=step, None)
    }

    fn check(&self, shared: &Shared, range: &Range<u64>) -> Result<(), Error> {
        let key = &shared.key;
        let problem = match (&self.last, self.create) {
            _ if range.is_empty() || range.end > MAX_COUNTER => {
                format!("the store gave {key:?} the range {range:?}")
            }
            (Some((last, _)), _) if range.start < last.end => {
                format!(
                    "the counter of {key:?} went back: {range:?} came after {last:?}; raise it above every value in use, then build the segment again"
                )
            }
            (None, Some(create)) if range.start < create.next => {
                format!(
                    "{key:?} should start at {}, but it exists and is at {}",
                    create.next, range.start
                )
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::BadRecord, problem))
    }

    fn fail(&mut self, shared: &Shared, error: Error, now: Instant) -> Next {
        // Callers go on waiting after one failure of the store, which may be just a lost connection.
        let fail_fast = self.failures > 0 || error.kind() != ErrorKind::Store;
        shared.report_failure(error, fail_fast);
        let pause = LONGEST_RETRY.min(FIRST_RETRY * (1 << self.failures.min(16)));
        self.failures = self.failures.saturating_add(1);
        Next::At(*self.retry_at.insert(now + pause))
    }
}
