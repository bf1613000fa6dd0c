use super::{Layout, Role};
use crate::value::{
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
/// let id = layout.apply_tags(refunds, layout.compose(1_700_000_000_000, 1, 0)?)?;
/// assert_eq!(layout.decode(id)?.field("line"), Some(3));
/// # Ok::<(), rimeid::ValueError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tags {
    pub(super) bits: u64,
    pub(super) mask: u64,
}

impl Layout {
    /// Values for tag fields, to [apply](Self::apply_tags) to IDs. Tags not named stay 0.
    ///
    /// # Errors
    ///
    /// If a name is not a tag's or is given twice, or a value does not fit.
    pub fn tags(&self, values: &[(&str, u64)]) -> Result<Tags, ValueError> {
        self.place(Role::Tag, values).map(|(bits, mask)| Tags { bits, mask })
    }

    /// The ID with these tags set. Give all of an ID's tags in one call.
    ///
    /// # Errors
    ///
    /// [`InvalidField`](crate::ErrorKind::InvalidField) if the tags were made for another layout, or
    /// the ID's tag bits are not 0. Either could turn distinct IDs into the same one.
    ///
    /// ```
    /// use rimeid::Layout;
    ///
    /// let tagged = rimeid::layout!("time:41,node:6,seq:12,line:4:tag,epoch=1577836800000");
    /// let refunds = tagged.tags(&[("line", 3)])?;
    ///
    /// let id = Layout::DEFAULT.compose(1_700_000_000_000, 1, 5)?;
    /// assert!(tagged.apply_tags(refunds, id).is_err());
    /// assert!(Layout::DEFAULT.apply_tags(refunds, id).is_err());
    /// # Ok::<(), rimeid::ValueError>(())
    /// ```
    #[inline]
    pub fn apply_tags<T: From<Id> + Into<Id>>(&self, tags: Tags, id: T) -> Result<T, ValueError> {
        let id: Id = id.into();
        match (tags.mask & !self.shape.tag_mask, id.get() & self.shape.tag_mask) {
            (0, 0) => Ok(Id::new(id.get() | tags.bits).into()),
            (0, _) => Err(ValueError::new(Invalid::Tagged)),
            (stray, _) => {
                Err(ValueError::new(Invalid::ForeignTags { bit: stray.trailing_zeros() }))
            }
        }
    }
}
