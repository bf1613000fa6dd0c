//! The calls that need no wait, and so run no Python code and keep the GIL.
#![allow(unsafe_code)]

use std::{
    ptr,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{
            AtomicPtr,
            Ordering::{Acquire, Release},
        },
    },
};

use pyo3::{
    intern,
    prelude::*,
    types::{PyBytes, PyDict, PyList, PyTuple},
};

use crate::{
    hooks,
    source::{Handle, Source},
    task::{lock, pack},
};

/// The base of `Generator` and `Segment`. In a child, the source that it has inherited refuses every
/// call, and the subclass then gives it a new one.
#[pyclass(frozen, subclass, module = "rimeid._core")]
#[derive(Default)]
pub struct Fast {
    /// Null, or one of `kept`. Counting references to it would add a fifth to the time of a call.
    current: AtomicPtr<Source>,
    /// Every source that has been in use. Python cannot fork while this lock is held, since its
    /// holder stays attached.
    kept: Mutex<Vec<Arc<Source>>>,
}

impl Fast {
    #[inline]
    fn source(&self) -> Option<&Source> {
        // SAFETY: `kept` only grows, so the source lives as long as `self`. Acquire pairs with `_use`.
        unsafe { self.current.load(Acquire).as_ref() }
    }
}

#[pymethods]
impl Fast {
    #[new]
    #[pyo3(signature = (*_args, **_keywords))]
    fn new(_args: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Self::default()
    }

    /// The next ID, or a segment's next value. If it has to wait, other threads can run.
    #[inline]
    fn next_id(this: &Bound<'_, Self>) -> PyResult<u64> {
        match this.get().source().and_then(Source::try_next) {
            Some(id) => Ok(id),
            None => next_id_slowly(this),
        }
    }

    fn _try_take<'py>(&self, py: Python<'py>, count: usize) -> PyResult<Bound<'py, PyBytes>> {
        pack(py, &self.source().map_or_else(Vec::new, |source| source.try_take(count)))
    }

    fn _use(&self, source: Option<&Handle>) {
        let mut kept = lock(&self.kept);
        let pointer = source.map_or(ptr::null(), |Handle(source)| {
            if !kept.iter().any(|other| Arc::ptr_eq(other, source)) {
                kept.push(source.clone());
            }
            Arc::as_ptr(source)
        });
        self.current.store(pointer.cast_mut(), Release);
    }
}

#[cold]
fn next_id_slowly(this: &Bound<'_, Fast>) -> PyResult<u64> {
    hooks::call_object(&this.getattr(intern!(this.py(), "_next_id_slowly"))?, ())?.extract()
}

/// The values that `pack` has written.
#[pyfunction]
pub fn unpack<'py>(py: Python<'py>, packed: &[u8]) -> PyResult<Bound<'py, PyList>> {
    PyList::new(py, packed.as_chunks().0.iter().map(|bytes| u64::from_ne_bytes(*bytes)))
}

/// The generator of `rimeid.next_id`.
static DEFAULT: OnceLock<Py<Fast>> = OnceLock::new();

#[pyfunction]
pub fn set_default(generator: Py<Fast>) {
    DEFAULT.get_or_init(|| generator);
}

/// The next ID of the process's own generator.
///
/// It follows `configure` and the RIMEID_* variables, which must give a store or a fixed node.
#[pyfunction]
pub fn next_id(py: Python<'_>) -> PyResult<u64> {
    Fast::next_id(DEFAULT.get().expect("importing rimeid sets it").bind(py))
}
