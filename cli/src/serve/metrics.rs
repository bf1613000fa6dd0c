//! What the service counts.

use std::sync::{Arc, OnceLock};

use hyper::StatusCode;
use prometheus_client::{
    encoding::EncodeLabelSet,
    metrics::{counter::Counter, family::Family},
};
use rimeid::Event;

/// The routes that give IDs.
const HOT_ROUTES: [&str; 4] = ["ids", "segments", "leaf_snowflake", "leaf_segment"];

/// What is counted as it happens. The rest is read from each status when the page is asked for.
pub struct Metrics {
    pub requests: Family<Request, Counter>,
    /// The counters in `requests` for the successes of each hot route. To look one up takes a lock that
    /// all cores would share.
    successes: [OnceLock<Counter>; HOT_ROUTES.len()],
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
        let (requests, successes, refused_connections, dropped_log_lines) = Default::default();
        Self { requests, successes, events, refused_connections, dropped_log_lines }
    }
}

impl Metrics {
    pub fn count_request(&self, route: &'static str, status: StatusCode) {
        let look_up = || self.requests.get_or_create(&Request { route, status: status.as_u16() });
        match HOT_ROUTES.iter().position(|hot| *hot == route) {
            Some(at) if status == StatusCode::OK => {
                self.successes[at].get_or_init(|| look_up().clone()).inc()
            }
            _ => look_up().inc(),
        };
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
