//! `rimeid backfill`: an ID for each time in a list, or in a column of a table.

use std::{
    io::{self, Read, Write},
    ops::RangeInclusive,
};

use csv::ByteRecord;
use jiff::tz::TimeZone;
use rimeid::{Builder, ErrorKind};

use crate::{
    args::Backfill,
    input::{
        cell,
        lines::Lines,
        quote,
        rows::{Column, Rows},
    },
    output::{Out, Result},
    reserve, store, time,
};

/// Each batch that goes back in time uses up some of the layout's seqs, so batches are as long as memory allows.
const BATCH_ROWS: usize = 500_000;
const BATCH_BYTES: usize = 24 << 20;

pub fn run(args: &Backfill, out: &mut Out) -> Result {
    let config = args.node.add_to(args.store.config_with(args.namespace.as_ref())?)?;
    let (layout, store, builder) = reserve::prepare(config, |_| Ok(()))?;
    let lines = Lines::new(io::stdin().lock(), args.encoding)?;
    let mut batch = Batch {
        name: &args.name,
        zone: args.tz.as_ref(),
        allowed_ms: layout.epoch_unix_ms()..=time::future_ms(),
        builder,
        backfill: None,
        times: Vec::new(),
        places: Vec::new(),
        text: Vec::new(),
        out,
    };
    match (&args.column, args.column_number) {
        (Some(name), _) => read_rows(Rows::new(lines, Column::Named(name))?, &mut batch),
        (_, Some(number)) => {
            read_rows(Rows::new(lines, Column::Numbered(number.into()))?, &mut batch)
        }
        _ => read_lines(lines, &mut batch),
    }?;
    batch.write()?;
    store::say_warnings(&store);
    Ok(())
}

/// The nth ID belongs to the nth line, so only blank lines at the end are passed over.
fn read_lines(mut lines: Lines<impl Read>, batch: &mut Batch<'_>) -> Result {
    let mut first_blank = None;
    while lines.advance()? {
        match first_blank {
            _ if cell::is_blank(&lines.line) => _ = first_blank.get_or_insert(lines.number),
            Some(number) => batch.add(number, b"", &[])?,
            None => batch.add(lines.number, &lines.line, &[])?,
        }
    }
    Ok(())
}

/// Each row goes out as it came, since quotes can tell an empty text from a null.
fn read_rows(mut rows: Rows<impl Read>, batch: &mut Batch<'_>) -> Result {
    let delimiter = [rows.header.delimiter.unwrap_or(b',')];
    if rows.header.name.is_some() {
        let is_taken = |name: &String| {
            rows.header.cells.iter().any(|it| cell::clean(it).eq_ignore_ascii_case(name.as_bytes()))
        };
        let mut names =
            std::iter::successors(Some("id".to_owned()), |name| Some(format!("new_{name}")));
        let name = names.find(|name| !is_taken(name)).unwrap_or_default();
        batch.out.write_all(&[rows.text(), &delimiter, name.as_bytes(), b"\n"].concat())?;
    }
    let mut row = ByteRecord::new();
    while let Some((number, column)) = rows.next(&mut row)? {
        let fits = |column| row.len() == rows.header.cells.len() && column < row.len();
        let column =
            column.and_then(|it| if fits(it) { Ok(it) } else { Err(rows.describe_width(&row)) });
        let column = column.map_err(|problem| format!("line {number}: {problem}"))?;
        batch.add(number, &row[column], &[rows.text(), &delimiter])?;
    }
    Ok(())
}

/// Rows that wait for their IDs.
struct Batch<'a> {
    name: &'a str,
    zone: Option<&'a TimeZone>,
    allowed_ms: RangeInclusive<u64>,
    builder: Builder,
    /// A node is reserved for good, so that waits until some input has proved sound.
    backfill: Option<rimeid::Backfill>,
    times: Vec<u64>,
    /// Each row's line, and where its text ends.
    places: Vec<(u64, usize)>,
    /// What goes before each row's ID.
    text: Vec<u8>,
    out: &'a mut Out,
}

impl Batch<'_> {
    fn add(&mut self, line: u64, time: &[u8], text: &[&[u8]]) -> Result {
        let unix_ms = self.read(time).map_err(|problem| format!("line {line}: {problem}"))?;
        self.times.push(unix_ms);
        text.iter().for_each(|piece| self.text.extend_from_slice(piece));
        self.places.push((line, self.text.len()));
        if self.times.len() < BATCH_ROWS && self.text.len() < BATCH_BYTES {
            Ok(())
        } else {
            self.write()
        }
    }

    fn read(&self, time: &[u8]) -> std::result::Result<u64, String> {
        let text = String::from_utf8_lossy(cell::clean(time));
        if text.is_empty() || text == "\\N" {
            return Err("there is no time; give such rows one, or leave them out".to_owned());
        } else if text.len() > 100 || crate::secret::is_in(&text) {
            return Err(format!("{} is not a time; for a table, give --column", quote(&text)));
        }
        let advice =
            if text.contains([',', '\t', ';']) { "; for a table, give --column" } else { "" };
        let unix_ms = *time::span(&text, self.zone).map_err(|problem| problem + advice)?.start();
        let show = |unix_ms| time::show_always(unix_ms, &TimeZone::UTC);
        match unix_ms {
            _ if self.allowed_ms.contains(&unix_ms) => Ok(unix_ms),
            _ if unix_ms > *self.allowed_ms.end() => Err(format!("{text:?} is in the future")),
            _ => Err(format!(
                "{text:?} is {}, which is before the layout's epoch, {}; give such rows a time from the day after it{}",
                show(unix_ms),
                show(*self.allowed_ms.start()),
                if cell::is_digits(&text) { ", and write Unix times in milliseconds" } else { "" }
            )),
        }
    }

    fn write(&mut self) -> Result {
        if self.times.is_empty() {
            return Ok(());
        }
        let backfill = match &mut self.backfill {
            Some(backfill) => backfill,
            none => none.insert(self.builder.clone().backfill(self.name)?),
        };
        let ids = backfill.ids_for(&self.times).map_err(|error| self.with_line(&error))?;
        let mut start = 0;
        let mut digits = itoa::Buffer::new();
        for (id, (_, end)) in ids.into_iter().zip(self.places.drain(..)) {
            self.out.write_all(&self.text[start..end])?;
            self.out.write_all(digits.format(id.get()).as_bytes())?;
            self.out.write_all(b"\n")?;
            start = end;
        }
        self.times.clear();
        self.text.clear();
        Ok(())
    }

    /// An error about one time names that time, and this adds its line.
    fn with_line(&self, error: &rimeid::Error) -> String {
        let message = error.to_string();
        let numbers = message.split(' ').filter_map(|word| word.parse::<u64>().ok());
        let mut rows =
            numbers.filter_map(|unix_ms| self.times.iter().position(|&it| it == unix_ms));
        match rows.next().filter(|_| error.kind() == ErrorKind::OutOfRange) {
            Some(at) => format!("line {}: {message}", self.places[at].0),
            None => message,
        }
    }
}
