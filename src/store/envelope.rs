//! The envelope of everything that is stored: `rimeid-KIND/1 BODY sum=CHECKSUM`.

use std::{fmt::Display, str::FromStr};

use crate::error::{Error, ErrorKind};

const FORMAT: &str = "1";

pub(crate) fn wrap(kind: &str, body: impl Display) -> String {
    let text = format!("rimeid-{kind}/{FORMAT} {body}");
    format!("{text} sum={:016x}", checksum(&text))
}

/// Checks the envelope and hands its body to `read`. `place` says in errors which record it is.
pub(crate) fn open<T>(
    kind: &str,
    text: &str,
    place: impl Display,
    read: impl FnOnce(&str) -> Option<T>,
) -> Result<T, Error> {
    let head = text
        .strip_prefix("rimeid-")
        .and_then(|rest| rest.strip_prefix(kind)?.strip_prefix('/')?.split_once(' '));
    let Some((format, rest)) = head else { return Err(damaged(place)) };
    if format != FORMAT && format.parse::<u32>().is_ok() {
        let message = format_args!(
            "{place} has format version {format}, and this rimeid reads {FORMAT}; upgrade it"
        );
        return Err(Error::new(ErrorKind::BadRecord, message));
    }
    let body = rest.rsplit_once(" sum=").map(|(body, _)| body);
    body.filter(|body| wrap(kind, body) == text).and_then(read).ok_or_else(|| damaged(place))
}

pub(crate) fn damaged(place: impl Display) -> Error {
    let message = format_args!(
        "{place} is damaged; see \"A damaged record\" in rimeid's manual for the repair"
    );
    Error::new(ErrorKind::BadRecord, message)
}

/// Takes `NAME=VALUE` from the front of a body whose fields are set apart by spaces.
pub(crate) fn field<T: FromStr>(body: &mut &str, name: &str) -> Option<T> {
    let (field, rest) = body.split_once(' ').unwrap_or((body, ""));
    *body = rest;
    field.strip_prefix(name)?.strip_prefix('=')?.parse().ok()
}

/// 64-bit FNV-1a. It guards against accidents, not against forgery.
pub(crate) fn checksum(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |sum, byte| {
        (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
