//! A private tokio runtime, which gives async drivers a blocking face and a time-out.

use std::{fmt::Display, thread, time::Duration};

use tokio::runtime::{Builder, Handle, Runtime};

use crate::value::error::{Error, ErrorKind};

/// No call starts on a connection that is older than this. When the address moves to a promoted
/// replica and the old primary stays up, every client so reaches the new one early in the quiet period.
#[cfg(any(feature = "postgres-own-tls", feature = "mysql-own-tls", feature = "redis"))]
pub(super) const CONNECTION_LIFE: Duration = Duration::from_secs(1);

pub(super) struct Io {
    /// `None` only while this is dropped.
    runtime: Option<Runtime>,
    pub(super) timeout: Duration,
}

impl Io {
    /// The runtime has no thread of its own, unless `builder` gives it one.
    pub(super) fn new(mut builder: Builder, timeout: Duration) -> Result<Self, Error> {
        let runtime = builder.enable_all().thread_name("rimeid-io").build();
        let runtime = runtime.map_err(|error| {
            Error::caused_by(ErrorKind::System, error).in_context("cannot start a runtime")
        })?;
        Ok(Self { runtime: Some(runtime), timeout })
    }

    /// A runtime with one thread, for a driver that must tend its connection between calls.
    #[cfg(any(feature = "zookeeper", feature = "redis", feature = "k8s-openapi-0_29"))]
    pub(super) fn with_thread(timeout: Duration) -> Result<Self, Error> {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(1);
        Self::new(builder, timeout)
    }

    pub(super) fn run<T: Send>(
        &self,
        work: impl AsyncFnOnce() -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let runtime = self.runtime.as_ref().ok_or_else(|| problem("the store is closed"))?;
        let timeout = self.timeout;
        let block = move || {
            let outcome = runtime.block_on(async { tokio::time::timeout(timeout, work()).await });
            outcome.unwrap_or_else(|_| Err(problem(format_args!("no answer within {timeout:?}"))))
        };
        if Handle::try_current().is_err_and(|error| error.is_missing_context()) {
            return block();
        }
        // A thread that belongs to one runtime may not block on another. Nor may one that is
        // ending, and has dropped tokio's thread-local state already.
        thread::scope(|scope| {
            let thread = thread::Builder::new().spawn_scoped(scope, block).map_err(failed)?;
            thread.join().unwrap_or_else(|_| Err(problem("the driver panicked")))
        })
    }
}

impl Drop for Io {
    /// A plain drop panics inside another runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// A failure of the driver or the system, which is kept as the error's source.
pub(super) fn failed(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::caused_by(ErrorKind::Store, cause)
}

/// A failure that has no other error behind it.
pub(super) fn problem(message: impl Display) -> Error {
    Error::new(ErrorKind::Store, message)
}
