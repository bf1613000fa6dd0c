//! `rimeid inspect`

mod cell;
mod doubts;
mod output;
mod rows;

use std::{fmt, io};

use csv::ByteRecord;
use rimeid::{Id, Layout, Parts};

use self::{doubts::Doubts, output::Output, rows::Rows};
use crate::{
    Out, Result,
    args::Inspect,
    format::{Codec, Format},
    lines::Lines,
    say,
};

pub fn run(args: &Inspect, out: &mut Out) -> Result {
    let layout = args.layout.get()?;
    let codec = Codec::new(args.text.format, layout, &args.text.zone.tz)?;
    let mut lines = args.ids.is_empty().then(|| Lines::new(io::stdin().lock())).transpose()?;
    let rows =
        args.column.as_ref().and_then(|name| Some(Rows::new(lines.take()?, name))).transpose()?;
    let output = Output::start(args, &layout, rows.as_ref().map(|rows| &rows.header), out)?;
    let mut inspector = Inspector { layout, codec, output, doubts: Doubts::new(), seen: 0, bad: 0 };

    let outcome = match (lines, rows) {
        (Some(lines), _) => inspector.lines(lines),
        (_, Some(rows)) => inspector.rows(rows),
        _ => (1..).zip(&args.ids).try_for_each(|(number, id)| {
            inspector.cell(Place("argument", number), id.as_bytes(), None)
        }),
    };
    inspector.doubts.finish();
    outcome?;
    match inspector {
        Inspector { bad: 0, .. } => Ok(()),
        Inspector { bad, seen, .. } => Err(format!("{bad} of {seen} could not be read").into()),
    }
}

/// "line 7" or "argument 2".
#[derive(Clone, Copy)]
struct Place(&'static str, u64);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, self.1)
    }
}

struct Inspector<'a> {
    layout: Layout,
    codec: Codec,
    output: Output<'a>,
    doubts: Doubts,
    seen: u64,
    bad: u64,
}

impl Inspector<'_> {
    fn lines(&mut self, mut lines: Lines<impl io::Read>) -> Result {
        while lines.advance()? {
            if !cell::is_blank(&lines.line) {
                self.cell(Place("line", lines.number), &lines.line, None)?;
            }
            self.output.flush_if(lines.may_block())?;
        }
        Ok(())
    }

    fn rows(&mut self, mut rows: Rows<impl io::Read>) -> Result {
        let mut row = ByteRecord::new();
        while let Some((number, cell)) = rows.next(&mut row)? {
            match cell {
                Ok(cell) => self.cell(Place("line", number), &row[cell], Some(&row))?,
                Err(problem) => self.refuse(Place("line", number), &problem, b"", Some(&row))?,
            }
            self.output.flush_if(rows.may_block())?;
        }
        Ok(())
    }

    fn cell(&mut self, place: Place, cell: &[u8], row: Option<&ByteRecord>) -> Result {
        let text = cell::clean(cell);
        match self.decode(&text) {
            Ok((id, parts)) => {
                self.seen += 1;
                self.doubts.check_time(place, id, &parts);
                if self.codec.format == Format::Decimal {
                    self.doubts.check_digits(place, id);
                }
                self.output.write(text.as_bytes(), row, Some((id, &parts)))
            }
            Err(error) => self.refuse(place, &cell::explain(&text, &error), text.as_bytes(), row),
        }
    }

    fn decode(&self, text: &str) -> std::result::Result<(Id, Parts), rimeid::ValueError> {
        let id = self.codec.read(text)?;
        Ok((id, self.layout.decode(id)?))
    }

    fn refuse(
        &mut self,
        place: Place,
        problem: &str,
        cell: &[u8],
        row: Option<&ByteRecord>,
    ) -> Result {
        (self.seen, self.bad) = (self.seen + 1, self.bad + 1);
        say("error", format_args!("{place}: {problem}"));
        self.output.write(cell, row, None)
    }
}
