//! `inspect --csv`: the input's rows, with the decoded columns added.

use std::borrow::Cow;

use csv::{ByteRecord, WriterBuilder};
use rimeid::{Id, Layout};

use crate::{
    args::Inspect,
    input::{Decoder, Header, Origin, Service, Sink, cell::is_formula},
    output::{Out, Result},
    time,
};

/// The header depends on the layouts in the input, so it waits for this many rows or bytes.
const HELD_ROWS: usize = 1000;
const HELD_BYTES: usize = 1 << 20;

/// A row that waits for the header, with its line and its ID.
type Held = (ByteRecord, u64, Option<(Id, Decoder)>);

pub struct Csv<'a> {
    args: &'a Inspect,
    /// The output, until the input's delimiter is known.
    out: Option<&'a mut Out>,
    writer: Option<csv::Writer<&'a mut Out>>,
    header: Option<Header>,
    /// The decoder of plain numbers, whose columns the header gets if no row has an ID.
    plain: Option<Decoder>,
    held: Vec<Held>,
    held_bytes: usize,
    /// The layouts that the header has columns for. There are none until it is written.
    layouts: Vec<Option<Service>>,
    /// The names of their fields.
    fields: Vec<String>,
    /// The decoded cells of the present row. It is kept to save allocations.
    cells: ByteRecord,
}

impl<'a> Csv<'a> {
    pub fn new(args: &'a Inspect, out: &'a mut Out) -> Self {
        let (header, plain, held, held_bytes, layouts, fields, cells) = Default::default();
        Self {
            args,
            out: Some(out),
            writer: None,
            header,
            plain,
            held,
            held_bytes,
            layouts,
            fields,
            cells,
        }
    }

    /// Writes the header and the rows that have waited for it.
    #[cold]
    fn release(&mut self) -> Result {
        let held = std::mem::take(&mut self.held);
        let plain = self.plain;
        let mut decoders: Vec<_> = held.iter().filter_map(|row| Some(&row.2.as_ref()?.1)).collect();
        if decoders.is_empty() {
            decoders.extend(&plain);
        }
        for decoder in decoders {
            if !self.layouts.contains(&decoder.service) {
                self.layouts.push(decoder.service);
            }
            for (name, _) in decoder.fields(Id::default()) {
                if !self.fields.iter().any(|known| known == name) {
                    self.fields.push(name.to_owned());
                }
            }
        }
        self.write_header()?;
        held.iter().try_for_each(|(row, line, id)| {
            self.write_row(row, *line, id.as_ref().map(|(id, decoder)| (*id, decoder)))
        })
    }

    fn write_header(&mut self) -> Result {
        // The prefix keeps the new names apart from the file's own, such as "time".
        let (own, prefix) = match &self.header {
            Some(Header { name: None, .. }) => return Ok(()),
            Some(Header { name: Some(name), cells, .. }) => {
                (cells.clone(), format!("{name}_").into_bytes())
            }
            None => (ByteRecord::from(vec!["id"]), Vec::new()),
        };
        let mut names = Vec::from_iter(self.args.input.find.then_some("line"));
        names.extend(["unix_ms", "time"]);
        names.extend(self.fields.iter().map(String::as_str));
        names.push("seq");
        names.extend((self.layouts.len() > 1).then_some("layout"));
        self.cells = names.iter().map(|name| [&prefix, name.as_bytes()].concat()).collect();
        self.write(&own)
    }

    fn write_row(&mut self, row: &ByteRecord, line: u64, id: Option<(Id, &Decoder)>) -> Result {
        let cells = &mut self.cells;
        let mut digits = itoa::Buffer::new();
        let mut push = |cells: &mut ByteRecord, number: Option<u64>| {
            cells.push_field(number.map_or("", |number| digits.format(number)).as_bytes());
        };
        let parts = id.and_then(|(id, decoder)| decoder.parts(id));
        let (unix_ms, seq) = parts.as_ref().map(|parts| (parts.unix_ms(), parts.seq())).unzip();
        let time = unix_ms.map(|ms| time::show_always(ms, &self.args.input.text.zone.tz));
        cells.clear();
        if self.args.input.find {
            push(cells, Some(line));
        }
        push(cells, unix_ms);
        cells.push_field(time.unwrap_or_default().as_bytes());
        match id {
            Some((id, decoder)) if self.layouts == [decoder.service] => {
                decoder.fields(id).for_each(|(_, value)| push(cells, value));
                push(cells, seq);
            }
            _ => {
                for field in &self.fields {
                    push(cells, parts.as_ref().and_then(|parts| parts.field(field)));
                }
                push(cells, seq);
                // If the header did not foresee another layout, this cell stands beyond its end.
                if id.is_some() || self.layouts.len() > 1 {
                    let layout = id.map(|(_, decoder)| name(&decoder.layout));
                    cells.push_field(layout.unwrap_or_default().as_bytes());
                }
            }
        }
        self.write(row)
    }

    /// The new columns always stand in the same place: after as many cells as the header has.
    fn write(&mut self, row: &ByteRecord) -> Result {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let own = self.header.as_ref().map_or(1, |header| header.cells.len());
        let first = row.iter().chain(std::iter::repeat(&b""[..])).take(own);
        let surplus = row.iter().skip(own).filter(|cell| !cell.is_empty());
        let cells = first.chain(&self.cells).chain(surplus).map(|cell| {
            match !self.args.verbatim && is_formula(cell) {
                true => Cow::Owned([b"'", cell].concat()),
                false => Cow::Borrowed(cell),
            }
        });
        // As a plain I/O error, so that a closed pipe is known for one.
        writer.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            other => format!("cannot write CSV: {other:?}").into(),
        })
    }
}

impl Sink for Csv<'_> {
    fn start(&mut self, plain: &Decoder, header: Option<&Header>) {
        let delimiter = header.and_then(|header| header.delimiter).unwrap_or(b',');
        let writer =
            |out| WriterBuilder::new().delimiter(delimiter).flexible(true).from_writer(out);
        self.writer = self.out.take().map(writer);
        self.plain = Some(*plain);
        self.header = header.cloned();
    }

    fn take(&mut self, from: Origin, id: Option<(Id, &Decoder)>) -> Result {
        let row = from.row.map_or_else(|| Cow::Owned(vec![from.cell].into()), Cow::Borrowed);
        if !self.layouts.is_empty() {
            return self.write_row(&row, from.place.1, id);
        }
        self.held_bytes += row.as_slice().len() + row.len();
        self.held.push((row.into_owned(), from.place.1, id.map(|(id, decoder)| (id, *decoder))));
        if self.held.len() < HELD_ROWS && self.held_bytes < HELD_BYTES {
            Ok(())
        } else {
            self.release()
        }
    }

    fn pause(&mut self) -> Result {
        if !self.held.is_empty() {
            self.release()?;
        }
        Ok(self.writer.as_mut().map_or(Ok(()), csv::Writer::flush)?)
    }

    fn finish(&mut self, _: &Decoder) -> Result {
        if self.layouts.is_empty() {
            self.release()?;
        }
        self.pause()
    }
}

/// A preset's name, or another layout's text. `--layout` takes either.
fn name(layout: &Layout) -> String {
    let preset = Layout::presets().find(|(_, preset)| preset == layout);
    preset.map_or_else(|| layout.to_string(), |(name, _)| name.to_owned())
}
