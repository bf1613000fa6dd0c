//! A generator or a segment that is open in one process.

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use pyo3::{IntoPyObjectExt, prelude::*};
use rimeid::{Error, ErrorKind, GenerateError, Generator, Id, Segment};

use crate::{
    hooks::log_text,
    task::{Task, ToPython},
};

/// A large batch that nobody waits for any more stops after this many values.
const CHUNK: usize = 4096;
/// A process that was suspended finds its lease ended. It waits this long for the renewal.
const RENEWAL_WAIT: Duration = Duration::from_secs(10);

pub enum Source {
    Ids(Generator),
    Values(Segment),
}

impl Source {
    #[inline]
    pub fn try_next(&self) -> Option<u64> {
        match self {
            Self::Ids(ids) => ids.try_next_id().ok().map(Id::get),
            Self::Values(values) => values.try_next_id().ok(),
        }
    }

    /// As many as can be had without waiting.
    pub fn try_take(&self, count: usize) -> Vec<u64> {
        let mut buffer = vec![0; count];
        let written = match self {
            Self::Ids(ids) => ids.try_fill(&mut buffer),
            Self::Values(values) => values.try_fill(&mut buffer),
        };
        buffer.truncate(written.unwrap_or(0));
        buffer
    }

    fn fill(&self, buffer: &mut [u64]) -> Result<(), Error> {
        let began = Instant::now();
        let mut has_logged = false;
        loop {
            let (error, cause) = match self {
                Self::Ids(ids) => (ids.fill(buffer).err(), ids.status().store_error),
                Self::Values(values) => (values.fill(buffer).err(), values.status().store_error),
            };
            match (error, cause) {
                (None, _) => return Ok(()),
                (Some(error), Some(cause)) if is_caused_by_store(error) => return Err(cause),
                (Some(error), _)
                    if error.kind() == ErrorKind::LeaseExpired
                        && began.elapsed() < RENEWAL_WAIT =>
                {
                    if !std::mem::replace(&mut has_logged, true) {
                        log_text(
                            "waiting",
                            "waiting for up to 10 s: the lease has ended, and is being renewed",
                        );
                    }
                    thread::sleep(Duration::from_millis(10));
                }
                (Some(error), _) => return Err(error.into()),
            }
        }
    }

    pub fn close(&self) -> Result<(), Error> {
        match self {
            Self::Ids(ids) => ids.close(),
            Self::Values(_) => Ok(()),
        }
    }
}

fn is_caused_by_store(error: GenerateError) -> bool {
    use ErrorKind::*;
    !matches!(error.kind(), Forked | Closed | ClockBehind | ClockOutOfRange)
}

impl Drop for Source {
    /// The release calls the store, so other Python threads must be able to run meanwhile.
    fn drop(&mut self) {
        if let Self::Ids(_) = self {
            Python::try_attach(|py| py.detach(|| drop(self.close())));
        }
    }
}

#[pyclass(frozen, name = "Source", module = "rimeid._core")]
pub struct Handle(pub Arc<Source>);

impl ToPython for Handle {
    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Self(self.0.clone()).into_bound_py_any(py)
    }
}

#[pymethods]
impl Handle {
    fn take(&self, count: usize) -> Task {
        let source = self.0.clone();
        Task::new(move |is_wanted| {
            let mut values = vec![0; count];
            for chunk in values.chunks_mut(CHUNK).take_while(|_| is_wanted()) {
                source.fill(chunk)?;
            }
            Ok(Arc::new(values))
        })
    }

    fn close(&self) -> Task {
        let source = self.0.clone();
        Task::new(move |_| Ok(Arc::new(source.close()?)))
    }

    /// The node and whether it is ready, for a generator.
    fn status(&self) -> Option<(u64, bool)> {
        let Source::Ids(ids) = &*self.0 else { return None };
        Some(ids.status()).map(|status| (status.node, status.ready))
    }
}
