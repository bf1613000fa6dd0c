//! The thread that moves the marks of this process's fixed nodes, so that no call for an ID has to. It
//! also makes a node's files again if they are removed.

use std::{
    thread::{self, Thread},
    time::Duration,
};

use super::{
    held::Held,
    registry::{Registry, Table},
};
use crate::{
    sys::{
        exit::on_exit,
        thread::{lock, spawn},
    },
    value::error::Error,
};

/// A third of a mark's lead, so that the thread can be two seconds late.
const INTERVAL: Duration = Duration::from_secs(1);
/// Each refused call wakes the thread, which must not spin while the marks cannot be written.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(20);
/// The exit waits for the registry about this many milliseconds at most.
const EXIT_TRIES: u32 = 100;

/// The thread, which is started unless it is running. It ends when no node is held.
pub(super) fn start(table: &mut Table) -> Result<Thread, Error> {
    if !table.has_exit_handler {
        on_exit(settle_all)?;
        table.has_exit_handler = true;
    }
    if let Some(thread) = &table.marker {
        return Ok(thread.clone());
    }
    Ok(table.marker.insert(spawn("rimeid-marks", run)?).clone())
}

fn run() {
    loop {
        thread::park_timeout(INTERVAL);
        let mut table = Registry::lock();
        if table.all_held().next().is_none() && table.all_leases().next().is_none() {
            table.marker = None;
            return;
        }
        table.all_held().for_each(Held::renew_and_report);
        // A lease finds out about a loss when it next looks.
        table.all_leases().for_each(|files| drop(lock(files).check()));
        if table.all_held().any(|held| held.error.is_some()) {
            drop(table);
            thread::sleep(PAUSE_AFTER_FAILURE);
        }
    }
}

/// A generator in a `static` is never dropped, and without this the program's next run would wait
/// for its mark. The lock's owner may never run again, so this does not wait for it for long.
extern "C" fn settle_all() {
    for _ in 0..EXIT_TRIES {
        if let Ok(mut table) = Registry::get().table.try_lock() {
            return table.all_held().for_each(Held::settle);
        }
        thread::sleep(Duration::from_millis(1));
    }
}
