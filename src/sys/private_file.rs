//! Files that stay open for long, and that a child of `fork` must not keep.
//!
//! A lock on a file lasts until every copy of its descriptor is closed. So a child would keep its
//! parent's lock after the parent has ended. The files are therefore in one table, which each child
//! empties at once.

use std::{
    fs::File,
    io,
    sync::{Mutex, MutexGuard},
};

use super::{
    fork::{Delay, IN_CHILD, PerProcess},
    thread::lock,
};

type Table = Vec<Option<File>>;

static TABLE: PerProcess<Mutex<Table>> = PerProcess::new();

/// A file's place in the table. A child must neither use nor drop one that it has inherited.
pub(crate) struct PrivateFile(usize);

/// Runs `work` on the table. No fork happens meanwhile, so a child finds the table whole.
fn with_table<T>(work: impl FnOnce(MutexGuard<'_, Table>) -> T) -> T {
    let _no_fork = Delay::new();
    IN_CHILD.get_or_init(|| close_in_child);
    work(lock(TABLE.get(Mutex::default)))
}

impl PrivateFile {
    pub(crate) fn open(open: impl FnOnce() -> io::Result<File>) -> io::Result<Self> {
        with_table(|mut table| {
            let file = open()?;
            let at = table.iter().take_while(|file| file.is_some()).count();
            if at == table.len() {
                table.push(None);
            }
            table[at] = Some(file);
            Ok(Self(at))
        })
    }

    pub(crate) fn with<T>(&self, work: impl FnOnce(&File) -> T) -> T {
        with_table(|table| work(table[self.0].as_ref().expect("only `drop` empties the place")))
    }
}

impl Drop for PrivateFile {
    /// Closing would not end a lock: a program that is being spawned has the file open for a moment.
    fn drop(&mut self) {
        with_table(|mut table| drop(table[self.0].take().map(|file| file.unlock())));
    }
}

/// Closes the parent's files, and leaves their locks to the parent. It frees no memory and never
/// waits, so it can run in a handler of `fork`.
fn close_in_child() {
    if let Some(Ok(mut table)) = TABLE.latest().map(Mutex::try_lock) {
        table.clear();
    }
}
