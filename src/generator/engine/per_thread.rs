//! A block for each thread, behind the shared handle.
//!
//! Every thread has a small table of blocks, and each generator uses the same slot of it on all
//! threads. A block holds only numbers. So the table needs no destructor, which would make each
//! call slower, and a thread never keeps a generator or its lease alive.

use std::{
    cell::Cell,
    num::NonZeroU64,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::block::Block;
use crate::{
    generator::clock::{counter::Counter, source::Source},
    sys::sync::thread_local,
    value::id::Id,
};

/// With more generators than this, some share a slot. A thread that alternates between two of
/// those gets blocks of one ID, which is slower but wastes nothing.
const SLOTS: usize = 16;

thread_local! {
    static BLOCKS: [Cell<Block>; SLOTS] = const { [const { Cell::new(Block::EMPTY) }; SLOTS] };
}

/// How many generators use each slot. It only guides the choice of one, so it is `Relaxed`.
static USERS: [AtomicU64; SLOTS] = [const { AtomicU64::new(0) }; SLOTS];

/// A generator's place in the table. The number is never reused, so a block that an earlier
/// generator left behind is never taken for ours. Its remainder by [`SLOTS`] is the index.
pub(crate) struct Slot(NonZeroU64);

impl Slot {
    pub(crate) fn new() -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let index = (0..SLOTS).min_by_key(|&index| USERS[index].load(Relaxed)).unwrap_or(0);
        USERS[index].fetch_add(1, Relaxed);
        let number = (SERIAL.fetch_add(1, Relaxed) + 1) * SLOTS as u64 + index as u64;
        Self(NonZeroU64::new(number).unwrap_or(NonZeroU64::MAX))
    }

    #[inline]
    pub(super) fn take_quickly<C: Counter>(&self, source: &Source<C>) -> Option<Id> {
        self.with_block(|cell, owner| {
            if cell.get().owner == owner { Block::take_quickly(cell, source) } else { None }
        })
    }

    /// Runs `work` on this thread's block, with the number that marks a block as ours.
    #[inline]
    pub(super) fn with_block<T>(&self, work: impl FnOnce(&Cell<Block>, u64) -> T) -> T {
        BLOCKS.with(|blocks| work(&blocks[self.index()], self.0.get()))
    }

    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "only the lowest bits are wanted")]
    fn index(&self) -> usize {
        self.0.get() as usize % SLOTS
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        USERS[self.index()].fetch_sub(1, Relaxed);
    }
}
