//! JSON output.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use rimeid::Id;
use serde::{Serialize, Serializer};

use crate::{
    input::{Decoder, Service},
    output::{Out, Result},
    time,
};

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

/// An ID, taken apart. For a number that holds no time, such as a counter's, every part is null.
#[derive(Serialize)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema))]
pub struct Decoded<'a> {
    /// The preset that a link or a mention was read under, if plain numbers have another layout.
    #[serde(skip_serializing_if = "Option::is_none")]
    layout: Option<&'static str>,
    #[serde(serialize_with = "decimal")]
    id: Id,
    #[cfg_attr(feature = "serve", schema(required))]
    unix_ms: Option<u64>,
    /// In RFC 3339 form. It is also null after the year 9999.
    #[cfg_attr(feature = "serve", schema(value_type = Option<String>, required))]
    time: Option<time::Shown>,
    #[cfg_attr(feature = "serve", schema(required))]
    seq: Option<u64>,
    /// The layout's node and tag fields.
    #[serde(serialize_with = "fields")]
    #[cfg_attr(feature = "serve", schema(value_type = std::collections::HashMap<String, Option<u64>>))]
    fields: (Id, &'a Decoder),
}

impl<'a> Decoded<'a> {
    #[inline]
    pub fn new(id: Id, decoder: &'a Decoder, zone: &TimeZone) -> Self {
        let (unix_ms, seq) = decoder.parts(id).map(|parts| (parts.unix_ms(), parts.seq())).unzip();
        let time = unix_ms.and_then(|unix_ms| time::show(unix_ms, zone));
        Self {
            layout: decoder.service.map(Service::name),
            id,
            unix_ms,
            time,
            seq,
            fields: (id, decoder),
        }
    }

    /// The same, with the name of its layout.
    pub fn under(self, layout: &'static str) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// Writes what `Serialize` does, as one line, after the number of the ID's line if there is one.
    ///
    /// This is `inspect`'s inner loop, where serde_json's search for characters to escape costs a
    /// quarter of the time. There are none: a field's name is letters, digits and `_`.
    pub fn write_quickly(&self, line: Option<u64>, out: &mut Out) -> io::Result<()> {
        #[inline]
        fn number(out: &mut Out, before: &str, number: Option<u64>) -> io::Result<()> {
            out.write_all(before.as_bytes())?;
            match number {
                Some(number) => out.write_all(itoa::Buffer::new().format(number).as_bytes()),
                None => out.write_all(b"null"),
            }
        }

        match line {
            Some(_) => number(out, r#"{"line":"#, line).and_then(|()| out.write_all(b","))?,
            None => out.write_all(b"{")?,
        }
        if let Some(layout) = self.layout {
            write!(out, r#""layout":"{layout}","#)?;
        }
        number(out, r#""id":""#, Some(self.id.get()))?;
        number(out, r#"","unix_ms":"#, self.unix_ms)?;
        match &self.time {
            Some(time) => write!(out, r#","time":"{time}""#)?,
            None => out.write_all(br#","time":null"#)?,
        }
        number(out, r#","seq":"#, self.seq)?;
        out.write_all(br#","fields":{"#)?;
        for (at, (name, value)) in self.fields.1.fields(self.id).enumerate() {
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

fn fields<S: Serializer>(
    (id, decoder): &(Id, &Decoder),
    to: S,
) -> std::result::Result<S::Ok, S::Error> {
    to.collect_map(decoder.fields(*id))
}

impl Serialize for time::Shown {
    fn serialize<S: Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}
