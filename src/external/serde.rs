//! An ID is a string where people or JavaScript read it, and a `u64` elsewhere.

use core::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, Visitor},
};

use crate::{id::Id, layout::Layout};

#[doc(hidden)]
#[macro_export]
macro_rules! __with_serde {
    ($name:ident) => {
        const _: () = {
            use ::core::result::Result;
            use $crate::__private::{deserialize, serde, serialize};

            impl serde::Serialize for $name {
                fn serialize<S: serde::Serializer>(
                    &self,
                    serializer: S,
                ) -> Result<S::Ok, S::Error> {
                    serialize(self.get(), serializer)
                }
            }

            impl<'de> serde::Deserialize<'de> for $name {
                fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                    deserialize(from).map(Self::new)
                }
            }
        };
    };
}

__with_serde!(Id);

#[doc(hidden)]
pub fn serialize<S: Serializer>(id: u64, serializer: S) -> Result<S::Ok, S::Error> {
    if serializer.is_human_readable() {
        serializer.collect_str(&id)
    } else {
        serializer.serialize_u64(id)
    }
}

#[doc(hidden)]
pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    // Inside flattened and untagged types every format claims to be human-readable, so both ways
    // of asking accept both forms.
    if from.is_human_readable() {
        from.deserialize_any(IdVisitor)
    } else {
        from.deserialize_u64(IdVisitor)
    }
}

struct IdVisitor;

impl Visitor<'_> for IdVisitor {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an ID, as a string of decimal digits or an integer")
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<u64, E> {
        Ok(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<u64, E> {
        Id::try_from(value).map(Id::get).map_err(E::custom)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<u64, E> {
        Err(E::custom(format_args!(
            "{value:e} is a float, which may have lost digits of the ID; send it as a string"
        )))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<u64, E> {
        text.parse().map(Id::get).map_err(E::custom)
    }
}

/// Writes an ID as a plain number in every format: `#[serde(with = "rimeid::as_number")]`.
///
/// JavaScript rounds numbers above 2^53, so use this for readers that keep all 64 bits, or with
/// [`Layout::JS`]. It reads strings too, and works for the types of
/// [`define_id!`](crate::define_id).
///
/// ```
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Row {
///     id: rimeid::Id,
///     #[serde(with = "rimeid::as_number")]
///     owner: rimeid::Id,
///     #[serde(with = "rimeid::as_number::option")]
///     parent: Option<rimeid::Id>,
/// }
///
/// let row: Row = serde_json::from_str(r#"{"id": 1, "owner": "2", "parent": 3}"#)?;
/// assert_eq!(serde_json::to_string(&row)?, r#"{"id":"1","owner":2,"parent":3}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[allow(clippy::missing_errors_doc, reason = "only serde calls these")]
pub mod as_number {
    use super::{Deserialize, Deserializer, Id, Serializer};

    /// Writes the number.
    pub fn serialize<T: Copy + Into<Id>, S: Serializer>(id: &T, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u64((*id).into().get())
    }

    /// Reads a number or a string.
    pub fn deserialize<'de, T: From<Id>, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        Id::deserialize(from).map(T::from)
    }

    /// The same for an `Option`.
    pub mod option {
        use super::super::{Deserialize, Deserializer, Id, Serialize, Serializer};

        /// Writes the number, or none.
        pub fn serialize<T: Copy + Into<Id>, S: Serializer>(
            id: &Option<T>,
            to: S,
        ) -> Result<S::Ok, S::Error> {
            id.map(|id| id.into().get()).serialize(to)
        }

        /// Reads a number, a string or none.
        pub fn deserialize<'de, T: From<Id>, D: Deserializer<'de>>(
            from: D,
        ) -> Result<Option<T>, D::Error> {
            Ok(Option::<Id>::deserialize(from)?.map(T::from))
        }
    }
}

/// A layout is its text form, in every format.
impl Serialize for Layout {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Layout {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_str(LayoutVisitor)
    }
}

struct LayoutVisitor;

impl Visitor<'_> for LayoutVisitor {
    type Value = Layout;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "a layout, such as \"twitter\" or \"time:41,node:10,seq:12,epoch=1577836800000\"",
        )
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Layout, E> {
        text.parse().map_err(E::custom)
    }
}
