//! loom's atomics, with switches that break them, to show that the models can fail.

use std::{
    cell::Cell,
    mem::ManuallyDrop,
    panic::Location,
    sync::{
        LazyLock, OnceLock,
        atomic::Ordering::{self, Relaxed},
    },
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    /// A compare-and-swap is a load and then a write, with room for another thread in between.
    SplitCas,
    /// Loads are `Relaxed`, whatever was asked for.
    RelaxedLoads,
}

// loom runs all threads of a model on the test's own thread.
std::thread_local! {
    pub(crate) static FAULT: Cell<Option<Fault>> = const { Cell::new(None) };
    /// Is shown the old and the new value of each compare-and-swap before it is attempted.
    ///
    /// In loom a compare-and-swap always sees the latest value, so one from a stale value always
    /// fails. On real hardware it can come first and succeed. A model can use this to check that no
    /// wrong one is even attempted.
    pub(crate) static BEFORE_CAS: Cell<fn(u64, u64)> = const { Cell::new(|_, _| ()) };
}

/// `RIMEID_WEAKEN=FILE:LINE` makes the access on that line `Relaxed`. `scripts/break-rules` sets it.
pub(crate) static WEAKENED: LazyLock<Option<(String, u32)>> = LazyLock::new(|| {
    let site = std::env::var("RIMEID_WEAKEN").ok()?;
    let (file, line) = site.rsplit_once(':').expect("FILE:LINE");
    Some((file.to_owned(), line.parse().unwrap()))
});

#[track_caller]
fn weaken(order: Ordering) -> Ordering {
    let caller = Location::caller();
    match &*WEAKENED {
        Some((file, line)) if caller.line() == *line && caller.file().ends_with(file) => Relaxed,
        _ => order,
    }
}

macro_rules! atomics {
    ($($name:ident $value:ty;)*) => {$(
        /// loom's atomics cannot be made in a `const fn`, so this one is made at its first use. That
        /// must come before other threads start, or loom reports a race. Like a real one, it has no destructor.
        pub(crate) struct $name($value, ManuallyDrop<OnceLock<loom::sync::atomic::$name>>);

        impl Default for $name {
            fn default() -> Self {
                let atomic = Self::new(Default::default());
                atomic.get();
                atomic
            }
        }

        impl $name {
            pub(crate) const fn new(value: $value) -> Self {
                Self(value, ManuallyDrop::new(OnceLock::new()))
            }

            fn get(&self) -> &loom::sync::atomic::$name {
                self.1.get_or_init(|| loom::sync::atomic::$name::new(self.0))
            }

            #[track_caller]
            pub(crate) fn load(&self, order: Ordering) -> $value {
                let is_relaxed = FAULT.get() == Some(Fault::RelaxedLoads);
                self.get().load(if is_relaxed { Relaxed } else { weaken(order) })
            }

            #[track_caller]
            pub(crate) fn store(&self, value: $value, order: Ordering) {
                self.get().store(value, weaken(order));
            }

            #[track_caller]
            pub(crate) fn compare_exchange(
                &self,
                old: $value,
                new: $value,
                won: Ordering,
                lost: Ordering,
            ) -> Result<$value, $value> {
                BEFORE_CAS.get()(old as u64, new as u64);
                if FAULT.get() != Some(Fault::SplitCas) {
                    return self.get().compare_exchange(old, new, weaken(won), lost);
                }
                // Both halves are read-modify-writes, so that only the gap between them is at fault.
                match self.get().fetch_or(Default::default(), lost) {
                    seen if seen == old => Ok(self.get().swap(new, won)),
                    seen => Err(seen),
                }
            }
        }
    )*};
}

atomics! {
    AtomicBool bool;
    AtomicI64 i64;
    AtomicU64 u64;
}

impl AtomicU64 {
    #[track_caller]
    pub(crate) fn compare_exchange_weak(
        &self,
        old: u64,
        new: u64,
        won: Ordering,
        lost: Ordering,
    ) -> Result<u64, u64> {
        self.compare_exchange(old, new, won, lost)
    }

    #[track_caller]
    pub(crate) fn fetch_add(&self, value: u64, order: Ordering) -> u64 {
        self.get().fetch_add(value, weaken(order))
    }

    #[track_caller]
    pub(crate) fn fetch_max(&self, value: u64, order: Ordering) -> u64 {
        self.get().fetch_max(value, weaken(order))
    }

    #[track_caller]
    pub(crate) fn fetch_or(&self, value: u64, order: Ordering) -> u64 {
        self.get().fetch_or(value, weaken(order))
    }
}

/// loom's thread-locals do not take the `const` form.
macro_rules! const_thread_local {
    (static $name:ident: $kind:ty = const $value:block;) => {
        loom::thread_local!(static $name: $kind = $value);
    };
}
pub(crate) use const_thread_local as thread_local;
