//! One cell: what people and spreadsheets put around an ID.

/// The cell without spaces, quotes and a spreadsheet's text guards (`'123` and `="123"`).
#[inline]
pub fn clean(mut cell: &[u8]) -> &[u8] {
    loop {
        cell = trim(cell);
        cell = match cell {
            [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner,
            [b'\'', ..] | [b'=', b'"', .., b'"'] => &cell[1..],
            _ => return cell,
        };
    }
}

/// The cell without spaces and marks that cannot be seen.
#[inline]
pub fn trim(mut cell: &[u8]) -> &[u8] {
    loop {
        cell = cell.trim_ascii();
        if let [b'!'..=b'~', .., b'!'..=b'~'] = cell {
            return cell;
        }
        cell = match (
            padding(bstr::decode_utf8(cell), cell.first()),
            padding(bstr::decode_last_utf8(cell), cell.last()),
        ) {
            (0, 0) => return cell,
            (0, end) => &cell[..cell.len() - end],
            (start, _) => &cell[start..],
        };
    }
}

/// The length of a character at one end of a cell, if it is padding, and otherwise 0.
fn padding((character, len): (Option<char>, usize), byte: Option<&u8>) -> usize {
    match character {
        // Also a byte order mark where two files were joined, direction marks, and DOS's end of file.
        Some('\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\x1a') => len,
        Some(character) if character.is_whitespace() => len,
        // This byte is the no-break space of the one-byte code pages.
        None if byte == Some(&0xa0) => 1,
        _ => 0,
    }
}

pub fn is_blank(cell: &[u8]) -> bool {
    !cell.first().is_some_and(u8::is_ascii_digit) && clean(cell).is_empty()
}

/// Whether a clean cell is empty, or is how a database's export spells a null.
#[inline]
pub fn is_null(cell: &[u8]) -> bool {
    matches!(cell, b"" | b"NULL" | b"null" | b"\\N")
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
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
