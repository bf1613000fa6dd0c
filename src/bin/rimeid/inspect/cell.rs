//! One cell: what people and spreadsheets put around an ID.

use std::borrow::Cow;

use rimeid::ValueError;

/// The text without spaces, quotes and a spreadsheet's text guards (`'123` and `="123"`).
pub fn clean(cell: &[u8]) -> Cow<'_, str> {
    match text(cell) {
        Cow::Borrowed(text) => Cow::Borrowed(unwrap(text)),
        Cow::Owned(text) => Cow::Owned(unwrap(&text).to_owned()),
    }
}

pub fn is_blank(cell: &[u8]) -> bool {
    !cell.first().is_some_and(u8::is_ascii_digit) && clean(cell).is_empty()
}

/// An ID is ASCII in every code page. For the rest, the most common one is guess enough.
fn text(cell: &[u8]) -> Cow<'_, str> {
    str::from_utf8(cell).map_or_else(
        |_| encoding_rs::WINDOWS_1252.decode_without_bom_handling(cell).0,
        Cow::Borrowed,
    )
}

fn unwrap(mut text: &str) -> &str {
    // Also a byte order mark where two files were joined, direction marks, and DOS's end of file.
    let padding = |c: char| {
        c.is_whitespace()
            || matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\x1a')
    };
    loop {
        text = text.trim_matches(padding);
        text = match text.as_bytes() {
            [b'"', .., b'"'] | [b'\'', .., b'\''] => &text[1..text.len() - 1],
            [b'\'', ..] | [b'=', b'"', .., b'"'] => &text[1..],
            _ => return text,
        };
    }
}

/// Why a cell is not an ID.
pub fn explain(text: &str, error: &ValueError) -> String {
    let shown: String = text.chars().take(40).chain(text.chars().nth(40).map(|_| '…')).collect();
    if text.is_empty() {
        "there is no ID".to_owned()
    } else if is_scientific(text) {
        format!(
            "{shown:?}: a spreadsheet has rounded this ID, and its last digits are lost; export the column again as text"
        )
    } else if text
        .split_once('.')
        .is_some_and(|(whole, zeros)| digits(whole) && zeros.trim_matches('0').is_empty())
    {
        format!(
            "{shown:?}: this ID was written as a float, which may have rounded it; export the column again as text"
        )
    } else if text.contains([',', ';', '\t']) {
        format!("{shown:?}: {error}; to read a table, use --column NAME")
    } else {
        format!("{shown:?}: {error}")
    }
}

fn digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_scientific(text: &str) -> bool {
    text.split_once(['E', 'e']).is_some_and(|(number, power)| {
        let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, "0"));
        let power = power.strip_prefix('+').unwrap_or(power);
        whole.len() == 1 && digits(whole) && digits(fraction) && power.len() <= 3 && digits(power)
    })
}

/// Whether a spreadsheet that opens this cell would run it. Numbers and text guards are harmless.
pub fn is_formula(cell: &[u8]) -> bool {
    match cell.trim_ascii() {
        [b'=', b'"', inner @ .., b'"'] => inner.contains(&b'"'),
        [b'=' | b'@', _, ..] => true,
        [b'+' | b'-', rest @ ..] => {
            !rest.iter().all(|byte| byte.is_ascii_digit() || b".,eE+-%() ".contains(byte))
        }
        _ => false,
    }
}
