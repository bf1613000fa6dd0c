//! Telling a rollback from borrowed time, and keeping time through it.
//!
//! Uniqueness never rests on this file: a wrong answer here costs a wait, an error or a tick of
//! lead, and the step still moves forward.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::step::Now;
use crate::{
    clock::source::Reading,
    error::Reason,
    layout::shape::Shape,
    sync::{AtomicI64, AtomicU64},
};

pub(crate) struct Pace {
    /// The latest tick that the word has been in without borrowing it.
    reached: AtomicU64,
    /// Paced time is steady time plus this. It is a hint that orders nothing, hence `Relaxed`.
    offset_us: AtomicI64,
}

impl Pace {
    pub(crate) fn new(reached: u64, reading: &Reading) -> Self {
        Self { reached: AtomicU64::new(reached), offset_us: AtomicI64::new(wall_offset(reading)) }
    }

    /// Load this before reading the clock. Acquire pairs with `reach`, so that the reading is no
    /// older than the one that got here, and an overtaken thread sees no false rollback.
    pub(crate) fn reached(&self) -> u64 {
        self.reached.load(Acquire)
    }

    pub(crate) fn reach(&self, tick: u64) {
        self.reached.fetch_max(tick, Release);
    }

    pub(crate) fn now(
        &self,
        shape: &Shape,
        reached: u64,
        reading: &Reading,
    ) -> Result<Now, Reason> {
        let (wall_ms, wall) = wall(shape, reading)?;
        let behind_ms = shape.start_ms(reached).saturating_sub(wall_ms);
        let paced_ms = u64::try_from(self.time_us(behind_ms, reading) / 1000).unwrap_or(0);
        Ok(Now { wall, behind_ms, paced: shape.nearest_tick(paced_ms) })
    }

    /// How long it is until the paced time reaches `tick`; at least a microsecond.
    pub(crate) fn wait_us(&self, shape: &Shape, tick: u64, now: Now, reading: &Reading) -> u64 {
        start_us(shape, tick)
            .saturating_sub(self.time_us(now.behind_ms, reading))
            .max(1)
            .unsigned_abs()
    }

    /// Records a step from tick `from` to tick `to`.
    pub(crate) fn note(&self, shape: &Shape, from: u64, to: u64, now: Now, reading: &Reading) {
        self.reach(to.min(now.paced));
        if now.behind_ms == 0 {
            self.offset_us.store(wall_offset(reading), Relaxed);
        } else if from < to && to < now.paced {
            // Ticks that went unused are not saved up, or a burst would grow the lead again.
            self.offset_us.store(start_us(shape, to).saturating_sub(reading.steady_us), Relaxed);
        }
    }

    fn time_us(&self, behind_ms: u64, reading: &Reading) -> i64 {
        if behind_ms == 0 {
            return reading.unix_us;
        }
        reading.steady_us.saturating_add(self.offset_us.load(Relaxed)).max(reading.unix_us)
    }
}

/// A reading as Unix milliseconds and as a tick, if the layout has one for it.
pub(crate) fn wall(shape: &Shape, reading: &Reading) -> Result<(u64, u64), Reason> {
    let (unix_ms, epoch_ms, end_ms) = (reading.unix_ms(), shape.epoch_ms, shape.end_ms());
    match u64::try_from(unix_ms) {
        Ok(unix_ms) if unix_ms >= end_ms => Err(Reason::PastEnd { unix_ms, end_ms }),
        Ok(unix_ms) if unix_ms >= epoch_ms => Ok((unix_ms, shape.nearest_tick(unix_ms))),
        _ => Err(Reason::BeforeEpoch { unix_ms, epoch_ms }),
    }
}

fn wall_offset(reading: &Reading) -> i64 {
    reading.unix_us.saturating_sub(reading.steady_us)
}

pub(crate) fn start_us(shape: &Shape, tick: u64) -> i64 {
    i64::try_from(shape.start_ms(tick).saturating_mul(1000)).unwrap_or(i64::MAX)
}
