//! For operators: what a store holds, whether it is set up safely, and repairs.
#![cfg(feature = "std")]

mod check;
mod contents;
mod repair;

use std::sync::mpsc;

pub use self::contents::Namespace;
use crate::{
    clock::{Clock, SystemClock, unix_ms},
    error::Error,
    store::{Backend, Store},
    sys::thread::spawn,
};

impl Store {
    /// Runs `work`, which makes about this many store calls, on a thread of its own. A call to a
    /// disk that hangs cannot be broken off, so the thread is left behind if it takes too long.
    fn with_timeout<T: Send + 'static>(
        &self,
        calls: u32,
        work: impl FnOnce(&Store) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let ((sender, reply), store, limit) =
            (mpsc::channel(), self.clone(), self.timeout() * calls);
        spawn("rimeid-admin", move || drop(sender.send(work(&store))))?;
        reply.recv_timeout(limit).map_err(|_| self.unresponsive(limit))?
    }

    /// The store's time, or this host's if the store has no clock.
    fn now_ms(&self) -> Result<u64, Error> {
        Ok(unix_ms(self.peek_now()?.unwrap_or_else(|| SystemClock.now())))
    }
}
