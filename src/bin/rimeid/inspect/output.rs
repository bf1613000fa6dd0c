//! Decoded IDs as a table, as JSON or as CSV.

use std::{borrow::Cow, io::Write};

use csv::{ByteRecord, WriterBuilder};
use jiff::tz::TimeZone;
use rimeid::{Id, Layout, Parts, Role};

use super::{cell::is_formula, rows::Header};
use crate::{
    Out, Result,
    args::Inspect,
    json::{self, Decoded},
    layout::title,
    time,
};

pub enum Output<'a> {
    Table {
        out: &'a mut Out,
        zone: TimeZone,
        widths: Vec<usize>,
    },
    Json {
        out: &'a mut Out,
        zone: TimeZone,
    },
    Csv {
        out: Box<csv::Writer<&'a mut Out>>,
        zone: TimeZone,
        own: usize,
        added: usize,
        verbatim: bool,
    },
}

impl<'a> Output<'a> {
    /// Writes the heading.
    pub fn start(
        args: &Inspect,
        layout: &Layout,
        header: Option<&Header>,
        out: &'a mut Out,
    ) -> Result<Self> {
        let zone = args.text.zone.tz.clone();
        let named =
            layout.fields().iter().filter(|field| !matches!(field.role(), Role::Time | Role::Seq));
        let digits = |bits: u32| (u64::MAX >> (64 - bits)).to_string().len();
        let mut columns = vec![("unix_ms", 13), ("time", time::show_always(0, &zone).len())];
        columns.extend(named.map(|field| (field.name(), digits(field.bits()))));
        columns.push(("seq", layout.max_seq().to_string().len()));

        if args.json {
            return Ok(Self::Json { out, zone });
        }
        if !args.csv {
            columns.insert(0, ("id", digits(layout.bits())));
            let widths: Vec<_> =
                columns.iter().map(|(name, width)| name.len().max(*width)).collect();
            writeln!(out, "layout: {}", title(layout))?;
            table_row(out, &widths, columns.iter().map(|(name, _)| name))?;
            return Ok(Self::Table { out, zone, widths });
        }
        let own =
            header.map_or_else(|| ByteRecord::from(vec!["id"]), |header| header.cells.clone());
        // The prefix keeps the new names apart from the file's own, such as "time".
        let prefix =
            args.column.as_ref().map(|name| format!("{}_", name.trim())).unwrap_or_default();
        let delimiter = header.and_then(|header| header.delimiter).unwrap_or(b',');
        let out =
            Box::new(WriterBuilder::new().delimiter(delimiter).flexible(true).from_writer(out));
        let mut output =
            Self::Csv { out, zone, own: own.len(), added: columns.len(), verbatim: args.verbatim };
        output
            .csv_row(&own, columns.iter().map(|(name, _)| format!("{prefix}{name}")).collect())?;
        Ok(output)
    }

    /// `row` is the whole row that `cell` came from, if there was one. Only CSV keeps a bad one.
    pub fn write(
        &mut self,
        cell: &[u8],
        row: Option<&ByteRecord>,
        decoded: Option<(Id, &Parts)>,
    ) -> Result {
        match (&mut *self, decoded) {
            (Self::Json { out, zone }, Some((id, parts))) => {
                json::write_line(out, &Decoded::new(id, parts, zone))
            }
            (Self::Table { out, zone, widths }, Some((id, parts))) => {
                table_row(out, widths, [id.to_string()].into_iter().chain(values(parts, zone)))
            }
            (Self::Csv { zone, added, .. }, _) => {
                let added = decoded
                    .map_or_else(|| vec![String::new(); *added], |(_, parts)| values(parts, zone));
                self.csv_row(
                    &row.map_or_else(|| Cow::Owned(ByteRecord::from(vec![cell])), Cow::Borrowed),
                    added,
                )
            }
            (_, None) => Ok(()),
        }
    }

    /// Someone may be waiting for this answer before they give the next line.
    pub fn flush_if(&mut self, input_may_block: bool) -> Result {
        match self {
            _ if !input_may_block => Ok(()),
            Self::Table { out, .. } | Self::Json { out, .. } => Ok(out.flush()?),
            Self::Csv { out, .. } => Ok(out.flush()?),
        }
    }

    /// The new columns always stand in the same place: after as many cells as the header has.
    fn csv_row(&mut self, row: &ByteRecord, added: Vec<String>) -> Result {
        let Self::Csv { out, own, verbatim, .. } = self else { return Ok(()) };
        let first = row.iter().chain(std::iter::repeat(&b""[..])).take(*own);
        let surplus = row.iter().skip(*own).filter(|cell| !cell.is_empty());
        let cells = first.chain(added.iter().map(String::as_bytes)).chain(surplus).map(|cell| {
            match !*verbatim && is_formula(cell) {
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
}

fn values(parts: &Parts, zone: &TimeZone) -> Vec<String> {
    let mut values = vec![parts.unix_ms().to_string(), time::show_always(parts.unix_ms(), zone)];
    values.extend(
        parts.fields().map(|(_, value)| value).chain([parts.seq()]).map(|value| value.to_string()),
    );
    values
}

fn table_row(
    out: &mut Out,
    widths: &[usize],
    cells: impl Iterator<Item: std::fmt::Display>,
) -> Result {
    for (at, (cell, width)) in cells.zip(widths).enumerate() {
        write!(out, "{}{cell:>width$}", if at == 0 { "" } else { "  " })?;
    }
    Ok(writeln!(out)?)
}
