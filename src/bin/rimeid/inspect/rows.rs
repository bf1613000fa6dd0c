//! A CSV or TSV export: finding its header and its delimiter, and then its rows.

use std::io::{self, Read};

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::cell::{clean, is_blank};
use crate::lines::{Lines, MAX_LINE, too_long};

/// How many lines of title may stand above the header.
const MAX_TITLE_LINES: u64 = 100;
/// For a file of one column, where a comma is part of the cell, as in `1,23457E+18`.
const NO_DELIMITER: u8 = 0x1f;

pub struct Header {
    pub cells: ByteRecord,
    /// `None` if there is one column only.
    pub delimiter: Option<u8>,
}

pub struct Rows<R> {
    pub header: Header,
    column: usize,
    reader: Reader<Feed<R>>,
}

/// A row's first line, and the index of its ID or what is wrong with it.
type Row = (u64, Result<usize, String>);

impl<R: Read> Rows<R> {
    pub fn new(mut lines: Lines<R>, name: &str) -> io::Result<Self> {
        let mut widest = ByteRecord::new();
        while lines.advance()? && lines.number <= MAX_TITLE_LINES {
            let mut splits = [b',', b'\t', b';', b'|']
                .map(|delimiter| (delimiter, split(&lines.line, delimiter)));
            splits.sort_by_key(|(_, cells)| usize::MAX - cells.len());
            let found = splits.iter().find(|(_, cells)| !matching(cells, name).is_empty());
            if let Some((delimiter, cells)) = found {
                let delimiter = (cells.len() > 1).then_some(*delimiter);
                return Self::from_header(lines, delimiter, name);
            }
            if splits[0].1.len() > widest.len() {
                widest.clone_from(&splits[0].1);
            }
        }
        let names: Vec<String> =
            widest.iter().take(20).map(|cell| clean(cell).chars().take(40).collect()).collect();
        Err(io::Error::other(format!(
            "no column is named {name:?} in the first {MAX_TITLE_LINES} lines; found {names:?}"
        )))
    }

    /// `lines` stands on the header's first line.
    fn from_header(lines: Lines<R>, delimiter: Option<u8>, name: &str) -> io::Result<Self> {
        let number = lines.number;
        let feed = Feed { lines, given: 0, row: None, ended: false };
        let (mut reader, mut cells) =
            (reader(feed, delimiter.unwrap_or(NO_DELIMITER)), ByteRecord::new());
        reader.read_byte_record(&mut cells)?;
        if reader.get_ref().ended {
            return Err(io::Error::other(format!(
                "line {number}: a quote in the header is never closed"
            )));
        }
        match matching(&cells, name)[..] {
            [column] => Ok(Self { header: Header { cells, delimiter }, column, reader }),
            _ => Err(io::Error::other(format!(
                "line {number}: more than one column is named {name:?}; rename one"
            ))),
        }
    }

    /// Reads the next row that is not blank.
    pub fn next(&mut self, row: &mut ByteRecord) -> io::Result<Option<Row>> {
        loop {
            self.reader.get_mut().row = None;
            if !self.reader.read_byte_record(row)? {
                return Ok(None);
            }
            let (feed, width) = (self.reader.get_ref(), self.header.cells.len());
            let cell = if feed.ended {
                Err("a quote is never closed, so the rest of the input is one cell".to_owned())
            } else if row.iter().all(is_blank) {
                continue;
            } else if row.len() <= self.column || !row.iter().skip(width).all(is_blank) {
                // The cell in the ID's place may belong to another column.
                Err(format!("the row has {} cells, and the header {width}", row.len()))
            } else {
                Ok(self.column)
            };
            return Ok(Some((feed.row.map_or(feed.lines.number, |(first, _)| first), cell)));
        }
    }

    pub fn may_block(&self) -> bool {
        self.reader.get_ref().lines.may_block()
    }
}

fn reader<R: Read>(input: R, delimiter: u8) -> Reader<R> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(input)
}

fn split(line: &[u8], delimiter: u8) -> ByteRecord {
    reader(line, delimiter).into_byte_records().next().and_then(Result::ok).unwrap_or_default()
}

/// The columns with this name: exactly, or else in another case, or else with other separators.
fn matching(cells: &ByteRecord, name: &str) -> Vec<usize> {
    let folds: [fn(&str) -> String; 3] =
        [str::to_owned, str::to_lowercase, |name| name.to_lowercase().replace([' ', '_', '-'], "")];
    let find = |fold: fn(&str) -> String| -> Vec<usize> {
        let name = fold(name.trim());
        (0..cells.len())
            .filter(|&at| !name.is_empty() && fold(&clean(&cells[at])) == name)
            .collect()
    };
    folds.into_iter().map(find).find(|found| !found.is_empty()).unwrap_or_default()
}

/// Gives the CSV reader one line at a time, and so knows where each row starts and how long it is.
struct Feed<R> {
    lines: Lines<R>,
    /// How much of the current line the reader has had.
    given: usize,
    /// The first line of the row that is being read, and its bytes so far.
    row: Option<(u64, usize)>,
    /// Every line has an ending, so only a row with an open quote makes the reader meet the end.
    ended: bool,
}

impl<R: Read> Read for Feed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.given == self.lines.line.len() {
            (self.ended, self.given) = (!self.lines.advance()?, 0);
            if self.row.is_some() || !matches!(self.lines.line[..], [b'\r' | b'\n', ..]) {
                let (first, len) = self.row.get_or_insert((self.lines.number, 0));
                *len += self.lines.line.len();
                if *len > MAX_LINE + "\r\n".len() {
                    return Err(too_long(*first));
                }
            }
        }
        let len = (&self.lines.line[self.given..]).read(buffer)?;
        self.given += len;
        Ok(len)
    }
}
