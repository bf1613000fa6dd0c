//! The plain values that the state's atomics hold.

use crate::value::layout::shape::Shape;

/// The last ID that was given out, with its tags 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Word(pub(crate) u64);

impl Word {
    /// The word after every ID of `tick` has been given out.
    pub(crate) const fn used_up(shape: &Shape, node_bits: u64, tick: u64) -> Self {
        Self(shape.time_bits(tick) | node_bits | shape.seq_mask)
    }

    #[inline]
    pub(crate) const fn tick(self, shape: &Shape) -> u64 {
        shape.tick(self.0)
    }

    #[inline]
    pub(crate) const fn seq(self, shape: &Shape) -> u64 {
        shape.seq(self.0)
    }

    pub(crate) const fn node_bits(self, shape: &Shape) -> u64 {
        self.0 & shape.node_mask
    }

    /// The next 1 to `count` IDs of this word's tick, or `None` if the tick is full.
    #[inline]
    pub(crate) fn next_in_tick(self, shape: &Shape, count: u64) -> Option<Run> {
        // After the last seq, the seq's bits wrap round to 0.
        let next = self.0.wrapping_add(shape.stride);
        (next & shape.seq_mask != 0).then(|| Run::starting_at(shape, next, count))
    }
}

/// A node, and the last tick that may be used on it. They have the same places as in an ID, so
/// that one atomic store publishes both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grant(pub(crate) u64);

impl Grant {
    /// The grant of an unguarded node. No other grant equals it, since those have no seq bits set.
    pub(crate) const UNLIMITED: Self = Self(u64::MAX);

    pub(crate) const fn new(shape: &Shape, node_bits: u64, last_tick: u64) -> Self {
        Self(shape.time_bits(last_tick) | node_bits)
    }

    pub(crate) fn is_for_another_node(self, shape: &Shape, node_bits: u64) -> bool {
        self != Self::UNLIMITED && self.0 & shape.node_mask != node_bits
    }

    pub(crate) const fn covers(self, shape: &Shape, tick: u64) -> bool {
        tick <= shape.tick(self.0)
    }

    /// The first Unix millisecond that is not covered.
    pub(crate) const fn end_ms(self, shape: &Shape) -> u64 {
        shape.start_ms(shape.tick(self.0) + 1)
    }
}

/// IDs of one tick with consecutive seqs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) first: u64,
    /// The last of the IDs, which becomes the new word.
    pub(crate) last: Word,
    pub(crate) len: u64,
}

impl Run {
    /// `count` IDs from `first` on, or as many as its tick has left.
    #[inline]
    pub(super) fn starting_at(shape: &Shape, first: u64, count: u64) -> Self {
        let more = (count - 1).min(shape.seq(!first));
        Self { first, last: Word(first + shape.seq_bits(more)), len: more + 1 }
    }
}
