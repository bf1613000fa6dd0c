//! A layout without its names: all that decides which IDs it makes.

use crate::value::error::{Invalid, ValueError};

/// Each mask covers the bits of one role. Those of time and seq are contiguous and not empty,
/// and the end date fits in a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub(crate) time_mask: u64,
    pub(crate) seq_mask: u64,
    /// The difference between two IDs with consecutive seqs: the lowest bit of the seq.
    pub(crate) stride: u64,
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

    /// When a tick starts, for a [widest](Self::widest) shape, whose end date may not fit.
    #[cfg(feature = "std")]
    pub(crate) fn saturating_start_ms(&self, tick: u64) -> u64 {
        tick.saturating_mul(self.tick_ms).saturating_add(self.epoch_ms)
    }

    pub(crate) const fn end_ms(&self) -> u64 {
        self.start_ms(self.max_tick() + 1)
    }

    pub(crate) const fn tick_at(&self, unix_ms: u64) -> Result<u64, ValueError> {
        if unix_ms < self.epoch_ms {
            let unix_ms = unix_ms as i128;
            let epoch_ms = self.epoch_ms;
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

/// What decides which IDs a node makes. Layouts that differ only in what they call the other bits,
/// or in how many time bits they have, make the same IDs and so have the same key.
#[cfg(feature = "std")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NodeKey {
    epoch_ms: u64,
    tick_ms: u64,
    time_shift: u32,
    seq_mask: u64,
    node_bits: u64,
}

/// This text names files and records that every later version must find.
#[cfg(feature = "std")]
impl core::fmt::Display for NodeKey {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let Self { epoch_ms, tick_ms, time_shift, seq_mask, node_bits } = self;
        write!(f, "{epoch_ms}-{tick_ms}-{time_shift}-{seq_mask:x}-{node_bits:x}")
    }
}

/// Which nodes of which layouts can make the same IDs.
#[cfg(feature = "std")]
impl Shape {
    pub(crate) fn key(&self, node_bits: u64) -> NodeKey {
        let Self { epoch_ms, tick_ms, seq_mask, .. } = *self;
        let time_shift = self.time_mask.trailing_zeros();
        NodeKey { epoch_ms, tick_ms, time_shift, seq_mask, node_bits }
    }

    /// The shape with the most time bits that has this node's key. Its time reaches up to the first
    /// node bit that is set, or to the top.
    pub(crate) fn widest(&self, node_bits: u64) -> Self {
        let from_time_up = u64::MAX << self.time_mask.trailing_zeros();
        let above = node_bits & from_time_up;
        Self { time_mask: from_time_up & above.wrapping_sub(1) & !above, ..*self }
    }

    /// If IDs that the two shapes make at the same moment can be equal, gives the bits that tell a
    /// node of one from a node of the other. Two nodes that agree in those bits can make the same IDs.
    pub(crate) fn bits_that_separate(&self, other: &Self) -> Option<u64> {
        let scaled = |a: &Self, b: &Self| u128::from(a.tick_ms) << b.time_mask.trailing_zeros();
        let keep_the_same_time = scaled(self, other) == scaled(other, self)
            && self.epoch_ms.abs_diff(other.epoch_ms) < self.tick_ms.max(other.tick_ms);
        let varying = |shape: &Self| shape.time_mask | shape.seq_mask | shape.tag_mask;
        keep_the_same_time.then(|| !(varying(self) | varying(other)))
    }
}

/// The bits of `value` that lie under `mask`, packed together at the low end.
pub(crate) const fn gather(value: u64, mut mask: u64) -> u64 {
    let mut packed = 0;
    let mut used = 0;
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
    let mut value = 0;
    let mut used = 0;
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
