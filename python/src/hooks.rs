//! Calls from Rust into the package's Python code.
#![allow(unsafe_code)]

use std::{mem, ptr, sync::OnceLock, thread};

use pyo3::{IntoPyObjectExt, exceptions::PyImportError, ffi::PyObject, prelude::*, types::PyTuple};
use rimeid::{Error, Event};

/// `rimeid/_hooks.py` names the functions.
pub struct Hooks {
    make_error: Py<PyAny>,
    log: Py<PyAny>,
    pub check_int: Py<PyAny>,
    pub find_layout: Py<PyAny>,
    pub offset_s: Py<PyAny>,
    pub datetime_of: Py<PyAny>,
    pub times_of: Py<PyAny>,
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();

/// `next_id` has one generator for the whole process. A second copy of the package would seem to take
/// settings of its own, and yet make its IDs with the first one's. So it is refused here, before that.
#[pyfunction]
pub fn set_hooks(
    make_error: Py<PyAny>,
    log: Py<PyAny>,
    check_int: Py<PyAny>,
    find_layout: Py<PyAny>,
    offset_s: Py<PyAny>,
    datetime_of: Py<PyAny>,
    times_of: Py<PyAny>,
) -> PyResult<()> {
    let hooks = Hooks { make_error, log, check_int, find_layout, offset_s, datetime_of, times_of };
    HOOKS.set(hooks).map_err(|_| {
        PyImportError::new_err(
            "rimeid can be imported only once in a process, and so by one interpreter only; under \
             mod_wsgi, give each application a WSGIDaemonProcess of its own, with \
             WSGIApplicationGroup %{GLOBAL}",
        )
    })
}

pub fn call<'py>(
    py: Python<'py>,
    hook: impl FnOnce(&Hooks) -> &Py<PyAny>,
    args: impl IntoPyObject<'py, Target = PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    call_object(hook(HOOKS.get().expect("importing rimeid sets them")).bind(py), args)
}

/// The library's error as one of the package's exceptions.
#[cold]
pub fn raise(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    Python::attach(|py| {
        let made =
            call(py, |it| &it.make_error, (format!("{:?}", error.kind()), error.to_string()));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

pub fn log(event: &Event) {
    log_text(event.name(), &event.to_string());
}

/// An event that comes while the interpreter is shutting down is dropped.
pub fn log_text(name: &str, message: &str) {
    Python::try_attach(|py| {
        if let Err(error) = call(py, |it| &it.log, (name, message)) {
            error.write_unraisable(py, None);
        }
    });
}

/// Before 3.14, Python ends a daemon thread at its exit by unwinding the thread's stack. That aborts
/// the process if it reaches PyO3's frames. So such a thread stops here for good, as it does in 3.14.
pub fn call_object<'py>(
    function: &Bound<'py, PyAny>,
    args: impl IntoPyObject<'py, Target = PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    type Call = unsafe extern "C" fn(*mut PyObject, *mut PyObject, *mut PyObject) -> *mut PyObject;
    type UnwindingCall =
        unsafe extern "C-unwind" fn(*mut PyObject, *mut PyObject, *mut PyObject) -> *mut PyObject;

    struct StopOnUnwind;
    impl Drop for StopOnUnwind {
        fn drop(&mut self) {
            loop {
                thread::park();
            }
        }
    }

    let args = args.into_bound_py_any(function.py())?;
    let guard = StopOnUnwind;
    // SAFETY: the two types differ only in whether the call may unwind, and the compiler must not see
    // through to the one that may not. The thread is attached, and the result is a new reference.
    unsafe {
        let call =
            std::hint::black_box(mem::transmute::<Call, UnwindingCall>(pyo3::ffi::PyObject_Call));
        let result = call(function.as_ptr(), args.as_ptr(), ptr::null_mut());
        mem::forget(guard);
        Bound::from_owned_ptr_or_err(function.py(), result)
    }
}
