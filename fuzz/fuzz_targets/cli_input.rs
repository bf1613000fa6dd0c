//! The command line's readers of lines, tables and times.
#![no_main]
#![allow(dead_code)]

#[path = "../../cli/src/input/binary.rs"]
mod binary;
#[path = "../../cli/src/input/cell.rs"]
mod cell;
#[path = "../../cli/src/input/frame.rs"]
mod frame;
#[path = "../../cli/src/input/lines.rs"]
mod lines;
#[path = "../../cli/src/input/rows.rs"]
mod rows;
#[path = "../../cli/src/secret.rs"]
mod secret;
#[path = "../../cli/src/time.rs"]
mod time;

use arbitrary::Arbitrary;
use jiff::tz::{Offset, TimeZone};

use crate::{
    lines::Lines,
    rows::{Column, Rows},
};

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Table { style: [u8; 3], rows: Vec<(u64, String)> },
    Bytes(&'a [u8]),
    Time { unix_ms: u64, offset_minutes: i16, text: &'a str },
}

/// Each row's line, and its ID's cell if it has one.
fn read(bytes: &[u8], column: Column) -> std::io::Result<Vec<(u64, Option<String>)>> {
    let mut rows = Rows::new(Lines::new(bytes, None)?, column)?;
    let mut row = csv::ByteRecord::new();
    let mut found = Vec::new();
    while let Some((line, column)) = rows.next(&mut row)? {
        found.push((
            line,
            column
                .ok()
                .and_then(|column| row.get(column))
                .map(|it| String::from_utf8_lossy(cell::clean(it)).into_owned()),
        ));
    }
    Ok(found)
}

libfuzzer_sys::fuzz_target!(|input: Input| match input {
    // However a table is saved, its IDs come back in order.
    Input::Table { style, rows } => {
        let [delimiter, ending, encoding] = style.map(|choice| usize::from(choice % 3));
        let delimiter = [",", ";", "\t"][delimiter];
        let ending = ["\n", "\r\n", "\r"][ending];
        let mut text = format!("\u{feff}A title{ending}note{delimiter}ID{ending}");
        for (id, note) in &rows {
            text += &format!("\"{}\"{delimiter}'{id}{ending}", note.replace('"', "\"\""));
        }
        let bytes: Vec<u8> = match encoding {
            0 => text.into_bytes(),
            1 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        let found =
            read(&bytes, Column::Named("id")).unwrap().into_iter().map(|(_, id)| id.unwrap());
        assert!(found.eq(rows.iter().map(|(id, _)| id.to_string())));
    }
    Input::Bytes(bytes) => {
        let found = read(&[b"a,id\n", bytes].concat(), Column::Named("id")).unwrap();
        assert!(found.is_sorted_by(|a, b| a.0 < b.0) && found.iter().all(|row| row.0 > 1));
        match read(bytes, Column::Numbered(2)) {
            Ok(found) => assert!(found.is_sorted_by(|a, b| a.0 < b.0)),
            Err(error) => assert_eq!(Some(error.to_string()), binary::describe(bytes)),
        }
        let cleaned = cell::clean(bytes);
        assert_eq!(cell::clean(cleaned), cleaned);
    }
    Input::Time { unix_ms, offset_minutes, text } => {
        let zone =
            TimeZone::fixed(Offset::from_seconds(i32::from(offset_minutes % 1440) * 60).unwrap());
        let unix_ms = unix_ms % 250_000_000_000_000;
        assert_eq!(time::span(&time::show_always(unix_ms, &zone), None), Ok(unix_ms..=unix_ms));
        assert!(time::span(text, Some(&zone)).ok().is_none_or(|span| span.start() <= span.end()));
    }
});
