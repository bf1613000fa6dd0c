//! Starting the crate's background threads.

use std::thread::{Builder, Thread};

use crate::error::{Error, ErrorKind};

/// Starts a detached thread.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<Thread, Error> {
    match Builder::new().name(name.to_owned()).spawn(work) {
        Ok(handle) => Ok(handle.thread().clone()),
        Err(error) => {
            Err(Error::new(ErrorKind::System, format_args!("cannot start {name}: {error}")))
        }
    }
}
