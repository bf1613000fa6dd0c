//! How far a node may have been used on this host, for the next generator to start above.

use crate::store::codec::{Codec, Fields};

/// What a fixed node has in place of a claim's ID.
pub(super) const FIXED: u64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mark {
    /// For a lease, the ID of its claim. For a fixed node, [`FIXED`].
    pub(super) claim: u64,
    pub(super) pid: u32,
    /// The tick that holds this time may have been used, and so may all before it.
    pub(super) last_ms: u64,
    /// Whether the holder has stopped, and `last_ms` is exact. Otherwise it is the end of a grant.
    pub(super) is_final: bool,
}

impl Mark {
    /// The mark of a holder in this process, which may go on until `until_ms`.
    pub(super) fn running(claim: u64, until_ms: u64) -> Self {
        Self { claim, pid: std::process::id(), last_ms: until_ms, is_final: false }
    }

    /// The mark of a holder in this process, which has used no later time than `last_ms`.
    pub(super) fn stopped(claim: u64, last_ms: u64) -> Self {
        Self { is_final: true, ..Self::running(claim, last_ms) }
    }

    /// The same for all marks of one holder.
    pub(super) fn holder(self) -> (u64, u32) {
        (self.claim, self.pid)
    }
}

impl Codec for Mark {
    const KIND: &str = "mark";

    fn body(&self) -> String {
        let Self { claim, pid, last_ms, is_final } = self;
        let mut body = format!("store={claim} pid={pid} last={last_ms}");
        if !is_final {
            body += &format!(" clock={last_ms} uptime=0 span=0 lead=0");
        }
        body
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        let claim = body.next("store")?;
        let pid = body.next("pid")?;
        let last_ms = body.next("last")?;
        if body.0.is_empty() {
            return Some(Self { claim, pid, last_ms, is_final: true });
        }
        // The format lets a running holder give its end as a sum.
        let clock_ms: u64 = body.next("clock")?;
        body.next::<u64>("uptime")?;
        let span_end_ms = clock_ms.saturating_add(body.next("span")?);
        let lead_ms = body.next("lead")?;
        // A lease cannot pass the end of its span, whatever its lead.
        let end_ms = span_end_ms.saturating_add(if claim == FIXED { lead_ms } else { 0 });
        Some(Self { claim, pid, last_ms: end_ms.max(last_ms), is_final: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_running_mark_reaches_as_far_as_its_holder_could_go() {
        for (claim, last_ms) in [(FIXED, 15_007), (9, 15_000)] {
            let body = format!("store={claim} pid=1 last=0 clock=10000 uptime=5 span=5000 lead=7");
            let mark = Mark::from_body(Fields(&body));
            assert_eq!(mark, Some(Mark { claim, pid: 1, last_ms, is_final: false }));
        }
    }

    #[test]
    fn a_mark_reads_back_as_it_was_written() {
        for mark in [Mark::running(u64::MAX, u64::MAX), Mark::stopped(FIXED, 7)] {
            assert_eq!(Mark::decode(&mark.encode(), "the mark"), Ok(mark));
        }
    }
}
