//! Putting the parts together: the builder, settings, the global generator and administration.
#![cfg(feature = "std")]

pub(crate) mod admin;
mod builder;
pub(crate) mod config;
pub mod conformance;
pub mod global;
mod leasing;
mod reserving;

pub use self::builder::Builder;
