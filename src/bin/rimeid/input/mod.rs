//! Reading IDs for `inspect` and `audit`: from arguments, lines, tables, JSON or any text.

mod advice;
mod binary;
pub mod cell;
mod decoder;
mod fields;
mod find;
mod frame;
pub mod lines;
mod links;
mod quotes;
mod reader;
mod rounding;
mod rows;
mod sources;
mod wild;

use std::fmt;

use csv::ByteRecord;
use rimeid::Id;

#[cfg(feature = "serve")]
pub use self::decoder::{Decoders, is_layout_given};
use self::wild::Found;
pub use self::{decoder::Decoder, links::Service, reader::read, rows::Header};
use crate::{Result, format::Codec, say};

/// What a command does with the input.
pub trait Sink {
    /// Called once, before anything else, with the decoder of plain numbers.
    fn start(&mut self, _plain: &Decoder, _header: Option<&Header>) {}

    /// Takes an ID with the decoder that it fits, or, for a cell that is empty or bad, `None`.
    fn take(&mut self, from: Origin, id: Option<(Id, &Decoder)>) -> Result;

    /// Called when the next read may have to wait, since someone may be waiting for an answer.
    fn pause(&mut self) -> Result {
        Ok(())
    }

    /// Called last, if `start` was, even after a failure.
    fn finish(&mut self, _plain: &Decoder) -> Result {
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
    /// The signs that the IDs have lost their last digits, if there are any.
    pub rounded: Option<rounding::Verdict>,
}

impl Counts {
    pub fn check(&self) -> Result {
        let Self { seen, bad, .. } = self;
        self.check_digits()?;
        if *bad == 0 { Ok(()) } else { Err(format!("{bad} of {seen} could not be read").into()) }
    }

    /// Fails if more IDs look rounded than chance explains.
    pub fn check_digits(&self) -> Result {
        match &self.rounded {
            Some(verdict) if verdict.is_beyond_chance => Err(verdict.message.as_str().into()),
            _ => Ok(()),
        }
    }
}

/// One ID, in any of the spellings that a cell may have.
pub fn read_one(text: &str, codec: &Codec) -> Result<Found> {
    let text = String::from_utf8_lossy(cell::clean(text.as_bytes()));
    let found = codec.read(&text).map(|id| Found { id, service: None });
    let found = found.or_else(|error| wild::read(&text, codec).ok_or(error));
    Ok(found.map_err(|error| format!("{}: {error}", advice::quote(&text)))?)
}
