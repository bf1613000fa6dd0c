//! Releasing this process's nodes when it ends. None of it needs the GIL.
#![allow(unsafe_code)]

use std::sync::{Arc, LazyLock, Weak};

use arc_swap::ArcSwap;
use pyo3::prelude::*;

use crate::source::Source;

/// It has no lock, which a fork could leave held. Importing the package sets it up.
static OPEN: LazyLock<ArcSwap<Vec<Weak<Source>>>> = LazyLock::new(ArcSwap::default);

pub fn remember(source: &Arc<Source>) {
    OPEN.rcu(|open| {
        let alive = open.iter().filter(|other| other.strong_count() > 0).cloned();
        alive.chain([Arc::downgrade(source)]).collect::<Vec<_>>()
    });
}

/// The library refuses to close a generator that was inherited, so a parent's lease is safe.
extern "C" fn release() {
    for source in OPEN.load().iter().filter_map(Weak::upgrade) {
        let _ = source.close();
        // Dropping the last handle would ask for the GIL.
        std::mem::forget(source);
    }
}

#[pyfunction]
pub fn release_all(py: Python<'_>) {
    py.detach(|| release());
}

/// This comes after the functions of Python's `atexit`, so those can still make IDs.
#[pyfunction]
pub fn release_at_exit(_py: Python<'_>) {
    LazyLock::force(&OPEN);
    // SAFETY: the thread is attached, and `release` calls nothing of Python's.
    unsafe { pyo3::ffi::Py_AtExit(Some(release)) };
}

/// From now on SIGTERM first releases the nodes, and then ends the process as it would have. A
/// handler in Python would not do, since it cannot run during a long call into C.
#[pyfunction]
pub fn release_on_sigterm() -> std::io::Result<()> {
    #[cfg(unix)]
    sigterm::install()?;
    Ok(())
}

#[cfg(unix)]
mod sigterm {
    use std::{
        io::{self, Read},
        os::fd::IntoRawFd,
        sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst},
        thread,
        time::Duration,
    };

    /// The process in which the thread runs, and the pipe that wakes it.
    static OWNER: AtomicU32 = AtomicU32::new(0);
    static PIPE: AtomicI32 = AtomicI32::new(-1);

    pub fn install() -> io::Result<()> {
        let (mut reader, writer) = io::pipe()?;
        thread::Builder::new().name("rimeid-sigterm".into()).spawn(move || {
            if reader.read_exact(&mut [0]).is_ok() {
                // The process ends even if the store hangs.
                let _ = thread::Builder::new().spawn(|| {
                    super::release();
                    die();
                });
                thread::sleep(Duration::from_secs(2));
                die();
            }
        })?;
        PIPE.store(writer.into_raw_fd(), SeqCst);
        OWNER.store(std::process::id(), SeqCst);
        // SAFETY: the handler calls only functions that are safe in one.
        unsafe { libc::signal(libc::SIGTERM, handle as extern "C" fn(_) as libc::sighandler_t) };
        Ok(())
    }

    /// The thread that is interrupted is held back, so that it usually does no more work. It must go on
    /// if the release takes longer, since it may have a lock that the release needs.
    extern "C" fn handle(_: libc::c_int) {
        if OWNER.load(SeqCst) != std::process::id() {
            return die();
        }
        // SAFETY: the buffer has the one byte that is written, and `poll` is given no descriptors.
        unsafe {
            libc::write(PIPE.load(SeqCst), [0_u8].as_ptr().cast(), 1);
            libc::poll(std::ptr::null_mut(), 0, 200);
        }
    }

    fn die() {
        // SAFETY: these calls take no pointers.
        unsafe {
            libc::signal(libc::SIGTERM, libc::SIG_DFL);
            libc::kill(libc::getpid(), libc::SIGTERM);
        }
    }
}
