//! A CSV or TSV export: finding its header and its delimiter, and then its rows.

use std::io::{self, Read};

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::{
    cell::{clean, is_blank},
    frame::Frame,
    lines::{ENCODING_ADVICE, Lines, MAX_LINE, advice_on_encoding, too_long},
};
use crate::secret;

/// How many lines of title may stand above the header.
const MAX_TITLE_LINES: u64 = 100;
const DELIMITERS: [u8; 4] = [b',', b'\t', b';', b'|'];
/// For a file of one column, where a comma is part of the cell, as in `1,23457E+18`.
const NO_DELIMITER: u8 = 0x1f;

/// Which column has the IDs.
pub enum Column<'a> {
    Named(&'a str),
    /// Counted from 1, in a table that has no header.
    Numbered(usize),
}

#[derive(Clone)]
pub struct Header {
    /// The header's cells, or, if there is none, the first row's.
    pub cells: ByteRecord,
    /// `None` if there is one column only.
    pub delimiter: Option<u8>,
    /// The name that was asked for. `None` if there is no header.
    pub name: Option<String>,
}

pub struct Rows<R> {
    pub header: Header,
    /// The index of the IDs' column.
    pub column: usize,
    /// The line on which the table starts.
    pub first_line: u64,
    frame: Frame,
    reader: Reader<Feed<R>>,
}

/// A row's first line, and the index of its ID or what is wrong with it. The row may be too short to
/// have that index.
type Row = (u64, Result<usize, String>);

impl<R: Read> Rows<R> {
    pub fn new(lines: Lines<R>, column: Column) -> io::Result<Self> {
        match column {
            Column::Named(name) => Self::find_header(lines, name.trim()),
            Column::Numbered(number) => Self::without_header(lines, number - 1),
        }
    }

    fn find_header(mut lines: Lines<R>, name: &str) -> io::Result<Self> {
        let mut widest = ByteRecord::new();
        while lines.advance()? && lines.number <= MAX_TITLE_LINES {
            let splits = splits(&lines.line);
            let has_name = |(_, cells): &&(_, _)| matching(cells, name).is_some();
            if let Some(&(delimiter, _)) = splits.iter().find(has_name) {
                return Self::from_header(lines, delimiter, name);
            }
            if splits[0].1.len() > widest.len() {
                widest.clone_from(&splits[0].1);
            }
        }
        let names: Vec<String> = widest
            .iter()
            .take(20)
            .map(text)
            .filter(|name| !secret::is_in(name))
            .map(|name| name.chars().take(40).collect())
            .collect();
        let is_id = |name: &String| name.len() >= 15 && name.parse::<u64>().is_ok();
        let advice = match names.iter().position(is_id) {
            Some(at) => format!("; if there is no header, use --column-number {}", at + 1),
            None if !name.is_ascii() => ENCODING_ADVICE.to_owned(),
            None => advice_on_encoding(&names.concat()).to_owned(),
        };
        Err(io::Error::other(format!(
            "no column is named {name:?} in the first {MAX_TITLE_LINES} lines; found {names:?}{advice}"
        )))
    }

    /// `lines` stands on the header's first line.
    fn from_header(lines: Lines<R>, delimiter: Option<u8>, name: &str) -> io::Result<Self> {
        let number = lines.number;
        let mut reader = reader(Feed::new(lines), delimiter);
        let mut cells = ByteRecord::new();
        reader.read_byte_record(&mut cells)?;
        if reader.get_ref().ended {
            return Err(io::Error::other(format!(
                "line {number}: a quote in the header is never closed"
            )));
        }
        match matching(&cells, name) {
            Some(columns) if columns.len() == 1 => {
                let name = Some(name.to_owned());
                let header = Header { cells, delimiter, name };
                let frame = Frame::new(delimiter);
                Ok(Self { header, column: columns[0], first_line: number, frame, reader })
            }
            _ => Err(io::Error::other(format!(
                "line {number}: more than one column is named {name:?}; rename one"
            ))),
        }
    }

    /// The delimiter is the one that puts the most numbers in the column, and the first such row
    /// shows how many cells a row has. If there are none, as with links, the first line decides.
    fn without_header(mut lines: Lines<R>, column: usize) -> io::Result<Self> {
        while lines.advance()? && is_blank(&lines.line) {}
        let with_numbers = DELIMITERS.map(|delimiter| {
            let rows =
                reader(lines.sample.as_bytes(), Some(delimiter)).into_byte_records().flatten();
            let fits = |row: &ByteRecord| row.len() > 1 && row.get(column).is_some_and(is_number);
            (delimiter, rows.take(100).filter(fits).collect::<Vec<_>>())
        });
        let (delimiter, cells) =
            match with_numbers.into_iter().rev().max_by_key(|(_, rows)| rows.len()) {
                Some((delimiter, mut rows)) if !rows.is_empty() => {
                    (Some(delimiter), rows.swap_remove(0))
                }
                _ => splits(&lines.line)[0].clone(),
            };
        let first_line = lines.number;
        let reader = reader(Feed::new(lines), delimiter);
        let header = Header { cells, delimiter, name: None };
        let frame = Frame::new(delimiter);
        Ok(Self { header, column, first_line, frame, reader })
    }

    /// The latest row or the header, as it was written, without its last line's ending.
    pub fn text(&self) -> &[u8] {
        let text = &self.reader.get_ref().text;
        let text = text.strip_suffix(b"\n").unwrap_or(text);
        text.strip_suffix(b"\r").unwrap_or(text)
    }

    /// Reads the next row that is neither blank nor part of a frame.
    pub fn next(&mut self, row: &mut ByteRecord) -> io::Result<Option<Row>> {
        loop {
            self.reader.get_mut().row = None;
            if !self.reader.read_byte_record(row)? {
                return Ok(None);
            }
            let feed = self.reader.get_ref();
            let width = self.header.cells.len();
            let cell = if feed.ended {
                Err("a quote is never closed, so the rest of the input is one cell".to_owned())
            } else if row.iter().all(is_blank) || self.frame.includes(row) {
                continue;
            } else if !row.iter().skip(width).all(is_blank) {
                // The cell in the ID's place may belong to another column.
                Err(self.describe_width(row))
            } else {
                Ok(self.column)
            };
            return Ok(Some((feed.row.unwrap_or(feed.lines.number), cell)));
        }
    }

    /// Whether the latest row has several lines or too few cells, as a stray quote would leave it.
    #[inline]
    pub fn is_irregular(&self, row: &ByteRecord) -> bool {
        let feed = self.reader.get_ref();
        row.len() < self.header.cells.len()
            || feed.row.is_some_and(|first| first != feed.lines.number)
    }

    pub fn describe_width(&self, row: &ByteRecord) -> String {
        let cells = row.len();
        let width = self.header.cells.len();
        // In some code pages, the second byte of a character can be that of a bar.
        let advice = advice_on_encoding(&String::from_utf8_lossy(row.as_slice()));
        match self.header.name {
            Some(_) => format!("the row has {cells} cells, and the header {width}{advice}"),
            None if cells > width => {
                format!("the row has {cells} cells, and the first row {width}{advice}")
            }
            None => format!("the row has {cells} cells, so there is no column {}", self.column + 1),
        }
    }

    pub fn may_block(&self) -> bool {
        self.reader.get_ref().lines.may_block()
    }
}

fn reader<R: Read>(input: R, delimiter: Option<u8>) -> Reader<R> {
    let delimiter = delimiter.unwrap_or(NO_DELIMITER);
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(input)
}

/// The line's cells at each delimiter, the most cells first. One that splits nothing is `None`.
fn splits(line: &[u8]) -> [(Option<u8>, ByteRecord); 4] {
    let mut splits = DELIMITERS.map(|delimiter| {
        let cells = reader(line, Some(delimiter)).into_byte_records().next().and_then(Result::ok);
        let cells = cells.unwrap_or_default();
        ((cells.len() > 1).then_some(delimiter), cells)
    });
    splits.sort_by_key(|(_, cells)| usize::MAX - cells.len());
    splits
}

/// Whether the cell is a number of two digits or more.
fn is_number(cell: &[u8]) -> bool {
    let digits = clean(cell);
    digits.len() >= 2 && digits.iter().all(u8::is_ascii_digit)
}

fn text(cell: &[u8]) -> String {
    String::from_utf8_lossy(clean(cell)).into_owned()
}

/// The columns with this name: exactly, or else in another case, or else with other separators.
fn matching(cells: &ByteRecord, name: &str) -> Option<Vec<usize>> {
    let folds: [fn(&str) -> String; 3] =
        [str::to_owned, str::to_lowercase, |name| name.to_lowercase().replace([' ', '_', '-'], "")];
    folds.into_iter().find_map(|fold| {
        let name = fold(name);
        let is_named = |&at: &usize| !name.is_empty() && fold(&text(&cells[at])) == name;
        Some((0..cells.len()).filter(is_named).collect::<Vec<_>>())
            .filter(|found| !found.is_empty())
    })
}

/// Gives the CSV reader one line at a time, and so knows where each row starts and how long it is.
struct Feed<R> {
    lines: Lines<R>,
    /// How much of the current line the reader has had.
    given: usize,
    /// The first line of the row that is being read.
    row: Option<u64>,
    /// That row so far.
    text: Vec<u8>,
    /// Every line has an ending, so only a row with an open quote makes the reader meet the end.
    ended: bool,
}

impl<R> Feed<R> {
    /// It starts with the line that `lines` stands on.
    fn new(lines: Lines<R>) -> Self {
        Self { lines, given: 0, row: None, text: Vec::new(), ended: false }
    }
}

impl<R: Read> Read for Feed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.given == self.lines.line.len() {
            self.ended = !self.lines.advance()?;
            self.given = 0;
        }
        if self.given == 0
            && (self.row.is_some() || !matches!(self.lines.line[..], [b'\r' | b'\n', ..]))
        {
            if self.row.is_none() {
                self.text.clear();
            }
            self.text.extend_from_slice(&self.lines.line);
            let first = *self.row.get_or_insert(self.lines.number);
            if self.text.len() > MAX_LINE + "\r\n".len() {
                return Err(too_long(first));
            }
        }
        let len = (&self.lines.line[self.given..]).read(buffer)?;
        self.given += len;
        Ok(len)
    }
}
