//! The lines that psql and mysql draw around a table's rows.

use csv::ByteRecord;

use super::cell::is_digits;

pub struct Frame {
    /// Whether the table has rules, which are lines of dashes. Its first row shows that.
    has_rules: Option<bool>,
}

impl Frame {
    /// A table with rules has bars between its cells, or one column only.
    pub fn new(delimiter: Option<u8>) -> Self {
        let may_have_rules = matches!(delimiter, Some(b'|') | None);
        Self { has_rules: if may_have_rules { None } else { Some(false) } }
    }

    /// Whether the next row is a rule or the count of rows.
    #[inline]
    pub fn includes(&mut self, row: &ByteRecord) -> bool {
        let line = if row.len() == 1 { row[0].trim_ascii() } else { b"" };
        let is_dashes = line.len() >= 3 && line.iter().all(|byte| b"-+".contains(byte));
        let has_rules = *self.has_rules.get_or_insert(is_dashes);
        (has_rules && is_dashes) || is_count(line)
    }
}

/// `(2 rows)`, or `2 rows in set (0.00 sec)`.
fn is_count(line: &[u8]) -> bool {
    let words = str::from_utf8(line).ok().and_then(|line| line.split_once(' '));
    words.is_some_and(|(number, rest)| match number.strip_prefix('(') {
        Some(number) => is_digits(number) && matches!(rest, "row)" | "rows)"),
        None => {
            is_digits(number) && (rest.starts_with("row in set") || rest.starts_with("rows in set"))
        }
    })
}
