//! The CPU's own counter, read with no function call in between.
#![allow(unsafe_code)]

/// The time-stamp counter on x86-64, and `None` elsewhere.
#[inline]
pub(crate) fn timestamp_counter() -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has this instruction, and it touches no memory.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(target_arch = "x86_64"))]
    None
}
