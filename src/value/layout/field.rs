use crate::value::{
    error::{Invalid, ValueError},
    name::Name,
};

/// What a [`Field`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// Ticks since the epoch.
    Time,
    /// The count within a tick.
    Seq,
    /// A part of the node number.
    Node,
    /// A value set for each ID, on which uniqueness never rests.
    Tag,
}

/// One stretch of bits in a [`Layout`](crate::Layout).
///
/// ```
/// use rimeid::{Layout, Role};
///
/// let field = Layout::TWITTER.fields()[1];
/// assert_eq!((field.name(), field.role()), ("datacenter", Role::Node));
/// assert_eq!((field.bits(), field.shift()), (5, 17));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub(super) name: Name,
    pub(super) role: Role,
    pub(super) bits: u8,
    pub(super) shift: u8,
}

impl Field {
    /// Fills the slots that a layout does not use.
    pub(super) const UNUSED: Self =
        Self { name: Name::new(b""), role: Role::Tag, bits: 0, shift: 0 };

    /// The name in the layout's text.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// What the field holds.
    pub const fn role(&self) -> Role {
        self.role
    }

    /// The width.
    pub const fn bits(&self) -> u32 {
        self.bits as u32
    }

    /// How many bits lie below the field.
    pub const fn shift(&self) -> u32 {
        self.shift as u32
    }

    pub(super) const fn mask(&self) -> u64 {
        ((1 << self.bits) - 1) << self.shift
    }

    pub(super) const fn read(&self, id: u64) -> u64 {
        (id & self.mask()) >> self.shift
    }
}

/// Checks that `value` fits in as many bits as `mask` has.
pub(super) const fn fit(name: &[u8], value: u64, mask: u64) -> Result<u64, ValueError> {
    let bits = mask.count_ones();
    if value >> bits == 0 {
        Ok(value)
    } else {
        Err(ValueError::new(Invalid::TooWide { name: Name::new(name), value, bits }))
    }
}
