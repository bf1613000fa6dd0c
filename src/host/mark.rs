//! How far a node has been used on this host, for the next generator to start above.
//!
//! A holder that is killed cannot say where it stopped. So while it runs, its mark says what its
//! clock read at a known uptime of the host, and how far ahead of that clock it may run. That is
//! enough to work out later how far it can have got, even if the clock has been set back since.

use std::fmt;

use crate::{
    store::envelope::{self, field},
    sys,
};

/// The host's uptime is given in steps of this length.
const UPTIME_STEP_MS: u64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mark {
    /// Whether its writer had the node as a fixed one, and not by a lease.
    pub(super) is_fixed: bool,
    pub(super) pid: u32,
    /// The tick that holds this time may have been used, and so may all before it.
    pub(super) last_ms: u64,
    /// `None` once the holder has stopped, and `last_ms` is final.
    pub(super) running: Option<Running>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Running {
    clock_ms: u64,
    uptime_ms: u64,
    pub(super) lead_ms: u64,
}

impl Running {
    /// For a holder whose clock has just read `clock_ms`, and which may run `lead_ms` ahead of it.
    pub(super) fn new(clock_ms: u64, lead_ms: u64) -> Self {
        Self { clock_ms, uptime_ms: sys::uptime_ms(), lead_ms }
    }
}

impl Mark {
    /// A mark of this process's.
    pub(super) fn new(is_fixed: bool, last_ms: u64, running: Option<Running>) -> Self {
        Self { is_fixed, pid: std::process::id(), last_ms, running }
    }

    /// The final mark of a holder that is known to have stopped by now.
    pub(super) fn stopped(self, now_ms: u64, uptime_ms: u64) -> Self {
        let Some(running) = self.running else { return self };
        // After a reboot, more time has passed than this. The host's clock is then the better guide.
        let passed_ms = uptime_ms.saturating_sub(running.uptime_ms);
        let its_clock_ms = running.clock_ms.saturating_add(passed_ms);
        let has_gone_back = its_clock_ms > now_ms.saturating_add(UPTIME_STEP_MS);
        let clock_ms =
            if has_gone_back { its_clock_ms.saturating_add(2 * UPTIME_STEP_MS) } else { now_ms };
        let last_ms = self.last_ms.max(clock_ms.saturating_add(running.lead_ms));
        Self { last_ms, running: None, ..self }
    }

    /// Gives `None` for a file that is new, or that a power cut or another program has spoilt.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let read = |mut body: &str| {
            let body = &mut body;
            let (is_fixed, pid) = (field(body, "fixed")?, field(body, "pid")?);
            let last_ms = field(body, "last")?;
            let running = match body.is_empty() {
                true => None,
                false => Some(Running {
                    clock_ms: field(body, "clock")?,
                    uptime_ms: field(body, "uptime")?,
                    lead_ms: field(body, "lead")?,
                }),
            };
            Some(Self { is_fixed, pid, last_ms, running })
        };
        envelope::open("mark", text.trim_end(), "the mark", read).ok()
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { is_fixed, pid, last_ms, running } = self;
        let mut body = format!("fixed={is_fixed} pid={pid} last={last_ms}");
        if let Some(Running { clock_ms, uptime_ms, lead_ms }) = running {
            body += &format!(" clock={clock_ms} uptime={uptime_ms} lead={lead_ms}");
        }
        f.pad(&envelope::wrap("mark", body))
    }
}
