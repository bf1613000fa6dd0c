//! Records as files: `ROOT/ns-NAMESPACE/key-KEY`.
//!
//! A writer locks `lock-KEY`, writes and syncs `next-KEY`, renames it over the record and syncs the
//! folder. A crash at any point leaves the old record or the new one, so readers need no lock.

use std::{
    fs::{self, File, TryLockError},
    io::{self, ErrorKind::NotFound, Read, Write},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use super::{
    backend::{Backend, Record},
    envelope,
    names::{escape, unescape},
};
use crate::{
    error::{Error, ErrorKind},
    sys::fork::Delay,
};

/// A lock that is held for longer counts as a conflict, so a stopped process blocks one key only.
const LOCK_WAIT: Duration = Duration::from_millis(100);
/// Most file systems allow 255 bytes, and the longest prefix takes 5.
const MAX_NAME_BYTES: usize = 250;
const MAX_FILE_BYTES: u64 = 4096;

pub(super) struct Files {
    pub(super) root: PathBuf,
    pub(super) create: bool,
}

impl Backend for Files {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        read(&self.folder(namespace)?.join(name("key", key)?))
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        let folder = self.folder(namespace)?;
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == NotFound => return Ok(Vec::new()),
            entries => entries.map_err(failed("list", &folder))?,
        };
        let mut records = Vec::new();
        for entry in entries {
            let entry = entry.map_err(failed("list", &folder))?;
            if let Some(key) =
                entry.file_name().to_str().and_then(|name| unescape(name.strip_prefix("key-")?))
            {
                records.extend(read(&entry.path())?.map(|record| (key, record)));
            }
        }
        Ok(records)
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<u64>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        let folder = self.folder(namespace)?;
        let path = folder.join(name("key", key)?);
        if expected.is_none() {
            self.make(&folder).map_err(failed("create", &folder))?;
        }
        let lock_path = folder.join(name("lock", key)?);
        let Some(_lock) = Lock::take(&lock_path).map_err(failed("lock", &lock_path))? else {
            return Ok(None);
        };
        if read(&path)?.map(|record| record.version) != expected {
            return Ok(None);
        }
        let version = expected
            .map_or(Some(0), |old| old.checked_add(1))
            .ok_or_else(|| envelope::damaged(path.display()))?;
        let text = envelope::wrap("file", format_args!("version={version} {value}")) + "\n";
        let next = folder.join(name("next", key)?);
        let write = || {
            let mut file = File::create(&next)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            fs::rename(&next, &path)?;
            sync_entry(&path)
        };
        write().map_err(failed("write", &path))?;
        Ok(Some(version))
    }
}

impl Files {
    fn folder(&self, namespace: &str) -> Result<PathBuf, Error> {
        if !self.create {
            fs::metadata(&self.root).map_err(failed("open", &self.root))?;
        }
        Ok(self.root.join(name("ns", namespace)?))
    }

    fn make(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        // Another process may have made these folders and not synced them yet. Those that we may
        // not open, or that cannot be synced, are not of rimeid's making.
        if cfg!(unix) {
            sync_entry(folder)?;
            self.root.ancestors().for_each(|above| drop(sync_entry(above)));
        }
        Ok(())
    }
}

fn name(prefix: &str, name: &str) -> Result<String, Error> {
    match escape(name) {
        escaped if escaped.len() <= MAX_NAME_BYTES => Ok(format!("{prefix}-{escaped}")),
        escaped => Err(Error::config(format_args!(
            "{name:?} takes {} bytes as a file name (at most {MAX_NAME_BYTES}); use a-z, 0-9, _ and -",
            escaped.len()
        ))),
    }
}

fn read(path: &Path) -> Result<Option<Record>, Error> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == NotFound => return Ok(None),
        outcome => outcome.map_err(failed("read", path))?,
    };
    let text =
        str::from_utf8(&bytes).ok().and_then(|text| text.strip_suffix('\n')).unwrap_or_default();
    envelope::open("file", text, path.display(), |mut body| {
        Some(Some(Record {
            version: envelope::field(&mut body, "version")?,
            value: body.to_owned(),
        }))
    })
}

/// Makes the name of `path` in its folder durable.
fn sync_entry(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        // Windows cannot open a folder this way. Flushing the file writes out its metadata.
        _ => File::options().write(true).open(path)?.sync_all(),
    }
}

fn failed<'a>(verb: &'a str, path: &'a Path) -> impl Fn(io::Error) -> Error + 'a {
    move |error| {
        Error::new(ErrorKind::Store, format_args!("cannot {verb} {}: {error}", path.display()))
    }
}

/// A child that inherited the file would keep it locked if its parent died first, as a daemon's does.
struct Lock {
    file: File,
    _no_fork: Delay,
}

impl Lock {
    fn take(path: &Path) -> io::Result<Option<Self>> {
        let no_fork = Delay::new();
        let file = match File::options().write(true).create(true).truncate(false).open(path) {
            // No folder, so no record at the expected version.
            Err(error) if error.kind() == NotFound => return Ok(None),
            file => file?,
        };
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self { file, _no_fork: no_fork })),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if start.elapsed() > LOCK_WAIT => return Ok(None),
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_micros(500)),
            }
        }
    }
}

impl Drop for Lock {
    /// Closing would not be enough: a program that is being spawned has the file open for a moment.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}
