//! The lock-free part of a segment: the range in use, a spare, and the switch between them.

use std::{
    ops::Range,
    sync::atomic::Ordering::{Acquire, Relaxed, Release},
};

use crossbeam_utils::CachePadded;

use crate::{
    generator::backoff::{BUSY, Backoff, FIRST_PAUSE},
    sys::sync::AtomicU64,
};

/// The next range is asked for when this part of the current one is used, as in Leaf.
const PREFETCH_PART: u64 = 10;

/// All five values only grow, and each range starts at or after the end of the one before.
///
/// A value goes to the thread whose compare-and-swap moved `next` past it, so none is given twice.
/// A switch raises `next` to the spare's start *before* it raises `end` (Release), and a taker
/// loads `end` or `mark` (Acquire) before `next`, so no value between two ranges is given. Any
/// thread can finish a switch that another has begun.
#[derive(Default)]
pub(crate) struct Ranges {
    next: CachePadded<AtomicU64>,
    /// Where the fast path stops: first at the point of prefetch, then at `end`.
    mark: AtomicU64,
    end: AtomicU64,
    spare_start: AtomicU64,
    /// Equal to `end` when there is no spare.
    spare_end: AtomicU64,
}

impl Ranges {
    /// The fast path: one try at a value. If it fails, pass the error on to `take`.
    #[inline]
    pub(crate) fn take_quickly(&self) -> Result<u64, Backoff> {
        let mark = self.mark.load(Acquire);
        let next = self.next.load(Relaxed);
        if next >= mark {
            return Err(Backoff::default());
        }
        self.advance(next, next + 1).map(|()| next).map_err(|by| Backoff::default().lost(by))
    }

    /// The error says how many values others took first.
    #[inline]
    fn advance(&self, from: u64, to: u64) -> Result<(), u64> {
        match self.next.compare_exchange_weak(from, to, Relaxed, Relaxed) {
            Ok(_) => Ok(()),
            Err(newer) => Err(newer.saturating_sub(from)),
        }
    }

    /// Takes 1 to `count` values, if there are any. Calls `prefetch` if a spare is now wanted.
    pub(crate) fn take(
        &self,
        count: u64,
        mut backoff: Backoff,
        prefetch: impl FnOnce(),
    ) -> Option<Range<u64>> {
        loop {
            backoff.pause(count, BUSY, FIRST_PAUSE);
            let end = self.end.load(Acquire);
            let next = self.next.load(Relaxed);
            let taken = if next < end {
                let to = next.saturating_add(count).min(end);
                if let Err(by) = self.advance(next, to) {
                    backoff = backoff.lost(by);
                    continue;
                }
                Some(next..to)
            } else if self.switch(end) {
                continue;
            } else {
                None
            };
            let past_mark = taken.as_ref().is_none_or(|taken| taken.end > self.mark.load(Relaxed));
            if past_mark && self.mark.fetch_max(end, Release) < end {
                prefetch();
            }
            return taken;
        }
    }

    /// Moves on from the used-up range that ends at `end`. `false` means that there is no spare.
    fn switch(&self, end: u64) -> bool {
        let spare_end = self.spare_end.load(Acquire);
        if spare_end <= end {
            return false;
        }
        // If this is the start of a still later spare, then Acquire shows that `end` has moved.
        let start = self.spare_start.load(Acquire);
        if self.end.load(Relaxed) == end {
            self.next.fetch_max(start, Relaxed);
            self.end.fetch_max(spare_end, Release);
            self.mark.fetch_max(start + (spare_end - start) / PREFETCH_PART, Release);
        }
        true
    }

    /// Whether there is no spare, and the range in use is past its point of prefetch.
    pub(crate) fn wants_spare(&self) -> bool {
        // `mark` never passes `end`, so if it has reached the spare's end then so has `end`.
        // Acquire makes that visible to whoever sees the next spare.
        self.mark.load(Acquire) >= self.spare_end.load(Relaxed)
    }

    /// Only one thread may call this, and only when [`wants_spare`](Self::wants_spare) is true.
    pub(crate) fn put_spare(&self, range: Range<u64>) {
        self.spare_start.store(range.start, Release);
        self.spare_end.store(range.end, Release);
    }

    /// Drops what is left of the range in use. Only the thread that puts spares may call this, and
    /// only when there is none.
    pub(crate) fn discard(&self) {
        self.next.fetch_max(self.spare_end.load(Relaxed), Relaxed);
    }

    /// How many values are in hand. While others are taking, it is an estimate.
    pub(crate) fn left(&self) -> u64 {
        self.in_hand().iter().map(|range| range.end.saturating_sub(range.start)).sum()
    }

    /// The rest of the range in use, and the spare. Either may be empty, and both are estimates.
    pub(crate) fn in_hand(&self) -> [Range<u64>; 2] {
        let [next, end, start, spare_end] =
            [&*self.next, &self.end, &self.spare_start, &self.spare_end]
                .map(|value| value.load(Relaxed));
        [next..end, if spare_end > end { start..spare_end } else { end..end }]
    }
}
