//! A clock, with a quick way to ask "is the millisecond that I last read still running?".
//!
//! The answer rests on a *window*: one `u64` that comes with each reading. It is the counter's
//! value at the end of that millisecond, or the ticker's beat. Neither ever sets the time, so a
//! counter that drifts, jumps or resets can only shut a window, and send a caller to the clock.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use super::{Clock, counter::Counter, micros, rest_of_ms_us, ticker::Ticker, unix_us};
use crate::fork::{BEAT, Process};

/// A window that is never open.
pub(crate) const SHUT: u64 = 0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub(crate) unix_us: i64,
    pub(crate) steady_us: i64,
    pub(crate) window: u64,
}

impl Reading {
    pub(crate) fn unix_ms(&self) -> i64 {
        self.unix_us.div_euclid(1000)
    }
}

pub(crate) struct Source<C> {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) counter: Option<C>,
    pub(crate) ticker: Option<&'static Ticker>,
    pub(crate) process: Process,
}

impl<C: Counter> Source<C> {
    /// Whether the reading that came with `window` still holds. In a forked child none does.
    #[inline]
    pub(crate) fn is_open(&self, window: u64) -> bool {
        // Relaxed: the beat publishes nothing.
        window == BEAT.load(Relaxed)
            || self.counter.as_ref().is_some_and(|counter| {
                // A counter past the end wraps round, so one comparison catches both directions.
                self.process.is_current()
                    && window.wrapping_sub(counter.read()).wrapping_sub(1) < counter.counts_per_ms()
            })
    }

    pub(crate) fn read(&self) -> Reading {
        // The beat and the counter come before the wall clock. A thread that is paused in between
        // then gets a window that ends too early, never one that makes an old time look current.
        let beat = self.ticker.and_then(Ticker::beat);
        let start = self.counter.as_ref().map(|counter| (counter, counter.read()));
        let steady_us = micros(self.clock.monotonic());
        let unix_us = unix_us(self.clock.now());
        let window = match (beat, start) {
            (Some(beat), _) => beat,
            // A counter that stands still would hold its window open for ever.
            (None, Some((counter, start))) if counter.read() != start => {
                start.wrapping_add(counter.counts_per_ms() * (rest_of_ms_us(unix_us) - 1) / 1000)
            }
            _ => SHUT,
        };
        Reading { unix_us, steady_us, window }
    }

    /// Returns when every window that is open now has shut.
    pub(crate) fn outwait_windows(&self) {
        if self.counter.is_some() || self.ticker.is_some() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        if let Some(ticker) = self.ticker {
            ticker.interrupt();
        }
    }
}
