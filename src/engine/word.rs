//! The state that all callers on one node share.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use super::pace::Pace;
use crate::{clock::source::Reading, layout::shape::Shape, sync::AtomicU64};

/// The last ID, and the grant that bounds it.
///
/// An ID is given out only by the thread whose compare-and-swap moved `last` past it, and the
/// tick and seq of `last` never go down. That is the whole argument for uniqueness and order on
/// one word, and it needs no ordering beyond that of a single atomic.
///
/// Between words, uniqueness rests on grants that do not overlap. `last` enters a tick only by a
/// step that checked it against the grant, or with its seq spent. So the fast path, which stays in
/// its tick, need not look at the grant.
pub(crate) struct Word {
    pub(crate) last: AtomicU64,
    grant: AtomicU64,
    pub(crate) pace: Pace,
}

/// `grant` and `pace` share the padding: only the slow path, which writes `last` too, uses them.
pub(crate) type SharedWord = std::sync::Arc<CachePadded<Word>>;

impl Word {
    /// A word that has given out `last`, and may go on to the tick and node of `grant`.
    pub(crate) fn shared(shape: &Shape, last: u64, grant: u64, reading: &Reading) -> SharedWord {
        SharedWord::new(CachePadded::new(Self {
            last: AtomicU64::new(last),
            grant: AtomicU64::new(grant),
            pace: Pace::new(shape.tick(last), reading),
        }))
    }

    /// Acquire pairs with `extend`. Whoever sees a new grant then also sees that `install` has
    /// changed `last`, so that a step from a word of the old lease fails its compare-and-swap.
    pub(crate) fn grant(&self) -> u64 {
        self.grant.load(Acquire)
    }

    /// Moves to a newly claimed node, whose ticks up to `floor` belong to earlier holders.
    pub(crate) fn install(&self, shape: &Shape, node_bits: u64, floor: u64, last_tick: u64) {
        // Relaxed: `extend` publishes this.
        let mut word = self.last.load(Relaxed);
        loop {
            let spent = shape.time_bits(shape.tick(word).max(floor)) | node_bits | shape.seq_mask;
            match self.last.compare_exchange(word, spent, Relaxed, Relaxed) {
                Ok(_) => break,
                Err(newer) => word = newer,
            }
        }
        self.pace.reach(floor);
        self.extend(shape, node_bits, last_tick);
    }

    /// Publishes the node and its last tick together. Only the lease's thread calls this.
    pub(crate) fn extend(&self, shape: &Shape, node_bits: u64, last_tick: u64) {
        self.grant.store(shape.time_bits(last_tick) | node_bits, Release);
    }

    /// Spends every tick there is, for good, and gives the last one that was used.
    pub(crate) fn seal(&self, shape: &Shape) -> u64 {
        // Release: a caller that finds the word sealed also finds its generator closed.
        shape.tick(self.last.fetch_or(shape.time_mask | shape.seq_mask, Release))
    }
}
