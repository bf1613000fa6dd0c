//! Starting the crate's background threads, and waiting for them.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    thread::{Builder, Thread},
};

use crate::value::error::{Error, ErrorKind};

/// Starts a detached thread.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<Thread, Error> {
    match Builder::new().name(name.to_owned()).spawn(work) {
        Ok(handle) => Ok(handle.thread().clone()),
        Err(error) => Err(Error::caused_by(ErrorKind::System, error)
            .in_context(format_args!("cannot start {name}"))),
    }
}

/// No lock in this crate guards a value that a panic could leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
