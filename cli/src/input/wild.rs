//! IDs as they are found in the wild: in links and mentions, after a prefix, or as loose hex.

use rimeid::Id;

use super::links::{self, Service};
use crate::format::{Codec, Format};

/// After a prefix, anything shorter is more likely a number of another kind, as in `order-1`.
const SHORTEST_AFTER_PREFIX: usize = Id::BASE62_LEN;

#[derive(Debug, PartialEq, Eq)]
pub struct Found {
    pub id: Id,
    /// The service that the text points to, if it does.
    pub service: Option<Service>,
}

/// The ID in a text that is not one as it stands.
pub fn read(text: &str, codec: &Codec) -> Option<Found> {
    if let Some((service, digits)) = links::read(text) {
        return Some(Found { id: digits.parse().ok()?, service });
    }
    let id = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => hex(digits),
        None => {
            after_prefix(text, codec).or_else(|| hex(text).filter(|_| codec.format == Format::Hex))
        }
    };
    id.map(|id| Found { id, service: None })
}

/// 1 to 16 hex digits.
pub fn hex(digits: &str) -> Option<Id> {
    Id::from_hex(&format!("{digits:0>16}")).ok().filter(|_| !digits.is_empty())
}

fn after_prefix(text: &str, codec: &Codec) -> Option<Id> {
    let (prefix, digits) = text.rsplit_once(['_', '-', ':'])?;
    let is_word = prefix.starts_with(|c: char| c.is_ascii_alphabetic())
        && prefix.chars().all(|c| c.is_ascii_alphanumeric() || "_-:".contains(c));
    // A UUID also starts with a letter now and then, and may end in 12 decimal digits.
    let is_uuid = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    match codec.format {
        _ if !is_word || is_uuid || digits.len() < SHORTEST_AFTER_PREFIX => None,
        // This is what `define_id!` writes by default.
        Format::Decimal
            if digits.len() == Id::BASE32_LEN && text[prefix.len()..].starts_with('_') =>
        {
            Id::from_base32(digits).ok()
        }
        Format::Hex => hex(digits),
        _ => codec.read(digits).ok(),
    }
}
