//! Decoded IDs as a table or as JSON.

use std::io::Write;

use jiff::tz::TimeZone;
use rimeid::Id;

use crate::{
    args::InputArgs,
    input::{Decoder, Origin, Service, Sink},
    json::Decoded,
    layout::title,
    output::{Out, Result},
    time,
};

pub struct Json<'a> {
    pub args: &'a InputArgs,
    pub out: &'a mut Out,
}

impl Sink for Json<'_> {
    #[inline]
    fn take(&mut self, from: Origin, id: Option<(Id, &Decoder)>) -> Result {
        let Some((id, decoder)) = id else { return Ok(()) };
        let line = self.args.find.then_some(from.place.1);
        Ok(Decoded::new(id, decoder, &self.args.text.zone.tz).write_quickly(line, self.out)?)
    }

    fn pause(&mut self) -> Result {
        Ok(self.out.flush()?)
    }
}

/// A table has a new heading wherever the layout changes.
pub struct Table<'a> {
    args: &'a InputArgs,
    out: &'a mut Out,
    /// The `service` of the decoder under the latest heading.
    heading: Option<Option<Service>>,
    widths: Vec<usize>,
}

impl<'a> Table<'a> {
    pub fn new(args: &'a InputArgs, out: &'a mut Out) -> Self {
        Self { args, out, heading: None, widths: Vec::new() }
    }

    #[cold]
    fn write_heading(&mut self, decoder: &Decoder) -> Result {
        let layout = &decoder.layout;
        let greatest = Id::new(u64::MAX >> (64 - layout.bits()));
        let digits = |number: u64| number.to_string().len();
        let mut columns = Vec::from_iter(self.args.find.then_some(("line", 8)));
        columns.extend([
            ("id", digits(greatest.get())),
            ("unix_ms", 13),
            ("time", time::show_always(0, self.zone()).len()),
        ]);
        columns.extend(decoder.fields(greatest).map(|(name, most)| (name, most.map_or(1, digits))));
        columns.push(("seq", digits(layout.max_seq())));
        self.widths = columns.iter().map(|(name, width)| name.len().max(*width)).collect();

        if self.heading.replace(decoder.service).is_some() {
            writeln!(self.out)?;
        }
        writeln!(self.out, "layout: {}", title(layout))?;
        for (at, (name, _)) in columns.into_iter().enumerate() {
            self.write_cell(at, name)?;
        }
        Ok(writeln!(self.out)?)
    }

    #[inline]
    fn write_cell(&mut self, at: usize, cell: &str) -> Result {
        let spaces = self.widths[at].saturating_sub(cell.len()) + if at == 0 { 0 } else { 2 };
        self.out.write_all(&[b' '; 40][..spaces])?;
        Ok(self.out.write_all(cell.as_bytes())?)
    }

    fn zone(&self) -> &'a TimeZone {
        &self.args.text.zone.tz
    }
}

impl Sink for Table<'_> {
    fn take(&mut self, from: Origin, id: Option<(Id, &Decoder)>) -> Result {
        let Some((id, decoder)) = id else { return Ok(()) };
        if self.heading != Some(decoder.service) {
            self.write_heading(decoder)?;
        }
        let (unix_ms, seq) = decoder.parts(id).map(|parts| (parts.unix_ms(), parts.seq())).unzip();
        let time = unix_ms.map(|unix_ms| time::show_always(unix_ms, self.zone()));
        let has_line = self.args.find;
        let mut digits = itoa::Buffer::new();
        let mut at = 0;
        let mut write = |cell: Option<&str>| {
            at += 1;
            self.write_cell(at - 1, cell.unwrap_or("-"))
        };
        if has_line {
            write(Some(digits.format(from.place.1)))?;
        }
        write(Some(digits.format(id.get())))?;
        write(unix_ms.map(|unix_ms| digits.format(unix_ms)))?;
        write(time.as_deref())?;
        for number in decoder.fields(id).map(|(_, value)| value).chain([seq]) {
            write(number.map(|number| digits.format(number)))?;
        }
        Ok(self.out.write_all(b"\n")?)
    }

    fn pause(&mut self) -> Result {
        Ok(self.out.flush()?)
    }

    fn finish(&mut self, plain: &Decoder) -> Result {
        if self.heading.is_none() { self.write_heading(plain) } else { Ok(()) }
    }
}
