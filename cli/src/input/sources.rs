//! From arguments, lines, a table, JSON or any text to the reader's cells.

use std::io;

use csv::ByteRecord;

use super::{
    advice, cell,
    fields::{self, Value},
    find,
    lines::Lines,
    quotes,
    reader::Reader,
    rows::{Column, Rows},
    sink::{Origin, Place, Sink},
    wild,
};
use crate::{
    format::Format,
    output::{Result, say},
    time,
};

impl<S: Sink> Reader<'_, S> {
    pub(super) fn read_all(&mut self) -> Result {
        let args = self.args;
        for (number, id) in (1..).zip(&args.ids) {
            self.cell(Origin { place: Place("argument", number), cell: id.as_bytes(), row: None })?;
        }
        if !args.ids.is_empty() {
            return Ok(());
        }
        if args.find && args.text.format != Format::Decimal {
            return Err("--find looks for decimal IDs only".into());
        }
        let lines = Lines::new(io::stdin().lock(), args.encoding)?;
        match (&args.column, args.column_number, &args.field) {
            (Some(name), ..) => self.rows(Rows::new(lines, Column::Named(name))?),
            (_, Some(number), _) => self.rows(Rows::new(lines, Column::Numbered(number.into()))?),
            (.., Some(path)) => self.fields(lines, path),
            _ if args.find => self.find(lines),
            _ => self.lines(lines),
        }
    }

    fn lines(&mut self, mut lines: Lines<impl io::Read>) -> Result {
        while lines.advance()? {
            if !cell::is_blank(&lines.line) {
                self.cell(Origin {
                    place: Place("line", lines.number),
                    cell: &lines.line,
                    row: None,
                })?;
            }
            if lines.may_block() {
                self.sink.pause()?;
            }
        }
        Ok(())
    }

    fn rows(&mut self, mut rows: Rows<impl io::Read>) -> Result {
        if rows.header.name.is_some() && self.has_stray_quote(&rows, &rows.header.cells) {
            return Err(format!("line {}: {}", rows.first_line, quotes::PROBLEM).into());
        }
        self.header = Some(rows.header.clone());
        let mut row = ByteRecord::new();
        while let Some((number, column)) = rows.next(&mut row)? {
            let from = Origin { place: Place("line", number), cell: b"", row: Some(&row) };
            match column {
                Ok(_) if rows.is_irregular(&row) && self.has_stray_quote(&rows, &row) => {
                    self.refuse(from, quotes::PROBLEM)?
                }
                Ok(column) if column < row.len() => {
                    self.cell(Origin { cell: &row[column], ..from })?
                }
                // Some programs leave out the empty cells at the end of a row.
                Ok(_) if self.args.allow_empty => self.cell(from)?,
                Ok(_) => self.refuse(from, &rows.describe_width(&row))?,
                Err(problem) => self.refuse(from, &problem)?,
            }
            if rows.may_block() {
                self.sink.pause()?;
            }
        }
        Ok(())
    }

    fn has_stray_quote<R>(&self, rows: &Rows<R>, row: &ByteRecord) -> bool {
        quotes::hide_an_id(row, &rows.header, rows.column, |text| {
            self.codec.read(text).is_ok() || wild::read(text, &self.codec).is_some()
        })
    }

    fn fields(&mut self, lines: Lines<impl io::Read>, path: &str) -> Result {
        fields::read(lines, path, &mut |(kind, number), value| {
            let from = Origin { place: Place(kind, number), cell: b"", row: None };
            match value {
                Value::Text(cell) => self.cell(Origin { cell, ..from }),
                Value::Missing if self.args.allow_empty => self.cell(from),
                Value::Missing => self.refuse(from, &advice::missing_field(path)),
                Value::Bad(problem) => self.refuse(from, problem),
                Value::Pause => self.sink.pause(),
            }
        })
    }

    fn find(&mut self, lines: Lines<impl io::Read>) -> Result {
        let plain = self.decoders.plain();
        let mut finder = find::Finder::new(&plain.layout, plain.first_with_time(), time::now_ms());
        let mut input = lines.into_inner();
        let mut is_more = true;
        while is_more {
            is_more = finder.read(&mut input, |line, id, service| {
                let mut digits = itoa::Buffer::new();
                let cell = digits.format(id.get()).as_bytes();
                let from = Origin { place: Place("line", line), cell, row: None };
                self.accept(from, id, service, service.is_none())
            })?;
            self.sink.pause()?;
        }
        if let Some((count, line, id)) = finder.too_short {
            let numbers = if count == 1 { "number" } else { "numbers" };
            let message = format!(
                "passed over {count} {numbers} too short to judge; the first is {id}, line {line}. \
                 Early IDs are as short, and are read as arguments, lines or a column"
            );
            say("warning", message);
        } else if self.counts.seen == 0 {
            say(
                "warning",
                format_args!(
                    "found no number of {} digits or more that fits the layout",
                    finder.least_digits()
                ),
            );
        }
        Ok(())
    }
}
