//! Decoded IDs as a table, as JSON or as CSV.

use std::{borrow::Cow, io::Write};

use csv::{ByteRecord, WriterBuilder};
use rimeid::{Id, Layout, Parts, Role};

use crate::{
    Out, Result,
    args::Inspect,
    input::{Header, Origin, Sink, cell::is_formula},
    json::Decoded,
    layout::title,
    time,
};

pub struct Output<'a> {
    args: &'a Inspect,
    to: To<'a>,
    /// The decoded cells of the present row. It is kept to save allocations.
    cells: ByteRecord,
    /// The width of each of those cells in a table.
    widths: Vec<usize>,
}

enum To<'a> {
    Plain(&'a mut Out),
    /// `own` is the number of cells that a row brings along.
    Csv {
        out: Box<csv::Writer<&'a mut Out>>,
        own: usize,
    },
    /// Only while it changes from the one to the other.
    Nothing,
}

impl<'a> Output<'a> {
    pub fn new(args: &'a Inspect, out: &'a mut Out) -> Self {
        Self { args, to: To::Plain(out), cells: ByteRecord::new(), widths: Vec::new() }
    }

    fn start_csv(&mut self, header: Option<&Header>, names: &[&str]) -> Result {
        let own =
            header.map_or_else(|| ByteRecord::from(vec!["id"]), |header| header.cells.clone());
        if let To::Plain(out) = std::mem::replace(&mut self.to, To::Nothing) {
            let delimiter = header.and_then(|header| header.delimiter).unwrap_or(b',');
            let out =
                Box::new(WriterBuilder::new().delimiter(delimiter).flexible(true).from_writer(out));
            self.to = To::Csv { out, own: own.len() };
        }
        // The prefix keeps the new names apart from the file's own, such as "time".
        let prefix = match header.map(|header| &header.name) {
            Some(None) => return Ok(()),
            Some(Some(name)) => [name, &b"_"[..]].concat(),
            None => Vec::new(),
        };
        self.cells = names.iter().map(|name| [&prefix, name.as_bytes()].concat()).collect();
        self.write_csv(&own)
    }

    /// The new columns always stand in the same place: after as many cells as the header has.
    fn write_csv(&mut self, row: &ByteRecord) -> Result {
        let To::Csv { out, own } = &mut self.to else { return Ok(()) };
        let first = row.iter().chain(std::iter::repeat(&b""[..])).take(*own);
        let surplus = row.iter().skip(*own).filter(|cell| !cell.is_empty());
        let cells = first.chain(&self.cells).chain(surplus).map(|cell| {
            match !self.args.verbatim && is_formula(cell) {
                true => Cow::Owned([b"'", cell].concat()),
                false => Cow::Borrowed(cell),
            }
        });
        // As a plain I/O error, so that a closed pipe is known for one.
        out.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            other => format!("cannot write CSV: {other:?}").into(),
        })
    }

    fn write_table(&mut self) -> Result {
        let To::Plain(out) = &mut self.to else { return Ok(()) };
        for (at, (cell, width)) in self.cells.iter().zip(&self.widths).enumerate() {
            let spaces = width.saturating_sub(cell.len()) + if at == 0 { 0 } else { 2 };
            out.write_all(&[b' '; 40][..spaces])?;
            out.write_all(cell)?;
        }
        Ok(out.write_all(b"\n")?)
    }

    fn set_cells(&mut self, line: Option<u64>, id: Id, parts: &Parts) {
        let (cells, mut digits) = (&mut self.cells, itoa::Buffer::new());
        cells.clear();
        for number in
            line.into_iter().chain((!self.args.csv).then_some(id.get())).chain([parts.unix_ms()])
        {
            cells.push_field(digits.format(number).as_bytes());
        }
        cells.push_field(
            time::show_always(parts.unix_ms(), &self.args.input.text.zone.tz).as_bytes(),
        );
        for number in parts.fields().map(|(_, value)| value).chain([parts.seq()]) {
            cells.push_field(digits.format(number).as_bytes());
        }
    }
}

impl Sink for Output<'_> {
    /// Writes the heading.
    fn start(&mut self, layout: &Layout, header: Option<&Header>) -> Result {
        let args = self.args;
        let digits = |bits: u32| (u64::MAX >> (64 - bits)).to_string().len();
        let named =
            layout.fields().iter().filter(|field| !matches!(field.role(), Role::Time | Role::Seq));
        let mut columns = Vec::from_iter(args.input.find.then_some(("line", 8)));
        columns.extend((!args.csv).then_some(("id", digits(layout.bits()))));
        columns.extend([
            ("unix_ms", 13),
            ("time", time::show_always(0, &args.input.text.zone.tz).len()),
        ]);
        columns.extend(named.map(|field| (field.name(), digits(field.bits()))));
        columns.push(("seq", layout.max_seq().to_string().len()));
        self.widths = columns.iter().map(|(name, width)| name.len().max(*width)).collect();

        let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
        match &mut self.to {
            _ if args.csv => self.start_csv(header, &names),
            To::Plain(out) if !args.json => {
                writeln!(out, "layout: {}", title(layout))?;
                self.cells = names.into();
                self.write_table()
            }
            _ => Ok(()),
        }
    }

    /// Only CSV keeps a row that has no ID.
    fn take(&mut self, from: Origin, id: Option<(Id, &Parts)>) -> Result {
        let line = self.args.input.find.then_some(from.place.1);
        match (&mut self.to, id) {
            (To::Plain(out), Some((id, parts))) if self.args.json => {
                let decoded = Decoded::new(id, parts, &self.args.input.text.zone.tz);
                return Ok(decoded.write_quickly(line, out)?);
            }
            (_, Some((id, parts))) => self.set_cells(line, id, parts),
            (To::Csv { .. }, None) => self.cells = vec![""; self.widths.len()].into(),
            (_, None) => return Ok(()),
        }
        match from.row {
            _ if !self.args.csv => self.write_table(),
            Some(row) => self.write_csv(row),
            None => self.write_csv(&ByteRecord::from(vec![from.cell])),
        }
    }

    /// Someone may be waiting for this answer before they give the next line.
    fn pause(&mut self) -> Result {
        match &mut self.to {
            To::Plain(out) => Ok(out.flush()?),
            To::Csv { out, .. } => Ok(out.flush()?),
            To::Nothing => Ok(()),
        }
    }

    fn keeps_bytes(&self) -> bool {
        self.args.csv
    }
}
