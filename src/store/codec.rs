//! The one form of everything that is stored: `rimeid-KIND/1 NAME=VALUE .. sum=CHECKSUM`.

use std::{fmt::Display, str::FromStr};

use crate::value::error::{Error, ErrorKind};

const FORMAT: &str = "1";

/// A kind of value that is stored as text. Every release checks that text exactly, so a kind never
/// gains a field.
pub(crate) trait Codec: Sized {
    const KIND: &str;

    /// The fields, set apart by spaces.
    fn body(&self) -> String;

    fn from_body(body: Fields<'_>) -> Option<Self>;

    fn encode(&self) -> String {
        wrap(Self::KIND, &self.body())
    }

    /// `place` says in an error which record this is.
    fn decode(text: &str, place: impl Display) -> Result<Self, Error> {
        let head = text
            .strip_prefix("rimeid-")
            .and_then(|rest| rest.strip_prefix(Self::KIND)?.strip_prefix('/')?.split_once(' '));
        let Some((format, rest)) = head else { return Err(damaged(place)) };
        if format != FORMAT && format.parse::<u32>().is_ok() {
            let message = format_args!(
                "{place} has format version {format}, and this rimeid reads {FORMAT}; upgrade it"
            );
            return Err(Error::new(ErrorKind::BadRecord, message));
        }
        let body = rest.rsplit_once(" sum=").map(|(body, _)| body);
        let body = body.filter(|body| wrap(Self::KIND, body) == text);
        body.and_then(|body| Self::from_body(Fields(body))).ok_or_else(|| damaged(place))
    }
}

/// What is left to read of a body.
pub(crate) struct Fields<'a>(pub(crate) &'a str);

impl<'a> Fields<'a> {
    /// The value of the next field, which must have this name.
    pub(crate) fn next<T: FromStr>(&mut self, name: &str) -> Option<T> {
        let field;
        (field, self.0) = self.0.split_once(' ').unwrap_or((self.0, ""));
        Fields(field).last(name)?.parse().ok()
    }

    /// The value of the last field, which may have spaces.
    pub(crate) fn last(self, name: &str) -> Option<&'a str> {
        self.0.strip_prefix(name)?.strip_prefix('=')
    }
}

fn wrap(kind: &str, body: &str) -> String {
    let text = format!("rimeid-{kind}/{FORMAT} {body}");
    format!("{text} sum={:016x}", checksum(&text))
}

pub(crate) fn damaged(place: impl Display) -> Error {
    let message = format_args!(
        "{place} is damaged; see \"A damaged record\" in rimeid's manual for the repair"
    );
    Error::new(ErrorKind::BadRecord, message)
}

/// 64-bit FNV-1a. It guards against accidents, not against forgery.
pub(crate) fn checksum(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |sum, byte| {
        (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
