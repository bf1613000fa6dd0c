//! Where events and counts go. The fast paths never come here.
#![cfg(feature = "std")]

#[cfg(feature = "metrics-0_25")]
mod metrics;
mod outbox;
mod stderr;
#[cfg(feature = "tracing")]
mod tracing;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use self::outbox::Outbox;
use crate::event::Event;

pub(crate) type Handler = Arc<dyn Fn(&Event) + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) enum Count {
    Rollbacks,
    FullTicks,
    Refusals,
    Fetches,
    Shortages,
}

/// The counts are statistics that order nothing, so they are `Relaxed`.
pub(crate) struct Observer {
    outbox: Arc<Outbox>,
    counts: [AtomicU64; 5],
    #[cfg(feature = "metrics-0_25")]
    metrics: [::metrics::Counter; 5],
}

impl Observer {
    pub(crate) fn new(handler: Option<Handler>) -> Self {
        Self {
            outbox: Outbox::new(move |event| deliver(handler.as_ref(), event)),
            counts: Default::default(),
            #[cfg(feature = "metrics-0_25")]
            metrics: metrics::register(),
        }
    }

    pub(crate) fn add(&self, count: Count) {
        self.counts[count as usize].fetch_add(1, Relaxed);
        #[cfg(feature = "metrics-0_25")]
        contain(|| self.metrics[count as usize].increment(1));
    }

    pub(crate) fn get(&self, count: Count) -> u64 {
        self.counts[count as usize].load(Relaxed)
    }

    /// Runs the user's code on this thread, which must be one of the user's own.
    pub(crate) fn raise(&self, event: &Event) {
        (self.outbox.deliver)(event);
    }

    /// Raises an event from a background thread. This does not wait for the user's code.
    pub(crate) fn post(&self, event: Event) {
        self.outbox.post(event);
    }

    /// Gives the events that were posted up to a second to arrive.
    pub(crate) fn flush(&self) {
        self.outbox.flush();
    }
}

fn deliver(handler: Option<&Handler>, event: &Event) {
    #[cfg(feature = "metrics-0_25")]
    contain(|| metrics::raise(event));
    #[cfg(feature = "tracing")]
    contain(|| tracing::raise(event));
    match handler {
        Some(handler) => contain(|| handler(event)),
        #[cfg(feature = "tracing")]
        None if tracing::has_subscriber() => {}
        None => stderr::raise(event),
    }
}

/// Runs the user's code: a handler, a subscriber or a recorder. A panic in it must not fail the
/// caller or lose later events. The panic hook has already reported it.
fn contain(work: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(work));
}
