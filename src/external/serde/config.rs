//! A `Config` is a map from settings to strings, numbers or booleans.
#![cfg(feature = "std")]

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, MapAccess, Unexpected, Visitor},
};

use crate::setup::config::Config;

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        // Asking for a map would have a format repeat a string in its place, which may be a URL.
        from.deserialize_any(Settings)
    }
}

struct Settings;

impl<'de> Visitor<'de> for Settings {
    type Value = Config;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of rimeid's settings")
    }

    fn visit_str<E: de::Error>(self, _: &str) -> Result<Config, E> {
        Err(E::invalid_type(Unexpected::Other("a string"), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Config, A::Error> {
        let mut config = Config::default();
        while let Some(name) = map.next_key::<String>()? {
            map.next_value_seed(Value { config: &mut config, name: &name })?;
        }
        config.node().map(|_| config).map_err(de::Error::custom)
    }
}

/// Reads one setting's value into the `Config`, so that a format can say where a bad one stands.
struct Value<'a> {
    config: &'a mut Config,
    name: &'a str,
}

impl<'de> DeserializeSeed<'de> for Value<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

macro_rules! visit_as_text {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<(), E> {
            self.visit_str(&value.to_string())
        }
    )*};
}

impl Visitor<'_> for Value<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a string, a number or a boolean for the setting {}", self.name.escape_debug())
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        if self.config.get(self.name).is_some() {
            return Err(E::custom(format_args!("the setting {} is given twice", self.name)));
        }
        self.config.set(self.name, value).map(drop).map_err(E::custom)
    }

    visit_as_text!(visit_bool: bool, visit_u64: u64, visit_i64: i64, visit_f64: f64);

    /// A null leaves the setting unset.
    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Config::check_name(self.name).map_err(E::custom)
    }
}
