//! loom's atomics, with switches that break them, to show that the models can fail.

use std::{
    cell::Cell,
    ops::Deref,
    sync::atomic::Ordering::{self, Relaxed},
};

pub(crate) use loom::sync::atomic::{AtomicBool, AtomicI64};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    /// A compare-and-swap is a load and then a write, with room for another thread in between.
    SplitCas,
    /// Loads are `Relaxed`, whatever was asked for.
    RelaxedLoads,
}

thread_local! {
    /// loom runs all threads of a model on the test's own thread.
    pub(crate) static FAULT: Cell<Option<Fault>> = const { Cell::new(None) };
}

#[derive(Default)]
pub(crate) struct AtomicU64(loom::sync::atomic::AtomicU64);

impl AtomicU64 {
    pub(crate) fn new(value: u64) -> Self {
        Self(loom::sync::atomic::AtomicU64::new(value))
    }

    pub(crate) fn load(&self, order: Ordering) -> u64 {
        self.0.load(if FAULT.get() == Some(Fault::RelaxedLoads) { Relaxed } else { order })
    }

    pub(crate) fn compare_exchange(
        &self,
        old: u64,
        new: u64,
        won: Ordering,
        lost: Ordering,
    ) -> Result<u64, u64> {
        if FAULT.get() != Some(Fault::SplitCas) {
            return self.0.compare_exchange(old, new, won, lost);
        }
        // Both halves are read-modify-writes, so that only the gap between them is at fault.
        match self.0.fetch_add(0, lost) {
            seen if seen == old => Ok(self.0.swap(new, won)),
            seen => Err(seen),
        }
    }

    pub(crate) fn compare_exchange_weak(
        &self,
        old: u64,
        new: u64,
        won: Ordering,
        lost: Ordering,
    ) -> Result<u64, u64> {
        self.compare_exchange(old, new, won, lost)
    }
}

impl Deref for AtomicU64 {
    type Target = loom::sync::atomic::AtomicU64;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A pause changes no outcome, and loom tries every schedule anyway.
#[derive(Default)]
pub(crate) struct Contention(());

impl Contention {
    pub(crate) fn pause(&mut self, _lost_by: u64, _count: u64) {}
}
