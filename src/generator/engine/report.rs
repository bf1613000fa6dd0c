//! What an engine can say about itself. Nothing here takes an ID or raises an event.

use std::time::Duration;

use super::Engine;
use crate::{
    generator::{clock::counter::Counter, observer::Count, state::Time},
    value::error::Refusal,
};

impl<C: Counter> Engine<C> {
    /// Whether a call that may wait would get an ID, and a lease with this horizon has a third of
    /// it left.
    pub(crate) fn is_ready(&self, horizon: Option<Duration>) -> bool {
        let read_clock = || self.check_usable().map(|()| self.source.time());
        let can_serve = match self.state.peek(&self.rules, read_clock) {
            Ok(()) | Err(Refusal::CatchingUp { .. }) => true,
            Err(Refusal::Full { wait_us }) => Duration::from_micros(wait_us) <= self.tick_wait(),
            Err(_) => false,
        };
        can_serve && horizon.is_none_or(|horizon| self.grant_left() >= horizon / 3)
    }

    pub(crate) fn node(&self) -> u64 {
        self.shape().node(self.state.word().0)
    }

    /// How far the last ID's time is ahead of the wall clock.
    pub(crate) fn lead(&self) -> Duration {
        let last_ms = self.shape().start_ms(self.state.word().tick(self.shape()));
        Duration::from_millis(last_ms.saturating_sub(self.source.unix_ms()))
    }

    /// The time that IDs are being made for: the wall time, or later if there is a lead.
    pub(crate) fn time_in_use_ms(&self) -> u64 {
        self.state.time_in_use_ms(&self.rules, self.source.time())
    }

    /// The same, for a wall time that was read a moment ago.
    pub(crate) fn time_in_use_at(&self, unix_ms: u64) -> u64 {
        let unix_us = i64::try_from(unix_ms.saturating_mul(1000)).unwrap_or(i64::MAX);
        self.state.time_in_use_ms(&self.rules, Time { unix_us, ..self.source.time() })
    }

    /// How long the grant lasts from the time in use.
    pub(crate) fn grant_left(&self) -> Duration {
        let end_ms = self.state.grant().end_ms(self.shape());
        Duration::from_millis(end_ms.saturating_sub(self.time_in_use_ms()))
    }

    pub(crate) fn count(&self, count: Count) -> u64 {
        self.observer.get(count)
    }
}
