//! `--field`: the values at a dotted path in JSON, as they stream past.
//!
//! An array anywhere on the path stands for each of its elements. So one path serves JSON lines, an
//! array of records, and an object that holds such an array.

use std::{
    cell::Cell,
    fmt,
    io::{self, BufRead, BufReader, Read},
};

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::{
    cell,
    lines::{Lines, MAX_LINE},
};
use crate::output::Result;

/// Python's `json` writes these for floats.
const NOT_NUMBERS: [&str; 2] = ["NaN", "Infinity"];
const AVOID_NAN: &str = "write null in its place, as pandas's to_json does";

/// What was found at the path.
pub enum Value<'a> {
    /// A string, or an integer's digits.
    Text(&'a [u8]),
    /// Null, or no such member.
    Missing,
    Bad(&'a str),
    /// Nothing, but the next read may have to wait.
    Pause,
}

/// Takes each value with its place, such as `("line", 7)`.
type Take<'a> = dyn FnMut((&'static str, u64), Value) -> Result + 'a;

pub fn read(mut lines: Lines<impl Read>, path: &str, take: &mut Take) -> Result {
    let path = Some(path.trim_matches('.')).filter(|path| !path.is_empty());
    let room = Cell::new(None);
    let start = lines.sample.trim_start();
    let is_object = |line: &str| {
        let line = NOT_NUMBERS.iter().fold(line.to_owned(), |line, word| line.replace(word, "0"));
        line.starts_with('{') && serde_json::from_str::<IgnoredAny>(&line).is_ok()
    };
    // The second line counts too, in case the first is damaged.
    let has_whole_lines =
        start.split(['\r', '\n']).filter(|line| !line.is_empty()).take(2).any(is_object);
    let is_comment = |line: &str| ["//", "/*", "#"].iter().any(|it| line.starts_with(it));
    let first_line = start.lines().map(str::trim).find(|it| !it.is_empty() && !is_comment(it));
    if is_comment(start) && !first_line.is_some_and(is_object) {
        return Err("the input starts with a comment, which JSON cannot have; remove it".into());
    }
    // Twitter's archives put `window.YTD.tweets.part0 =` in front, and the old ones other names.
    let is_assigned = ["window.", "Grailbird.", "var "].iter().any(|name| start.starts_with(name));
    let is_document =
        is_assigned || start.starts_with('[') || start.starts_with('{') && !has_whole_lines;

    let mut walk = Walk { take, line: None, records: 0, failure: None, room: &room };
    if !is_document {
        // Each line stands alone, so a bad one costs only itself.
        while lines.advance()? {
            walk.line = Some(lines.number);
            walk.one_line(cell::trim(&lines.line), path)?;
            if lines.may_block() {
                (walk.take)(("line", lines.number), Value::Pause)?;
            }
        }
        return Ok(());
    }
    let mut input = lines.into_inner();
    if is_assigned {
        input.skip_until(b'=')?;
    }
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(Limited(input, &room)));
    while json.end().is_err() {
        if let Err(error) = (At { path, walk: &mut walk }).deserialize(&mut json) {
            // The text has streamed past, so only the kind of the error is left to go by.
            let problem = error.to_string();
            let is_value =
                ["expected value", "invalid number"].iter().any(|it| problem.starts_with(it));
            let hint = if is_value {
                format!("; if it is a NaN or an Infinity, {AVOID_NAN}")
            } else {
                String::new()
            };
            return Err(walk
                .failure
                .unwrap_or_else(|| format!("cannot read the JSON: {problem}{hint}").into()));
        }
    }
    Ok(())
}

struct Walk<'a, 'b> {
    take: &'a mut Take<'b>,
    /// In JSON lines, the present line. Otherwise a value's place is its number among the values.
    line: Option<u64>,
    records: u64,
    /// Why `take` failed. serde can carry only its own errors.
    failure: Option<Box<dyn std::error::Error>>,
    room: &'a Room,
}

impl Walk<'_, '_> {
    fn one_line(&mut self, line: &[u8], path: Option<&str>) -> Result {
        if line.is_empty() {
            return Ok(());
        }
        let mut json = serde_json::Deserializer::from_slice(line);
        let walked = At { path, walk: self }.deserialize(&mut json).and_then(|()| json.end());
        if let (Err(error), None) = (walked, &self.failure) {
            let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
            let problem = match NOT_NUMBERS.iter().find(|word| rest.starts_with(word.as_bytes())) {
                Some(word) => format!("JSON has no {word}; {AVOID_NAN}"),
                None => format!("cannot read the JSON: {error}")
                    .replace(" at line 1 column", " at column"),
            };
            let _ = self.give::<serde_json::Error>(Value::Bad(&problem));
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    fn give<E: de::Error>(&mut self, value: Value) -> std::result::Result<(), E> {
        self.records += 1;
        let place = self.line.map_or(("record", self.records), |line| ("line", line));
        self.failure = (self.take)(place, value).err();
        if self.failure.is_some() { Err(E::custom("stopped")) } else { Ok(()) }
    }
}

/// Reads a value, below which the ID lies at `path`. With no path, the value is the ID.
struct At<'w, 'a, 'b> {
    path: Option<&'w str>,
    walk: &'w mut Walk<'a, 'b>,
}

impl At<'_, '_, '_> {
    fn scalar<E: de::Error>(self, value: Value) -> std::result::Result<(), E> {
        self.walk.give(if self.path.is_none() { value } else { Value::Missing })
    }
}

impl<'de> DeserializeSeed<'de> for At<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> std::result::Result<(), D::Error> {
        self.walk.room.set(Some(MAX_LINE));
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for At<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> std::result::Result<(), E> {
        self.scalar(Value::Text(text.as_bytes()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> std::result::Result<(), E> {
        self.visit_str(itoa::Buffer::new().format(number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> std::result::Result<(), E> {
        self.visit_str(itoa::Buffer::new().format(number))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> std::result::Result<(), E> {
        self.scalar(Value::Bad(&format!(
            "{number:e} is a float or is above 64 bits, and may have lost digits"
        )))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> std::result::Result<(), E> {
        self.scalar(Value::Bad(&format!("{value} is not an ID")))
    }

    fn visit_unit<E: de::Error>(self) -> std::result::Result<(), E> {
        self.walk.give(Value::Missing)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> std::result::Result<(), A::Error> {
        while array.next_element_seed(At { path: self.path, walk: self.walk })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> std::result::Result<(), A::Error> {
        let Self { path, walk } = self;
        let mut is_found = false;
        loop {
            walk.room.set(Some(MAX_LINE));
            match object.next_key_seed(Key(path))? {
                Some(Step::Into(path)) => {
                    object.next_value_seed(At { path, walk })?;
                    is_found = true;
                }
                Some(Step::Over) => {
                    // A value that is passed over is never held, so it may have any length.
                    walk.room.set(None);
                    object.next_value::<IgnoredAny>()?;
                }
                None if is_found => return Ok(()),
                None if path.is_some() => return walk.give(Value::Missing),
                None => {
                    return walk
                        .give(Value::Bad("this is an object; add the name of its ID to --field"));
                }
            }
        }
    }
}

/// Reads a member's name, and compares it with the start of the path. A name may have dots in it.
struct Key<'p>(Option<&'p str>);

enum Step<'p> {
    /// The member is on the path, and this is the rest of it.
    Into(Option<&'p str>),
    Over,
}

impl<'de, 'p> DeserializeSeed<'de> for Key<'p> {
    type Value = Step<'p>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> std::result::Result<Step<'p>, D::Error> {
        json.deserialize_bytes(self)
    }
}

impl<'p> Visitor<'_> for Key<'p> {
    type Value = Step<'p>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_bytes<E: de::Error>(self, name: &[u8]) -> std::result::Result<Step<'p>, E> {
        let rest = self
            .0
            .filter(|path| path.as_bytes().starts_with(name))
            .and_then(|path| path.get(name.len()..));
        Ok(match rest {
            Some("") => Step::Into(None),
            Some(rest) if rest.starts_with('.') => Step::Into(Some(&rest[1..])),
            _ => Step::Over,
        })
    }
}

/// How many more bytes may be read for the name or the value that serde_json is holding, if it is.
type Room = Cell<Option<usize>>;

struct Limited<'a, R>(R, &'a Room);

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.get() == Some(0) {
            return Err(io::Error::other("a name or an ID is longer than 1 MiB"));
        }
        let len = self.0.read(buffer)?;
        self.1.set(self.1.get().map(|room| room.saturating_sub(len)));
        Ok(len)
    }
}
