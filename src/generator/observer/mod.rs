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
    time::Duration,
};

use self::outbox::Outbox;
use crate::value::event::Event;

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
    handler: Option<Handler>,
    counts: [AtomicU64; 5],
    /// How far the clock has gone back since that was last logged. `None` if there is no background
    /// thread to log it.
    unlogged_ms: Option<AtomicU64>,
    #[cfg(feature = "metrics-0_25")]
    metrics: [::metrics::Counter; 5],
}

impl Observer {
    pub(crate) fn new(handler: Option<Handler>) -> Self {
        Self {
            handler: handler.clone(),
            outbox: Outbox::new(move |event| deliver(handler.as_ref(), event)),
            counts: Default::default(),
            unlogged_ms: None,
            #[cfg(feature = "metrics-0_25")]
            metrics: metrics::register(),
        }
    }

    /// For a generator with a background thread, which calls [`post_rollbacks`](Self::post_rollbacks).
    pub(crate) fn in_background(self) -> Self {
        Self { unlogged_ms: Some(AtomicU64::new(0)), ..self }
    }

    /// Reports a rollback inside the call that has noticed it. If there is a background thread, only
    /// the user's own handler runs here.
    pub(crate) fn note_rollback(&self, by_ms: u64) {
        let event = Event::Rollback { by: Duration::from_millis(by_ms) };
        self.add(Count::Rollbacks);
        match &self.unlogged_ms {
            Some(unlogged_ms) => _ = unlogged_ms.fetch_add(by_ms, Relaxed),
            None => self.raise(&event),
        }
        if let Some(handler) = &self.handler {
            contain(|| handler(&event));
        }
    }

    /// Logs the rollbacks since the last call, as one.
    pub(crate) fn post_rollbacks(&self) {
        if let Some(by_ms @ 1..) = self.unlogged_ms.as_ref().map(|it| it.swap(0, Relaxed)) {
            self.post(Event::Rollback { by: Duration::from_millis(by_ms) });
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

    /// Whether [`flush`](Self::flush) would have to wait.
    #[cfg(feature = "tokio")]
    pub(crate) fn has_undelivered(&self) -> bool {
        !self.outbox.is_empty()
    }
}

fn deliver(handler: Option<&Handler>, event: &Event) {
    #[cfg(feature = "metrics-0_25")]
    contain(|| metrics::raise(event));
    #[cfg(feature = "tracing")]
    contain(|| tracing::raise(event));
    match handler {
        // It has been called already, by the call that noticed.
        Some(_) if matches!(event, Event::Rollback { .. }) => {}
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
