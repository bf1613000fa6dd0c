//! What a call does after it has lost a compare-and-swap. It spins, and never yields or sleeps.
#![cfg(feature = "std")]

/// At this many IDs a millisecond, a word is busy: some threads may be calling flat out.
pub(crate) const BUSY: u64 = 4096;
/// At this many, they certainly are.
const FLAT_OUT: u64 = 32_768;
/// Unless the word is busy, a call puts this many losses down to chance.
const CHANCE_LOSSES: u16 = 2;
/// A pause is counted in rounds. A round is this many steps of crossbeam's back-off, or 7 spin hints.
const STEPS_IN_ROUND: u16 = 3;
/// The rounds in a call's first pause.
pub(crate) const FIRST_PAUSE: u32 = 9;
/// A call on the ticker is quicker, so the winner gets a good run in a shorter pause.
pub(crate) const FIRST_PAUSE_ON_TICKER: u32 = 5;
/// Each further pause is twice as long, up to this. A call loses again only if others come back from
/// their pauses at the same moment, so the pauses grow with the number of cores that contend.
const LONGEST_PAUSE: u32 = 384;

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
    /// Moving the line costs as much as dozens of IDs, so a shorter pause costs speed.
    pub(crate) fn pause(&mut self, count: u64, ids_per_ms: u64, first_pause: u32) {
        let lost_by = std::mem::take(&mut self.lost_by);
        let is_contended = match ids_per_ms {
            FLAT_OUT.. => lost_by >= count,
            BUSY.. => lost_by / 2 >= count,
            _ => lost_by / 2 >= count && self.losses > CHANCE_LOSSES,
        };
        if is_contended {
            for _ in 0..(first_pause << self.pauses.min(16)).min(LONGEST_PAUSE) {
                let spinner = crossbeam_utils::Backoff::new();
                (0..STEPS_IN_ROUND).for_each(|_| spinner.spin());
            }
            self.pauses = self.pauses.saturating_add(1);
        }
    }
}
