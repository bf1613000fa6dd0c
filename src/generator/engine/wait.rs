//! Waiting for a tick or for the clock. The blocking and the async forms share the limits.

use std::time::Duration;

use super::Engine;
use crate::{
    generator::clock::counter::Counter,
    value::{
        error::{ErrorKind, GenerateError, Refusal},
        rollback::Rollback,
        time::millis,
    },
};

/// The wait that is allowed beyond what the tick and the policy call for.
const SLACK: Duration = Duration::from_secs(1);
/// If new ticks do come, but other callers use them up, the limit is this many times as long.
const CROWD_FACTOR: u32 = 30;
/// A waiting call looks again this often, since the clock may be corrected or the generator closed.
const LONGEST_SLEEP: Duration = Duration::from_millis(10);
/// A shorter sleep counts as this long, since it takes longer than was asked for.
const SHORTEST_SLEEP: Duration = Duration::from_millis(1);
/// `build` waits for the first usable tick if ticks are no longer than this.
const SHORT_TICK: Duration = Duration::from_millis(10);

impl<C: Counter> Engine<C> {
    /// Repeats `attempt`, sleeping in between, until it works or has waited as long as it may.
    #[inline]
    pub(crate) fn wait_for<T>(
        &self,
        mut attempt: impl FnMut() -> Result<T, GenerateError>,
    ) -> Result<T, GenerateError> {
        let mut budget = WaitBudget::default();
        loop {
            match attempt() {
                Ok(value) => return Ok(value),
                Err(error) => self.source.sleep(budget.next_sleep(self, error)?),
            }
        }
    }

    /// A new word starts with its tick used up. If ticks are short, this waits for the next one,
    /// so that the first call need not.
    pub(crate) fn wait_for_first_tick(&self) {
        let shape = self.shape();
        let word = self.state.word();
        let left_us =
            shape.start_us(word.tick(shape) + 1).saturating_sub(self.source.time().unix_us);
        if let Ok(left_us @ 1..) = u64::try_from(left_us)
            && word.seq(shape) == shape.max_seq()
            && self.layout.tick() <= SHORT_TICK
        {
            self.source.sleep(Duration::from_micros(left_us).min(SHORT_TICK));
        }
    }

    /// How long a call waits for a new tick.
    pub(super) fn tick_wait(&self) -> Duration {
        SLACK + self.layout.tick() * 2
    }
}

/// How long one call has waited.
#[derive(Default)]
pub(crate) struct WaitBudget {
    waited: Duration,
    /// The word's tick at the last sleep, and how long the call had waited when it first saw it.
    tick: (u64, Duration),
    /// The monotonic time when the last sleep began, and the length that was asked for.
    last_sleep: Option<(Duration, Duration)>,
}

impl WaitBudget {
    /// How long to sleep after `error`, or the error to give up with.
    pub(crate) fn next_sleep<C: Counter>(
        &mut self,
        engine: &Engine<C>,
        error: GenerateError,
    ) -> Result<Duration, GenerateError> {
        let wanted = error.wait().ok_or(error)?;
        // Other threads' waits move a manual clock too, so there only our own sleeps are counted.
        let is_manual = engine.source.is_manual();
        let now = if is_manual { Duration::ZERO } else { engine.source.monotonic() };
        if let Some((began, asked)) = self.last_sleep {
            // On a busy machine a sleep takes longer than was asked. On a broken clock it seems to
            // take no time. So it counts as the longer of the two.
            let slept = now.saturating_sub(began).max(asked).max(SHORTEST_SLEEP);
            self.waited = self.waited.saturating_add(slept);
        }
        let tick = engine.state.word().tick(engine.shape());
        if tick != self.tick.0 {
            self.tick = (tick, self.waited);
        }

        let catch_up = match engine.rules.rollback {
            Rollback::Wait(max) => max,
            _ => Duration::ZERO,
        };
        let in_this_tick = (self.waited - self.tick.1, engine.tick_wait());
        let in_all = (self.waited, engine.tick_wait() * CROWD_FACTOR);
        for (waited, limit) in [in_this_tick, in_all] {
            let limit = limit.saturating_add(catch_up);
            if waited.saturating_add(wanted.max(SHORTEST_SLEEP)) > limit {
                let stalled = GenerateError::new(Refusal::Stalled { limit_ms: millis(limit) });
                return Err(if error.kind() == ErrorKind::LeaseExpired { error } else { stalled });
            }
        }
        let sleep = if is_manual { wanted } else { wanted.min(LONGEST_SLEEP) };
        self.last_sleep = Some((now, sleep));
        Ok(sleep)
    }
}
