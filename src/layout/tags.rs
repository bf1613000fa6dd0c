use crate::id::Id;

/// Checked values for a layout's tag fields, from [`Layout::tags`](crate::Layout::tags).
///
/// A generator leaves tags at 0. Its IDs stay unique whatever tags they are given, and stay in
/// order among those with equal tags.
///
/// ```
/// let layout = rimeid::layout!("time:41,node:6,seq:12,line:4:tag,epoch=1577836800000");
/// let refunds = layout.tags(&[("line", 3)])?;
///
/// let id = refunds.apply(layout.compose(1_700_000_000_000, 1, 0)?);
/// assert_eq!(layout.decode(id)?.field("line"), Some(3));
/// # Ok::<(), rimeid::ValueError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tags {
    pub(super) bits: u64,
    pub(super) mask: u64,
}

impl Tags {
    /// The ID with these tags set. It must be an ID of the layout that made them.
    #[inline]
    #[must_use]
    pub const fn apply(self, id: Id) -> Id {
        Id::new(id.get() & !self.mask | self.bits)
    }
}
