//! Work to do when the process exits.
#![allow(unsafe_code)]

use crate::value::error::{Error, ErrorKind};

/// Runs `handler` when `main` returns or `exit` is called. Other threads are still running then.
/// A forked child inherits the handler.
pub(crate) fn on_exit(handler: extern "C" fn()) -> Result<(), Error> {
    #[cfg(any(unix, windows))]
    let is_registered = {
        unsafe extern "C" {
            fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
        }
        // SAFETY: the declaration is the C standard's, and the handler is a safe function.
        unsafe { atexit(handler) == 0 }
    };
    // Elsewhere there is no exit to wait for.
    #[cfg(not(any(unix, windows)))]
    let is_registered = true;
    let _ = handler;

    let refused = || Error::new(ErrorKind::System, "cannot register a handler for the exit");
    is_registered.then_some(()).ok_or_else(refused)
}
