//! The options that decide a step.

use crate::value::{layout::shape::Shape, rollback::Rollback};

/// One generator's layout and options. Generators that share a word each have their own.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub(crate) shape: Shape,
    pub(crate) rollback: Rollback,
    pub(crate) borrow_ticks: u64,
    pub(crate) spread: bool,
    /// A word may be shared with a layout that has more time bits. These are the extra bits: once
    /// one of them is set, the word is past this layout's end date. Only the slow path checks, so
    /// for the rest of that millisecond a call may get an ID of the wider layout. It is unique.
    pub(crate) overflow_mask: u64,
}

impl Rules {
    pub(crate) const fn new(shape: Shape) -> Self {
        Self {
            shape,
            rollback: Rollback::DEFAULT,
            borrow_ticks: 0,
            spread: false,
            overflow_mask: 0,
        }
    }

    pub(crate) const fn borrow_ms(&self) -> u64 {
        self.borrow_ticks * self.shape.tick_ms
    }
}
