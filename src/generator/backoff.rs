//! What a call does after it has lost a compare-and-swap. It spins, and never yields or sleeps.
#![cfg(feature = "std")]

/// At this many IDs a millisecond, a word is busy: some threads may be calling flat out.
pub(crate) const BUSY: u64 = 4096;
/// At this many, they certainly are.
const FLAT_OUT: u64 = 32_768;
/// Unless the word is busy, a call puts this many losses down to chance.
const CHANCE_LOSSES: u16 = 2;
/// The first pause and the longest, as steps of crossbeam's back-off: 63 and 255 spin hints.
const FIRST_STEPS: u16 = 6;
const MAX_STEPS: u16 = 9;

/// The losses of one call.
#[derive(Clone, Copy, Default)]
pub(crate) struct Backoff {
    /// How many values others took during the latest attempt.
    lost_by: u64,
    losses: u16,
    pauses: u16,
}

impl Backoff {
    #[inline]
    pub(crate) fn lost(self, by: u64) -> Self {
        Self { lost_by: by, losses: self.losses.saturating_add(1), ..self }
    }

    pub(crate) fn has_lost(self) -> bool {
        self.losses > 0
    }

    /// Pauses before an attempt at `count` values, if the last one was lost to threads that call
    /// flat out. `ids_per_ms` is the rate at which the word has lately been used.
    ///
    /// After a chance collision the next attempt will most likely win, so there is no pause. Under
    /// constant contention, all threads get on fastest if one keeps the cache line for a while.
    /// Moving the line costs as much as dozens of IDs, so a shorter pause does no good.
    pub(crate) fn pause(&mut self, count: u64, ids_per_ms: u64) {
        let lost_by = std::mem::take(&mut self.lost_by);
        let is_contended = match ids_per_ms {
            FLAT_OUT.. => lost_by >= count,
            BUSY.. => lost_by / 2 >= count,
            _ => lost_by / 2 >= count && self.losses > CHANCE_LOSSES,
        };
        if is_contended {
            let spinner = crossbeam_utils::Backoff::new();
            (0..FIRST_STEPS + self.pauses).for_each(|_| spinner.spin());
            self.pauses = (self.pauses + 1).min(MAX_STEPS - FIRST_STEPS);
        }
    }
}
