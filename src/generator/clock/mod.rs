//! What time it is.
#![cfg(feature = "std")]

pub(crate) mod counter;
pub(crate) mod interface;
mod manual;
pub(crate) mod source;
mod system;
pub(crate) mod ticker;

pub use self::{interface::Clock, manual::ManualClock, system::SystemClock};
