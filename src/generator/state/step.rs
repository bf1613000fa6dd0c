//! The algorithm, as a pure function from one word to the next.

use super::{Grant, Rules, Run, Word, pace::Now};
use crate::value::{error::Refusal, layout::shape::Shape};

/// Takes at least one ID and at most `count`, all greater than `word`.
pub(crate) fn step(
    rules: &Rules,
    word: Word,
    grant: Grant,
    now: Now,
    count: u64,
) -> Result<Run, Refusal> {
    let shape = &rules.shape;
    let past_end = Refusal::PastEnd { unix_ms: shape.end_ms(), end_ms: shape.end_ms() };
    if word.0 & rules.overflow_mask != 0 {
        return Err(past_end);
    }
    rules.rollback.check(now.behind_ms)?;

    let last_tick = word.tick(shape);
    let node_bits = word.node_bits(shape);
    if grant.is_for_another_node(shape, node_bits) {
        // The lease is changing node at this moment, and the word and the grant change in turn.
        return Err(Refusal::Full { wait_us: 1 });
    }
    let no_grant = || Refusal::NoGrant { node: shape.node(grant.0), end_ms: grant.end_ms(shape) };
    if !grant.covers(shape, last_tick) {
        return Err(no_grant());
    }

    let tick = if now.wall_tick > last_tick {
        now.wall_tick
    } else if let Some(run) = word.next_in_tick(shape, count) {
        return Ok(run);
    } else if last_tick < now.paced_tick.saturating_add(rules.borrow_ticks) {
        last_tick + 1
    } else {
        let wait_us = now.wait_us(shape, last_tick + 1 - rules.borrow_ticks);
        return Err(Refusal::Full { wait_us });
    };
    if tick > shape.max_tick() {
        return Err(past_end);
    }
    if !grant.covers(shape, tick) {
        return Err(no_grant());
    }
    let base = shape.time_bits(tick) | node_bits;
    let seq = if rules.spread { spread(shape, word, base, count) } else { 0 };
    Ok(Run::starting_at(shape, base | shape.seq_bits(seq), count))
}

/// The first seq of a new tick: anywhere in the lowest quarter, or 0 if the room may be needed.
fn spread(shape: &Shape, word: Word, base: u64, count: u64) -> u64 {
    let half = shape.max_seq() / 2;
    if word.seq(shape) > half || count > half { 0 } else { mix(base) & (half / 2) }
}

/// The SplitMix64 finaliser: every bit of the result depends on every bit of `value`.
pub(crate) fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}
