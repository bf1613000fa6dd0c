//! How long a waiting call goes on. The blocking and the async forms share it.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use super::{Engine, rollback::Rollback};
use crate::{
    clock::{counter::Counter, millis},
    error::{GenerateError, Reason},
};

/// The wait that is allowed beyond what the tick and the policy call for.
const SLACK: Duration = Duration::from_secs(1);
/// How many times as long a call may wait while it is only losing each new tick to others.
const CROWD_FACTOR: u32 = 30;

/// Adds up the sleeps that were asked for, since the clock itself may be what is broken.
#[derive(Default)]
pub(crate) struct Patience {
    waited: Duration,
    /// The word's tick at the last sleep, and how much had been waited when it was first seen.
    tick: (u64, Duration),
}

impl Patience {
    /// How long to sleep after `error`, or the error to give up with.
    pub(crate) fn pause<C: Counter>(
        &mut self,
        engine: &Engine<C>,
        error: GenerateError,
    ) -> Result<Duration, GenerateError> {
        let pause = error.wait().ok_or(error)?;
        // Relaxed: a stale word at worst makes one sleep count as a stall.
        let tick = engine.shape().tick(engine.word.last.load(Relaxed));
        if tick != self.tick.0 {
            self.tick = (tick, self.waited);
        }
        // A short sleep counts as a millisecond, since it takes longer than was asked.
        self.waited = self.waited.saturating_add(pause.max(Duration::from_millis(1)));

        let catch_up = match engine.policy.rollback {
            Rollback::Wait(max) => max,
            _ => Duration::ZERO,
        };
        let base = SLACK + engine.layout.tick() * 2;
        for (waited, limit) in
            [(self.waited - self.tick.1, base), (self.waited, base * CROWD_FACTOR)]
        {
            let limit = limit.saturating_add(catch_up);
            if waited > limit {
                return Err(GenerateError::new(Reason::Stalled { limit_ms: millis(limit) }));
            }
        }
        Ok(pause)
    }
}
