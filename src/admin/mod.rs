//! For operators: what a store holds, whether it is set up safely, and repairs.
#![cfg(feature = "std")]

mod check;
mod contents;
mod counters;
pub(crate) mod repair;
mod reset;

use std::sync::mpsc;

pub use self::contents::Namespace;
use crate::{
    clock::{Clock, SystemClock, unix_ms},
    error::{Error, ErrorKind},
    store::{Backend, Store},
    sys::thread::spawn,
};

/// The default horizon, skew and rollback bound, and a tick.
const DEFAULT_REACH_MS: u64 = 85_001;

impl Store {
    /// Runs `work`, which makes about this many store calls, on a thread of its own. A call to a
    /// disk that hangs cannot be broken off, so the thread is left behind if it takes too long.
    pub(crate) fn with_timeout<T: Send + 'static>(
        &self,
        calls: u32,
        work: impl FnOnce(&Store) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let ((sender, reply), store, limit) =
            (mpsc::channel(), self.clone(), self.timeout() * calls);
        spawn("rimeid-admin", move || drop(sender.send(work(&store))))?;
        reply.recv_timeout(limit).map_err(|_| self.unresponsive(limit))?
    }

    /// The store's time, or this host's if it has no clock.
    pub(crate) fn time_ms(&self) -> Result<u64, Error> {
        Ok(unix_ms(self.peek_now()?.unwrap_or_else(|| SystemClock.now())))
    }

    /// This host's time and the store's, the earlier first. A repair goes by whichever is safer.
    fn both_clocks_ms(&self) -> Result<[u64; 2], Error> {
        let (store, host) = (self.peek_now()?, SystemClock.now());
        let store = store.unwrap_or(host);
        Ok([host.min(store), host.max(store)].map(unix_ms))
    }
}

fn changed_meanwhile() -> Error {
    Error::new(ErrorKind::Store, "another process changed a record meanwhile; try again")
}
