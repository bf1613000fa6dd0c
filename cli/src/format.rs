//! `--format`: an ID to text and back.

use std::io::Write;

use jiff::tz::TimeZone;
use rimeid::{Dated, Id, Layout, ValueError};

use crate::output::{Out, Result};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[cfg_attr(feature = "serve", derive(utoipa::ToSchema), schema(rename_all = "lowercase"))]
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
    /// Only the format `Dated` has it. The box keeps the futures of the service's requests small.
    dated: Option<Box<Dated>>,
}

impl Codec {
    pub fn new(format: Format, layout: Layout, zone: &TimeZone) -> Result<Self> {
        let dated = match (format, zone.to_fixed_offset()) {
            (Format::Dated, Ok(offset)) => Some(Box::new(Dated::new(layout, offset))),
            (Format::Dated, Err(_)) => return Err("--format dated needs an offset for --tz, such as +08:00, since a zone's clocks can go back".into()),
            _ => None,
        };
        Ok(Self { format, dated })
    }

    fn dated(&self) -> &Dated {
        self.dated.as_ref().expect("`new` has set it for this format")
    }

    pub fn write(&self, id: Id, out: &mut Out) -> Result {
        Ok(self.with_text(id, |text| out.write_all(text.as_bytes()))??)
    }

    /// Lends the ID's text to `take`.
    pub fn with_text<T>(
        &self,
        id: Id,
        take: impl FnOnce(&str) -> T,
    ) -> std::result::Result<T, ValueError> {
        Ok(match self.format {
            Format::Decimal => take(itoa::Buffer::new().format(id.get())),
            Format::Base32 => take(&id.to_base32()),
            Format::Base62 => take(&id.to_base62()),
            Format::Hex => take(&id.to_hex()),
            Format::Dated => take(&self.dated().format(id)?),
        })
    }

    pub fn read(&self, text: &str) -> std::result::Result<Id, ValueError> {
        match self.format {
            Format::Decimal => text.parse(),
            Format::Base32 => Id::from_base32(text),
            Format::Base62 => Id::from_base62(text),
            Format::Hex => Id::from_hex(text),
            Format::Dated => self.dated().parse(text),
        }
    }
}
