//! For operators: what a store holds, whether it is set up safely, and repairs.

mod check;
mod common;
mod contents;
mod counters;
mod function;
pub(crate) mod repair;
mod reset;
pub(crate) mod spares;

pub use self::contents::Namespace;
