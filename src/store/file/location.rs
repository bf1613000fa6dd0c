//! From a `file:` URL to a folder.

use std::{
    fs, io,
    path::{self, Path, PathBuf},
};

use crate::{
    error::{Error, ErrorKind},
    store::builtin::Warnings,
};

/// The folder that `rest`, the part after `file:`, names.
pub(in crate::store) fn find(rest: &str, warnings: &Warnings) -> Result<PathBuf, Error> {
    let written = rest.strip_prefix("//").unwrap_or(rest);
    let as_written = path::absolute(written).map_err(|error| {
        Error::config(format_args!("file: needs the path of a folder: {error}"))
    })?;
    let shown = as_written.display();

    if written.contains(['%', '?']) {
        warnings.add(format!(
            "% and ? have no special meaning after file:, so the store is in {shown}"
        ));
    }
    let meant = match written.split_once('/').unwrap_or((written, "")) {
        (host, path) if rest.starts_with("//") && host.eq_ignore_ascii_case("localhost") => {
            Some(Path::new("/").join(path))
        }
        ("~", path) => std::env::home_dir().map(|home| home.join(path)),
        (first, _) if first.starts_with('~') => None,
        _ => {
            if Path::new(written).is_relative() {
                let typo = if rest.starts_with("//") {
                    " (a path from the root starts with file:///)"
                } else {
                    ""
                };
                warnings.add(format!(
                    "the store's path is relative{typo}, so each working folder has a store of its \
                     own; to keep this one, write it as file:{shown}"
                ));
            }
            return Ok(as_written);
        }
    };
    // Earlier versions took these forms as relative paths. A store must never move.
    let cannot_read =
        |error| Error::new(ErrorKind::Store, format_args!("cannot list {shown}: {error}"));
    if as_written.is_dir() && holds_a_store(&as_written).map_err(cannot_read)? {
        warnings.add(format!(
            "an earlier version made this store in the working folder, and it is still used from \
             here; so that every folder uses it, write its URL as file:{shown}"
        ));
        return Ok(as_written);
    }
    meant.ok_or_else(|| Error::config("file: cannot find that home folder; give the whole path"))
}

fn holds_a_store(folder: &Path) -> io::Result<bool> {
    let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    Ok(entries.iter().any(|entry| entry.file_name().as_encoded_bytes().starts_with(b"ns-")))
}
