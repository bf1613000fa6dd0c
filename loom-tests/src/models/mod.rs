mod blocks;
mod callers;
mod grants;
mod rig;
mod segments;
mod window;

use std::panic::catch_unwind;

use crate::sys::{
    fork::BEAT,
    sync::{BEFORE_CAS, FAULT, Fault, WEAKENED},
};

/// Runs `model` in every schedule with at most this many preemptions.
fn explore(preemptions: usize, model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    // These would end the search early, with a pass.
    builder.max_duration = None;
    builder.max_permutations = None;
    builder.check(move || {
        // With one test thread, these may be left over from another model.
        BEFORE_CAS.set(|_, _| ());
        BEAT.stop();
        model();
    });
}

/// Checks that `model` holds. If an ordering was weakened on purpose, the first model to fail says
/// so and ends the run.
fn assert_holds(name: &str, preemptions: usize, model: fn()) {
    if WEAKENED.is_none() {
        explore(preemptions, model);
    } else if catch_unwind(|| explore(preemptions, model)).is_err() {
        println!("noticed by {name}");
        std::process::exit(1);
    }
}

/// Checks that, with `fault`, some schedule fails the assertion that says `message`.
#[track_caller]
fn assert_caught(fault: Fault, message: &str, model: fn()) {
    FAULT.set(Some(fault));
    let outcome = catch_unwind(|| explore(2, model));
    FAULT.set(None);
    let panic = outcome.expect_err("the model passed on broken atomics");
    let text = panic.downcast_ref::<String>().expect("a formatted message");
    assert!(text.contains(message), "failed for another reason: {text}");
}

/// A test for each model, and one that it fails with the fault that is named.
macro_rules! models {
    ($($model:ident, $preemptions:literal $(, $fault:ident => $message:literal)?;)*) => {$(
        mod $model {
            #[test]
            fn holds() {
                crate::models::assert_holds(stringify!($model), $preemptions, super::$model);
            }
            $(
                #[test]
                fn fails_on_broken_atomics() {
                    crate::models::assert_caught(crate::sys::sync::Fault::$fault, $message, super::$model);
                }
            )?
        }
    )*};
}
use models;

#[track_caller]
fn assert_distinct(mut ids: Vec<u64>) {
    ids.sort_unstable();
    assert!(ids.is_sorted_by(|a, b| a < b), "repeated: {ids:?}");
}

#[track_caller]
fn assert_increasing(ids: &[u64]) {
    assert!(ids.is_sorted_by(|a, b| a < b), "repeated or out of order: {ids:?}");
}
