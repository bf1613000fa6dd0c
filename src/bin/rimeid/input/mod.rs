//! Reading IDs for `inspect` and `audit`: from arguments, lines, tables, JSON or any text.

mod advice;
mod binary;
pub mod cell;
mod doubts;
mod fields;
mod find;
mod frame;
pub mod lines;
mod quotes;
mod reader;
mod rows;
mod sources;
mod wild;

use std::fmt;

use csv::ByteRecord;
use rimeid::{Id, Layout, Parts};

pub use self::{reader::read, rows::Header};
use crate::{Result, format::Codec, say};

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
    /// Whether the IDs look as if they have lost their last digits.
    pub look_rounded: bool,
}

impl Counts {
    pub fn check(&self) -> Result {
        let Self { seen, bad, .. } = self;
        if *bad == 0 { Ok(()) } else { Err(format!("{bad} of {seen} could not be read").into()) }
    }
}

/// One ID, in any of the spellings that a cell may have.
pub fn read_one(text: &str, codec: &Codec) -> Result<Id> {
    let text = String::from_utf8_lossy(cell::clean(text.as_bytes()));
    let found =
        codec.read(&text).or_else(|error| wild::read(&text, codec).map(|it| it.id).ok_or(error));
    Ok(found.map_err(|error| format!("{}: {error}", advice::quote(&text)))?)
}
