//! Comparing this host's clock with the store's.

use super::terms::Terms;
use crate::{
    clock::{counter::Counter, millis, unix_ms},
    engine::Engine,
    error::{Error, ErrorKind},
    store::Backend,
};

#[derive(Clone, Copy)]
pub(super) struct Clocks {
    pub(super) host_ms: u64,
    /// The host's, if the store has no clock.
    pub(super) store_ms: u64,
}

impl Clocks {
    pub(super) fn of_host(host_ms: u64) -> Self {
        Self { host_ms, store_ms: host_ms }
    }

    /// The store's time when the host's clock reads this.
    pub(super) fn store_ms_at(self, host_ms: u64) -> u64 {
        self.store_ms.saturating_add(host_ms.saturating_sub(self.host_ms))
    }
}

/// Reads both clocks. It is an error if the host's is so wrong that a lease would block its node,
/// or a quiet period its whole namespace, for long.
pub(super) fn read_clocks<C: Counter>(terms: &Terms, engine: &Engine<C>) -> Result<Clocks, Error> {
    let host_ms = engine.source().unix_ms();
    engine
        .shape()
        .tick_at(host_ms)
        .map_err(|error| Error::new(ErrorKind::ClockOutOfRange, error))?;
    let store_ms = terms.store.now()?.map(unix_ms);
    if let Some(store_ms) = store_ms {
        check(host_ms, store_ms, engine.source().unix_ms(), millis(terms.max_skew))?;
    }
    Ok(Clocks { host_ms, store_ms: store_ms.unwrap_or(host_ms) })
}

/// The store's clock was read between two readings of ours, so a slow reply does not count as skew.
pub(crate) fn check(
    before_ms: u64,
    store_ms: u64,
    after_ms: u64,
    allowed_ms: u64,
) -> Result<(), Error> {
    let (ahead_ms, behind_ms) =
        (before_ms.saturating_sub(store_ms), store_ms.saturating_sub(after_ms));
    let (skew_ms, side) = (ahead_ms, "ahead of").max((behind_ms, "behind"));
    if skew_ms > allowed_ms {
        let message = format_args!(
            "this host's clock is {skew_ms} ms {side} the store's (at most {allowed_ms} ms)"
        );
        return Err(Error::new(ErrorKind::ClockSkew, message));
    }
    Ok(())
}
