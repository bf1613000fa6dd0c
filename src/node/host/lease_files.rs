//! A leased node's files. The lease's thread moves their mark. The marks' thread looks after them too,
//! since the lease's may be waiting for its store.

use super::{
    file::Lock,
    guard::{Guard, MAY_HAVE_REPEATED},
};
use crate::value::error::Error;

pub(super) struct LeaseFiles {
    pub(super) guard: Guard,
    lock: Lock,
    /// Whether the lease could give way to a fixed generator.
    pub(super) can_move: bool,
    /// Why the node is no longer ours, if it is not.
    loss: Option<Error>,
}

impl LeaseFiles {
    pub(super) fn new(guard: Guard, lock: Lock, can_move: bool) -> Self {
        Self { guard, lock, can_move, loss: None }
    }

    /// Makes any file that was removed again, and fails unless the node is still ours on this host. It can
    /// pass to another generator through such a file, or if we were stopped until the lease had ended. It
    /// never comes back.
    pub(super) fn check(&mut self) -> Result<(), Error> {
        if self.loss.is_none() {
            let guard = &mut self.guard;
            guard.reopen();
            match guard.lock(self.lock).and_then(|()| guard.read()) {
                Ok(reading) if reading.has_newcomer => self.loss = Some(guard.in_use()),
                Ok(_) => guard.restore_mark(),
                Err(error) => self.loss = Some(error),
            }
        }
        self.loss.clone().map_or(Ok(()), |loss| Err(loss.in_context(MAY_HAVE_REPEATED)))
    }
}
