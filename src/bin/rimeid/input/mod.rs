//! Reading IDs for `inspect` and `audit`: from arguments, lines, tables, JSON or any text.

mod advice;
pub mod cell;
mod doubts;
mod fields;
mod find;
pub mod lines;
mod rows;
mod wild;

use std::{fmt, io};

use csv::ByteRecord;
use encoding_rs::{Encoding, UTF_8};
use rimeid::{Id, Layout, Parts};

pub use self::rows::Header;
use self::{
    doubts::Doubts,
    fields::Value,
    lines::Lines,
    rows::{Column, Rows},
};
use crate::{
    Result,
    args::InputArgs,
    format::{Codec, Format},
    say, time,
};

/// What a command does with the input.
pub trait Sink {
    /// Called once, before anything else.
    fn start(&mut self, layout: &Layout, header: Option<&Header>) -> Result;

    /// Takes an ID, or, for a cell that is empty or bad, `None`.
    fn take(&mut self, from: Origin, id: Option<(Id, &Parts)>) -> Result;

    /// Called when the next read may have to wait.
    fn pause(&mut self) -> Result {
        Ok(())
    }

    /// Whether the sink writes rows back, and so needs their bytes as they were.
    fn keeps_bytes(&self) -> bool {
        false
    }

    /// Reports a bad cell, which is the `count`th.
    fn complain(&mut self, _count: u64, message: fmt::Arguments) {
        say("error", message);
    }
}

/// Where an ID came from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub place: Place,
    pub cell: &'a [u8],
    /// The whole row, if the input is a table.
    pub row: Option<&'a ByteRecord>,
}

/// "line 7", "argument 2" or "record 5".
#[derive(Clone, Copy)]
pub struct Place(&'static str, pub u64);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, self.1)
    }
}

/// How many cells were read, and how many of those were bad.
pub struct Counts {
    pub seen: u64,
    pub bad: u64,
}

impl Counts {
    pub fn check(&self) -> Result {
        let Self { seen, bad } = self;
        if *bad == 0 { Ok(()) } else { Err(format!("{bad} of {seen} could not be read").into()) }
    }
}

/// Hands every ID to the sink. A bad cell is reported and counted, and does not end the run.
pub fn read(args: &InputArgs, sink: &mut impl Sink) -> Result<Counts> {
    let config = args.layout.config()?;
    let layout = crate::settings::layout(&config)?;
    let mut reader = Reader {
        args,
        sink,
        layout,
        may_choose_layout: config.get("layout").or(config.get("epoch")).is_none(),
        service: None,
        codec: Codec::new(args.text.format, layout, &args.text.zone.tz)?,
        encoding: UTF_8,
        header: None,
        has_started: false,
        has_passed_over: false,
        doubts: Doubts::default(),
        counts: Counts { seen: 0, bad: 0 },
    };
    let outcome = reader.read_all().and_then(|()| reader.start());
    reader.doubts.finish();
    if reader.has_passed_over && reader.counts.seen == 0 {
        say("warning", "every cell was empty or missing; is the column or the path right?");
    }
    outcome.map(|()| reader.counts)
}

/// One ID, in any of the spellings that a cell may have.
pub fn read_one(text: &str, codec: &Codec) -> Result<Id> {
    let text = String::from_utf8_lossy(cell::clean(text.as_bytes()));
    let found =
        codec.read(&text).or_else(|error| wild::read(&text, codec).map(|it| it.id).ok_or(error));
    Ok(found.map_err(|error| format!("{}: {error}", advice::quote(&text)))?)
}

struct Reader<'a, S> {
    args: &'a InputArgs,
    sink: &'a mut S,
    layout: Layout,
    /// Whether no layout was given, so that a link may say which it is.
    may_choose_layout: bool,
    /// The service of the latest link.
    service: Option<&'static str>,
    codec: Codec,
    encoding: &'static Encoding,
    header: Option<Header>,
    has_started: bool,
    has_passed_over: bool,
    doubts: Doubts,
    counts: Counts,
}

impl<S: Sink> Reader<'_, S> {
    fn read_all(&mut self) -> Result {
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
        let lines = Lines::new(io::stdin().lock(), args.encoding, self.sink.keeps_bytes())?;
        self.encoding = lines.encoding;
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
        self.header = Some(rows.header.clone());
        let (mut row, mut has_warned) = (ByteRecord::new(), false);
        while let Some((number, column)) = rows.next(&mut row)? {
            let from = Origin { place: Place("line", number), cell: b"", row: Some(&row) };
            match column {
                Ok(column) if column < row.len() => {
                    self.cell(Origin { cell: &row[column], ..from })?
                }
                // Some programs leave out the empty cells at the end of a row.
                Ok(_) if self.args.allow_empty => self.cell(from)?,
                Ok(_) => self.refuse(from, &rows.describe_width(&row))?,
                Err(problem) => self.refuse(from, &problem)?,
            }
            if rows.may_have_swallowed_others(&row) && !std::mem::replace(&mut has_warned, true) {
                let doubt = "a quote joins the next lines to this row, and they look like rows themselves; \
                             if the file does not quote its cells, use --find";
                say("warning", format_args!("line {number}: {doubt}"));
            }
            if rows.may_block() {
                self.sink.pause()?;
            }
        }
        Ok(())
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
        // Other numbers may stand beside a link, so here it only gives a hint of the layout.
        let words = (1..)
            .zip(lines.sample.lines())
            .flat_map(|(number, line)| line.split([' ', '"']).map(move |word| (number, word)));
        let mut links = words
            .filter_map(|(number, word)| Some((number, wild::read(word, &self.codec)?.service?)));
        if let Some((number, service)) = links.next().filter(|_| self.may_choose_layout) {
            self.doubts.note_foreign_link(Place("line", number), service);
        }
        let (mut finder, mut input) =
            (find::Finder::new(&self.layout, time::now_ms()), lines.into_inner());
        let mut is_more = true;
        while is_more {
            is_more = finder.read(&mut input, |line, id| {
                let mut digits = itoa::Buffer::new();
                let cell = digits.format(id.get()).as_bytes();
                self.accept(Origin { place: Place("line", line), cell, row: None }, id, true)
            })?;
            self.sink.pause()?;
        }
        if self.counts.seen == 0 {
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

    fn cell(&mut self, from: Origin) -> Result {
        let from = Origin { cell: cell::clean(from.cell), ..from };
        if from.cell.is_empty() && self.args.allow_empty {
            self.has_passed_over = true;
            self.start()?;
            return self.sink.take(from, None);
        }
        // An ID is ASCII in every code page, so the encoding matters to messages only.
        let text = str::from_utf8(from.cell).unwrap_or("\u{fffd}");
        let error = match self.codec.read(text) {
            Ok(id) => return self.accept(from, id, self.codec.format == Format::Decimal),
            Err(error) => error,
        };
        let Some(found) = wild::read(text, &self.codec) else {
            let text = self.encoding.decode_without_bom_handling(from.cell).0;
            let error = self.codec.read(&text).err().unwrap_or(error);
            return self.refuse(from, &advice::explain(&text, &error, self.args));
        };
        if let Some(service) = found.service {
            self.follow_link(from.place, service)?;
        }
        self.accept(from, found.id, false)
    }

    /// Takes the layout of a link's service, if it is not too late for that.
    fn follow_link(&mut self, place: Place, service: &'static str) -> Result {
        if self.service.replace(service) == Some(service) {
            return Ok(());
        }
        let layout = Layout::parse(service)?;
        if self.may_choose_layout && !self.has_started {
            self.layout = layout;
            self.codec = Codec::new(self.codec.format, layout, &self.args.text.zone.tz)?;
        } else if layout.canonical() != self.layout.canonical() {
            self.doubts.note_foreign_link(place, service);
        }
        Ok(())
    }

    /// `may_be_rounded` says that the ID stood as a plain number, which a program could have changed.
    #[inline]
    fn accept(&mut self, from: Origin, id: Id, may_be_rounded: bool) -> Result {
        self.start()?;
        match self.layout.decode(id) {
            Ok(parts) => {
                self.counts.seen += 1;
                self.doubts.check_time(from.place, id, &parts);
                if may_be_rounded {
                    self.doubts.check_digits(from.place, id);
                }
                self.sink.take(from, Some((id, &parts)))
            }
            Err(error) => self.refuse(
                from,
                &format!("{}: {error}", advice::quote(&String::from_utf8_lossy(from.cell))),
            ),
        }
    }

    #[cold]
    fn refuse(&mut self, from: Origin, problem: &str) -> Result {
        self.start()?;
        (self.counts.seen, self.counts.bad) = (self.counts.seen + 1, self.counts.bad + 1);
        self.sink.complain(self.counts.bad, format_args!("{}: {problem}", from.place));
        self.sink.take(from, None)
    }

    /// The sink starts at the first cell, since a link there may choose the layout.
    #[inline]
    fn start(&mut self) -> Result {
        if std::mem::replace(&mut self.has_started, true) {
            return Ok(());
        }
        self.doubts.set_layout(&self.layout);
        self.sink.start(&self.layout, self.header.as_ref())
    }
}
