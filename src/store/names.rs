//! Namespaces and keys: their limits, and their spelling in a path.

use crate::value::error::Error;

/// The length of `biz_tag` in Leaf's table.
const MAX_CHARS: usize = 128;

pub(crate) fn check(what: &str, name: &str) -> Result<(), Error> {
    if name.is_empty() || name.chars().nth(MAX_CHARS).is_some() {
        let len = name.len();
        return Err(Error::config(format_args!(
            "a {what} is 1 to {MAX_CHARS} characters long, not {len} bytes"
        )));
    }
    if holds_password(name) {
        return Err(Error::config(format_args!(
            "the {what}, not shown here, looks like a URL with a password"
        )));
    }
    // MySQL compares as if trailing spaces were not there.
    if name.contains(char::is_control) || name.trim() != name {
        return Err(Error::config(format_args!(
            "the {what} {name:?} has a control character, or a space at one end"
        )));
    }
    Ok(())
}

/// A name that passes needs no escaping, either in quotes or in a literal of SQL.
pub(crate) fn check_table(name: &str) -> Result<(), Error> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    // PostgreSQL would cut a longer name short.
    (is_plain && (1..=63).contains(&name.len())).then_some(()).ok_or_else(|| {
        Error::config(
            "a segment table's name has up to 63 bytes of letters, digits, _ and -; its database \
             or schema is the one in the store's URL",
        )
    })
}

/// Whether this is a store's URL that was given in a name's place, and must not be shown or stored.
pub(crate) fn holds_password(text: &str) -> bool {
    let has_log_in = |rest: &str| rest.rsplit_once('@').is_some_and(|(it, _)| it.contains(':'));
    // The last two are the connection strings of libpq and of Go's driver for MySQL.
    text.split_once("://").is_some_and(|(_, rest)| has_log_in(rest))
        || text.to_ascii_lowercase().contains("password=")
        || text.contains("@tcp(")
}

/// Spells all but `a-z`, `0-9`, `_` and `-` as `%XX`, so that no two names meet in one path, even
/// on a file system that ignores case.
pub(super) fn escape(name: &str) -> String {
    let spell = |byte| match byte {
        b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    name.bytes().map(spell).collect()
}

/// The name that [`escape`] spells this way, if there is one.
pub(super) fn unescape(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (hex, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok().filter(|name| escape(name) == text)
}
