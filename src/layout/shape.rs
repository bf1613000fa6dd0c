//! A layout without its names: all that decides which IDs it makes.

use crate::error::{Invalid, ValueError};

/// Each mask covers the bits of one role. Those of time and seq are contiguous and not empty,
/// and the end date fits in a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub(crate) time_mask: u64,
    pub(crate) seq_mask: u64,
    pub(crate) node_mask: u64,
    pub(crate) tag_mask: u64,
    pub(crate) epoch_ms: u64,
    pub(crate) tick_ms: u64,
}

impl Shape {
    pub(crate) const fn mask(&self) -> u64 {
        self.time_mask | self.seq_mask | self.node_mask | self.tag_mask
    }

    #[inline]
    pub(crate) const fn tick(&self, id: u64) -> u64 {
        (id & self.time_mask) >> self.time_mask.trailing_zeros()
    }

    #[inline]
    pub(crate) const fn seq(&self, id: u64) -> u64 {
        (id & self.seq_mask) >> self.seq_mask.trailing_zeros()
    }

    pub(crate) const fn node(&self, id: u64) -> u64 {
        gather(id, self.node_mask)
    }

    /// Whether IDs sort by node first. A generator then cannot change its node and stay in order.
    #[cfg(feature = "std")]
    pub(crate) const fn has_node_above_time(&self) -> bool {
        self.node_mask > self.time_mask
    }

    /// Whether equal node numbers give equal IDs in the two shapes. Only the width of a time that
    /// stands at the top may differ.
    #[cfg(feature = "std")]
    pub(crate) fn makes_the_same_ids_as(&self, other: &Self) -> bool {
        self.time_mask.trailing_zeros() == other.time_mask.trailing_zeros()
            && *self == Self { time_mask: self.time_mask, ..*other }
    }

    pub(crate) const fn max_tick(&self) -> u64 {
        self.tick(u64::MAX)
    }

    pub(crate) const fn max_seq(&self) -> u64 {
        self.seq(u64::MAX)
    }

    pub(crate) const fn time_bits(&self, tick: u64) -> u64 {
        tick << self.time_mask.trailing_zeros()
    }

    #[inline]
    pub(crate) const fn seq_bits(&self, seq: u64) -> u64 {
        seq << self.seq_mask.trailing_zeros()
    }

    /// The difference between two IDs with consecutive seqs: the lowest bit of the seq.
    #[inline]
    #[cfg(any(feature = "std", target_has_atomic = "64"))]
    pub(crate) const fn stride(&self) -> u64 {
        self.seq_mask & self.seq_mask.wrapping_neg()
    }

    pub(crate) const fn node_bits(&self, node: u64) -> u64 {
        scatter(node, self.node_mask)
    }

    /// When a tick starts. The one after the last starts at the end date.
    pub(crate) const fn start_ms(&self, tick: u64) -> u64 {
        self.epoch_ms + tick * self.tick_ms
    }

    /// When a tick starts, in Unix microseconds, or `i64::MAX` if that does not fit.
    #[cfg(any(feature = "std", target_has_atomic = "64"))]
    pub(crate) fn start_us(&self, tick: u64) -> i64 {
        let start_ms = tick.saturating_mul(self.tick_ms).saturating_add(self.epoch_ms);
        i64::try_from(start_ms.saturating_mul(1000)).unwrap_or(i64::MAX)
    }

    pub(crate) const fn end_ms(&self) -> u64 {
        self.start_ms(self.max_tick() + 1)
    }

    pub(crate) const fn tick_at(&self, unix_ms: u64) -> Result<u64, ValueError> {
        if unix_ms < self.epoch_ms {
            let (unix_ms, epoch_ms) = (unix_ms as i128, self.epoch_ms);
            Err(ValueError::new(Invalid::BeforeEpoch { unix_ms, epoch_ms }))
        } else if unix_ms >= self.end_ms() {
            Err(ValueError::new(Invalid::PastEnd { unix_ms, end_ms: self.end_ms() }))
        } else {
            Ok(self.nearest_tick(unix_ms))
        }
    }

    /// The tick at a time, or the first or last tick for a time outside the layout.
    pub(crate) const fn nearest_tick(&self, unix_ms: u64) -> u64 {
        let tick = unix_ms.saturating_sub(self.epoch_ms) / self.tick_ms;
        if tick > self.max_tick() { self.max_tick() } else { tick }
    }
}

/// The bits of `value` that lie under `mask`, packed together at the low end.
pub(crate) const fn gather(value: u64, mut mask: u64) -> u64 {
    let (mut packed, mut used) = (0, 0);
    while mask != 0 {
        let run = lowest_run(mask);
        packed |= (value & run) >> run.trailing_zeros() << used;
        used += run.count_ones();
        mask &= !run;
    }
    packed
}

/// The reverse of [`gather`].
pub(crate) const fn scatter(packed: u64, mut mask: u64) -> u64 {
    let (mut value, mut used) = (0, 0);
    while mask != 0 {
        let run = lowest_run(mask);
        value |= (packed >> used << run.trailing_zeros()) & run;
        used += run.count_ones();
        mask &= !run;
    }
    value
}

/// The lowest stretch of adjacent one bits.
const fn lowest_run(mask: u64) -> u64 {
    mask & !mask.wrapping_add(1 << mask.trailing_zeros())
}
