//! Three opaque error types that share one list of kinds.

#[cfg(feature = "std")]
mod general;
#[cfg(feature = "std")]
mod generate;
mod kind;
mod value;

pub use self::{kind::ErrorKind, value::ValueError};
#[cfg(feature = "std")]
pub(crate) use generate::Reason;
pub(crate) use value::Problem;
#[cfg(feature = "std")]
pub use {general::Error, generate::GenerateError};
