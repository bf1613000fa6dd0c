//! The few periods that have a segment in memory, and opening the next one ahead of time.

use std::{
    ops::Range,
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use jiff::tz::TimeZone;

use super::period::{Label, Period};
use crate::{
    generator::clock::Clock,
    segment::{
        Segment, SegmentBuilder,
        schedule::{Job, Next, Outcome},
        worker::Slot,
    },
    sys::{fork::Process, thread::lock},
    value::{
        error::{Error, GenerateError, Refusal},
        time::unix_us,
    },
};

/// How long before a period begins its first range is fetched.
const LEAD_MS: i64 = 60_000;
/// No process opens a period longer before it begins. This allows for a clock that is well ahead.
const EARLIEST_MS: i64 = 3_600_000;
/// How often the clock is looked at while there are no calls. It is well within the lead.
const LOOK_EVERY: Duration = Duration::from_secs(10);
/// The present period, the next, and the last one in case the clock goes back.
const MAX_OPEN: usize = 3;

/// What each period's segment is made from.
#[derive(Clone)]
pub(super) struct Options {
    pub(super) segment: SegmentBuilder,
    pub(super) period: Period,
    pub(super) zone: TimeZone,
    pub(super) clock: Arc<dyn Clock>,
}

pub(super) struct OpenPeriods {
    pub(super) options: Options,
    process: Process,
    /// The lock is never held during I/O.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Those that were used last come last.
    open: Vec<Open>,
    demand: Demand,
}

/// How many calls there were in the present minute, and in the one before it.
#[derive(Default)]
struct Demand {
    minute: i64,
    calls: u64,
    calls_before: u64,
}

impl Demand {
    fn count_call(&mut self, unix_ms: i64) {
        let minute = unix_ms / 60_000;
        if minute != self.minute {
            let calls_before = if minute == self.minute + 1 { self.calls } else { 0 };
            *self = Self { minute, calls: 0, calls_before };
        }
        self.calls += 1;
    }
}

#[derive(Clone)]
pub(super) struct Open {
    pub(super) label: Label,
    pub(super) segment: Segment,
    span_ms: Range<i64>,
}

impl OpenPeriods {
    /// Returns when the present period has its first range.
    pub(super) fn start(options: Options) -> Result<Arc<Self>, Error> {
        let periods =
            Arc::new(Self { options, process: Process::current()?, state: Mutex::default() });
        periods.present()?.segment.wait_for_first_range()?;
        let job = LookAhead { periods: Arc::downgrade(&periods), due: Instant::now() + LOOK_EVERY };
        Slot::new(periods.options.segment.store()?)?.add(job);
        Ok(periods)
    }

    /// The period that the clock shows. This also opens the next one, if it is near.
    pub(super) fn present(&self) -> Result<Open, Error> {
        // A forked child must not touch the lock.
        if !self.process.is_current() {
            return Err(GenerateError::new(Refusal::Forked).into());
        }
        let now_ms = unix_us(self.options.clock.now()).div_euclid(1000);
        let mut state = lock(&self.state);
        state.demand.count_call(now_ms);
        let present = self.find_or_open(&mut state, now_ms)?;
        if present.span_ms.end - now_ms <= LEAD_MS {
            // If the next period cannot be opened, the first call in it will say why.
            let _ = self.find_or_open(&mut state, present.span_ms.end);
        }
        Ok(present)
    }

    fn find_or_open(&self, state: &mut State, unix_ms: i64) -> Result<Open, Error> {
        let State { open, demand } = state;
        if let Some(at) = open.iter().position(|period| period.span_ms.contains(&unix_ms)) {
            open[at..].rotate_left(1);
        } else {
            let (label, span_ms) = self.options.period.at(unix_ms, &self.options.zone)?;
            // The first range should last for about a minute under the load that there is now.
            let first_step = demand.calls.max(demand.calls_before);
            let not_before_ms = span_ms.start.saturating_sub(EARLIEST_MS).max(0).unsigned_abs();
            let segment = self.options.segment.start_period(label, not_before_ms, first_step)?;
            if open.len() == MAX_OPEN {
                open.remove(0);
            }
            open.push(Open { label, segment, span_ms });
        }
        Ok(open[open.len() - 1].clone())
    }
}

/// Opens the next period in a process that has no calls just before it.
struct LookAhead {
    periods: Weak<OpenPeriods>,
    due: Instant,
}

impl Job for LookAhead {
    fn next(&self) -> Next {
        match self.due {
            _ if self.periods.strong_count() == 0 => Next::Never,
            due if due > Instant::now() => Next::At(due),
            _ => Next::Now,
        }
    }

    fn run(&mut self) -> Outcome {
        self.due = Instant::now() + LOOK_EVERY;
        // A failure here is one that calls will meet and report. It must not hold up any fetch.
        let _ = self.periods.upgrade().map(|periods| periods.present());
        Outcome::Idle
    }
}
