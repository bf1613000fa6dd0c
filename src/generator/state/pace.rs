//! Noticing that the wall clock is behind, and deciding when a tick ends while it is.
//!
//! Normally the wall clock says when a full tick may give way to the next. After a rollback it
//! would not say so for seconds. The generator then follows the *paced time*, which carries on from
//! where the wall clock was, at the speed of the monotonic clock.
//!
//! Uniqueness never rests on this file. A wrong answer here costs a wait, an error or a tick of
//! lead, and the step still moves forward.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Rules;
use crate::{
    sys::sync::{AtomicI64, AtomicU64},
    value::{error::Refusal, layout::shape::Shape},
};

/// One reading of the wall clock and of the monotonic clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Time {
    pub(crate) unix_us: i64,
    pub(crate) monotonic_us: i64,
}

impl Time {
    pub(crate) const fn unix_ms(self) -> i64 {
        self.unix_us.div_euclid(1000)
    }

    /// The wall clock's tick, if the layout has one for this time.
    pub(crate) fn tick(self, shape: &Shape) -> Result<u64, Refusal> {
        let epoch_ms = shape.epoch_ms;
        let end_ms = shape.end_ms();
        match u64::try_from(self.unix_ms()) {
            Ok(unix_ms) if unix_ms >= end_ms => Err(Refusal::PastEnd { unix_ms, end_ms }),
            Ok(unix_ms) if unix_ms >= epoch_ms => Ok(shape.nearest_tick(unix_ms)),
            _ => Err(Refusal::BeforeEpoch { unix_ms: self.unix_ms(), epoch_ms }),
        }
    }
}

/// What a [`Time`] means for one word. Unless the clock is behind, the paced time is the wall time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    pub(crate) time: Time,
    pub(crate) wall_tick: u64,
    /// How far a rollback has left the wall clock behind; 0 if none has.
    pub(crate) behind_ms: u64,
    pub(crate) paced_us: i64,
    pub(crate) paced_tick: u64,
}

impl Now {
    /// How long it is until `tick` may start; at least a microsecond.
    pub(super) fn wait_us(self, shape: &Shape, tick: u64) -> u64 {
        let until = |from_us| shape.start_us(tick).saturating_sub(from_us).max(1).unsigned_abs();
        // If the wall clock catches up first, it is the wall clock that starts the tick.
        let catches_up = until(self.paced_us) / 1000 >= self.behind_ms;
        until(if catches_up { self.time.unix_us } else { self.paced_us })
    }
}

/// A paced time that is at most this far behind the word comes from a caller that was slow. It must
/// not start a tick, or each such caller would add one to the lead.
const STALE_US: i64 = 20_000;
/// An offset that is out of date for every tick.
const NO_OFFSET: i64 = i64::MIN;

pub(super) struct Pace {
    /// The latest tick that the word has been in without borrowing it. A wall clock that reads
    /// earlier than this has gone back.
    reached: AtomicU64,
    /// The paced time is the monotonic time plus this. It is a hint that orders nothing, so every
    /// access is `Relaxed`.
    offset_us: AtomicI64,
}

impl Pace {
    pub(super) const fn new(reached: u64) -> Self {
        Self { reached: AtomicU64::new(reached), offset_us: AtomicI64::new(NO_OFFSET) }
    }

    /// Reads the clock, and works out what the reading means.
    pub(super) fn now(
        &self,
        rules: &Rules,
        read_clock: impl FnOnce() -> Result<Time, Refusal>,
    ) -> Result<Now, Refusal> {
        let shape = &rules.shape;
        // Acquire pairs with `reach`. Our reading is then no older than the one that reached this
        // tick, so a thread that was overtaken does not mistake that for a rollback.
        let reached = self.reached.load(Acquire);
        let time = read_clock()?;
        let wall_tick = time.tick(shape)?;
        let behind_ms = shape.start_ms(reached).saturating_sub(time.unix_ms().unsigned_abs());
        let paced_us =
            if behind_ms == 0 { time.unix_us } else { self.paced_us(rules, reached, time) };
        let paced_tick = shape.nearest_tick(paced_us.unsigned_abs() / 1000);
        Ok(Now { time, wall_tick, behind_ms, paced_us, paced_tick })
    }

    fn paced_us(&self, rules: &Rules, reached: u64, time: Time) -> i64 {
        let mut paced_us = time.monotonic_us.saturating_add(self.offset_us.load(Relaxed));
        if paced_us.saturating_add(STALE_US) < rules.shape.start_us(reached) {
            // The offset is from before this tick was reached, as after a new claim. Nobody knows
            // how old the tick is, so it counts as over.
            paced_us = rules.shape.start_us(reached.saturating_add(1));
        }
        // A tick beyond the policy's bound would be started, and then refused as too far ahead.
        paced_us.clamp(time.unix_us, time.unix_us.saturating_add(rules.rollback.max_lead_us()))
    }

    /// Records that the word has moved from tick `from` to tick `to`.
    pub(super) fn record(&self, shape: &Shape, from: u64, to: u64, now: Now) {
        // After an idle time the paced time is far ahead of the word. It is set back to the word's
        // tick, or a burst could take all the ticks in between at once, and the lead would grow.
        let paced_us = if to < now.paced_tick { shape.start_us(to) } else { now.paced_us };
        if now.behind_ms == 0 || from < to {
            self.offset_us.store(paced_us.saturating_sub(now.time.monotonic_us), Relaxed);
        }
        self.reach(to.min(now.paced_tick));
    }

    /// Records that the word has jumped to `tick` without a step, so its pace is not known.
    pub(super) fn record_jump(&self, tick: u64) {
        self.offset_us.store(NO_OFFSET, Relaxed);
        self.reach(tick);
    }

    fn reach(&self, tick: u64) {
        self.reached.fetch_max(tick, Release);
    }

    /// For reports only.
    pub(super) fn reached(&self) -> u64 {
        self.reached.load(Relaxed)
    }
}
