//! IDs as text: one file a form.

mod alphabet;
mod base32;
mod base62;
mod buffer;
#[cfg(feature = "jiff")]
mod dated;
mod decimal;
mod hex;

pub use self::buffer::Text;
#[cfg(feature = "jiff")]
pub use self::dated::Dated;
