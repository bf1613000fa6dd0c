//! `--format`: an ID to text and back.

use std::io::Write;

use jiff::tz::TimeZone;
use rimeid::{Dated, Id, Layout, ValueError};

use crate::{Out, Result};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Decimal,
    /// 13 characters, Crockford's
    Base32,
    /// 11 characters
    Base62,
    /// 16 characters
    Hex,
    /// yyyyMMddHHmmssSSS at the offset of --tz, then the other bits
    Dated,
}

pub struct Codec {
    pub format: Format,
    dated: Dated,
}

impl Codec {
    pub fn new(format: Format, layout: Layout, zone: &TimeZone) -> Result<Self> {
        let offset = zone.to_fixed_offset();
        if format == Format::Dated && offset.is_err() {
            return Err("--format dated needs an offset for --tz, such as +08:00, since a zone's clocks can go back".into());
        }
        Ok(Self { format, dated: Dated::new(layout, offset.unwrap_or(jiff::tz::Offset::UTC)) })
    }

    pub fn write(&self, id: Id, out: &mut Out) -> Result {
        match self.format {
            Format::Decimal => write!(out, "{id}")?,
            Format::Base32 => out.write_all(id.to_base32().as_bytes())?,
            Format::Base62 => out.write_all(id.to_base62().as_bytes())?,
            Format::Hex => out.write_all(id.to_hex().as_bytes())?,
            Format::Dated => out.write_all(self.dated.format(id)?.as_bytes())?,
        }
        Ok(())
    }

    pub fn read(&self, text: &str) -> std::result::Result<Id, ValueError> {
        match self.format {
            Format::Decimal => text.parse(),
            Format::Base32 => Id::from_base32(text),
            Format::Base62 => Id::from_base62(text),
            Format::Hex => Id::from_hex(text),
            Format::Dated => self.dated.parse(text),
        }
    }
}
