use super::Layout;
use crate::{
    error::{Invalid, ValueError},
    id::Id,
};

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
    /// The ID with these tags set.
    ///
    /// It must be an ID of the layout that made the tags. In another layout they may overwrite its
    /// time, node or seq, and so turn distinct IDs into the same one. [`Layout::apply_tags`] checks
    /// that they do not.
    #[inline]
    #[must_use]
    pub const fn apply(self, id: Id) -> Id {
        Id::new(id.get() & !self.mask | self.bits)
    }
}

impl Layout {
    /// [`Tags::apply`] for an ID of this layout, with a check that the tags belong to it.
    ///
    /// # Errors
    ///
    /// [`InvalidField`](crate::ErrorKind::InvalidField) if the tags would set a bit that is not part
    /// of a tag in this layout.
    ///
    /// ```
    /// use rimeid::Layout;
    ///
    /// let tagged = rimeid::layout!("time:41,node:6,seq:12,line:4:tag,epoch=1577836800000");
    /// let refunds = tagged.tags(&[("line", 3)])?;
    ///
    /// let id = tagged.compose(1_700_000_000_000, 1, 0)?;
    /// assert_eq!(tagged.apply_tags(refunds, id)?, refunds.apply(id));
    /// assert!(Layout::DEFAULT.apply_tags(refunds, id).is_err());
    /// # Ok::<(), rimeid::ValueError>(())
    /// ```
    #[inline]
    pub const fn apply_tags(&self, tags: Tags, id: Id) -> Result<Id, ValueError> {
        match tags.mask & !self.shape.tag_mask {
            0 => Ok(tags.apply(id)),
            stray => Err(ValueError::new(Invalid::ForeignTags { bit: stray.trailing_zeros() })),
        }
    }
}
