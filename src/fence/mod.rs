//! What a store records so that lost writes repeat nothing. Leases and segments both rest on it, and
//! docs/design.md has the rules with their reasons.
//!
//! Every release reads every key of a lease's namespace as a lease, and checks each record's exact
//! text. So each kind of record here is in a namespace that starts with `_`.
#![cfg(feature = "std")]

mod era;
mod record;
pub(crate) mod report;

use std::time::Duration;

pub(crate) use self::{era::Era, record::FenceRecord};

/// A replica is taken to have every write that is older than this.
pub(crate) const LAG_MS: u64 = 10_000;

/// A quiet period that is longer than this is not worth waiting for, and calls for a repair.
pub(crate) const LONG_QUIET: Duration = Duration::from_secs(900);

/// What to tell the user about such a quiet period.
pub(crate) const HOW_TO_RESET: &str = "a generator has had a long horizon, or a clock that was far \
    ahead. Stop every such generator, and run `rimeid store reset-fence --holders-stopped`";
