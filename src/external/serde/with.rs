//! Modules for `#[serde(with = "..")]`.
#![allow(clippy::missing_errors_doc, reason = "only serde calls these")]

/// Writes an ID as its text in every format: `#[serde(with = "rimeid::as_string")]`.
///
/// Use it for MessagePack or CBOR that is shared with programs which write IDs as strings.
///
/// ```
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Row {
///     #[serde(with = "rimeid::as_string")]
///     id: rimeid::Id,
///     #[serde(with = "rimeid::as_string::option")]
///     parent: Option<rimeid::Id>,
/// }
///
/// let row: Row = serde_json::from_str(r#"{"id": "1", "parent": "2"}"#)?;
/// assert_eq!(serde_json::to_string(&row)?, r#"{"id":"1","parent":"2"}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
pub mod as_string {
    use core::{fmt::Display, str::FromStr};

    use serde::{Deserializer, Serializer};

    use super::super::text::deserialize_text;
    use crate::value::{error::ValueError, id::Id};

    /// Writes the string.
    pub fn serialize<T: Display + Into<Id>, S: Serializer>(
        id: &T,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_str(id)
    }

    /// Reads the string.
    pub fn deserialize<'de, T: FromStr<Err = ValueError> + From<Id>, D: Deserializer<'de>>(
        from: D,
    ) -> Result<T, D::Error> {
        deserialize_text(from, "an ID, as a string")
    }

    /// The same for an `Option`.
    pub mod option {
        use serde::{Deserialize, Serialize};

        use super::{Deserializer, Display, FromStr, Id, Serializer, ValueError};

        struct AsString<T>(T);

        impl<T: Display + Into<Id>> Serialize for AsString<&T> {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                super::serialize(self.0, to)
            }
        }

        impl<'de, T: FromStr<Err = ValueError> + From<Id>> Deserialize<'de> for AsString<T> {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                super::deserialize(from).map(Self)
            }
        }

        /// Writes the string, or none.
        pub fn serialize<T: Display + Into<Id>, S: Serializer>(
            id: &Option<T>,
            to: S,
        ) -> Result<S::Ok, S::Error> {
            id.as_ref().map(AsString).serialize(to)
        }

        /// Reads a string, or none.
        pub fn deserialize<'de, T: FromStr<Err = ValueError> + From<Id>, D: Deserializer<'de>>(
            from: D,
        ) -> Result<Option<T>, D::Error> {
            Ok(Option::deserialize(from)?.map(|AsString(id)| id))
        }
    }
}

/// Writes an ID as a plain number in every format: `#[serde(with = "rimeid::as_number")]`.
///
/// JavaScript rounds numbers above 2^53, so use this for readers that keep all 64 bits, or with
/// [`Layout::JS`](crate::Layout::JS). It reads strings too, and works for the types of
/// [`define_id!`](crate::define_id), except opaque ones.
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
///
/// On an opaque ID it does not compile:
///
/// ```compile_fail,E0277
/// # use std::sync::LazyLock;
/// static KEY: LazyLock<rimeid::OpaqueKey> = LazyLock::new(|| rimeid::OpaqueKey::new([7; 16]));
/// rimeid::define_id!(OrderId, prefix = "ord", opaque = KEY);
///
/// #[derive(serde::Serialize)]
/// struct Row {
///     #[serde(with = "rimeid::as_number")]
///     id: OrderId,
/// }
/// ```
pub mod as_number {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::value::{id::Id, typed::form::NotOpaque};

    /// Writes the number.
    pub fn serialize<T: NotOpaque + Copy + Into<Id>, S: Serializer>(
        id: &T,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.serialize_u64((*id).into().get())
    }

    /// Reads a number or a string.
    pub fn deserialize<'de, T: NotOpaque + From<Id>, D: Deserializer<'de>>(
        from: D,
    ) -> Result<T, D::Error> {
        Id::deserialize(from).map(T::from)
    }

    /// The same for an `Option`.
    pub mod option {
        use serde::Serialize;

        use super::{Deserialize, Deserializer, Id, NotOpaque, Serializer};

        /// Writes the number, or none.
        pub fn serialize<T: NotOpaque + Copy + Into<Id>, S: Serializer>(
            id: &Option<T>,
            to: S,
        ) -> Result<S::Ok, S::Error> {
            id.map(|id| id.into().get()).serialize(to)
        }

        /// Reads a number, a string or none.
        pub fn deserialize<'de, T: NotOpaque + From<Id>, D: Deserializer<'de>>(
            from: D,
        ) -> Result<Option<T>, D::Error> {
            Ok(Option::<Id>::deserialize(from)?.map(T::from))
        }
    }
}
