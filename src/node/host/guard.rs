//! The host guard: a lock on a node's files, which ends with its process.
//!
//! This says what it could and could not do. The fixed node or the lease decides what follows.

use std::{env, fs::TryLockError, io, path::PathBuf};

use super::{
    file::{GuardFile, Lock, is_plain_file},
    mark::{FIXED, Mark},
};
use crate::{
    sys,
    value::{
        error::{Error, ErrorKind},
        layout::shape::NodeKey,
    },
};

pub(super) const IF_ISOLATED: &str =
    "If these IDs need not be unique, as in tests, use .isolated() or set RIMEID_ISOLATED=true";

pub(super) const MAY_HAVE_REPEATED: &str = "another generator has written or locked the host guard's files, as it can if they are removed, so the last second's IDs may have repeated";

pub(super) struct Guard {
    key: NodeKey,
    /// The node's number, for messages.
    node: u64,
    /// One for each of the [`folders`], and then any files that their paths no longer lead to.
    places: Vec<Place>,
    /// The mark that we wrote last.
    written: Option<Mark>,
}

struct Place {
    folder: PathBuf,
    file: io::Result<GuardFile>,
    /// The mark that the file had when we last read or wrote it.
    seen: Option<Mark>,
}

/// What a node's files held.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) marks: Vec<Mark>,
    /// Whether another generator has written a mark since we last looked.
    pub(super) has_newcomer: bool,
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

impl Reading {
    /// The latest time that any holder may have used, or 0.
    pub(super) fn last_ms(&self) -> u64 {
        self.marks.iter().map(|mark| mark.last_ms).max().unwrap_or(0)
    }
}

impl Guard {
    /// Opens those of the node's files that it can, and locks nothing yet.
    pub(super) fn open(key: NodeKey, node: u64) -> Result<Self, Error> {
        let places = folders().into_iter().map(|folder| Place::open(folder, key)).collect();
        let guard = Self { key, node, places, written: None };
        for place in &guard.places {
            if let Err(error) = &place.file
                && sys::is_out_of_descriptors(error)
            {
                let path = place.path(key);
                let message = format_args!(
                    "cannot open {}: {error}; each node keeps two files open, so raise the limit, \
                     as with `ulimit -n`",
                    path.display()
                );
                return Err(Error::new(ErrorKind::System, message));
            }
        }
        Ok(guard)
    }

    /// Opens each file that is not open, or whose path now leads elsewhere. Others would not see our lock
    /// there, so the caller must lock and read again.
    pub(super) fn reopen(&mut self) {
        let folders = folders().len();
        for at in 0..folders {
            let Place { folder, file, .. } = &self.places[at];
            if !file.as_ref().is_ok_and(|file| file.is_at(&self.places[at].path(self.key))) {
                let new = Place::open(folder.clone(), self.key);
                let old = std::mem::replace(&mut self.places[at], new);
                self.places.push(old);
            }
        }
        // Others may still reach an old file, as they do after this process has changed its root.
        let is_gone =
            |place: &mut Place| !place.file.as_ref().is_ok_and(|it| it.names() != Some(0));
        self.places.extract_if(folders.., is_gone).for_each(drop);
    }

    /// Unlocks the files for good.
    pub(super) fn close(&mut self) {
        self.places.clear();
    }

    /// Locks every open file. If another generator stands in the way, the error says which.
    pub(super) fn lock(&mut self, wanted: Lock) -> Result<(), Error> {
        for place in &mut self.places {
            match place.file.as_mut().map(|file| file.lock(wanted)) {
                Ok(Err(TryLockError::WouldBlock)) => return Err(self.in_use()),
                Ok(Err(TryLockError::Error(error))) => place.file = Err(error),
                Ok(Ok(())) | Err(_) => {}
            }
        }
        Ok(())
    }

    /// Fails if there is a file that we could not open or lock, since another generator may have it.
    pub(super) fn check_all_are_locked(&self) -> Result<(), Error> {
        for place in &self.places {
            if let Err(error) = &place.file
                && is_plain_file(&place.path(self.key))
            {
                return Err(self.unreadable(place, error));
            }
        }
        Ok(())
    }

    /// Reads every open file.
    pub(super) fn read(&mut self) -> Result<Reading, Error> {
        let mut found = Vec::new();
        for place in &self.places {
            let read = place.file.as_ref().map_or(Ok(None), GuardFile::read);
            found.push(match read {
                // We have had the lock since our own mark was there, so the damage hides no holder.
                Err(_) if place.seen.is_some() && place.seen == self.written => None,
                read => read.map_err(|error| self.unreadable(place, &error))?,
            });
        }
        let mut reading = Reading::default();
        for (place, mark) in self.places.iter_mut().zip(found) {
            reading.has_newcomer |= ![None, place.seen, self.written].contains(&mark);
            reading.marks.extend(mark);
            place.seen = mark;
        }
        Ok(reading)
    }

    /// Writes our last mark again, if a file that can take it has none.
    pub(super) fn restore_mark(&mut self) {
        let is_blank = |place: &Place| place.file.is_ok() && place.seen.is_none();
        if let Some(mark) = self.written.filter(|_| self.places.iter().any(is_blank)) {
            // The holder learns of a failure when it next moves the mark.
            let _ = self.write(mark);
        }
    }

    /// Writes the mark to every file that takes it. It is an error if none does.
    pub(super) fn write(&mut self, mark: Mark) -> Result<(), Error> {
        self.written = Some(mark);
        let mut failures = Vec::new();
        for place in &mut self.places {
            let path = place.path(self.key);
            match place.file.as_ref().map(|file| file.write(mark)) {
                Ok(Ok(())) => place.seen = Some(mark),
                Ok(Err(error)) => failures.push(format!("{}: {error}", path.display())),
                Err(error) => failures.push(format!("{}: {error}", path.display())),
            }
        }
        if failures.len() < self.places.len() {
            return Ok(());
        }
        let message = format_args!(
            "node {} cannot be guarded on this host, since none of its files can be written ({})",
            self.node,
            failures.join("; ")
        );
        Err(Error::new(ErrorKind::System, message))
    }

    /// Whether every open file has this mark, as far as we last saw.
    pub(super) fn is_all_marked_with(&self, mark: Mark) -> bool {
        let mut open = self.places.iter().filter(|place| place.file.is_ok());
        open.all(|place| place.seen == Some(mark))
    }

    /// Says who has the lock that this guard could not get, and what to do.
    pub(super) fn in_use(&self) -> Error {
        let mut marks = self.places.iter().filter_map(|it| it.file.as_ref().ok()?.read().ok()?);
        let holder = match marks.find(|mark| !mark.is_final) {
            None => "another generator on this host".to_owned(),
            Some(Mark { pid, claim, .. }) => {
                let is_fixed = claim == FIXED;
                let how = if is_fixed { "as a fixed node" } else { "by a lease" };
                let is_copy = is_fixed && pid == std::process::id();
                let hint = if is_copy { ", perhaps through another copy of rimeid" } else { "" };
                format!("process {pid} on this host, {how}{hint}")
            }
        };
        in_use_by(self.node, &holder)
    }

    /// Why a mark may be too far ahead, and what to do.
    pub(super) fn advice_on_mark(&self) -> String {
        let mut marks = self.places.iter().filter_map(|place| place.seen);
        let cause = match marks.find(|mark| !mark.is_final && mark.claim != FIXED) {
            Some(Mark { pid, .. }) => {
                format!("process {pid} has ended without giving its lease back, so ")
            }
            None => String::new(),
        };
        let open = self.places.iter().filter(|place| place.file.is_ok());
        let paths: Vec<_> = open.map(|it| it.path(self.key).display().to_string()).collect();
        format!(
            "{cause}wait, or use another node. If a clock was wrong, correct it; if the IDs that were made \
             by it may be made again, remove {}",
            paths.join(" ")
        )
    }

    fn unreadable(&self, place: &Place, error: &io::Error) -> Error {
        let path = place.path(self.key);
        let message = format_args!(
            "cannot tell whether node {} is in use on this host, from {}: {error}. Use another node, \
             or, if no generator is using this one and the clock is right, remove that file",
            self.node,
            path.display()
        );
        Error::new(ErrorKind::System, message)
    }
}

impl Place {
    fn open(folder: PathBuf, key: NodeKey) -> Self {
        let file = GuardFile::open(&folder.join(format!("rimeid-{key}")));
        Self { folder, file, seen: None }
    }

    fn path(&self, key: NodeKey) -> PathBuf {
        self.folder.join(format!("rimeid-{key}"))
    }
}

pub(super) fn in_use_by(node: u64, holder: &str) -> Error {
    let message = format_args!(
        "node {node} is in use by {holder}. Let both lease from one store, with .store(..) or --store, \
         or use another node. {IF_ISOLATED}"
    );
    Error::new(ErrorKind::NoFreeNode, message)
}
