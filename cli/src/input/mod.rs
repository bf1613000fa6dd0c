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
pub mod rows;
mod sink;
mod sources;
mod wild;

#[cfg(feature = "serve")]
pub use self::decoder::{Decoders, is_layout_given};
use self::wild::Found;
pub use self::{
    advice::quote,
    decoder::Decoder,
    links::Service,
    reader::read,
    rows::Header,
    sink::{Origin, Sink},
};
use crate::{format::Codec, output::Result};

/// One ID, in any of the spellings that a cell may have.
pub fn read_one(text: &str, codec: &Codec) -> Result<Found> {
    let text = String::from_utf8_lossy(cell::clean(text.as_bytes()));
    let found = codec.read(&text).map(|id| Found { id, service: None });
    let found = found.or_else(|error| wild::read(&text, codec).ok_or(error));
    Ok(found.map_err(|error| format!("{}: {error}", advice::quote(&text)))?)
}
