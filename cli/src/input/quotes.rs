//! Stray quotes. In a table that does not quote its cells, `"3 inch` opens a cell that runs to the
//! next quote, however many rows later. The result may be valid CSV, so only the IDs inside show it.

use csv::ByteRecord;
use rimeid::Id;

use super::{
    cell::{clean, is_digits},
    rows::Header,
};

pub const PROBLEM: &str = "a quote joins cells or rows that have IDs of their own; remove or double \
                           the quote, or use --find";

/// Whether a quoted cell of this row holds what would be an ID in `column` without the quotes.
#[cold]
pub fn hide_an_id<'a>(
    row: &'a ByteRecord,
    header: &Header,
    column: usize,
    is_id: impl Fn(&str) -> bool,
) -> bool {
    // With one column, a cell of several lines is in the ID's place, and is refused there.
    let Some(delimiter) = header.delimiter else { return false };
    let text = |cell| str::from_utf8(clean(cell)).unwrap_or("").trim_matches('"');
    let is_long_id = |cell| text(cell).len() >= Id::BASE62_LEN && is_id(text(cell));
    let split = |line| <[u8]>::split(line, move |&byte| byte == delimiter);
    let own = row.get(column).unwrap_or(b"");
    let width = header.cells.len();

    // Two quotes on one line leave the row short, and move another column into the ID's place.
    if row.len() < width && row.iter().flat_map(split).count() == width {
        let unquoted = row.iter().flat_map(split).nth(column);
        if unquoted.is_some_and(|cell| text(cell) != text(own) && is_long_id(cell)) {
            return true;
        }
    }

    // Prose has small numbers beside its commas, so one counts only where the IDs are small too.
    let may_be_small = delimiter == b'\t' || !is_long_id(own);
    row.iter().enumerate().any(|(at, cell)| {
        let lines: Vec<_> = cell.split(|byte| b"\r\n".contains(byte)).collect();
        let hides_id = |(number, line): (usize, &&'a [u8])| {
            // The first line goes on from the cells before it, and the last into those after it.
            let before = if number == 0 { at } else { 0 };
            let after = if number == lines.len() - 1 { row.len() - 1 - at } else { 0 };
            let cells = before + split(line).count() + after;
            let found = column.checked_sub(before).and_then(|column| split(line).nth(column));
            line.contains(&delimiter)
                && found.is_some_and(|found| {
                    is_long_id(found) || may_be_small && cells == width && is_digits(text(found))
                })
        };
        lines.len() > 1 && lines.iter().enumerate().any(hides_id)
    })
}
