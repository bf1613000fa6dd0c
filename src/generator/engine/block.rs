//! IDs set aside for one thread or one `Local`, which gives them out with no atomic write.

use std::cell::Cell;

use crate::{
    generator::clock::{
        counter::Counter,
        source::{Source, Window},
    },
    value::id::Id,
};

/// The functions here take the block in a `Cell`. Reading the clock can run the user's event
/// handler, which may ask for an ID on the same thread and so use the same block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Block {
    /// The generator that the IDs came from, if the block is kept in a thread's slot.
    pub(super) owner: u64,
    pub(super) next: u64,
    /// One stride past the last ID. It may overflow the seq, so it is only compared for equality.
    pub(super) end: u64,
    pub(super) stride: u64,
    pub(super) window: Window,
    /// The block's length, or half of the part that was used if it was discarded. The block after
    /// it is twice this long.
    pub(super) len: u64,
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
    pub(super) fn pop_into(self, cell: &Cell<Self>) -> Id {
        cell.set(Self { next: self.next.wrapping_add(self.stride), ..self });
        Id::new(self.next)
    }
}
