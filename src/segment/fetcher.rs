//! Getting a key's next range from the store. It leaves waiting for the next try to its caller.

use std::{
    ops::{Range, RangeInclusive},
    time::{Duration, Instant},
};

use super::{
    ceiling::{Ceiling, Taken},
    schedule::{Next, pause_after},
    shared::Shared,
    sizing::next_step,
};
use crate::{
    store::{Counter, MAX_COUNTER, Reservation, Told},
    value::{
        error::{Error, ErrorKind},
        event::Event,
    },
};

pub(crate) struct Fetcher {
    ceiling: Ceiling,
    /// `None` means the counter's stored step, which is not known until the first range has come.
    min_step: Option<u64>,
    /// The bounds for the first range's length. The upper one holds for all ranges.
    first_len: RangeInclusive<u64>,
    create: Option<Counter>,
    /// The latest range, and when it came.
    last: Option<(Range<u64>, Instant)>,
    /// The first value of the first range.
    first: u64,
    failures: u32,
    retry_at: Option<Instant>,
    /// Whether the counter has been found wrong, so that asking again would do harm.
    has_given_up: bool,
    /// Whether a lost write has been reported, and no range has come since.
    has_lost_write: bool,
    told: Told,
}

impl Fetcher {
    pub(super) fn new(
        ceiling: Ceiling,
        min_step: Option<u64>,
        first_len: RangeInclusive<u64>,
        create: Option<Counter>,
    ) -> Self {
        Self {
            ceiling,
            min_step,
            first_len,
            create,
            last: None,
            first: 0,
            failures: 0,
            retry_at: None,
            has_given_up: false,
            has_lost_write: false,
            told: Told::default(),
        }
    }

    /// When the next fetch is due.
    pub(crate) fn next(&self, shared: &Shared, now: Instant) -> Next {
        match self.retry_at {
            _ if self.has_given_up => Next::Never,
            _ if !shared.wants_range() => Next::WhenWoken,
            Some(at) if at > now => Next::At(at),
            _ => Next::Now,
        }
    }

    /// Fetches a range if one is due, and then says how that went.
    pub(crate) fn poll(
        &mut self,
        shared: &Shared,
        now: impl Fn() -> Instant,
    ) -> Option<Result<(), Error>> {
        (self.next(shared, now()) == Next::Now).then(|| self.fetch(shared, now))
    }

    fn fetch(&mut self, shared: &Shared, now: impl Fn() -> Instant) -> Result<(), Error> {
        // If this fails, the store may still have reserved a range. That range is never used.
        let taken = self.ceiling.take(&shared.store, &self.reservation(shared, now()));
        if let Some(message) = self.ceiling.take_warning() {
            shared.observer.post(Event::Warning { message });
        }
        let reserved = match taken {
            Ok(Taken::Wait(wait)) => {
                self.wait(shared, wait, now());
                return Ok(());
            }
            Ok(Taken::Range(range)) => Ok(range),
            Err(error) => Err(error),
        };
        let checked = reserved.clone().and_then(|range| {
            // Asking again would only run the counter up through values that are in use.
            self.check(shared, &range).inspect_err(|_| self.has_given_up = true).map(|()| range)
        });
        let range = checked.inspect_err(|error| self.fail(shared, error, &reserved, now()))?;
        if self.last.is_none() {
            self.first = range.start;
        }
        self.told.news(&shared.store).for_each(|event| shared.observer.post(event));
        self.min_step.get_or_insert(range.end - range.start);
        // The counter is created once only. If it vanishes later, it must not start again.
        self.last = Some((range.clone(), now()));
        self.create = None;
        self.retry_at = None;
        self.failures = 0;
        self.has_lost_write = false;
        shared.add_range(range);
        Ok(())
    }

    fn reservation(&self, shared: &Shared, now: Instant) -> Reservation {
        let min_step = self.min_step.unwrap_or(1);
        let max_step = *self.first_len.end();
        let Some((last, came)) = &self.last else {
            return Reservation::new(self.first_len.clone(), self.create);
        };
        let step = next_step(last.end - last.start, now - *came, shared.take_missed());
        // Near the counter's end, a long range would be refused while short ones are left.
        let step = step.min(max_step).min((MAX_COUNTER - last.end) / 2).max(min_step);
        Reservation { is_checked: true, ..Reservation::new(step..=step, None) }
    }

    fn wait(&mut self, shared: &Shared, wait: Duration, now: Instant) {
        let reason = self.ceiling.why_it_waits();
        shared.report_wait(&reason);
        shared.observer.post(Event::Waiting { reason, limit: wait });
        self.retry_at = Some(now + wait);
    }

    fn check(&self, shared: &Shared, range: &Range<u64>) -> Result<(), Error> {
        let key = &shared.key;
        let problem = match (&self.last, self.create) {
            _ if range.is_empty() || range.end > MAX_COUNTER => {
                format!("the store gave {key:?} the range {range:?}")
            }
            (Some((last, _)), _) if range.start < last.end => {
                format!(
                    "the counter of {key:?} went back: {range:?} came after {last:?}; raise it above every value in use with `rimeid store raise-counter`, then build the segment again"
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

    fn fail(
        &mut self,
        shared: &Shared,
        error: &Error,
        reserved: &Result<Range<u64>, Error>,
        now: Instant,
    ) {
        // If the counter has gone back or vanished, others may be given the values that we hold.
        let at_risk = self.last.as_ref().and_then(|(last, _)| match reserved {
            Ok(range) if range.start < last.end => Some(range.start.min(self.first)..=last.end - 1),
            Err(error) if error.kind() == ErrorKind::UnknownKey => Some(self.first..=last.end - 1),
            _ => None,
        });
        if at_risk.is_some() {
            shared.discard_range();
        }
        if let Some(span) = at_risk
            && !std::mem::replace(&mut self.has_lost_write, true)
        {
            shared.observer.post(Event::LostWrite {
                node: None,
                key: Some(shared.key.clone()),
                span,
            });
            // A caller that learns of the failure may end the program.
            shared.observer.flush();
        }
        // Callers go on waiting after one failure of the store, which may be just a lost connection.
        shared.report_failure(error.clone(), self.failures > 0 || error.kind() != ErrorKind::Store);
        self.failures = self.failures.saturating_add(1);
        self.retry_at = Some(now + pause_after(self.failures));
    }
}
