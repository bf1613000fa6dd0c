//! An ID is a string where people or JavaScript read it, and a `u64` elsewhere.

mod config;
mod status;
pub(super) mod text;
pub(crate) mod with;

use core::fmt;

use serde::{
    Deserializer, Serializer,
    de::{self, MapAccess, Visitor},
};

use crate::value::id::Id;

const EXPECTED: &str = "an ID, as a string of decimal digits or an integer";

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

impl<'de> Visitor<'de> for IdVisitor {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(EXPECTED)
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

    fn visit_map<A: MapAccess<'de>>(self, element: A) -> Result<u64, A::Error> {
        text::from_xml_element(element, EXPECTED).map(Id::get)
    }
}
