//! Unique, time-ordered 64-bit IDs (Snowflake IDs), made without a lock.
#![cfg_attr(not(feature = "std"), no_std)]

mod error;
mod external;
mod id;
mod layout;
mod name;
mod text;
mod typed;

#[doc(hidden)]
pub use crate::external::private as __private;
#[cfg(feature = "serde")]
pub use crate::external::serde::as_number;
#[cfg(feature = "jiff")]
pub use crate::text::Dated;
pub use crate::{
    error::{ErrorKind, ValueError},
    id::Id,
    layout::{Field, Layout, Parts, Role, Tags},
    text::Text,
};

#[cfg(feature = "std")]
mod batch;
#[cfg(feature = "std")]
mod clock;
#[cfg(feature = "std")]
mod engine;
#[cfg(feature = "std")]
mod event;
#[cfg(feature = "std")]
mod fork;
#[cfg(feature = "std")]
mod generator;
#[cfg(feature = "std")]
mod lease;
#[cfg(feature = "std")]
mod observer;
#[cfg(feature = "std")]
mod random;
#[cfg(feature = "std")]
mod segment;
#[cfg(feature = "std")]
pub mod store;
#[cfg(feature = "std")]
mod sync;
#[cfg(all(test, feature = "std"))]
mod tests;
#[cfg(feature = "std")]
mod thread;

#[cfg(feature = "std")]
pub use crate::{
    clock::{Clock, ManualClock, SystemClock},
    engine::rollback::Rollback,
    error::{Error, GenerateError},
    event::Event,
    generator::{Builder, Generator, Local, Status},
    lease::record::Lease,
    segment::{Segment, SegmentBuilder, SegmentStatus},
    store::Store,
};
