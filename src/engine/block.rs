//! IDs set aside for one handle, which it gives out with no atomic write.

use super::{Engine, Miss};
use crate::{
    clock::{counter::Counter, source::SHUT},
    error::GenerateError,
    id::Id,
};

/// A block is at most this fraction of a tick, so that idle handles cannot starve busy ones.
const SHARE_OF_TICK: u64 = 64;
/// Beyond this size a block saves nothing more.
const MAX_LEN: u64 = 4096;

pub(crate) struct Block {
    next: u64,
    /// One stride past the last ID. It may overflow the seq, so it is only compared for equality.
    end: u64,
    stride: u64,
    window: u64,
    len: u64,
}

impl Block {
    pub(crate) const EMPTY: Self = Self { next: 0, end: 0, stride: 0, window: SHUT, len: 0 };

    #[inline]
    pub(crate) fn take_quickly<C: Counter>(&mut self, engine: &Engine<C>) -> Option<Id> {
        (self.next != self.end && engine.source.is_open(self.window)).then(|| self.pop())
    }

    /// Gives an ID when the block is used up or its window has shut.
    pub(crate) fn take<C: Counter>(&mut self, engine: &Engine<C>) -> Result<Id, GenerateError> {
        let shape = engine.shape();
        if self.next != self.end {
            if let Some(window) = engine.confirm(self.next) {
                self.window = window;
                return Ok(self.pop());
            }
            // The block dies with its tick. The next is about as long as the part that was used.
            self.len = (self.len - self.end.wrapping_sub(self.next) / self.stride) / 2;
            self.next = self.end;
        }
        let max_len = ((shape.max_seq() + 1) / SHARE_OF_TICK).clamp(1, MAX_LEN);
        let (run, window) = engine.take((self.len * 2).clamp(1, max_len), Miss::Slow)?;
        let stride = shape.seq_bits(1);
        *self = Self {
            next: run.first,
            end: run.last.wrapping_add(stride),
            stride,
            window,
            len: run.len,
        };
        Ok(self.pop())
    }

    #[inline]
    fn pop(&mut self) -> Id {
        let id = self.next;
        self.next = id.wrapping_add(self.stride);
        Id::new(id)
    }
}
