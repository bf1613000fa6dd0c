//! An ID taken apart.

use pyo3::{
    prelude::*,
    types::{IntoPyDict, PyDict, PyInt, PyType},
};
use rimeid::Id;

use crate::{
    hooks::{self, raise},
    layout::{Kept, Layout},
};

/// What `decode` gives.
#[pyclass(frozen, module = "rimeid")]
pub struct Parts {
    /// When the ID was made, in milliseconds since 1970.
    #[pyo3(get)]
    unix_ms: Py<PyAny>,
    layout: Kept,
    id: Id,
}

impl Parts {
    /// Python reads `unix_ms`, which most callers want, as it reads a slot. The rest is worked out
    /// when it is asked for.
    #[inline]
    pub fn new(py: Python<'_>, layout: Kept, id: Id) -> PyResult<Self> {
        let unix_ms = PyInt::new(py, layout.get().time_of(id)?).into_any().unbind();
        Ok(Self { unix_ms, layout, id })
    }

    fn get(&self) -> PyResult<rimeid::Parts> {
        self.layout.get().layout.decode(self.id).map_err(raise)
    }
}

#[pymethods]
impl Parts {
    /// This and `__reduce__` serve `pickle` and `copy`.
    #[new]
    fn restore(py: Python<'_>, layout: Py<Layout>, id: u64) -> PyResult<Self> {
        Self::new(py, Kept::Named(layout), Id::new(id))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (Layout, u64)) {
        (py.get_type::<Self>(), (self.layout.get().clone(), self.id.get()))
    }

    fn __eq__(&self, other: &Self) -> PyResult<bool> {
        Ok(self.get()? == other.get()?)
    }

    /// When the ID was made, in UTC.
    #[getter]
    fn time<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        hooks::call(py, |it| &it.datetime_of, (&self.unix_ms,))
    }

    #[getter]
    fn node(&self) -> PyResult<u64> {
        Ok(self.get()?.node())
    }

    #[getter]
    fn seq(&self) -> PyResult<u64> {
        Ok(self.get()?.seq())
    }

    /// The node's fields and the tags, by name.
    #[getter]
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.get()?.fields().into_py_dict(py)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let (unix_ms, node, seq) = (&self.unix_ms, self.node()?, self.seq()?);
        Ok(format!("Parts(unix_ms={unix_ms}, node={node}, seq={seq}, fields={})", self.fields(py)?))
    }
}
