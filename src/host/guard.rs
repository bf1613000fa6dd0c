//! The host guard: a lock on a node's files, which ends with its process.
//!
//! A fixed node is locked by one process alone, and the leases of one store share their lock. Where no file can
//! be opened, a guard has none, and every lock succeeds.

use std::{
    env,
    fs::{self, File, TryLockError},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
};

use super::mark::{FIXED, Mark};
use crate::{
    error::{Error, ErrorKind},
    layout::shape::NodeKey,
    sys::{self, private_file::PrivateFile},
};

/// Every mark is padded to this length, so that one write replaces the last.
const MARK_LEN: usize = 255;
/// A program with a generator for each of a thousand shards must not run out of descriptors.
const MAX_FILES: usize = 128;

pub(super) struct Guard {
    files: Vec<GuardFile>,
}

struct GuardFile {
    file: PrivateFile,
    path: PathBuf,
    is_writable: bool,
}

/// Each folder covers what the other misses. The first outlasts a reboot. The second is shared with
/// services that have temporary folders of their own, and is writable under a read-only root.
fn folders() -> Vec<PathBuf> {
    match () {
        () if cfg!(unix) => vec!["/var/tmp".into(), "/dev/shm".into()],
        () if cfg!(windows) => vec![env::temp_dir()],
        () => Vec::new(),
    }
}

impl Guard {
    /// Opens the node's files, and locks nothing yet.
    pub(super) fn open(key: NodeKey) -> Result<Self, Error> {
        let mut files = Vec::new();
        for folder in folders().into_iter().filter(|_| PrivateFile::count() < MAX_FILES) {
            let path = folder.join(format!("rimeid-{key}"));
            match PrivateFile::open(|| open(&path)) {
                Ok(file) => {
                    let is_writable = file.with(may_anyone_write);
                    files.push(GuardFile { file, path, is_writable });
                }
                Err(error) if sys::is_out_of_descriptors(&error) => {
                    let context = format!("cannot open {}", path.display());
                    return Err(Error::caused_by(ErrorKind::System, error).in_context(context));
                }
                Err(_) => {}
            }
        }
        Ok(Self { files })
    }

    /// Takes the lock if nobody else has any, and makes the marks of killed holders final. The clock
    /// is read after that, since such a holder may have been running until just now.
    pub(super) fn lock_alone(&self, now_ms: impl Fn() -> u64) -> Option<Vec<Mark>> {
        if !self.lock(File::try_lock) {
            return None;
        }
        let read = |file: &GuardFile| {
            let mark = file.read()?;
            if mark.running.is_none() {
                return Some(mark);
            }
            // The uptime is read first, so that a pause in between does not look like a step back.
            let uptime_ms = sys::uptime_ms();
            // The final mark is written back. Otherwise it would stay ahead of any clock.
            Some(mark.stopped(now_ms(), uptime_ms)).inspect(|mark| file.write(mark))
        };
        Some(self.files.iter().filter_map(read).collect())
    }

    /// The marks as they stand.
    pub(super) fn marks(&self) -> Vec<Mark> {
        self.files.iter().filter_map(GuardFile::read).collect()
    }

    /// Whether the marks say that the leases on the node are this store's.
    pub(super) fn is_marked_for(&self, store: u64) -> bool {
        let mut writable = self.files.iter().filter(|file| file.is_writable);
        writable.all(|file| file.read().is_none_or(|mark| mark.store == store))
    }

    /// Takes a shared lock, in place of any that this guard has.
    pub(super) fn lock_shared(&self) -> bool {
        self.lock(|file| {
            // Unix changes the kind of a lock in one step. Windows would add a second one.
            if cfg!(windows) {
                let _ = file.unlock();
            }
            file.try_lock_shared()
        })
    }

    /// A file system that has no locks counts as having no file.
    fn lock(&self, lock: impl Fn(&File) -> Result<(), TryLockError>) -> bool {
        self.files.iter().all(|it| !matches!(it.file.with(&lock), Err(TryLockError::WouldBlock)))
    }

    pub(super) fn write(&self, mark: &Mark) {
        self.files.iter().for_each(|file| file.write(mark));
    }

    /// Says who has the lock that this guard could not get, and what to do.
    pub(super) fn refusal(&self, node: u64) -> String {
        let holder = match self.marks().into_iter().find(|mark| mark.running.is_some()) {
            None => "another generator on this host".to_owned(),
            Some(Mark { pid, store, .. }) => {
                let is_fixed = store == FIXED;
                let how = if is_fixed { "as a fixed node" } else { "by a lease" };
                let is_copy = is_fixed && pid == std::process::id();
                let hint = if is_copy { ", perhaps through another copy of rimeid" } else { "" };
                format!("process {pid} on this host, {how}{hint}")
            }
        };
        in_use(node, &holder)
    }

    /// What to do about a mark that is too far ahead.
    pub(super) fn advice_on_mark(&self) -> String {
        let paths: Vec<_> = self.files.iter().map(|it| it.path.display().to_string()).collect();
        format!(
            "wait, correct the clock, or use another node; if the clock was wrong then, and those \
             IDs may be made again, remove {}",
            paths.join(" ")
        )
    }
}

impl GuardFile {
    fn read(&self) -> Option<Mark> {
        let mut text = String::new();
        let read = self.file.with(|mut file| {
            file.rewind()?;
            file.take(MARK_LEN as u64).read_to_string(&mut text)
        });
        read.ok().and_then(|_| Mark::parse(&text))
    }

    /// A full disk must not stop the generator, so a failure is ignored.
    fn write(&self, mark: &Mark) {
        if self.is_writable {
            let text = format!("{mark:MARK_LEN$}\n");
            let _ = self.file.with(|mut file| file.rewind().and(file.write_all(text.as_bytes())));
        }
    }
}

pub(super) fn in_use(node: u64, holder: &str) -> String {
    format!(
        "node {node} is in use by {holder}. Let both lease from one store, with .store(..) or --store, \
         or use another node. If these IDs need not be unique, as in tests, use .isolated() or set \
         RIMEID_ISOLATED=true"
    )
}

/// Opens a file that all users of the host share, and creates it if need be.
fn open(path: &Path) -> io::Result<File> {
    let read_write = File::options().read(true).write(true).clone();
    match read_write.clone().create_new(true).open(path) {
        Ok(file) => {
            #[cfg(unix)]
            let _ = file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
            Ok(file)
        }
        // Another user may have put a link or a device here.
        Err(_) if fs::symlink_metadata(path)?.is_file() => {
            read_write.open(path).or_else(|_| File::open(path))
        }
        Err(error) => Err(error),
    }
}

/// We write only to a file that anyone could write to. So a user who puts a link in the file's place,
/// just as we open it, gains nothing.
fn may_anyone_write(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| {
        #[cfg(unix)]
        let is_open = std::os::unix::fs::MetadataExt::mode(&metadata) & 0o002 != 0;
        #[cfg(not(unix))]
        let is_open = true;
        metadata.is_file() && is_open
    })
}
