//! A layout, and finding the one that a call means.
#![allow(unsafe_code)]

use std::{
    env, mem, ptr,
    sync::{
        Mutex,
        atomic::{
            AtomicPtr,
            Ordering::{Acquire, Release},
        },
    },
    time::UNIX_EPOCH,
};

use pyo3::{prelude::*, types::PyType};
use rimeid::{Error, ErrorKind, Id, Role};

use crate::{
    hooks::{self, raise},
    task::lock,
};

#[pyclass(frozen, module = "rimeid._core")]
#[derive(Clone)]
pub struct Layout {
    pub layout: rimeid::Layout,
    /// The least number that is no counter's value.
    first_id: Id,
}

impl Layout {
    #[inline]
    pub fn time_of(&self, id: Id) -> PyResult<u64> {
        if id < self.first_id {
            return Err(self.refuse_counter(id));
        }
        Ok(self.layout.decode(id).map_err(raise)?.unix_ms())
    }

    #[cold]
    fn refuse_counter(&self, id: Id) -> PyErr {
        let first = self.first_id;
        let message =
            format_args!("{id} is a counter's value, and has no time; IDs are {first} or more");
        raise(Error::new(ErrorKind::OutOfRange, message))
    }
}

#[pymethods]
impl Layout {
    #[new]
    fn new(definition: &str) -> PyResult<Self> {
        let layout: rimeid::Layout = definition.parse().map_err(raise)?;
        let now_ms = UNIX_EPOCH.elapsed().map_or(0, |it| it.as_secs() * 1000);
        Ok(Self { layout, first_id: layout.first_id_with_time(now_ms) })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (String,)) {
        (py.get_type::<Self>(), (self.layout.to_string(),))
    }

    fn unix_ms(&self, id: u64) -> PyResult<u64> {
        self.time_of(Id::new(id))
    }

    /// The time field's shift and mask, and the tick and the epoch in milliseconds.
    fn time_field(&self) -> (u32, u64, u128, u64) {
        let mut fields = self.layout.fields().iter();
        let time = fields.find(|it| it.role() == Role::Time).expect("every layout has it");
        let mask = u64::MAX >> (64 - time.bits());
        (time.shift(), mask, self.layout.tick().as_millis(), self.layout.epoch_unix_ms())
    }

    /// The least ID at the first time, and the greatest at the second.
    fn bounds(&self, first_ms: u64, last_ms: u64) -> PyResult<(u64, u64)> {
        if self.layout.fields().first().is_some_and(|field| field.role() != Role::Time) {
            let message =
                "time is not this layout's highest field, so a span is not one range of IDs";
            return Err(raise(Error::new(ErrorKind::InvalidLayout, message)));
        }
        let first = self.layout.first_id_at(first_ms).map_err(raise)?;
        Ok((first.get(), self.layout.last_id_at(last_ms).map_err(raise)?.get()))
    }
}

/// An argument that may be left out.
pub type Given<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// The layout of a call that names none. It is null, or points into an object that is never freed.
static DEFAULT: AtomicPtr<Layout> = AtomicPtr::new(ptr::null_mut());
/// How often the settings have changed. `DEFAULT` is written under this lock, whose holder stays
/// attached, so Python cannot fork meanwhile.
static CHANGES: Mutex<u64> = Mutex::new(0);

/// A layout that is kept alive. The default one needs no count of references.
pub enum Kept {
    Default(&'static Layout),
    Named(Py<Layout>),
}

impl Kept {
    /// The layout that a call's arguments and the process's settings give.
    #[inline]
    pub fn find(py: Python<'_>, layout: Given, epoch: Given) -> PyResult<Self> {
        // SAFETY: the object is frozen and never freed. Acquire pairs with the store in `layout_of`.
        match unsafe { DEFAULT.load(Acquire).as_ref() } {
            Some(default) if layout.is_none() && epoch.is_none() => Ok(Self::Default(default)),
            _ => Ok(Self::Named(layout_of(py, layout, epoch)?.unbind())),
        }
    }

    #[inline]
    pub fn get(&self) -> &Layout {
        match self {
            Self::Default(layout) => layout,
            Self::Named(layout) => layout.get(),
        }
    }
}

#[pyfunction]
pub fn layout_of<'py>(
    py: Python<'py>,
    layout: Given,
    epoch: Given,
) -> PyResult<Bound<'py, Layout>> {
    let before = *lock(&CHANGES);
    let arguments = (layout.map(Bound::as_unbound), epoch.map(Bound::as_unbound), before);
    let found = hooks::call(py, |it| &it.find_layout, arguments)?.cast_into::<Layout>()?;
    let changes = lock(&CHANGES);
    if layout.is_none() && epoch.is_none() && *changes == before {
        // The same settings give the same object, so this keeps few of them.
        mem::forget(found.clone());
        DEFAULT.store(ptr::from_ref(found.get()).cast_mut(), Release);
    }
    Ok(found)
}

/// It is called after each change of the variables or of what `configure` was given.
#[pyfunction]
pub fn forget_layouts(_py: Python<'_>) {
    let mut changes = lock(&CHANGES);
    *changes += 1;
    DEFAULT.store(ptr::null_mut(), Release);
}

/// A variable, unless it is empty. `os.environ` would show a change only after `forget_layouts`.
#[pyfunction]
pub fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|it| !it.is_empty()).map(|it| it.to_string_lossy().into_owned())
}
