//! Snowflake IDs: unique, time-ordered 64-bit IDs that each machine makes by itself, without a lock.
//!
//! ```
//! use rimeid::{Generator, Layout};
//!
//! let ids = Generator::new(Layout::DEFAULT, 7)?;
//! let id = ids.next_id()?;
//! assert_eq!(Layout::DEFAULT.decode(id)?.node(), 7);
//! # Ok::<(), rimeid::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Make IDs | [`Generator`], with its options on [`Builder`] |
//! | Never repeat one, across restarts and machines | [`Builder::store`] and [`Store`] |
//! | Choose the bits, or take an ID apart | [`Layout`] |
//! | Write an ID as text, or give it a type of its own | [`Id`] and [`define_id!`] |
//! | Count without a clock, as Leaf does | [`Segment`] |
//! | Get the same IDs in every test run | [`ManualClock`] |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | None | IDs, layouts and text forms, for `no_std` without `alloc` |
//! | `std` (default) | Generators, segments and the `file:` store |
//! | `postgres`, `mysql`, `zookeeper` | Those stores |
//! | `serde`, `schemars`, `utoipa` | An ID as a string in JSON and in schemas; `as_number` |
//! | `sqlx-0_9`, `diesel` | An ID as a `BIGINT` |
//! | `tokio` | The `_async` forms |
//! | `tracing`, `metrics-0_25` | Events and counters |
//! | `jiff` | `Dated`, a text form that shows the date |
//! | `cli` | The `rimeid` command |
//!
//! The README states the promises with their conditions, and leads to the manual.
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
