//! The primitives of the lock-free code. `loom-tests` compiles that code against its own version
//! of this file.
#![cfg(any(feature = "std", target_has_atomic = "64"))]

pub(crate) use core::sync::atomic::{AtomicI64, AtomicU64};
#[cfg(feature = "std")]
pub(crate) use std::{sync::atomic::AtomicBool, thread_local};
