//! The private module `rimeid._core`. `rimeid/_core.pyi` describes it.
//!
//! Nothing here waits for long. Work that may do so is a [`task::Task`], which the Python code waits
//! for in a way that suits its caller.

mod exit;
mod fast;
mod hooks;
mod layout;
mod parts;
mod pydantic;
mod reading;
mod settings;
mod source;
mod task;

#[pyo3::pymodule(gil_used = false)]
mod _core {
    #[pymodule_export]
    use crate::{
        exit::{release_all, release_at_exit, release_on_sigterm},
        fast::{Fast, next_id, set_default, unpack},
        hooks::set_hooks,
        layout::{Layout, forget_layouts, layout_of, variable},
        parts::Parts,
        pydantic::DigitsOr,
        reading::{decode, from_text, to_text, unix_ms},
        settings::{Settings, Store, environment, merge},
        source::Handle,
        task::Task,
    };
}
