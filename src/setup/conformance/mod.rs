//! The tests that every built-in store passes, for a [`Backend`](crate::store::Backend) of your own. They
//! need the feature `conformance`.
//!
//! Run them against a real server that holds nothing else, since they leave records behind. They
//! cannot show that it keeps its writes across a crash. A later version may test more of what
//! `Backend` asks for.
//!
//! ```
//! use rimeid::{Store, store::conformance};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let url = format!("file:{}", folder.path().display());
//! // For your own: StoreOptions::new().custom_labelled("mine", MyBackend::connect(..))
//! let open = || Store::open(&url).unwrap();
//! conformance::check_segments(open)?;
//! # Ok::<(), rimeid::Error>(())
//! ```
#![cfg(feature = "conformance")]

mod leases;
mod records;
mod segments;
mod support;

use self::support::run;
use crate::store::Store;
use crate::value::error::Error;

/// Tests versions, races between writers, and names.
///
/// `open` is called many times, also from several threads. Each call should give a new connection to
/// the same store.
///
/// # Errors
///
/// If any case fails. The message names each of them, with what went wrong.
pub fn check_records(open: impl Fn() -> Store + Sync) -> Result<(), Error> {
    run(records::CASES, &open)
}

/// Tests claims, renewals and releases with real generators, and the store's clock.
///
/// If your store [can come back empty](crate::store::Incarnation::maybe_empty), open it with the
/// [fence](crate::store::StoreOptions::fence) off, since each case would wait out a quiet period.
///
/// # Errors
///
/// As for [`check_records`].
pub fn check_leases(open: impl Fn() -> Store + Sync) -> Result<(), Error> {
    run(leases::CASES, &open)
}

/// Tests counters and segments.
///
/// # Errors
///
/// As for [`check_records`].
pub fn check_segments(open: impl Fn() -> Store + Sync) -> Result<(), Error> {
    run(segments::CASES, &open)
}
