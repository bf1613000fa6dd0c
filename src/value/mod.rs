//! Plain values: IDs, layouts, text forms, errors and events. Nothing here reads a clock or does I/O.

pub(crate) mod batch;
pub(crate) mod date;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod id;
pub(crate) mod layout;
pub(crate) mod name;
pub(crate) mod opaque;
pub(crate) mod rollback;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod typed;
