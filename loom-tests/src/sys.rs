//! The real `sys`, except that `sync` and the ticker's beat have loom's atomics.

#[path = "../../src/sys/mod.rs"]
mod real;

pub(crate) use real::{HAS_OS, cpu, thread};

pub(crate) use crate::sync;

pub(crate) mod fork {
    pub(crate) use super::real::fork::{Delay, PerProcess, Process};
    use std::{cell::RefCell, rc::Rc, sync::atomic::Ordering};

    use crate::sys::sync::AtomicU64;

    thread_local! {
        static RUNNING: RefCell<Option<Rc<AtomicU64>>> = const { RefCell::new(None) };
    }

    pub(crate) struct Beat;

    pub(crate) static BEAT: Beat = Beat;

    impl Beat {
        /// Gives this schedule the beat of a running ticker. Without it the ticker is parked, which
        /// saves the other models the time of one more atomic.
        pub(crate) fn start(&self) {
            RUNNING.set(Some(Rc::new(AtomicU64::new(1 << 63 | 1))));
        }

        pub(crate) fn stop(&self) {
            RUNNING.set(None);
        }

        #[track_caller]
        pub(crate) fn load(&self, order: Ordering) -> u64 {
            let Some(beat) = RUNNING.with_borrow(Clone::clone) else { return 1 << 63 };
            beat.load(order)
        }

        #[track_caller]
        pub(crate) fn fetch_add(&self, value: u64, order: Ordering) -> u64 {
            RUNNING.with_borrow(Clone::clone).expect("a running ticker").fetch_add(value, order)
        }
    }
}
