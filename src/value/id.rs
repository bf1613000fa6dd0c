//! The ID as a number.

use crate::value::error::{Invalid, ValueError};

/// A 64-bit ID. Every `u64` is one, zero included; a [`Layout`](crate::Layout) gives it meaning.
///
/// `Display` and `FromStr` are decimal.
///
/// ```
/// use rimeid::Id;
///
/// let id: Id = "175928847299117063".parse()?;
/// assert_eq!(id.get(), 175928847299117063);
/// assert_eq!(i64::try_from(id)?, 175928847299117063);
/// assert!(Id::try_from(-1_i64).is_err());
/// # Ok::<(), rimeid::ValueError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "diesel", derive(diesel::expression::AsExpression, diesel::deserialize::FromSqlRow), diesel(sql_type = diesel::sql_types::BigInt))]
#[repr(transparent)]
pub struct Id(pub(crate) u64);

impl Id {
    /// Wraps a number.
    #[inline]
    pub const fn new(value: u64) -> Self {
        Self(value)
    }

    /// The number.
    #[inline]
    pub const fn get(self) -> u64 {
        self.0
    }

    /// Big-endian bytes, which sort like the number.
    ///
    /// ```
    /// assert_eq!(rimeid::Id::new(258).to_be_bytes(), [0, 0, 0, 0, 0, 0, 1, 2]);
    /// ```
    #[inline]
    pub const fn to_be_bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }

    /// The reverse of [`to_be_bytes`](Self::to_be_bytes).
    ///
    /// ```
    /// assert_eq!(rimeid::Id::from_be_bytes([0, 0, 0, 0, 0, 0, 1, 2]).get(), 258);
    /// ```
    #[inline]
    pub const fn from_be_bytes(bytes: [u8; 8]) -> Self {
        Self(u64::from_be_bytes(bytes))
    }
}

impl From<u64> for Id {
    #[inline]
    fn from(value: u64) -> Self {
        Self(value)
    }
}

impl From<Id> for u64 {
    #[inline]
    fn from(id: Id) -> Self {
        id.0
    }
}

impl TryFrom<i64> for Id {
    type Error = ValueError;

    #[inline]
    fn try_from(value: i64) -> Result<Self, ValueError> {
        u64::try_from(value).map(Self).map_err(|_| ValueError::new(Invalid::Negative { value }))
    }
}

impl TryFrom<Id> for i64 {
    type Error = ValueError;

    #[inline]
    fn try_from(id: Id) -> Result<Self, ValueError> {
        Self::try_from(id.0).map_err(|_| ValueError::new(Invalid::AboveI64))
    }
}
