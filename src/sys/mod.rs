//! What the crate needs from the operating system. The only unsafe code is here.
#![cfg(feature = "std")]

pub(crate) mod cpu;
pub(crate) mod exit;
pub(crate) mod fork;
pub(crate) mod private_file;
pub(crate) mod random;
pub(crate) mod thread;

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

/// How long the host has been up, to within 10 ms. It is 0 where that cannot be seen, which is
/// everywhere but on Linux.
pub(crate) fn uptime_ms() -> u64 {
    let text = fs::read_to_string("/proc/uptime").unwrap_or_default();
    let hundredths = text.split(' ').next().unwrap_or_default().replace('.', "");
    hundredths.parse::<u64>().map_or(0, |hundredths| hundredths.saturating_mul(10))
}

/// Whether the error is `ENFILE` or `EMFILE`, which have these numbers on every Unix.
pub(crate) fn is_out_of_descriptors(error: &io::Error) -> bool {
    cfg!(unix) && matches!(error.raw_os_error(), Some(23 | 24))
}
