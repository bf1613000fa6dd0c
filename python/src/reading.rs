//! The package's functions that read one ID or write it as text. With a plain `int` or `str` they run
//! no Python code.

use jiff::tz::Offset;
use pyo3::{
    prelude::*,
    types::{PyInt, PyString},
};
use rimeid::{Dated, Error, ErrorKind, Id};

use crate::{
    hooks::{self, raise},
    layout::{Given, Kept},
    parts::Parts,
};

/// Takes apart an ID or its digits. The default layout is that of `next_id`.
#[pyfunction]
#[pyo3(signature = (id, layout = None, epoch = None))]
pub fn decode(id: &Bound<'_, PyAny>, layout: Given, epoch: Given) -> PyResult<Parts> {
    let number = number_or_digits(id)?;
    Parts::new(id.py(), Kept::find(id.py(), layout, epoch)?, number)
}

/// When IDs were made, in milliseconds since 1970.
///
/// It gives an int for one ID, and a NumPy array for a list, an array, a Series of pandas or polars,
/// or an Arrow array.
#[pyfunction]
#[pyo3(signature = (ids, layout = None, epoch = None))]
pub fn unix_ms<'py>(
    ids: &Bound<'py, PyAny>,
    layout: Given<'_, 'py>,
    epoch: Given<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = ids.py();
    if !ids.is_exact_instance_of::<PyInt>() && !ids.is_instance_of::<PyString>() {
        return hooks::call(py, |it| &it.times_of, (ids, layout, epoch));
    }
    let id = number_or_digits(ids)?;
    let unix_ms = Kept::find(py, layout, epoch)?.get().time_of(id)?;
    Ok(PyInt::new(py, unix_ms).into_any())
}

/// Writes an ID. Only the form `dated` uses the layout and the zone, which is UTC by default.
#[pyfunction]
#[pyo3(signature = (id, form = "decimal", *, layout = None, epoch = None, tz = None))]
pub fn to_text<'py>(
    id: &Bound<'py, PyAny>,
    form: &str,
    layout: Given,
    epoch: Given,
    tz: Given,
) -> PyResult<Bound<'py, PyString>> {
    let (py, id) = (id.py(), number(id)?);
    Ok(match form {
        "decimal" => PyString::new(py, itoa::Buffer::new().format(id.get())),
        "base32" => PyString::new(py, &id.to_base32()),
        "base62" => PyString::new(py, &id.to_base62()),
        "hex" => PyString::new(py, &id.to_hex()),
        _ => PyString::new(py, &dated(py, form, layout, epoch, tz)?.format(id).map_err(raise)?),
    })
}

/// Reads what `to_text` has written.
#[pyfunction]
#[pyo3(signature = (text, form = "decimal", *, layout = None, epoch = None, tz = None))]
pub fn from_text(
    py: Python<'_>,
    text: &str,
    form: &str,
    layout: Given,
    epoch: Given,
    tz: Given,
) -> PyResult<u64> {
    let id = match form {
        "decimal" => text.parse(),
        "base32" => Id::from_base32(text),
        "base62" => Id::from_base62(text),
        "hex" => Id::from_hex(text),
        _ => dated(py, form, layout, epoch, tz)?.parse(text),
    };
    id.map(Id::get).map_err(raise)
}

fn dated(py: Python<'_>, form: &str, layout: Given, epoch: Given, tz: Given) -> PyResult<Dated> {
    let refuse = |message| raise(Error::new(ErrorKind::InvalidText, message));
    if form != "dated" {
        return Err(refuse("the form must be decimal, base32, base62, hex or dated"));
    }
    let seconds = tz.map_or(Ok(0), |tz| hooks::call(py, |it| &it.offset_s, (tz,))?.extract())?;
    let offset = Offset::from_seconds(seconds).map_err(|_| refuse("the offset is too great"))?;
    Ok(Dated::new(Kept::find(py, layout, epoch)?.get().layout, offset))
}

#[inline]
fn number_or_digits(id: &Bound<'_, PyAny>) -> PyResult<Id> {
    if !id.is_exact_instance_of::<PyInt>()
        && let Ok(digits) = id.cast::<PyString>()
    {
        return digits.to_str()?.parse().map_err(raise);
    }
    number(id)
}

#[inline]
fn number(id: &Bound<'_, PyAny>) -> PyResult<Id> {
    // Python converts to a signed integer several times as fast as to an unsigned one.
    match id.is_exact_instance_of::<PyInt>().then(|| id.extract::<i64>()) {
        Some(Ok(number @ 0..)) => Ok(Id::new(number.cast_unsigned())),
        _ => other_number(id),
    }
}

/// Python's code converts another integer type, or says what is wrong with the value.
#[cold]
fn other_number(id: &Bound<'_, PyAny>) -> PyResult<Id> {
    hooks::call(id.py(), |it| &it.check_int, ("an ID", id))?.extract().map(Id::new)
}
