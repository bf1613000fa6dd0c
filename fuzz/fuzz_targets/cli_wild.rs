//! The command line's readers of JSON, of free text and of links.
#![no_main]
#![allow(dead_code)]

#[path = "../../cli/src/input/binary.rs"]
mod binary;
#[path = "../../cli/src/input/cell.rs"]
mod cell;
#[path = "../../cli/src/input/fields.rs"]
mod fields;
#[path = "../../cli/src/input/find.rs"]
mod find;
#[path = "../../cli/src/format.rs"]
mod format;
#[path = "../../cli/src/input/lines.rs"]
mod lines;
#[path = "../../cli/src/input/links.rs"]
mod links;
#[path = "../../cli/src/output.rs"]
mod output;
#[path = "../../cli/src/input/wild.rs"]
mod wild;

use std::io::BufReader;

use arbitrary::Arbitrary;
use rimeid::Layout;
use serde_json::json;

use crate::{
    fields::Value,
    format::{Codec, Format},
    lines::Lines,
};

use output::Result;
type Out = Vec<u8>;

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Json { style: u8, rows: Vec<(u64, bool, String)> },
    Bytes { bytes: &'a [u8], path: &'a str, piece: u8 },
    Link { id: u64, query: &'a str, other: &'a str },
}

fn at_path(bytes: &[u8], path: &str) -> Result<Vec<String>> {
    let mut found = Vec::new();
    fields::read(Lines::new(bytes, None)?, path, &mut |_, value| {
        if let Value::Text(text) = value {
            found.push(String::from_utf8(text.to_vec()).unwrap());
        }
        Ok(())
    })?;
    Ok(found)
}

fn in_text(bytes: &[u8], piece: usize) -> Vec<(u64, u64, Option<links::Service>)> {
    let mut finder = find::Finder::new(&Layout::DISCORD, 1 << 44, u64::MAX);
    let mut found = Vec::new();
    let mut input = BufReader::with_capacity(piece, bytes);
    let mut keep = |line, id: rimeid::Id, service| {
        found.push((line, id.get(), service));
        Ok(())
    };
    while finder.read(&mut input, &mut keep).unwrap() {}
    found
}

libfuzzer_sys::fuzz_target!(|input: Input| match input {
    // However the records are saved, their IDs come back exactly, and in order.
    Input::Json { style, rows } => {
        let record = |(id, is_text, note): &(u64, bool, String)| {
            let id = if *is_text { json!(id.to_string()) } else { json!(id) };
            json!({ "id": note, "user": { "id": id, "note": [note, { "id": 1 }] } })
        };
        let records: Vec<_> = rows.iter().map(record).collect();
        let text = match style % 4 {
            0 => records.iter().map(|record| format!("{record}\r\n")).collect(),
            1 => records.iter().map(|record| format!("{record:#}")).collect(),
            2 => json!(records).to_string(),
            _ => format!("\u{feff}{:#}", json!(records)),
        };
        let expected: Vec<_> = rows.iter().map(|(id, ..)| id.to_string()).collect();
        assert_eq!(at_path(text.as_bytes(), "user.id").unwrap(), expected);
    }
    Input::Bytes { bytes, path, piece } => {
        let _ = at_path(bytes, path);
        // What is found does not depend on how the input arrives, and stands in it as whole digits.
        let found = in_text(bytes, 1 << 16);
        assert_eq!(in_text(bytes, usize::from(piece) + 1), found);
        // The digits of a URL's escape, such as `%22`, are no part of what follows them.
        let text = String::from_utf8_lossy(bytes).into_owned();
        let text = (20..30).fold(text, |text, code| text.replace(&format!("%{code}"), " "));
        let runs = text.split(|c: char| !c.is_ascii_digit());
        let mut numbers = runs.filter_map(|run| run.parse::<u64>().ok());
        assert!(found.iter().all(|&(_, id, _)| numbers.any(|number| number == id)));
    }
    Input::Link { id, query, other } => {
        let codec = Codec::new(Format::Decimal, Layout::DEFAULT, &jiff::tz::TimeZone::UTC).unwrap();
        let link =
            format!("https://x.com/a/status/{id}?{}", query.replace(char::is_whitespace, ""));
        assert_eq!(wild::read(&link, &codec).unwrap().id.get(), id);
        if let Some(wild::Found { id, service: Some(_) }) = wild::read(other, &codec) {
            assert!(other.contains(&id.to_string()));
        }
    }
});
