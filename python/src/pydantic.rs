//! The usual case of `rimeid.pydantic.Id`, which a function in Python would make twice as slow.

use pyo3::{
    prelude::*,
    types::{PyInt, PyString},
};
use rimeid::Id;

use crate::hooks;

/// It has the function that reads or refuses any other value.
#[pyclass(frozen, module = "rimeid._core")]
pub struct DigitsOr(Py<PyAny>);

#[pymethods]
impl DigitsOr {
    #[new]
    fn new(other: Py<PyAny>) -> Self {
        Self(other)
    }

    fn __getnewargs__(&self) -> (&Py<PyAny>,) {
        (&self.0,)
    }

    /// The number in a string of up to 19 digits that fits a BIGINT.
    #[pyo3(signature = (value, info, /))]
    fn read<'py>(
        &self,
        value: &Bound<'py, PyAny>,
        info: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let text = value.cast::<PyString>().ok().and_then(|text| text.to_str().ok());
        let id = text.filter(|text| text.len() <= 19).and_then(|text| text.parse::<Id>().ok());
        match id.and_then(|id| i64::try_from(id.get()).ok()) {
            Some(number) => Ok(PyInt::new(value.py(), number).into_any()),
            None => hooks::call_object(self.0.bind(value.py()), (value, info)),
        }
    }
}
