//! A layout's fields, and putting an ID together from them.

#[cfg(feature = "std")]
use core::ops::{Bound, RangeBounds, RangeInclusive};
use core::time::Duration;

use super::{
    field::{Field, Role, fit},
    shape::Shape,
};
use crate::value::{
    error::{Invalid, ValueError},
    id::Id,
    name::Name,
};

pub(super) const MAX_FIELDS: usize = 8;

/// The fields of an ID from high bit to low, with the epoch and the tick.
///
/// Take a preset such as [`Layout::DEFAULT`], parse the text form, or have
/// [`layout!`](crate::layout!) parse it at compile time.
///
/// # Text form
///
/// Parts are joined by commas:
///
/// | Part | Meaning |
/// |---|---|
/// | `time:BITS`, `seq:BITS` | Once each. Time stands before seq; any other order is free |
/// | `NAME:BITS` | Part of the node. The node number is these fields joined, high to low |
/// | `NAME:BITS:tag` | A value set for each ID; see [`Tags`](crate::Tags) |
/// | `epoch=UNIX_MS`, `epoch=2024-01-01`, `epoch=2024-01-01T12:00:00.000Z` | Required. A generator refuses a number of 9 or 10 digits, which is in seconds |
/// | `tick=10ms`, `tick=1s` | From 1 ms, the default, to a day |
/// | `twitter`, `twitter,epoch=UNIX_MS` | A preset, alone or with another epoch |
///
/// There are at most 8 fields, of 64 bits or fewer in all. At 63 or fewer, every ID fits an `i64`.
/// A name has at most 23 characters and the text at most 512.
///
/// ```
/// use rimeid::Layout;
///
/// let layout: Layout = "time:41,region:3,host:7,seq:12,epoch=1577836800000".parse()?;
/// let node = layout.node(&[("region", 2), ("host", 5)])?;
/// let id = layout.compose(1_700_000_000_000, node, 9)?;
/// assert_eq!(layout.decode(id)?.field("host"), Some(5));
/// # Ok::<(), rimeid::ValueError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    pub(crate) shape: Shape,
    pub(super) fields: [Field; MAX_FIELDS],
    pub(super) len: usize,
    /// Whether the epoch looks like seconds, but was written as a date and so is meant.
    pub(super) has_dated_epoch: bool,
}

impl Layout {
    /// The fields, from high bit to low.
    pub const fn fields(&self) -> &[Field] {
        self.fields.split_at(self.len).0
    }

    /// The sum of the fields' widths. An ID's bits above them are zero.
    pub const fn bits(&self) -> u32 {
        self.shape.mask().count_ones()
    }

    /// When tick 0 starts.
    pub const fn epoch_unix_ms(&self) -> u64 {
        self.shape.epoch_ms
    }

    /// The end date: the first millisecond that has no ID.
    ///
    /// ```
    /// assert_eq!(rimeid::Layout::DEFAULT.end_unix_ms(), 1_577_836_800_000 + (1 << 41));
    /// ```
    pub const fn end_unix_ms(&self) -> u64 {
        self.shape.end_ms()
    }

    /// The length of a tick.
    pub const fn tick(&self) -> Duration {
        Duration::from_millis(self.shape.tick_ms)
    }

    /// The greatest node number; 0 if the layout has no node field.
    pub const fn max_node(&self) -> u64 {
        self.shape.node(u64::MAX)
    }

    /// The greatest seq. A node makes one ID more than this in a tick.
    pub const fn max_seq(&self) -> u64 {
        self.shape.max_seq()
    }

    /// The node number for a value in each of the node's fields.
    ///
    /// # Errors
    ///
    /// If a node field is left out or given twice, a name is not a node field's, or a value does
    /// not fit.
    ///
    /// ```
    /// let node = rimeid::Layout::TWITTER.node(&[("datacenter", 10), ("worker", 27)])?;
    /// assert_eq!(node, 10 * 32 + 27);
    /// # Ok::<(), rimeid::ValueError>(())
    /// ```
    pub fn node(&self, values: &[(&str, u64)]) -> Result<u64, ValueError> {
        let (bits, given) = self.place(Role::Node, values)?;
        match self.fields().iter().find(|f| f.role == Role::Node && f.mask() & given == 0) {
            Some(field) => Err(bad_field(field.name(), "is part of the node and needs a value")),
            None => Ok(self.shape.node(bits)),
        }
    }

    /// The first and the last node of any kind of range. They may be empty, or not fit.
    #[cfg(feature = "std")]
    pub(crate) fn node_range(&self, nodes: impl RangeBounds<u64>) -> RangeInclusive<u64> {
        let first = match nodes.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        match nodes.end_bound() {
            Bound::Included(&last) => first..=last,
            Bound::Excluded(0) => RangeInclusive::new(first.max(1), 0),
            Bound::Excluded(&after) => first..=after - 1,
            Bound::Unbounded => first..=self.max_node(),
        }
    }

    /// The ID with this time, node and seq, and every tag 0. The time is rounded down to a tick.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::ErrorKind::OutOfRange) if one of the three does not fit.
    ///
    /// ```
    /// let id = rimeid::Layout::DISCORD.compose(1_462_015_105_796, 32, 7)?;
    /// assert_eq!(id.get(), 175928847299117063);
    /// # Ok::<(), rimeid::ValueError>(())
    /// ```
    pub fn compose(&self, unix_ms: u64, node: u64, seq: u64) -> Result<Id, ValueError> {
        let time = self.first_id_at(unix_ms)?.get();
        let seq = self.shape.seq_bits(fit(b"seq", seq, self.shape.seq_mask)?);
        Ok(Id::new(time | self.node_bits(node)? | seq))
    }

    /// The least ID of the tick that holds this time.
    ///
    /// With [`last_id_at`](Self::last_id_at) it bounds a time span, for a SQL `BETWEEN`. If a
    /// field stands above time, IDs of other times lie between those bounds too.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::ErrorKind::OutOfRange) before the epoch or past the end date.
    ///
    /// ```
    /// let first = rimeid::Layout::DISCORD.first_id_at(1_462_015_105_796)?;
    /// assert_eq!(first.get(), 175928847298985984);
    /// # Ok::<(), rimeid::ValueError>(())
    /// ```
    pub fn first_id_at(&self, unix_ms: u64) -> Result<Id, ValueError> {
        Ok(Id::new(self.shape.time_bits(self.shape.tick_at(unix_ms)?)))
    }

    /// The least number that is taken for an ID. Those below it are a counter's values, such as a
    /// table's old keys, and have no time.
    ///
    /// Such values would fall within an hour of the epoch. While the epoch is that new, real IDs do
    /// too, so this needs the present time.
    ///
    /// ```
    /// let first = rimeid::Layout::DEFAULT.first_id_with_time(1_700_000_000_000);
    /// assert_eq!(first.get(), 3_600_000 << 22);
    /// ```
    pub fn first_id_with_time(&self, now_unix_ms: u64) -> Id {
        // Mastodon used a counter before its version 2.0. This would be 199 days after 1970.
        if self.canonical() == Self::MASTODON.canonical() {
            return Id::new(1 << 50);
        }
        let tick_ms = u64::try_from(self.tick().as_millis()).unwrap_or(1);
        let epoch_ms = self.epoch_unix_ms();
        let hour_ms = 3_600_000_u64.next_multiple_of(tick_ms);
        let is_new = now_unix_ms.saturating_sub(epoch_ms) / 2 < hour_ms;
        let first_ms = epoch_ms.saturating_add(if is_new { 1 } else { hour_ms });
        self.first_id_at(first_ms).unwrap_or(Id::new(0))
    }

    /// The greatest ID of the tick that holds this time.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::ErrorKind::OutOfRange) before the epoch or past the end date.
    ///
    /// ```
    /// let last = rimeid::Layout::DISCORD.last_id_at(1_462_015_105_796)?;
    /// assert_eq!(last.get(), 175928847303180287);
    /// # Ok::<(), rimeid::ValueError>(())
    /// ```
    pub fn last_id_at(&self, unix_ms: u64) -> Result<Id, ValueError> {
        Ok(Id::new(self.first_id_at(unix_ms)?.get() | (self.shape.mask() & !self.shape.time_mask)))
    }

    /// This layout with neighbouring fields of one role joined, and named by position.
    ///
    /// Two layouts make the same IDs exactly if their canonical forms are equal.
    ///
    /// ```
    /// use rimeid::Layout;
    ///
    /// let plain: Layout = "time:41,node:10,seq:12,epoch=1288834974657".parse()?;
    /// assert_ne!(plain, Layout::TWITTER);
    /// assert_eq!(plain.canonical(), Layout::TWITTER.canonical());
    /// # Ok::<(), rimeid::ValueError>(())
    /// ```
    #[must_use]
    pub fn canonical(&self) -> Self {
        let fields = [Field::UNUSED; MAX_FIELDS];
        let mut canonical = Self { shape: self.shape, fields, len: 0, has_dated_epoch: false };
        for (run, digit) in self.fields().chunk_by(|a, b| a.role == b.role).zip(b'0'..) {
            let mut field = run[run.len() - 1];
            field.bits = run.iter().map(|field| field.bits).sum();
            if matches!(field.role, Role::Node | Role::Tag) {
                field.name = Name::new(&[b'f', digit]);
            }
            canonical.fields[canonical.len] = field;
            canonical.len += 1;
        }
        canonical
    }

    /// A node number, moved to its place in an ID.
    pub(crate) const fn node_bits(&self, node: u64) -> Result<u64, ValueError> {
        match fit(b"node", node, self.shape.node_mask) {
            Ok(node) => Ok(self.shape.node_bits(node)),
            Err(error) => Err(error),
        }
    }

    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        self.fields().iter().find(|field| field.name.as_bytes() == name.as_bytes())
    }

    /// Named values moved to their places, and the mask of those places.
    pub(super) fn place(
        &self,
        role: Role,
        values: &[(&str, u64)],
    ) -> Result<(u64, u64), ValueError> {
        values.iter().try_fold((0, 0), |(bits, mask), &(name, value)| {
            let field =
                self.field(name).filter(|field| field.role == role).ok_or_else(|| match role {
                    Role::Tag => bad_field(name, "is not a tag in this layout"),
                    _ => bad_field(name, "is not part of the node in this layout"),
                })?;
            if mask & field.mask() != 0 {
                return Err(bad_field(name, "is given twice"));
            }
            let value = fit(name.as_bytes(), value, field.mask())?;
            Ok((bits | value << field.shift, mask | field.mask()))
        })
    }
}

impl Default for Layout {
    fn default() -> Self {
        Self::DEFAULT
    }
}

fn bad_field(name: &str, rule: &'static str) -> ValueError {
    ValueError::new(Invalid::Field { name: Name::new(name.as_bytes()), rule })
}
