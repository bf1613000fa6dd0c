//! Facts about the operating system and this host.
#![cfg(feature = "std")]

use std::{env, fs, io};

/// Whether there is an operating system. Without one, `std` panics when it is asked for the time,
/// for the process's ID or to sleep.
pub(crate) const HAS_OS: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// This host's name, if it can be found. It is for people to read, and decides nothing.
pub(crate) fn host_name() -> Option<String> {
    let from_kernel = fs::read_to_string("/proc/sys/kernel/hostname").ok();
    let from_env = || ["HOSTNAME", "COMPUTERNAME"].into_iter().find_map(|name| env::var(name).ok());
    from_kernel.or_else(from_env).map(|name| name.trim().to_owned())
}

/// Whether the process with this ID is seen to have a thread of this name. Only on Linux can that
/// be seen.
pub(crate) fn has_thread(pid: u32, name: &str) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let mut names = threads.flat_map(|thread| fs::read_to_string(thread.path().join("comm")));
    cfg!(target_os = "linux") && names.any(|found| found.trim_end() == name)
}

/// Whether the error is `ENFILE` or `EMFILE`, which have these numbers on every Unix.
pub(crate) fn is_out_of_descriptors(error: &io::Error) -> bool {
    cfg!(unix) && matches!(error.raw_os_error(), Some(23 | 24))
}
