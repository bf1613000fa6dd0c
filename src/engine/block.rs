//! IDs set aside for one thread or one `Local`, which gives them out with no atomic write.

use std::cell::Cell;

use super::Engine;
use crate::{
    backoff::Backoff,
    clock::{
        counter::Counter,
        source::{Source, Window},
    },
    error::GenerateError,
    id::Id,
};

/// A block is at most this fraction of a tick, so that idle threads cannot starve busy ones.
const SHARE_OF_TICK: u64 = 64;
/// Beyond this size a block saves nothing more.
const MAX_LEN: u64 = 4096;

/// The functions here take the block in a `Cell`. Reading the clock can run the user's event
/// handler, which may ask for an ID on the same thread and so use the same block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Block {
    /// The generator that the IDs came from, if the block is kept in a thread's slot.
    pub(super) owner: u64,
    next: u64,
    /// One stride past the last ID. It may overflow the seq, so it is only compared for equality.
    end: u64,
    stride: u64,
    window: Window,
    /// The block's length, or half of the part that was used if it was discarded. The block after
    /// it is twice this long.
    len: u64,
}

impl Block {
    /// The owner of a block that is not in a slot, and so serves one generator only.
    pub(crate) const NO_OWNER: u64 = 0;
    pub(crate) const EMPTY: Self =
        Self { owner: Self::NO_OWNER, next: 0, end: 0, stride: 0, window: Window::SHUT, len: 0 };

    /// The fast path: an ID from the block, if there is one and its window is open.
    #[inline]
    pub(crate) fn take_quickly<C: Counter>(cell: &Cell<Self>, source: &Source<C>) -> Option<Id> {
        if !source.is_open(cell.get().window) {
            return None;
        }
        let block = cell.get();
        (block.next != block.end).then(|| block.pop_into(cell))
    }

    /// Gives an ID when the block is used up, its window has shut or it has another owner.
    #[cold]
    pub(crate) fn take_slowly<C: Counter>(
        cell: &Cell<Self>,
        owner: u64,
        engine: &Engine<C>,
    ) -> Result<Id, GenerateError> {
        let block = cell.get();
        if block.owner == owner
            && block.next != block.end
            && let Some(window) = engine.confirm(block.next)
            // An event handler may have taken that same ID meanwhile.
            && cell.get() == block
        {
            return Ok(Self { window, ..block }.pop_into(cell));
        }
        Self::discard(cell, owner);

        let shape = engine.shape();
        let max_len = ((shape.max_seq() + 1) / SHARE_OF_TICK).clamp(1, MAX_LEN);
        let last_len = if cell.get().owner == owner { cell.get().len } else { 0 };
        let (run, window) = engine.take((last_len * 2).clamp(1, max_len), Backoff::default())?;
        let stride = shape.stride();
        let end = run.last.0.wrapping_add(stride);
        Ok(Self { owner, next: run.first, end, stride, window, len: run.len }.pop_into(cell))
    }

    /// Drops what is left of `owner`'s block. Its new block will be about as long as the part of
    /// this one that was used.
    pub(super) fn discard(cell: &Cell<Self>, owner: u64) {
        let block = cell.get();
        if block.owner == owner && block.next != block.end {
            let used = block.len - block.end.wrapping_sub(block.next) / block.stride;
            cell.set(Self { next: block.end, len: used / 2, ..block });
        }
    }

    /// Gives the first ID, and stores the rest of the block.
    #[inline]
    fn pop_into(self, cell: &Cell<Self>) -> Id {
        cell.set(Self { next: self.next.wrapping_add(self.stride), ..self });
        Id::new(self.next)
    }
}
