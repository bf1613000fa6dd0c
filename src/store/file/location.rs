//! From a `file:` URL to a folder.

use std::{
    fs, io,
    path::{self, Path, PathBuf},
};

use crate::{
    store::names::holds_password,
    value::error::{Error, ErrorKind},
};

/// The folder that `rest`, the part after `file:`, names. It must be the same from every working
/// folder, or each would have a store of its own.
pub(in crate::store) fn find(rest: &str) -> Result<PathBuf, Error> {
    if holds_password(rest) {
        return Err(Error::config("file: is followed by another URL; give that URL alone"));
    }
    let written = rest.strip_prefix("//").unwrap_or(rest);
    let as_written = path::absolute(written).map_err(|error| {
        Error::config(format_args!("file: needs the path of a folder: {error}"))
    })?;
    let shown = as_written.display();

    let folder = match written.split_once('/').unwrap_or((written, "")) {
        (host, path) if rest.starts_with("//") && host.eq_ignore_ascii_case("localhost") => {
            Some(Path::new("/").join(path))
        }
        ("~", path) => std::env::home_dir().map(|home| home.join(path)),
        (first, _) if first.starts_with('~') => None,
        _ if Path::new(written).is_absolute() => Some(as_written.clone()),
        _ => {
            let typo =
                if rest.starts_with("//") { " (a full one starts with file:///)" } else { "" };
            return Err(Error::config(format_args!(
                "the store's path is relative{typo}, so each working folder would have a store of \
                 its own; for the one that it names here, write file:{shown}"
            )));
        }
    };
    // The first release took `~` and `localhost` for names of folders, and its stores must not be
    // passed over for an empty one.
    let cannot_read =
        |error| Error::new(ErrorKind::Store, format_args!("cannot list {shown}: {error}"));
    if Path::new(written).is_relative() && holds_a_store(&as_written).map_err(cannot_read)? {
        return Err(Error::config(format_args!(
            "this URL once made a store in the working folder; to go on using it, write file:{shown}"
        )));
    }
    let folder = folder.filter(|folder| folder.is_absolute());
    let folder = folder
        .ok_or_else(|| Error::config("file: cannot find that home folder; give the whole path"))?;
    if written.contains(['%', '?']) && !folder.is_dir() {
        return Err(Error::config(format_args!(
            "% and ? have no special meaning after file:, and there is no folder {}; write the path \
             as it is, or create that folder first",
            folder.display()
        )));
    }
    Ok(folder)
}

fn holds_a_store(folder: &Path) -> io::Result<bool> {
    if !folder.is_dir() {
        return Ok(false);
    }
    let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    Ok(entries.iter().any(|entry| entry.file_name().as_encoded_bytes().starts_with(b"ns-")))
}
