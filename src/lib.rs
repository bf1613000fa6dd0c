//! Snowflake IDs: unique, time-ordered 64-bit IDs that each machine makes by itself, without a lock.
//!
//! ```
//! use rimeid::{Generator, Layout};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let url = format!("file:{}", folder.path().display());
//! // The URL is such as file:/var/lib/ids, or postgres://.. for several machines.
//! let ids = Generator::builder(Layout::DEFAULT).store(url).build()?;
//! let id = ids.next_id()?;
//! assert_eq!(Layout::DEFAULT.decode(id)?.node(), ids.status().node);
//! # Ok::<(), rimeid::Error>(())
//! ```
//!
//! | To | See |
//! |---|---|
//! | Make IDs | [`Generator`], with its options on [`Builder`] |
//! | Set one up for a whole application | [`Config`] and [`global`] |
//! | Never repeat one, across restarts and machines | [`Builder::store`] and [`Store`] |
//! | Choose the bits, or take an ID apart | [`Layout`] |
//! | Write an ID as text, or give it a type of its own | [`Id`] and [`define_id!`] |
//! | Give old rows IDs with their own times | [`Backfill`] |
//! | Count without a clock, as Leaf does | [`Segment`] |
//! | Make IDs without `std` | [`BareGenerator`] |
//! | Get the same IDs in every test run | [`ManualClock`] |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | None | IDs, layouts, text forms and `BareGenerator`, for `no_std` without `alloc` |
//! | `std` (default) | Generators, segments and the `file:` store |
//! | `postgres`, `mysql`, `zookeeper`, `k8s`, `redis` | Those stores |
//! | `postgres-own-tls`, `mysql-own-tls` | The same, with whatever TLS your own `sqlx` dependency has |
//! | `k8s-openapi-0_29` | `k8s`, with the version that your own `k8s-openapi` dependency has |
//! | `conformance` | Tests for a store of your own |
//! | `serde`, `schemars`, `utoipa` | An ID as a string in JSON and in schemas; `as_number` and `as_string` |
//! | `sqlx-0_9`, `sqlx-core-0_9`, `diesel`, `sea-orm`, `postgres-types-0_2` | An ID as a `BIGINT` |
//! | `tokio` | The `_async` forms |
//! | `tracing`, `metrics-0_25` | Events and counters |
//! | `jiff` | `Dated`, a text form that shows the date; `PeriodicSegment` |
//! | `opaque` | `OpaqueKey`, which hides an ID's time and a segment's count |
//!
//! The README leads to the manual. The `rimeid` command and its HTTP service are the package `rimeid-cli`.
#![cfg_attr(not(feature = "std"), no_std)]
// With this, docs.rs shows on each item which features it needs.
#![cfg_attr(docsrs, feature(doc_cfg))]

// Each folder uses only those before it in docs/design.md. A module that needs `std` says so at its top.
mod external;
mod generator;
mod node;
mod segment;
mod setup;
pub mod store;
mod sys;
#[cfg(test)]
#[path = "../tests/internal/mod.rs"]
mod tests;
mod value;

#[doc(hidden)]
pub use crate::external::private as __private;
#[cfg(feature = "serde")]
pub use crate::external::serde::with::{as_number, as_string};
#[cfg(all(feature = "std", feature = "jiff"))]
pub use crate::segment::periodic::{
    Period, PeriodicNumber, PeriodicSegment, PeriodicSegmentBuilder,
};
#[cfg(feature = "opaque")]
pub use crate::value::opaque::OpaqueKey;
#[cfg(feature = "jiff")]
pub use crate::value::text::Dated;
pub use crate::value::{
    error::{ErrorKind, ValueError},
    id::Id,
    layout::{Field, Layout, Parts, Role, Tags},
    text::Text,
};
#[cfg(any(feature = "std", target_has_atomic = "64"))]
pub use crate::{
    generator::bare::BareGenerator,
    value::{error::GenerateError, rollback::Rollback},
};
#[cfg(feature = "std")]
pub use crate::{
    generator::{
        Generator, Local, Status,
        clock::{Clock, ManualClock, SystemClock},
    },
    node::reserved::{Backfill, ReservedNode},
    segment::{Segment, SegmentBuilder, SegmentStatus},
    setup::{Builder, admin::Namespace, config::Config, global},
    store::{Store, records::Lease},
    value::{error::Error, event::Event},
};
