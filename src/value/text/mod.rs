//! IDs as text: one file a form.

mod alphabet;
mod base32;
mod base62;
mod buffer;
#[cfg(feature = "jiff")]
mod dated;
mod decimal;
#[cfg(any(feature = "std", target_has_atomic = "64"))]
pub(crate) mod duration;
mod hex;
#[cfg(any(feature = "std", target_has_atomic = "64"))]
mod rollback;
#[cfg(feature = "std")]
pub(crate) mod switch;
mod vector;

pub use self::buffer::Text;
pub(crate) use self::buffer::Writer;
#[cfg(feature = "jiff")]
pub use self::dated::Dated;
