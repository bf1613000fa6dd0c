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
        Self { id, unix_ms, time: time::show(unix_ms, zone), seq: parts.seq(), fields: parts }
    }

    /// Writes what `Serialize` does, as one line, after the number of the ID's line if there is one.
    ///
    /// This is `inspect`'s inner loop, where serde_json's search for characters to escape costs a
    /// quarter of the time. There are none: a field's name is letters, digits and `_`.
    pub fn write_quickly(&self, line: Option<u64>, out: &mut Out) -> io::Result<()> {
        fn number(out: &mut Out, before: &str, number: u64) -> io::Result<()> {
            out.write_all(before.as_bytes())?;
            out.write_all(itoa::Buffer::new().format(number).as_bytes())
        }

        line.map_or(Ok(()), |line| number(out, r#"{"line":"#, line))?;
        number(out, if line.is_some() { r#","id":""# } else { r#"{"id":""# }, self.id.get())?;
        number(out, r#"","unix_ms":"#, self.unix_ms)?;
        match &self.time {
            Some(time) => write!(out, r#","time":"{time}""#)?,
            None => out.write_all(br#","time":null"#)?,
        }
        number(out, r#","seq":"#, self.seq)?;
        out.write_all(br#","fields":{"#)?;
        for (at, (name, value)) in self.fields.fields().enumerate() {
            out.write_all(if at == 0 { b"\"" } else { b",\"" })?;
            out.write_all(name.as_bytes())?;
            number(out, "\":", value)?;
        }
        out.write_all(b"}}\n")
    }
}

/// `Id`'s own `Serialize` needs the feature `serde`, which the command does not turn on.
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
