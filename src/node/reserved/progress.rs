//! Which tick and seq a backfill gives next, in five numbers that cover all that it has given.
//!
//! While the rows' times go forward, so do the IDs. That is a *pass*. When a time goes back, as in a
//! second run, a new pass begins, whose seqs all lie above those of the earlier ones.

use crate::store::records::Progress;

/// One pass takes at most this share of a tick's seqs, so that there is room for more passes.
const SHARES: u64 = 16;

impl Progress {
    /// The tick and the seq for a row of this tick, or `None` if the passes have used up the seqs.
    pub(super) fn next(&mut self, asked: u64, max_seq: u64) -> Option<(u64, u64)> {
        if asked < self.asked {
            self.tick = asked;
            self.seq = self.unused;
            self.base = self.unused;
        }
        if self.base > max_seq {
            return None;
        }
        let last_seq = max_seq.min(self.base + max_seq / SHARES);
        if asked > self.tick || self.seq > last_seq {
            self.tick = asked.max(self.tick + 1);
            self.seq = self.base;
        }
        let place = (self.tick, self.seq);
        self.asked = asked;
        self.seq += 1;
        self.unused = self.unused.max(self.seq);
        Some(place)
    }
}
