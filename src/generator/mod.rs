//! Making IDs. This folder is complete in itself, and knows no store, lease or host.
//!
//! A call goes from the [`handle`] to the [`engine`], which has the [`clock`], and on to the [`state`],
//! which is the lock-free algorithm. docs/design.md explains it.

pub(crate) mod backoff;
pub(crate) mod bare;
pub(crate) mod clock;
pub(crate) mod engine;
mod handle;
mod hold;
mod local;
pub(crate) mod observer;
pub(crate) mod state;
mod status;

#[cfg(feature = "std")]
pub(crate) use self::hold::Hold;
#[cfg(feature = "std")]
pub use self::{handle::Generator, local::Local, status::Status};
