//! Numbers that start again each day, month or year: one segment for each period.
#![cfg(all(feature = "std", feature = "jiff"))]

mod builder;
mod handle;
mod open;
mod period;

pub use self::{
    builder::PeriodicSegmentBuilder,
    handle::{PeriodicNumber, PeriodicSegment},
    period::Period,
};
