//! What the service counts.

use std::sync::Arc;

use hyper::StatusCode;
use prometheus_client::{
    encoding::EncodeLabelSet,
    metrics::{counter::Counter, family::Family},
};
use rimeid::Event;

/// What is counted as it happens. The rest is read from each status when the page is asked for.
pub struct Metrics {
    pub requests: Family<Request, Counter>,
    pub events: Family<[(&'static str, &'static str); 1], Counter>,
    pub refused_connections: Counter,
    pub dropped_log_lines: Counter,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub struct Request {
    route: &'static str,
    status: u16,
}

impl Default for Metrics {
    fn default() -> Self {
        let events = Family::<_, Counter>::default();
        // An alert on an increase would miss the first alarm if the series began with it.
        events.get_or_create(&[("kind", "lost_write")]).inc_by(0);
        let (requests, refused_connections, dropped_log_lines) = Default::default();
        Self { requests, events, refused_connections, dropped_log_lines }
    }
}

impl Metrics {
    pub fn count_request(&self, route: &'static str, status: StatusCode) {
        self.requests.get_or_create(&Request { route, status: status.as_u16() }).inc();
    }

    /// A handler that counts events. The library logs them by itself.
    pub fn on_event(self: &Arc<Self>) -> impl Fn(&Event) + Send + Sync + use<> {
        let metrics = self.clone();
        move |event| {
            // As in the library's metrics, rollbacks have a counter of their own.
            if !matches!(event, Event::Rollback { .. }) {
                metrics.events.get_or_create(&[("kind", event.name())]).inc();
            }
        }
    }
}
