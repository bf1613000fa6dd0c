//! Running the cases, and what they share.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use crate::{
    store::Store,
    sys::random,
    value::error::{Error, ErrorKind},
};

/// A case, with its name. It panics if it fails.
pub(super) type Case = (&'static str, fn(&Site));

macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        pub(super) const CASES: &[super::support::Case] = &[$((stringify!($case), $case)),*];
    };
}
pub(super) use cases;

/// The store, and a name that no other case uses in it.
pub(super) struct Site<'a> {
    open: &'a (dyn Fn() -> Store + Sync),
    pub(super) name: String,
}

impl Site<'_> {
    pub(super) fn open(&self) -> Store {
        (self.open)()
    }
}

pub(super) fn run(cases: &[Case], open: &(dyn Fn() -> Store + Sync)) -> Result<(), Error> {
    let failure = |(name, case): &Case| {
        let site = Site { open, name: format!("t{:x}", random::next()) };
        let panic = catch_unwind(AssertUnwindSafe(|| case(&site))).err()?;
        let message = panic.downcast_ref::<String>().map(String::as_str);
        Some(format!(
            "{name}: {}",
            message.or(panic.downcast_ref().copied()).unwrap_or("it failed")
        ))
    };
    let failures: Vec<_> = cases.iter().filter_map(failure).collect();
    if failures.is_empty() {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Store, failures.join("\n")))
    }
}

pub(super) fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

/// Runs `work` on this many threads at once.
pub(super) fn on_threads<T: Send>(threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    let start = Barrier::new(threads);
    let run = || {
        start.wait();
        work()
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        running
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    })
}

/// Polls until `check` gives a value. The limit only keeps a failing case from hanging.
#[track_caller]
pub(super) fn eventually<T>(what: &str, check: impl Fn() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(start.elapsed() < ms(30_000), "never happened: {what}");
        thread::sleep(ms(2));
    }
}

#[track_caller]
pub(super) fn assert_distinct<T: Ord>(mut values: Vec<T>) {
    values.sort_unstable();
    assert!(values.len() > 1 && values.is_sorted_by(|a, b| a < b), "a value was given out twice");
}
