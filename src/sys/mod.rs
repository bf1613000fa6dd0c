//! What the crate needs from the operating system and the CPU. All unsafe code is here, except for the
//! vector instructions in `value::text`.

#[cfg(feature = "std")]
pub(crate) mod cpu;
#[cfg(feature = "std")]
pub(crate) mod exit;
#[cfg(feature = "std")]
pub(crate) mod fork;
mod os;
#[cfg(feature = "std")]
pub(crate) mod private_file;
#[cfg(feature = "std")]
pub(crate) mod random;
pub(crate) mod sync;
#[cfg(feature = "std")]
pub(crate) mod thread;

#[cfg(feature = "std")]
pub(crate) use self::os::{HAS_OS, has_thread, host_name, is_out_of_descriptors};
