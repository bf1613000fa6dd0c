//! The slow path of a block: confirming what is left of it, or taking a new one from the word.

use std::cell::Cell;

use super::{Engine, block::Block};
use crate::{
    generator::{backoff::Backoff, clock::counter::Counter},
    value::{error::GenerateError, id::Id},
};

/// A block is at most this fraction of a tick, so that idle threads cannot starve busy ones.
const SHARE_OF_TICK: u64 = 64;
/// Beyond this size a block saves nothing more.
const MAX_LEN: u64 = 4096;

impl<C: Counter> Engine<C> {
    /// Gives an ID when the block is used up, its window has shut or it has another owner.
    #[cold]
    pub(crate) fn take_from_block(
        &self,
        cell: &Cell<Block>,
        owner: u64,
    ) -> Result<Id, GenerateError> {
        let block = cell.get();
        if block.owner == owner
            && block.next != block.end
            && let Some(window) = self.confirm(block.next)
            // An event handler may have taken that same ID meanwhile.
            && cell.get() == block
        {
            return Ok(Block { window, ..block }.pop_into(cell));
        }
        Block::discard(cell, owner);

        let shape = self.shape();
        let max_len = ((shape.max_seq() + 1) / SHARE_OF_TICK).clamp(1, MAX_LEN);
        let last_len = if cell.get().owner == owner { cell.get().len } else { 0 };
        let (run, window) = self.take((last_len * 2).clamp(1, max_len), Backoff::default())?;
        let stride = shape.stride;
        let end = run.last.0.wrapping_add(stride);
        Ok(Block { owner, next: run.first, end, stride, window, len: run.len }.pop_into(cell))
    }
}
