//! Where the IDs that are read go.

use std::fmt;

use csv::ByteRecord;
use rimeid::Id;

use super::{decoder::Decoder, rows::Header};
use crate::output::{Result, say};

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
pub struct Place(pub(super) &'static str, pub u64);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, self.1)
    }
}
