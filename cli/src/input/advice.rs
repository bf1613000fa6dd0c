//! Why a cell is not an ID, and what to try.

use std::path::Path;

use rimeid::{Id, ValueError};

use super::{
    cell::{is_digits, is_null},
    lines::advice_on_encoding,
    links, wild,
};
use crate::{args::InputArgs, secret};

pub fn explain(text: &str, error: &ValueError, args: &InputArgs) -> String {
    let shown = quote(text);
    let is_float =
        |(whole, zeros): (&str, &str)| is_digits(whole) && zeros.trim_matches('0').is_empty();
    if is_null(text.as_bytes()) {
        "there is no ID; to pass over empty cells, use --allow-empty".to_owned()
    } else if is_scientific(text) {
        format!(
            "{shown}: a spreadsheet has rounded this ID, and its last digits are lost; export the column again as text"
        )
    } else if text.split_once('.').is_some_and(is_float) {
        format!(
            "{shown}: this ID was written as a float, which may have rounded it; export the column again as text"
        )
    } else if !args.ids.is_empty() && Path::new(text).is_file() {
        format!("{shown} is a file; give it as standard input, with <")
    } else if links::is_link(text) {
        format!("{shown}: this is no link to an ID of Twitter, X, Discord or Mastodon")
    } else {
        format!("{shown}: {error}{}{}", flag_to_try(text, args), advice_on_encoding(text))
    }
}

pub fn missing_field(path: &str) -> String {
    format!(
        "there is no ID at {path:?}; check the path, or pass over such records with --allow-empty"
    )
}

/// The start of the text, in quotes.
pub fn quote(text: &str) -> String {
    if secret::is_in(text) {
        return format!("a text that {}", secret::NOT_SHOWN);
    }
    let start: String = text.chars().take(40).chain(text.chars().nth(40).map(|_| '…')).collect();
    format!("{start:?}")
}

fn flag_to_try(text: &str, args: &InputArgs) -> String {
    let is_line = args.ids.is_empty()
        && args.column.is_none()
        && args.column_number.is_none()
        && args.field.is_none();
    let has_long_number =
        text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() >= 17);
    let mut advice = Vec::new();
    if !is_line {
        // The flags below would not work where this cell came from.
    } else if text.starts_with(['{', '['])
        && text.trim_start_matches(['{', '[', ' ']).chars().next().is_none_or(|c| c == '"')
    {
        return "; to read JSON, use --field PATH".to_owned();
    } else if has_long_number && text.contains([' ', '=', '(']) {
        advice.push("to pick IDs out of any text, use --find");
    }
    if is_line && text.contains([',', ';', '\t', '|']) {
        advice.push(
            "to read a table, use --column-number N, or, if it has a header, use --column NAME",
        );
    }
    let text = text.rsplit('_').next().unwrap_or(text);
    let has_letter = text.contains(|c: char| c.is_ascii_alphabetic());
    let has_digit = text.contains(|c: char| c.is_ascii_digit());
    advice.extend(match text.len() {
        _ if !has_digit || !has_letter => None,
        12..=16 if wild::hex(text).is_some() && text.len() != Id::BASE32_LEN => {
            Some("it can be read with --format hex")
        }
        _ if Id::from_base32(text).is_ok() => Some("it can be read with --format base32"),
        _ if Id::from_base62(text).is_ok() => Some("it can be read with --format base62"),
        _ => None,
    });
    advice.iter().map(|advice| format!("; {advice}")).collect()
}

fn is_scientific(text: &str) -> bool {
    text.split_once(['E', 'e']).is_some_and(|(number, power)| {
        let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, "0"));
        let power = power.strip_prefix('+').unwrap_or(power);
        whole.len() == 1
            && is_digits(whole)
            && is_digits(fraction)
            && power.len() <= 3
            && is_digits(power)
    })
}
