//! Three opaque error types that share one list of kinds.

mod general;
mod generate;
mod kind;
mod value;

#[cfg(feature = "std")]
pub use self::general::Error;
#[cfg(any(feature = "std", target_has_atomic = "64"))]
pub use self::generate::GenerateError;
#[cfg(any(feature = "std", target_has_atomic = "64"))]
pub(crate) use self::generate::Refusal;
pub(crate) use self::value::Invalid;
pub use self::{kind::ErrorKind, value::ValueError};
