use core::fmt;

use super::kind::ErrorKind;
use crate::value::{date::DateIn1970, name::Name};

/// A layout, a text or a number that is not valid. It needs neither `std` nor an allocator.
///
/// ```
/// use rimeid::{ErrorKind, Layout};
///
/// let error = Layout::DEFAULT.compose(1_700_000_000_000, 1024, 0).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::OutOfRange);
/// assert_eq!(error.to_string(), "node 1024 does not fit in 10 bits (at most 1023)");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueError(Invalid);

/// The cause of a [`ValueError`], with the values for its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Invalid {
    Layout {
        rule: &'static str,
    },
    LayoutPart {
        part: Name,
        rule: &'static str,
    },
    LayoutWidth {
        bits: u32,
    },
    LayoutLength {
        len: usize,
        max: usize,
    },
    EpochInSeconds {
        epoch: u64,
    },
    Field {
        name: Name,
        rule: &'static str,
    },
    ForeignTags {
        bit: u32,
    },
    Tagged,
    TooWide {
        name: Name,
        value: u64,
        bits: u32,
    },
    StrayBits {
        id: u64,
        bits: u32,
    },
    BeforeEpoch {
        unix_ms: i128,
        epoch_ms: u64,
    },
    PastEnd {
        unix_ms: u64,
        end_ms: u64,
    },
    Negative {
        value: i64,
    },
    /// It does not hold the ID, which may be an opaque one.
    AboveI64,
    Length {
        form: &'static str,
        len: usize,
        min: u8,
        max: u8,
    },
    Character {
        form: &'static str,
        found: char,
        at: usize,
    },
    Overflow {
        form: &'static str,
        at: usize,
    },
    Prefix {
        expected: &'static str,
        found: Name,
    },
    /// The text of an option, such as a duration.
    Option {
        expected: &'static str,
    },
    #[cfg(feature = "jiff")]
    Date {
        rule: &'static str,
        at: usize,
    },
}

impl ValueError {
    #[cold]
    pub(crate) const fn new(invalid: Invalid) -> Self {
        Self(invalid)
    }

    /// The same error, for digits that come after a prefix of this many bytes.
    #[cold]
    pub(crate) fn after(mut self, prefix_len: usize) -> Self {
        match &mut self.0 {
            Invalid::Character { at, .. } | Invalid::Overflow { at, .. } => *at += prefix_len,
            Invalid::Length { len, min, max, .. } => {
                let more = u8::try_from(prefix_len).unwrap_or(0);
                *len += prefix_len;
                *min += more;
                *max += more;
            }
            _ => {}
        }
        self
    }

    /// The kind of error.
    pub const fn kind(&self) -> ErrorKind {
        match self.0 {
            Invalid::Layout { .. }
            | Invalid::LayoutPart { .. }
            | Invalid::LayoutWidth { .. }
            | Invalid::EpochInSeconds { .. }
            | Invalid::LayoutLength { .. } => ErrorKind::InvalidLayout,
            Invalid::Field { .. } | Invalid::ForeignTags { .. } | Invalid::Tagged => {
                ErrorKind::InvalidField
            }
            Invalid::Length { .. } | Invalid::Character { .. } | Invalid::Prefix { .. } => {
                ErrorKind::InvalidText
            }
            Invalid::Option { .. } => ErrorKind::InvalidConfig,
            #[cfg(feature = "jiff")]
            Invalid::Date { .. } => ErrorKind::InvalidText,
            Invalid::TooWide { .. }
            | Invalid::StrayBits { .. }
            | Invalid::BeforeEpoch { .. }
            | Invalid::PastEnd { .. }
            | Invalid::Negative { .. }
            | Invalid::AboveI64
            | Invalid::Overflow { .. } => ErrorKind::OutOfRange,
        }
    }

    /// Where the text of an ID went wrong, counted from 0. Messages count from 1.
    ///
    /// ```
    /// assert_eq!("12x4".parse::<rimeid::Id>().unwrap_err().position(), Some(2));
    /// ```
    pub const fn position(&self) -> Option<usize> {
        match self.0 {
            Invalid::Character { at, .. } | Invalid::Overflow { at, .. } => Some(at),
            #[cfg(feature = "jiff")]
            Invalid::Date { at, .. } => Some(at),
            Invalid::Length { len, max, .. } if len > max as usize => Some(max as usize),
            Invalid::Length { len, .. } => Some(len),
            Invalid::Prefix { .. } => Some(0),
            _ => None,
        }
    }

    /// What `layout!` tells the compiler, which cannot format values.
    #[doc(hidden)]
    pub const fn __rule(&self) -> &'static str {
        match self.0 {
            Invalid::Layout { rule } | Invalid::LayoutPart { rule, .. } => rule,
            Invalid::LayoutWidth { .. } => "the widths add up to more than 64 bits",
            _ => "the layout's text is too long",
        }
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Invalid::Layout { rule } => write!(f, "bad layout: {rule}"),
            Invalid::LayoutPart { part, rule } => write!(f, "bad layout at {part:?}: {rule}"),
            Invalid::LayoutWidth { bits } => {
                write!(f, "bad layout: the widths add up to {bits} bits (at most 64)")
            }
            Invalid::LayoutLength { len, max } => {
                write!(f, "bad layout: the text is {len} bytes long (at most {max})")
            }
            Invalid::EpochInSeconds { epoch } => write!(
                f,
                "the epoch {epoch} is in seconds, and a layout counts milliseconds; write {epoch}000, \
                 or, if you already have IDs on this epoch, write it as {}",
                DateIn1970(epoch)
            ),
            Invalid::Tagged => f.write_str(
                "the ID's tag bits are not 0, so it has tags already or comes from another layout",
            ),
            Invalid::Field { name, rule } => write!(f, "field {name:?} {rule}"),
            Invalid::ForeignTags { bit } => {
                write!(
                    f,
                    "the tags were made for another layout; bit {bit} is not a tag in this one"
                )
            }
            Invalid::TooWide { name, value, bits } => {
                write!(f, "{name} {value} does not fit in {bits} bits (at most {})", max_of(bits))
            }
            Invalid::StrayBits { id, bits } => {
                write!(
                    f,
                    "ID {id} has bits outside its {bits}-bit layout (at most {})",
                    max_of(bits)
                )
            }
            Invalid::BeforeEpoch { unix_ms, epoch_ms } => {
                write!(f, "Unix ms {unix_ms} is before the layout's epoch, {epoch_ms}")
            }
            Invalid::PastEnd { unix_ms, end_ms } => {
                write!(f, "Unix ms {unix_ms} is past the end date (at most {})", end_ms - 1)
            }
            Invalid::Negative { value } => write!(f, "{value} is not an ID (at least 0)"),
            Invalid::AboveI64 => {
                write!(f, "the ID does not fit in a signed 64-bit integer (at most {})", i64::MAX)
            }
            Invalid::Length { form, len, min, max } if min == max => {
                write!(f, "a {form} ID has {max} characters, but this ends at position {len}")
            }
            Invalid::Length { form, len, min, max } => {
                write!(
                    f,
                    "a {form} ID has {min} to {max} characters, but this ends at position {len}"
                )
            }
            Invalid::Character { form, found, at } => {
                write!(f, "{found:?} at position {} is not a {form} digit", at + 1)
            }
            Invalid::Overflow { form, at } => {
                write!(f, "the {form} ID overflows its bits at position {}", at + 1)
            }
            Invalid::Prefix { expected, found } if found.as_bytes().is_empty() => {
                write!(f, "expected an ID with the prefix {expected:?}, but this has none")
            }
            Invalid::Prefix { expected, found } => {
                write!(f, "expected an ID with the prefix {expected:?}, but this has {found:?}")
            }
            Invalid::Option { expected } => write!(f, "expected {expected}"),
            #[cfg(feature = "jiff")]
            Invalid::Date { rule, at } => write!(f, "bad dated ID at position {}: {rule}", at + 1),
        }
    }
}

impl core::error::Error for ValueError {}

fn max_of(bits: u32) -> u128 {
    (1 << bits) - 1
}
