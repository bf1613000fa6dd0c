//! JSON output.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use rimeid::{Id, Parts};
use serde::{Serialize, Serializer};

use crate::{Out, Result, time};

pub fn write_line(out: &mut Out, value: &impl Serialize) -> Result {
    // As a plain I/O error, so that a closed pipe is known for one.
    serde_json::to_writer(&mut *out, value).map_err(io::Error::from)?;
    Ok(out.write_all(b"\n")?)
}

/// An object whose members keep their order.
pub struct InOrder<T, const N: usize>(pub [(&'static str, T); N]);

impl<T: Serialize, const N: usize> Serialize for InOrder<T, N> {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// An ID, taken apart.
#[derive(Serialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema))]
pub struct Decoded<'a> {
    /// For `--find`, the line on which the ID stood.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "serve", schema(ignore))]
    line: Option<u64>,
    #[serde(serialize_with = "decimal")]
    id: Id,
    unix_ms: u64,
    /// In RFC 3339 form, or null after the year 9999.
    #[cfg_attr(feature = "serve", schema(value_type = Option<String>, required))]
    time: Option<time::Shown>,
    seq: u64,
    /// The layout's node and tag fields.
    #[serde(serialize_with = "fields")]
    #[cfg_attr(feature = "serve", schema(value_type = std::collections::HashMap<String, u64>))]
    fields: &'a Parts,
}

impl<'a> Decoded<'a> {
    pub fn new(id: Id, parts: &'a Parts, zone: &TimeZone) -> Self {
        let unix_ms = parts.unix_ms();
        Self {
            line: None,
            id,
            unix_ms,
            time: time::show(unix_ms, zone),
            seq: parts.seq(),
            fields: parts,
        }
    }

    pub fn on_line(self, line: Option<u64>) -> Self {
        Self { line, ..self }
    }
}

/// This is what an `Id` writes by itself, but quicker.
fn decimal<S: Serializer>(id: &Id, to: S) -> std::result::Result<S::Ok, S::Error> {
    to.serialize_str(itoa::Buffer::new().format(id.get()))
}

fn fields<S: Serializer>(parts: &Parts, to: S) -> std::result::Result<S::Ok, S::Error> {
    to.collect_map(parts.fields())
}

impl Serialize for time::Shown {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}
