//! What a child of `fork` must not share with its parent.
#![allow(unsafe_code)]

use std::{
    ptr,
    sync::{
        OnceLock,
        atomic::{
            AtomicBool, AtomicPtr, AtomicU64,
            Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst},
        },
    },
};

use crate::value::error::{Error, ErrorKind};

/// Changes in each child. Only the forking thread survives there, so `Relaxed` is enough.
static FORKS: AtomicU64 = AtomicU64::new(0);

/// The ticker's beat; see `clock::ticker`. It lives here because a fork has to change it.
pub(crate) static BEAT: AtomicU64 = AtomicU64::new(1 << 63);

/// What each child runs at once. Set it under a [`Delay`], so that no child finds it half set.
pub(super) static IN_CHILD: OnceLock<fn()> = OnceLock::new();

/// Forks under way, and live [`Delay`]s. Each side raises its own count and then reads the other's,
/// which takes `SeqCst`.
static FORKING: AtomicU64 = AtomicU64::new(0);
static DELAYS: AtomicU64 = AtomicU64::new(0);

/// The process that a value was made in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Process(u64);

impl Process {
    pub(crate) fn current() -> Result<Self, Error> {
        // Not a `Once`, which a fork could leave locked. Threads that race here add a handler
        // each, which does no harm. Acquire and Release make sure that a thread which skips the
        // call, and then forks, finds the handler in place.
        static WATCHING: AtomicBool = AtomicBool::new(false);
        if !WATCHING.load(Acquire) {
            watch().map_err(|error| {
                Error::caused_by(ErrorKind::System, error).in_context("cannot watch for fork")
            })?;
            WATCHING.store(true, Release);
        }
        Ok(Self(FORKS.load(Relaxed)))
    }

    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}

#[cfg(unix)]
fn watch() -> std::io::Result<()> {
    type Handler = Option<extern "C" fn()>;

    unsafe extern "C" {
        fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> std::ffi::c_int;
    }

    extern "C" fn before() {
        FORKING.fetch_add(1, SeqCst);
        wait_for_zero(&DELAYS);
    }

    extern "C" fn in_parent() {
        FORKING.fetch_sub(1, SeqCst);
    }

    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
        FORKING.store(0, Relaxed);
        DELAYS.store(0, Relaxed);
        // The next even beat: no ticker runs, and no window of the parent's is open.
        BEAT.store((BEAT.load(Relaxed) | 1) + 1, Relaxed);
        IN_CHILD.get().inspect(|clean_up| clean_up());
    }

    // SAFETY: the declaration is POSIX's. The child's handler only touches atomics and closes files,
    // which is allowed in the child of a threaded process.
    match unsafe { pthread_atfork(Some(before), Some(in_parent), Some(in_child)) } {
        0 => Ok(()),
        code => Err(std::io::Error::from_raw_os_error(code)),
    }
}

#[cfg(not(unix))]
fn watch() -> std::io::Result<()> {
    Ok(())
}

/// A static that starts afresh in each child, where the parent's may be locked for ever. Unlike a
/// `OnceLock`, it has no lock of its own for a fork to catch.
pub(crate) struct PerProcess<T>(AtomicPtr<(Process, T)>);

impl<T: Send + Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    pub(crate) fn get(&'static self, make: impl Fn() -> T) -> &'static T {
        loop {
            match self.load() {
                Some((owner, value)) if owner.is_current() => return value,
                _ => drop(self.set(make())),
            }
        }
    }

    /// The value that was set last, by this process or by one that it was forked from.
    #[inline]
    pub(crate) fn latest(&'static self) -> Option<&'static T> {
        self.load().map(|(_, value)| value)
    }

    /// Sets this process's value, or gives it back if there is one already.
    pub(crate) fn set(&'static self, value: T) -> Result<(), T> {
        let seen = self.load();
        if seen.is_some_and(|(owner, _)| owner.is_current()) {
            return Err(value);
        }
        let seen = seen.map_or(ptr::null_mut(), |seen| ptr::from_ref(seen).cast_mut());
        let fresh = Box::into_raw(Box::new((Process(FORKS.load(Relaxed)), value)));
        match self.0.compare_exchange(seen, fresh, AcqRel, Acquire) {
            Ok(_) => Ok(()),
            // SAFETY: the box was made just above, and no other thread has seen it.
            Err(_) => Err(unsafe { Box::from_raw(fresh) }.1),
        }
    }

    #[inline]
    fn load(&'static self) -> Option<&'static (Process, T)> {
        // Acquire pairs with the exchange in `set`, which publishes the value.
        // SAFETY: the pointer is null or was published by `set`. Such a box is never freed and
        // never borrowed mutably, and `T` is `Sync`.
        unsafe { self.0.load(Acquire).as_ref() }
    }
}

/// Holds `fork` back, for up to a second, while there is a file or a lock that a child must not inherit.
pub(crate) struct Delay(());

impl Delay {
    pub(crate) fn new() -> Self {
        loop {
            // Forks without end must not stop renewals, so after one long wait this goes ahead.
            let is_quiet = wait_for_zero(&FORKING);
            DELAYS.fetch_add(1, SeqCst);
            let delay = Self(());
            if !is_quiet || FORKING.load(SeqCst) == 0 {
                return delay;
            }
        }
    }
}

impl Drop for Delay {
    fn drop(&mut self) {
        DELAYS.fetch_sub(1, SeqCst);
    }
}

/// Gives up after about a second.
fn wait_for_zero(count: &AtomicU64) -> bool {
    for _ in 0..1000 {
        if count.load(SeqCst) == 0 {
            return true;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    false
}
