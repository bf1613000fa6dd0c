//! Work on a thread of its own, so that its caller can be interrupted, or can be a coroutine.

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use pyo3::{prelude::*, types::PyBytes};
use rimeid::{Error, ErrorKind};

use crate::hooks::raise;

/// What a task gives. Each of its callers gets a Python object for it.
pub trait ToPython: Send + Sync {
    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>>;
}

pub type Output = Arc<dyn ToPython>;

impl ToPython for () {
    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(py.None().into_bound(py))
    }
}

impl ToPython for Vec<u64> {
    fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        pack(py, self).map(Bound::into_any)
    }
}

/// Values go to Python as bytes in the machine's order, so that an array needs no `int` for each.
pub fn pack<'py>(py: Python<'py>, values: &[u64]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, size_of_val(values), |bytes| {
        let places = bytes.as_chunks_mut().0.iter_mut();
        places.zip(values).for_each(|(place, value)| *place = value.to_ne_bytes());
        Ok(())
    })
}

/// It is given a function that says whether anyone still wants its output.
type Work = Box<dyn FnOnce(&dyn Fn() -> bool) -> Result<Output, Error> + Send>;

/// It starts when it is first waited for. Any number of callers can wait for one.
#[pyclass(frozen, module = "rimeid._core")]
pub struct Task {
    work: Mutex<Option<Work>>,
    shared: Arc<Shared>,
    pid: u32,
}

#[derive(Default)]
struct Shared {
    outcome: Mutex<Option<Result<Output, Error>>>,
    ended: Condvar,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Task {
    pub fn new(
        work: impl FnOnce(&dyn Fn() -> bool) -> Result<Output, Error> + Send + 'static,
    ) -> Self {
        let work = Mutex::new(Some(Box::new(work) as Work));
        Self { work, shared: Arc::default(), pid: std::process::id() }
    }

    fn start(&self) {
        let Some(work) = lock(&self.work).take() else { return };
        let shared = self.shared.clone();
        let run = move || shared.end(work(&|| Arc::strong_count(&shared) > 1));
        if let Err(error) = thread::Builder::new().name("rimeid-python".into()).spawn(run) {
            self.shared.end(Err(Error::caused_by(ErrorKind::System, error)));
        }
    }
}

impl Shared {
    fn end(&self, outcome: Result<Output, Error>) {
        *lock(&self.outcome) = Some(outcome);
        self.ended.notify_all();
    }
}

#[pymethods]
impl Task {
    fn wait(&self, py: Python<'_>, milliseconds: u64) -> PyResult<bool> {
        // The thread is not in this process, and its output belongs to the parent.
        if self.pid != std::process::id() {
            return Err(raise(Error::new(ErrorKind::Forked, "the call began before a fork")));
        }
        self.start();
        Ok(py.detach(|| {
            let Shared { outcome, ended } = &*self.shared;
            let limit = Duration::from_millis(milliseconds);
            let waited = ended.wait_timeout_while(lock(outcome), limit, |it| it.is_none());
            waited.unwrap_or_else(PoisonError::into_inner).0.is_some()
        }))
    }

    fn result<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let outcome = lock(&self.shared.outcome).clone();
        outcome.transpose().map_err(raise)?.unwrap_or(Arc::new(())).to_python(py)
    }
}
