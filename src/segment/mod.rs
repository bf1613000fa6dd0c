//! Values with no clock in them: ranges reserved from a counter in a store.
#![cfg(feature = "std")]

mod builder;
pub(crate) mod ceiling;
pub(crate) mod fetcher;
mod handle;
mod job;
pub(crate) mod periodic;
mod ranges;
pub(crate) mod restore;
pub(crate) mod schedule;
mod shared;
pub(crate) mod sizing;
mod status;
pub(crate) mod worker;

pub(crate) use self::builder::{NEW_STEP, PERIOD_STEP};
#[cfg(feature = "tokio")]
pub(crate) use self::handle::write;
pub use self::{builder::SegmentBuilder, handle::Segment, status::SegmentStatus};
