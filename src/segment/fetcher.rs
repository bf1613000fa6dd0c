//! Getting a key's next range from the store. It never sleeps and starts no thread.

use std::{
    ops::Range,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use super::{sizing::next_step, stock::Stock};
use crate::{
    error::{Error, ErrorKind},
    event::Event,
    observer::Count,
    store::{Backend, Counter, MAX_COUNTER, Reservation, worker::Next},
};

const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_secs(2);

pub(crate) struct Fetcher {
    /// Until the first range has come, `None` stands for its length.
    floor: Option<u64>,
    cap: u64,
    create: Option<Counter>,
    /// The latest range, and when it came.
    last: Option<(Range<u64>, Instant)>,
    failures: u32,
    retry_at: Option<Instant>,
}

impl Fetcher {
    pub(super) fn new(floor: Option<u64>, cap: u64, create: Option<Counter>) -> Self {
        Self { floor, cap, create, last: None, failures: 0, retry_at: None }
    }

    /// Fetches a range if one is wanted, and says when to look again.
    pub(crate) fn poll(&mut self, stock: &Stock, now: impl Fn() -> Instant) -> Next {
        if !stock.ranges.wants_spare() {
            return Next::WhenWoken;
        }
        if let Some(at) = self.retry_at.filter(|&at| at > now()) {
            return Next::At(at);
        }
        // If this fails, the range may be ours or not. It is given up.
        let range = match stock.store.reserve(&stock.key, &self.reservation(stock, now())) {
            Ok(range) => range,
            Err(error) => return self.fail(stock, error, now()),
        };
        if let Err(error) = self.check(stock, &range) {
            // Asking again would only run the counter up through values that are in use.
            self.fail(stock, error, now());
            return Next::Never;
        }
        let len = range.end - range.start;
        self.floor.get_or_insert(len);
        // A row that vanishes later must not start again.
        (self.last, self.create, self.retry_at) = (Some((range.clone(), now())), None, None);
        stock.observer.add(Count::Fetches);
        stock.ranges.put_spare(range);
        stock.post(Ok(len), false);
        if std::mem::take(&mut self.failures) > 0 {
            stock.observer.raise(&Event::Recovered);
        }
        Next::WhenWoken
    }

    fn reservation(&self, stock: &Stock, now: Instant) -> Reservation {
        let floor = self.floor.unwrap_or(1);
        let Some((last, came)) = &self.last else {
            return Reservation::new(floor..=self.cap, self.create);
        };
        let step = next_step(last.end - last.start, now - *came, stock.missed.swap(0, Relaxed));
        // Near the counter's end, a long range would be refused while short ones are left.
        let step = step.min(self.cap).min((MAX_COUNTER - last.end) / 2).max(floor);
        Reservation::new(step..=step, None)
    }

    fn check(&self, stock: &Stock, range: &Range<u64>) -> Result<(), Error> {
        let key = &stock.key;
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

    fn fail(&mut self, stock: &Stock, error: Error, now: Instant) -> Next {
        // One lost connection is worth waiting out.
        let fail_fast = self.failures > 0 || error.kind() != ErrorKind::Store;
        stock.post(Err(error.clone()), fail_fast);
        stock.observer.raise(&Event::FetchFailed { key: stock.key.clone(), error });
        let pause = LONGEST_RETRY.min(FIRST_RETRY * (1 << self.failures.min(16)));
        self.failures = self.failures.saturating_add(1);
        Next::At(*self.retry_at.insert(now + pause))
    }
}
