//! Values that are their text: layouts, rollback policies, and IDs with a public form.

use core::{fmt, marker::PhantomData, str::FromStr};

use serde::{
    Deserializer, Serialize, Serializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, Visitor},
};

use crate::value::{error::ValueError, layout::Layout, text::Text};

/// Reads a `T` from a string.
struct FromText<T> {
    expected: &'static str,
    value: PhantomData<T>,
}

impl<T> FromText<T> {
    const fn new(expected: &'static str) -> Self {
        Self { expected, value: PhantomData }
    }
}

impl<T: FromStr<Err = ValueError>> Visitor<'_> for FromText<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expected)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

impl<'de, T: FromStr<Err = ValueError>> DeserializeSeed<'de> for FromText<T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<T, D::Error> {
        from.deserialize_str(self)
    }
}

/// Asked for any value, quick-xml gives an element as a map: its attributes under `@NAME`, and its
/// content under `$text`.
pub(super) fn from_xml_element<'de, T: FromStr<Err = ValueError>, A: MapAccess<'de>>(
    mut element: A,
    expected: &'static str,
) -> Result<T, A::Error> {
    enum Key {
        Attribute,
        Content,
        Other,
    }

    impl FromStr for Key {
        type Err = ValueError;

        fn from_str(key: &str) -> Result<Self, ValueError> {
            Ok(match key {
                "$text" => Self::Content,
                _ if key.starts_with('@') => Self::Attribute,
                _ => Self::Other,
            })
        }
    }

    let mut value = None;
    let not_text = || de::Error::invalid_type(de::Unexpected::Map, &expected);
    while let Some(key) = element.next_key_seed(FromText::new(expected))? {
        match key {
            Key::Attribute => element.next_value().map(|IgnoredAny| ())?,
            Key::Content if value.is_none() => {
                value = Some(element.next_value_seed(FromText::new(expected))?);
            }
            _ => return Err(not_text()),
        }
    }
    value.ok_or_else(not_text)
}

#[doc(hidden)]
pub fn deserialize_text<'de, T: FromStr<Err = ValueError>, D: Deserializer<'de>>(
    from: D,
    expected: &'static str,
) -> Result<T, D::Error> {
    from.deserialize_str(FromText::new(expected))
}

/// Makes a type its text, in every format.
#[doc(hidden)]
#[macro_export]
macro_rules! __with_serde_as_text {
    ($name:ty, $expected:expr) => {
        const _: () = {
            use ::core::result::Result;
            use $crate::__private::{deserialize_text, serde};

            impl serde::Serialize for $name {
                fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                    to.collect_str(self)
                }
            }

            impl<'de> serde::Deserialize<'de> for $name {
                fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                    deserialize_text(from, $expected)
                }
            }
        };
    };
}

__with_serde_as_text!(
    Layout,
    "a layout, such as \"twitter\" or \"time:41,node:10,seq:12,epoch=1577836800000\""
);
#[cfg(any(feature = "std", target_has_atomic = "64"))]
__with_serde_as_text!(crate::Rollback, "a rollback policy, such as \"extend:10s\"");

impl<const N: usize> Serialize for Text<N> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self)
    }
}
