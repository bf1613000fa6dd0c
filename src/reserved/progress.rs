//! Which tick and seq a backfill gives next, in five numbers that cover all that it has given.
//!
//! While the rows' times go forward, so do the IDs. That is a *pass*. When a time goes back, as in a
//! second run, a new pass begins, whose seqs all lie above those of the earlier ones.

/// One pass takes at most this share of a tick's seqs, so that there is room for more passes.
const SHARES: u64 = 16;

#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// The tick that the last row asked for.
    pub(super) asked: u64,
    /// The tick that it got. That is a later one if its own was full.
    pub(super) tick: u64,
    /// The next seq of that tick.
    pub(super) seq: u64,
    /// The seq at which this pass starts each tick.
    pub(super) base: u64,
    /// No pass has used this seq, or a greater one.
    pub(super) unused: u64,
}

impl Progress {
    /// The tick and the seq for a row of this tick, or `None` if the passes have used up the seqs.
    pub(super) fn next(&mut self, asked: u64, max_seq: u64) -> Option<(u64, u64)> {
        if asked < self.asked {
            (self.tick, self.seq, self.base) = (asked, self.unused, self.unused);
        }
        if self.base > max_seq {
            return None;
        }
        let last_seq = max_seq.min(self.base + max_seq / SHARES);
        if asked > self.tick || self.seq > last_seq {
            (self.tick, self.seq) = (asked.max(self.tick + 1), self.base);
        }
        let place = (self.tick, self.seq);
        (self.asked, self.seq) = (asked, self.seq + 1);
        self.unused = self.unused.max(self.seq);
        Some(place)
    }
}
