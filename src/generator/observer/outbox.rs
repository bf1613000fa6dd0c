//! Hands events to the user's code on a thread of its own, so that a handler or a log that is stuck
//! cannot hold up a renewal or a fetch. The thread lives only while there are events.

use std::{
    cell::Cell,
    collections::VecDeque,
    mem,
    sync::{Arc, Condvar, Mutex},
    time::Duration,
};

use crate::{
    sys::thread::{lock, spawn},
    value::event::Event,
};

/// While this many events are waiting, any more are dropped and counted.
const MAX_WAITING: usize = 256;
const LONGEST_FLUSH: Duration = Duration::from_secs(1);

thread_local! {
    static IS_DELIVERING: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Outbox {
    pub(super) deliver: Box<dyn Fn(&Event) + Send + Sync>,
    queue: Mutex<Queue>,
    emptied: Condvar,
}

#[derive(Default)]
struct Queue {
    events: VecDeque<Event>,
    dropped: u64,
    has_thread: bool,
}

impl Outbox {
    pub(super) fn new(deliver: impl Fn(&Event) + Send + Sync + 'static) -> Arc<Self> {
        let (queue, emptied) = Default::default();
        Arc::new(Self { deliver: Box::new(deliver), queue, emptied })
    }

    pub(super) fn post(self: &Arc<Self>, event: Event) {
        let mut queue = lock(&self.queue);
        // An alarm is rare, and is never dropped.
        if queue.events.len() < MAX_WAITING || matches!(event, Event::LostWrite { .. }) {
            queue.events.push_back(event);
        } else {
            queue.dropped += 1;
        }
        if !queue.has_thread {
            // If no thread can be started, the next event tries again.
            let outbox = self.clone();
            queue.has_thread = spawn("rimeid-events", move || outbox.deliver_all()).is_ok();
        }
    }

    /// Waits a short while for the events so far to be delivered, unless a handler is the caller.
    pub(super) fn flush(&self) {
        if !IS_DELIVERING.get() {
            let is_busy = |queue: &mut Queue| queue.has_thread;
            drop(self.emptied.wait_timeout_while(lock(&self.queue), LONGEST_FLUSH, is_busy));
        }
    }

    #[cfg(feature = "tokio")]
    pub(super) fn is_empty(&self) -> bool {
        !lock(&self.queue).has_thread
    }

    fn deliver_all(&self) {
        IS_DELIVERING.set(true);
        while let Some(event) = self.next() {
            (self.deliver)(&event);
        }
        self.emptied.notify_all();
    }

    fn next(&self) -> Option<Event> {
        let mut queue = lock(&self.queue);
        let event = queue.events.pop_front().or_else(|| {
            let dropped = mem::take(&mut queue.dropped);
            let message = format!("{dropped} events were dropped, since their handler was stuck");
            (dropped > 0).then_some(Event::Warning { message })
        });
        queue.has_thread = event.is_some();
        event
    }
}
