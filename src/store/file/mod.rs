//! Records as files: `ROOT/ns-NAMESPACE/key-KEY`.
//!
//! A writer locks `lock-KEY`, writes and syncs `next-KEY`, renames it over the record and syncs the
//! folder. A crash at any point leaves the old record or the new one, so readers need no lock.

mod check;
pub(super) mod location;

use std::{
    fs::{self, File, TryLockError},
    io::{
        self,
        ErrorKind::{
            AlreadyExists, InvalidInput, NotFound, PermissionDenied, ReadOnlyFilesystem,
            Unsupported,
        },
        Read, Write,
    },
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use super::{
    Finding,
    backend::{Backend, Record},
    codec::{Codec, Fields, damaged},
    names::{escape, unescape},
};
use crate::{
    sys::fork::Delay,
    value::error::{Error, ErrorKind},
};

/// A lock that is held for longer counts as a conflict, so a stopped process blocks one key only.
const LOCK_WAIT: Duration = Duration::from_millis(100);
/// Most file systems allow 255 bytes, and the longest prefix takes 5.
const MAX_NAME_BYTES: usize = 250;
const MAX_FILE_BYTES: u64 = 4096;

/// How a sync fails on a folder that we may not open, or on a file system that has no syncs.
const NOT_OURS: [io::ErrorKind; 4] =
    [PermissionDenied, InvalidInput, ReadOnlyFilesystem, Unsupported];

pub(super) struct Files {
    pub(super) root: PathBuf,
    pub(super) create: bool,
}

impl Backend for Files {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        read(&self.folder(namespace)?.join(name("key", key)?))
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        let mut records = Vec::new();
        for (key, path) in entries(&self.folder(namespace)?, "key-")? {
            let record = read(&path).transpose().map(Record::or_blank).transpose()?;
            records.extend(record.map(|record| (key, record)));
        }
        Ok(records)
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<&Record>,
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
        if read(&path)?.as_ref() != expected {
            return Ok(None);
        }
        let version = expected
            .map_or(Some(0), |old| old.version.checked_add(1))
            .ok_or_else(|| damaged(path.display()))?;
        let text = Record { version, value: value.to_owned() }.encode() + "\n";
        let next = folder.join(name("next", key)?);
        let write = || {
            // One that a crash left behind may belong to another user.
            let _ = fs::remove_file(&next);
            let mut file = create(&next)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            fs::rename(&next, &path)?;
            sync_entry(&path)
        };
        write().map_err(failed("write", &path))?;
        Ok(Some(version))
    }

    fn find_in_all(&self, key: &str) -> Result<Option<Vec<(String, Record)>>, Error> {
        let mut found = Vec::new();
        for (namespace, _) in entries(self.root()?, "ns-")? {
            let record = self.get(&namespace, key).transpose().map(Record::or_blank).transpose()?;
            found.extend(record.map(|record| (namespace, record)));
        }
        Ok(Some(found))
    }

    fn check_server(&self, _is_fenced: bool) -> Result<Vec<Finding>, Error> {
        Ok(check::run(self.root()?))
    }
}

impl Files {
    fn root(&self) -> Result<&Path, Error> {
        if !self.create {
            fs::metadata(&self.root).map_err(failed("open", &self.root))?;
        }
        Ok(&self.root)
    }

    fn folder(&self, namespace: &str) -> Result<PathBuf, Error> {
        Ok(self.root()?.join(name("ns", namespace)?))
    }

    fn make(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(&self.root)?;
        match fs::create_dir(folder) {
            Ok(()) => give_to_owner_of_folder(folder),
            Err(error) if error.kind() == AlreadyExists => {}
            Err(error) => return Err(error),
        }
        // Another process may have made these folders and not synced them yet. Those that we may
        // not open, or that cannot be synced, are not of rimeid's making.
        if cfg!(unix) {
            sync_entry(folder)?;
            for above in self.root.ancestors().filter(|above| above.parent().is_some()) {
                match sync_entry(above) {
                    Err(error) if NOT_OURS.contains(&error.kind()) => {}
                    synced => synced?,
                }
            }
        }
        Ok(())
    }
}

/// The entries of a folder whose names have this prefix, by the rest of the name.
fn entries(folder: &Path, prefix: &str) -> Result<Vec<(String, PathBuf)>, Error> {
    let all = match fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if error.kind() == NotFound => Vec::new(),
        all => all.map_err(failed("list", folder))?,
    };
    let named = |entry: fs::DirEntry| {
        Some((unescape(entry.file_name().to_str()?.strip_prefix(prefix)?)?, entry.path()))
    };
    Ok(all.into_iter().filter_map(named).collect())
}

/// Creates a file that does not exist yet.
fn create(path: &Path) -> io::Result<File> {
    File::create_new(path).inspect(|_| give_to_owner_of_folder(path))
}

/// What root makes in a service's store must stay usable by the service. Only root can give a file
/// away, so a failure is ignored.
fn give_to_owner_of_folder(path: &Path) {
    #[cfg(unix)]
    if let Some(Ok(folder)) = path.parent().map(fs::metadata) {
        use std::os::unix::fs::{MetadataExt, lchown};
        let _ = lchown(path, Some(folder.uid()), Some(folder.gid()));
    }
    #[cfg(not(unix))]
    let _ = path;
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
    Record::decode(text, path.display()).map(Some)
}

/// A record as its file holds it.
impl Codec for Record {
    const KIND: &str = "file";

    fn body(&self) -> String {
        format!("version={} {}", self.version, self.value)
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        Some(Self { version: body.next("version")?, value: body.0.to_owned() })
    }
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
        Error::caused_by(ErrorKind::Store, error)
            .in_context(format_args!("cannot {verb} {}", path.display()))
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
        let opened = match create(path) {
            Err(error) if error.kind() == AlreadyExists => File::options().write(true).open(path),
            created => created,
        };
        let file = match opened {
            // Another user made it. A file that is open for reading can be locked too.
            Err(error) if error.kind() == PermissionDenied && path.exists() => File::open(path)?,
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
