//! One thread that changes a number, the beat, whenever a new millisecond starts.
//!
//! The beat never repeats. It is odd while the thread runs and even while it is parked. Its top
//! bit is set, which keeps it apart from the counter's values.

use std::{
    sync::{
        Mutex, OnceLock,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
    thread::{self, Thread},
    time::{Duration, SystemTime},
};

use crate::value::time::rest_of_ms_ns;
use crate::{
    sys::{
        fork::{BEAT, PerProcess},
        thread::lock,
    },
    value::error::Error,
};

/// How many beats may pass unused before the thread parks.
const IDLE_BEATS: u32 = 20;

#[derive(Default)]
pub(crate) struct Ticker {
    starting: Mutex<()>,
    thread: OnceLock<Thread>,
    /// Whether a beat was asked for since the thread last looked. A hint, so it is `Relaxed`.
    used: AtomicBool,
}

impl Ticker {
    /// The process's ticker, started if need be.
    pub(crate) fn start() -> Result<&'static Self, Error> {
        static TICKER: PerProcess<Ticker> = PerProcess::new();
        let ticker = TICKER.get(Self::default);
        let _one_at_a_time = lock(&ticker.starting);
        if ticker.thread.get().is_none() {
            let thread = crate::sys::thread::spawn("rimeid-ticker", || ticker.run())?;
            ticker.thread.get_or_init(|| thread);
        }
        Ok(ticker)
    }

    /// The current beat. If the thread is parked there is none, and this wakes it for next time.
    pub(crate) fn beat(&self) -> Option<u64> {
        self.used.store(true, Relaxed);
        // Acquire pairs with `next_beat`: the caller reads the clock after this beat has begun.
        let beat = BEAT.load(Acquire);
        if beat % 2 == 1 {
            return Some(beat);
        }
        self.thread.get()?.unpark();
        None
    }

    /// Ends the current beat, which shuts its windows.
    pub(crate) fn next_beat(&self) {
        BEAT.fetch_add(2, Release);
    }

    fn run(&self) {
        loop {
            thread::park();
            BEAT.fetch_add(1, Relaxed);
            let mut idle = 0;
            while idle < IDLE_BEATS {
                thread::sleep(Duration::from_nanos(rest_of_ms_ns(SystemTime::now())));
                self.next_beat();
                idle = if self.used.swap(false, Relaxed) { 0 } else { idle + 1 };
            }
            BEAT.fetch_add(1, Relaxed);
        }
    }
}
