//! Workbooks, archives and data frames, which are given in place of the text that they hold.

use memchr::memmem;

/// What a file that starts with these bytes is and what to do with it, if it is known not to be text.
pub fn describe(start: &[u8]) -> Option<String> {
    let has = |name: &str| memmem::find(start, name.as_bytes()).is_some();
    let save = "format the column of IDs as text, and save the sheet as CSV";
    let export = "write the column of IDs as CSV";
    let (kind, advice) = match start {
        [0x1f, 0x8b, ..] => ("compressed with gzip", "pipe it through `gzip -dc`"),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("an Excel workbook (xls, or one with a password)", save),
        // A workbook is a zip archive too, and the names of its first members give it away.
        [b'P', b'K', 3, 4, ..] if ["xl/work", "xl/_rels", "xl/theme"].into_iter().any(has) => {
            ("an Excel workbook (xlsx)", save)
        }
        [b'P', b'K', 3, 4, ..] if has("opendocument.spreadsheet") => {
            ("an OpenDocument workbook (ods)", save)
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
            ("a zip archive", "unpack it, or pipe one file from it with `unzip -p ARCHIVE FILE`")
        }
        // Text can start with these letters, but has no control character after them.
        [b'P', b'A', b'R', b'1', 0x15, ..] => ("a Parquet file", export),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => ("an Arrow or Feather file", export),
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => ("a NumPy file", export),
        _ => return None,
    };
    Some(format!("the input is {kind}; {advice}"))
}
