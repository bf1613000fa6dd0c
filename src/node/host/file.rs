//! One of a node's files, which all users of the host share.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Seek, Write},
    path::Path,
};

use super::mark::Mark;
use crate::{store::codec::Codec, sys::private_file::PrivateFile};

/// Every mark is padded to this length, so that one write replaces the last.
const MARK_LEN: usize = 255;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lock {
    Alone,
    Shared,
}

pub(super) struct GuardFile {
    file: PrivateFile,
    /// Why it cannot be written, if it cannot.
    read_only: Option<io::ErrorKind>,
    lock: Option<Lock>,
}

impl GuardFile {
    /// Opens the file, and creates it if need be. One that we may only read can still be locked.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let mut read_only = None;
        let file = PrivateFile::open(|| match options().write(true).create_new(true).open(path) {
            Ok(file) => {
                // If this fails, other users find a file that they cannot use, and are refused.
                #[cfg(unix)]
                let _ = file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
                Ok(file)
            }
            Err(_) if is_plain_file(path) => options().write(true).open(path).or_else(|error| {
                read_only = Some(error.kind());
                options().open(path)
            }),
            Err(error) => Err(error),
        })?;
        let mut opened = Self { file, read_only, lock: None };
        // Another user may have put a link here just now, to make us write to another file.
        if !opened.is_at(path) || opened.names() != Some(1) {
            opened.read_only = Some(io::ErrorKind::TooManyLinks);
        }
        Ok(opened)
    }

    /// Whether the path still leads to this very file, and not through a symbolic link.
    #[cfg(unix)]
    pub(super) fn is_at(&self, path: &Path) -> bool {
        use std::os::unix::fs::MetadataExt;

        match (self.file.with(File::metadata), fs::symlink_metadata(path)) {
            (Ok(ours), Ok(named)) => (ours.dev(), ours.ino()) == (named.dev(), named.ino()),
            _ => false,
        }
    }

    /// Nobody can remove or rename a file that is open with our [`options`].
    #[cfg(not(unix))]
    pub(super) fn is_at(&self, _path: &Path) -> bool {
        true
    }

    /// How many names the file has, if that can be found. It has none once it is removed.
    pub(super) fn names(&self) -> Option<u64> {
        #[cfg(unix)]
        let count = |it: fs::Metadata| std::os::unix::fs::MetadataExt::nlink(&it);
        #[cfg(not(unix))]
        let count = |_| 1;
        self.file.with(File::metadata).ok().map(count)
    }

    /// Takes this kind of lock, in place of any that the file has. After a failure it may have none.
    pub(super) fn lock(&mut self, wanted: Lock) -> Result<(), TryLockError> {
        // On Windows, a shared lock would keep even its holder from writing the mark.
        let wanted = if cfg!(windows) { Lock::Alone } else { wanted };
        if self.lock.take() != Some(wanted) {
            self.file.with(match wanted {
                Lock::Alone => File::try_lock,
                Lock::Shared => File::try_lock_shared,
            })?;
        }
        self.lock = Some(wanted);
        Ok(())
    }

    /// Gives `None` for a file that has never had a mark, or whose first one a power cut has lost.
    pub(super) fn read(&self) -> io::Result<Option<Mark>> {
        let mut bytes = Vec::new();
        self.file.with(|mut file| {
            file.rewind()?;
            file.take(MARK_LEN as u64).read_to_end(&mut bytes)
        })?;
        if bytes.iter().all(|&byte| byte == 0) {
            return Ok(None);
        }
        let mark = Mark::decode(String::from_utf8_lossy(&bytes).trim_end(), "the mark");
        mark.map(Some).map_err(|_| io::Error::other("it is damaged, or from a later rimeid"))
    }

    pub(super) fn write(&self, mark: Mark) -> io::Result<()> {
        if let Some(cause) = self.read_only {
            return Err(cause.into());
        }
        if self.lock.is_none() {
            return Err(io::Error::other("it is not locked"));
        }
        let text = format!("{:MARK_LEN$}\n", mark.encode());
        self.file.with(|mut file| file.rewind().and_then(|()| file.write_all(text.as_bytes())))
    }
}

/// Whether there is a file that a generator could be using. None uses a link or a device.
pub(super) fn is_plain_file(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file())
}

fn options() -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true);
    // Others may read and write the file, and may not delete it.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 0b011);
    options
}
