//! `rimeid hide` and `rimeid reveal`

use std::io::{self, Write};

use jiff::tz::TimeZone;
use rimeid::{Id, Layout, OpaqueKey};

use crate::{
    args::Opaque,
    format::{Codec, Format},
    input::lines::Lines,
    output::{Out, Result},
};

/// There is no flag for the key, since other users can see a command's arguments.
const KEY_VARIABLE: &str = "RIMEID_OPAQUE_KEY";

pub fn hide(args: &Opaque, out: &mut Out) -> Result {
    let (key, codec, prefix) = prepare(args)?;
    convert_each(args, out, |text, out| {
        let hidden = key.hide(text.parse::<Id>()?.get());
        out.write_all(prefix.as_bytes())?;
        codec.write(Id::new(hidden), out)
    })
}

pub fn reveal(args: &Opaque, out: &mut Out) -> Result {
    let (key, codec, prefix) = prepare(args)?;
    convert_each(args, out, |text, out| {
        let digits = match args.prefix {
            Some(_) => {
                text.strip_prefix(&prefix).ok_or(format!("it does not start with {prefix}"))?
            }
            None => text.rsplit('_').next().unwrap_or(text),
        };
        Ok(write!(out, "{}", key.reveal(codec.read(digits)?.get()))?)
    })
}

fn prepare(args: &Opaque) -> Result<(OpaqueKey, Codec, String)> {
    if args.format == Format::Dated {
        return Err("a hidden ID has no date; choose another --format".into());
    }
    let prefix = args.prefix.as_ref().map(|prefix| format!("{}_", prefix.trim_end_matches('_')));
    let codec = Codec::new(args.format, Layout::DEFAULT, &TimeZone::UTC)?;
    Ok((OpaqueKey::from_env(KEY_VARIABLE)?, codec, prefix.unwrap_or_default()))
}

/// Writes one line for each value. It stops at a bad one, so that the lines always match.
fn convert_each(
    args: &Opaque,
    out: &mut Out,
    convert: impl Fn(&str, &mut Out) -> Result,
) -> Result {
    let one = |place: &str, number: u64, text: &str, out: &mut Out| -> Result {
        if !text.trim().is_empty() {
            convert(text.trim(), out).map_err(|error| {
                if error.is::<io::Error>() {
                    error
                } else {
                    format!("{place} {number}: {error}").into()
                }
            })?;
        }
        Ok(out.write_all(b"\n")?)
    };
    if !args.values.is_empty() {
        return (1..)
            .zip(&args.values)
            .try_for_each(|(number, text)| one("argument", number, text, out));
    }
    let mut lines = Lines::new(io::stdin().lock(), None)?;
    while lines.advance()? {
        one("line", lines.number, &String::from_utf8_lossy(&lines.line), out)?;
        if lines.may_block() {
            out.flush()?;
        }
    }
    Ok(())
}
