//! A handle for one thread.
#![cfg(feature = "std")]

use std::{cell::Cell, fmt};

use super::Generator;
use crate::{
    generator::engine::Block,
    value::{error::GenerateError, id::Id},
};

/// A handle for one thread, which takes IDs from its [`Generator`] a block at a time.
///
/// Most calls write no shared memory, so threads do not slow each other down. IDs are as unique
/// and as true in time as the generator's, but increase for each handle only. A block is at most
/// a 64th of a tick, and what is left of it is dropped when the tick ends.
///
/// Where a `&mut Local` cannot be passed around, use [`per_thread`](crate::Builder::per_thread).
///
/// ```
/// let ids = rimeid::Generator::new(rimeid::Layout::DEFAULT, 1)?;
/// let mut local = ids.local();
/// let worker = std::thread::spawn(move || (local.next_id().unwrap(), local.next_id().unwrap()));
///
/// let (first, second) = worker.join().unwrap();
/// assert!(first < second);
/// # Ok::<(), rimeid::Error>(())
/// ```
pub struct Local {
    block: Block,
    pub(crate) generator: Generator,
}

impl Generator {
    /// A [`Local`] handle. Like a clone, it keeps a lease alive.
    pub fn local(&self) -> Local {
        Local { block: Block::EMPTY, generator: self.clone() }
    }
}

impl Local {
    /// The next ID, after a bounded wait if need be.
    ///
    /// # Errors
    ///
    /// As for [`Generator::next_id`].
    #[inline]
    pub fn next_id(&mut self) -> Result<Id, GenerateError> {
        match Block::take_quickly(Cell::from_mut(&mut self.block), self.generator.engine.source()) {
            Some(id) => Ok(id),
            None => self.next_id_slowly(),
        }
    }

    #[cold]
    fn next_id_slowly(&mut self) -> Result<Id, GenerateError> {
        let block = Cell::from_mut(&mut self.block);
        let engine = &*self.generator.engine;
        engine.wait_for(|| engine.take_from_block(block, Block::NO_OWNER))
    }

    /// The next ID, without waiting.
    ///
    /// # Errors
    ///
    /// As for [`Generator::try_next_id`].
    #[inline]
    pub fn try_next_id(&mut self) -> Result<Id, GenerateError> {
        match Block::take_quickly(Cell::from_mut(&mut self.block), self.generator.engine.source()) {
            Some(id) => Ok(id),
            None => self.try_next_id_slowly(),
        }
    }

    #[cold]
    fn try_next_id_slowly(&mut self) -> Result<Id, GenerateError> {
        self.generator.engine.take_from_block(Cell::from_mut(&mut self.block), Block::NO_OWNER)
    }
}

impl fmt::Debug for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local").field("generator", &self.generator).finish_non_exhaustive()
    }
}
