//! Comparing this host's clock with the store's.

use super::terms::Terms;
use crate::value::{
    error::{Error, ErrorKind},
    time::millis,
};

#[derive(Clone, Copy)]
pub(super) struct Clocks {
    pub(super) host_ms: u64,
    /// The host's, if the store has no clock.
    pub(super) store_ms: u64,
}

impl Clocks {
    /// The store's time when the host's clock reads this.
    pub(super) fn store_ms_at(self, host_ms: u64) -> u64 {
        self.store_ms.saturating_add(host_ms.saturating_sub(self.host_ms))
    }
}

/// Fails if the host's clock is so wrong that a lease would block its node, or a quiet period its whole
/// namespace, for long. The store's clock, if it has one, was read between two readings of the host's.
pub(crate) fn check_clocks(
    terms: &Terms,
    before_ms: u64,
    store_ms: Option<u64>,
    after_ms: u64,
) -> Result<(), Error> {
    let in_range = terms.layout.shape.tick_at(before_ms);
    in_range.map_err(|error| Error::new(ErrorKind::ClockOutOfRange, error))?;
    store_ms.map_or(Ok(()), |it| check(before_ms, it, after_ms, millis(terms.max_skew)))
}

/// The store's clock was read between two readings of ours, so a slow reply does not count as skew.
pub(crate) fn check(
    before_ms: u64,
    store_ms: u64,
    after_ms: u64,
    allowed_ms: u64,
) -> Result<(), Error> {
    let ahead_ms = before_ms.saturating_sub(store_ms);
    let behind_ms = store_ms.saturating_sub(after_ms);
    let (skew_ms, side) = (ahead_ms, "ahead of").max((behind_ms, "behind"));
    if skew_ms > allowed_ms {
        let message = format_args!(
            "this host's clock is {skew_ms} ms {side} the store's (at most {allowed_ms} ms)"
        );
        return Err(Error::new(ErrorKind::ClockSkew, message));
    }
    Ok(())
}
