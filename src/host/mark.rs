//! How far a node has been used on this host, for the next generator to start above.
//!
//! A holder that is killed cannot say where it stopped. So while it runs, its mark says what its
//! clock read at a known uptime of the host, how soon it will write again, and how far ahead of that
//! clock it may run. That is enough to work out later how far it can have got, even if the clock has
//! been set back since, or the host has been rebooted.

use std::fmt;

use crate::{
    store::envelope::{self, field},
    sys,
};

/// The host's uptime is given in steps of this length.
const UPTIME_STEP_MS: u64 = 10;
/// What a fixed node has in place of a store.
pub(super) const FIXED: u64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mark {
    /// For a lease, a hash of its store and namespace. For a fixed node, [`FIXED`].
    pub(super) store: u64,
    pub(super) pid: u32,
    /// The tick that holds this time may have been used, and so may all before it.
    pub(super) last_ms: u64,
    /// `None` once the holder has stopped, and `last_ms` is final.
    pub(super) running: Option<Running>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Running {
    clock_ms: u64,
    /// It is 0 if it is not known.
    uptime_ms: u64,
    /// The holder writes a new mark within this time.
    span_ms: u64,
    pub(super) lead_ms: u64,
}

impl Running {
    /// For a holder whose clock has just read `clock_ms`, and which may run `lead_ms` ahead of it.
    pub(super) fn new(clock_ms: u64, span_ms: u64, lead_ms: u64) -> Self {
        Self { clock_ms, uptime_ms: sys::uptime_ms(), span_ms, lead_ms }
    }

    /// The latest that the holder's clock can have read, if it has stopped by now.
    fn last_reading_ms(&self, now_ms: u64, uptime_ms: u64) -> u64 {
        let passed_ms = match (self.uptime_ms, uptime_ms) {
            // Without an uptime, a step back shows only if it goes past the mark.
            (0, _) | (_, 0) if now_ms >= self.clock_ms => 0,
            (before @ 1.., after) if after >= before => after - before,
            // It is not known, as after a reboot.
            _ => u64::MAX,
        };
        let its_clock_ms = self.clock_ms.saturating_add(passed_ms);
        let has_gone_back = its_clock_ms > now_ms.saturating_add(UPTIME_STEP_MS);
        let reading_ms =
            if has_gone_back { its_clock_ms.saturating_add(2 * UPTIME_STEP_MS) } else { now_ms };
        reading_ms.min(self.clock_ms.saturating_add(self.span_ms))
    }
}

impl Mark {
    /// A mark of this process's.
    pub(super) fn new(store: u64, last_ms: u64, running: Option<Running>) -> Self {
        Self { store, pid: std::process::id(), last_ms, running }
    }

    /// The final mark of a holder that is known to have stopped by now.
    pub(super) fn stopped(self, now_ms: u64, uptime_ms: u64) -> Self {
        let Some(running) = self.running else { return self };
        let reached_ms = running.last_reading_ms(now_ms, uptime_ms).saturating_add(running.lead_ms);
        // A lease cannot pass its end, whatever its lead.
        let end_ms = if self.store == FIXED {
            u64::MAX
        } else {
            running.clock_ms.saturating_add(running.span_ms)
        };
        Self { last_ms: self.last_ms.max(reached_ms.min(end_ms)), running: None, ..self }
    }

    /// Gives `None` for a file that is new, or that a power cut or another program has spoilt.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let read = |mut body: &str| {
            let body = &mut body;
            let (store, pid) = (field(body, "store")?, field(body, "pid")?);
            let last_ms = field(body, "last")?;
            let running = match body.is_empty() {
                true => None,
                false => Some(Running {
                    clock_ms: field(body, "clock")?,
                    uptime_ms: field(body, "uptime")?,
                    span_ms: field(body, "span")?,
                    lead_ms: field(body, "lead")?,
                }),
            };
            Some(Self { store, pid, last_ms, running })
        };
        envelope::open("mark", text.trim_end(), "the mark", read).ok()
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { store, pid, last_ms, running } = self;
        let mut body = format!("store={store} pid={pid} last={last_ms}");
        if let Some(Running { clock_ms, uptime_ms, span_ms, lead_ms }) = running {
            body += &format!(" clock={clock_ms} uptime={uptime_ms} span={span_ms} lead={lead_ms}");
        }
        f.pad(&envelope::wrap("mark", body))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_killed_holder_is_bounded_by_the_uptime_or_else_by_its_span() {
        for (case, uptimes, now_ms, last_ms) in [
            ("the clock ran on", [500, 800], 10_300, 10_300),
            ("it ran on for long", [500, 900_500], 910_000, 15_000),
            ("it went back a little", [500, 800], 10_100, 10_320),
            ("it went back, and the holder died long ago", [500, 900_500], 9000, 15_000),
            ("a reboot", [500, 100], 10_100, 15_000),
            ("no uptime then", [0, 900_500], 10_300, 10_300),
            ("no uptime now", [500, 0], 10_300, 10_300),
            ("no uptime, and the clock went back", [0, 0], 9000, 15_000),
        ] {
            let running =
                Running { clock_ms: 10_000, uptime_ms: uptimes[0], span_ms: 5000, lead_ms: 7 };
            let mark = Mark::new(FIXED, 0, Some(running)).stopped(now_ms, uptimes[1]);
            assert_eq!((mark.last_ms, mark.running), (last_ms + 7, None), "{case}");
        }
    }
}
