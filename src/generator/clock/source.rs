//! A clock, with a quick way to ask "is the millisecond that I last read still running?".

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use super::{
    counter::{Counter, Reading},
    interface::{Clock, Kind},
    ticker::Ticker,
};
use crate::value::time::{micros, rest_of_ms_ns, unix_ms, unix_us};
use crate::{
    generator::state::Time,
    sys::fork::{BEAT, Process},
    value::error::Error,
};

/// Comes with each reading of the clock, and is *open* until that reading's millisecond ends.
///
/// It is either the CPU counter's value at the end of the millisecond, or the ticker's current
/// beat. Neither ever sets the time. So a counter that drifts, jumps or resets can only shut a
/// window, which makes the next caller read the clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window(pub(crate) u64);

impl Window {
    /// A window that is never open.
    pub(crate) const SHUT: Self = Self(0);
}

pub(crate) struct Source<C> {
    clock: Arc<dyn Clock>,
    counter: Option<C>,
    ticker: Option<&'static Ticker>,
    process: Process,
    is_manual: bool,
    is_real_time: bool,
}

impl<C: Counter> Source<C> {
    /// With neither a calibrated counter nor a ticker, no window is ever open.
    pub(crate) fn new(
        clock: Arc<dyn Clock>,
        counter: Option<C>,
        ticker: Option<&'static Ticker>,
    ) -> Result<Self, Error> {
        let process = Process::current()?;
        let is_real_time = clock.is_real_time();
        let is_manual = clock.kind() == Kind::Manual;
        Ok(Self { clock, counter, ticker, process, is_manual, is_real_time })
    }

    /// Whether the reading that came with `window` still holds. In a forked child none does.
    #[inline]
    pub(crate) fn is_open(&self, Window(window): Window) -> bool {
        // Relaxed: an old beat is no worse than a ticker that is late.
        window == BEAT.load(Relaxed)
            || self.process.is_current()
                && self.read_counter().is_some_and(|now| {
                    // A counter past the end wraps round, so one comparison catches both directions.
                    window.wrapping_sub(now.count).wrapping_sub(1) < now.counts_per_ms
                })
    }

    #[inline]
    fn read_counter(&self) -> Option<Reading> {
        self.counter.as_ref()?.read()
    }

    /// The time, and the window in which it holds.
    pub(crate) fn read(&self) -> (Time, Window) {
        // The beat and the counter are read before the wall clock. A thread that is paused in
        // between then gets a window that ends too early, never one that ends too late.
        let beat = self.ticker.and_then(Ticker::beat);
        let start = self.read_counter();
        let monotonic_us = micros(self.clock.monotonic());
        let now = self.clock.now();
        let window = match (beat, start) {
            (Some(beat), _) => Window(beat),
            // A counter that stands still would hold its window open for ever.
            (None, Some(start))
                if self.read_counter().is_some_and(|end| end.count != start.count) =>
            {
                let counts_left = start.counts_per_ms * rest_of_ms_ns(now) / 1_000_000;
                Window(start.count.wrapping_add(counts_left))
            }
            _ => Window::SHUT,
        };
        (Time { unix_us: unix_us(now), monotonic_us }, window)
    }

    pub(crate) fn time(&self) -> Time {
        let monotonic_us = micros(self.clock.monotonic());
        Time { unix_us: unix_us(self.clock.now()), monotonic_us }
    }

    /// The wall time, or 0 before 1970.
    pub(crate) fn unix_ms(&self) -> u64 {
        unix_ms(self.clock.now())
    }

    pub(crate) fn monotonic(&self) -> Duration {
        self.clock.monotonic()
    }

    pub(crate) fn sleep(&self, duration: Duration) {
        self.clock.sleep(duration);
    }

    /// Whether this is a `ManualClock`, on which a sleep takes no real time.
    pub(crate) fn is_manual(&self) -> bool {
        self.is_manual
    }

    pub(crate) fn has_ticker(&self) -> bool {
        self.ticker.is_some()
    }

    pub(crate) fn is_real_time(&self) -> bool {
        self.is_real_time
    }

    /// Whether this process is a child of the one that made the source.
    pub(crate) fn is_inherited(&self) -> bool {
        !self.process.is_current()
    }

    /// Returns when every window that is open now has shut.
    pub(crate) fn wait_for_windows_to_shut(&self) {
        if self.counter.is_some() || self.ticker.is_some() {
            std::thread::sleep(Duration::from_millis(1));
        }
        if let Some(ticker) = self.ticker {
            ticker.next_beat();
        }
    }
}
