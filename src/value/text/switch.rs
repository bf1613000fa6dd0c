//! A setting that is on or off.

use crate::value::error::{Invalid, ValueError};

pub(crate) fn parse(text: &str) -> Result<bool, ValueError> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Ok(true),
        "false" | "0" | "no" | "off" => Ok(false),
        _ => Err(ValueError::new(Invalid::Option { expected: "true or false" })),
    }
}
