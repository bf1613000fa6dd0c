//! The whole algorithm, as a pure function from one word to the next.
//!
//! A *word* is the last ID given out, with its tags 0. A *grant* has the same form: the node that
//! may be used, and the last tick that may be used on it.

use super::rollback::Rollback;
use crate::{clock::millis, layout::shape::Shape};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Policy {
    pub(crate) rollback: Rollback,
    pub(crate) borrow_ticks: u64,
    pub(crate) spread: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    /// The wall clock's tick.
    pub(crate) wall: u64,
    /// How far a rollback has left the wall clock behind; 0 if none has.
    pub(crate) behind_ms: u64,
    /// The tick that steady time has reached. It is `wall`, unless that is behind.
    pub(crate) paced: u64,
}

/// IDs of one tick with consecutive seqs. `last` is the new word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) first: u64,
    pub(crate) last: u64,
    pub(crate) len: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Behind { allowed_ms: u64 },
    CatchingUp,
    Full,
    PastEnd,
    NoGrant,
}

/// Takes at least one ID and at most `count`, all greater than `word`.
pub(crate) fn step(
    shape: &Shape,
    policy: &Policy,
    word: u64,
    grant: u64,
    now: Now,
    count: u64,
) -> Result<Run, Refusal> {
    if now.behind_ms > 0 {
        match policy.rollback {
            Rollback::Extend(max) | Rollback::Wait(max) if now.behind_ms > millis(max) => {
                return Err(Refusal::Behind { allowed_ms: millis(max) });
            }
            Rollback::Extend(_) => {}
            Rollback::Wait(_) => return Err(Refusal::CatchingUp),
            Rollback::Reject => return Err(Refusal::Behind { allowed_ms: 0 }),
        }
    }

    let last_tick = shape.tick(word);
    let tick = if now.wall > last_tick {
        now.wall
    } else if let Some(run) = within_tick(shape, word, count) {
        return Ok(run);
    } else if last_tick < now.paced.saturating_add(policy.borrow_ticks) {
        last_tick + 1
    } else {
        return Err(Refusal::Full);
    };

    let node = word & shape.node_mask;
    if tick > shape.max_tick() {
        return Err(Refusal::PastEnd);
    }
    if tick > shape.tick(grant) || node != grant & shape.node_mask {
        return Err(Refusal::NoGrant);
    }
    let base = shape.time_bits(tick) | node;
    let seq = if policy.spread { spread(shape, word, base, count) } else { 0 };
    Ok(run_from(shape, base | shape.seq_bits(seq), count))
}

/// The step for a word whose tick is known to be current, or `None` if that tick is full.
#[inline]
pub(crate) fn within_tick(shape: &Shape, word: u64, count: u64) -> Option<Run> {
    (!word & shape.seq_mask != 0).then(|| run_from(shape, word + shape.seq_bits(1), count))
}

#[inline]
fn run_from(shape: &Shape, first: u64, count: u64) -> Run {
    let more = (count - 1).min(shape.seq(!first));
    Run { first, last: first + shape.seq_bits(more), len: more + 1 }
}

/// The first seq of a new tick: anywhere in the lowest quarter, or 0 if the room may be needed.
fn spread(shape: &Shape, word: u64, base: u64, count: u64) -> u64 {
    let half = shape.max_seq() / 2;
    if shape.seq(word) > half || count > half { 0 } else { mix(base) & (half / 2) }
}

/// The SplitMix64 finaliser: every bit of the result depends on every bit of `value`.
pub(crate) fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}
