//! Counts and events as `metrics` counters.

use metrics::{Counter, counter};

use crate::value::event::Event;

/// In the order of `Count`.
const NAMES: [&str; 5] = [
    "rimeid_rollbacks_total",
    "rimeid_full_ticks_total",
    "rimeid_refusals_total",
    "rimeid_segment_fetches_total",
    "rimeid_segment_shortages_total",
];

/// Looking a counter up may lock and allocate, so that is done once, at `build`.
pub(super) fn register() -> [Counter; 5] {
    NAMES.map(|name| counter!(name))
}

pub(super) fn raise(event: &Event) {
    // A rollback is counted inside `try_next_id`, by a counter that needs no look-up.
    if !matches!(event, Event::Rollback { .. }) {
        counter!("rimeid_events_total", "kind" => event.name()).increment(1);
    }
}
