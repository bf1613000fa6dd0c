//! `/metrics`, for Prometheus.

use std::{cmp::Reverse, sync::atomic::AtomicU64};

use hyper::header::HeaderValue;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use rimeid::Status;

use super::{
    reply::{self, Reply},
    segments::MAX_SHOWN,
    service::Service,
};

const READY: &str = "Whether /readyz says so";
const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn show(service: &Service) -> Reply {
    let mut registry = Registry::with_prefix("rimeid");
    let metrics = &service.metrics;
    registry.register("http_requests", "Requests that were answered", metrics.requests.clone());
    let refused = metrics.refused_connections.clone();
    registry.register("http_refused_connections", "Connections closed to keep the limit", refused);
    let dropped = metrics.dropped_log_lines.clone();
    registry.register("log_lines_dropped", "Lines that nobody was reading", dropped);
    registry.register("events", "Events of the lease and the segments", metrics.events.clone());
    match service.generator() {
        Some(generator) => add_generator(&mut registry, &generator.status()),
        None if service.ids.is_some() => registry.register("ready", READY, ConstGauge::new(0)),
        None => {}
    }

    let open = service.segments.iter().flat_map(|segments| segments.open());
    let mut open: Vec<_> = open.map(|(key, segment)| (key, segment.status())).collect();
    registry.register("segment_keys", "Keys that are open", ConstGauge::new(open.len() as u64));
    // If not all can be shown, those that fail come first, and then the busiest.
    open.sort_by_key(|(_, status)| Reverse((status.store_error.is_some(), status.fetches)));
    type ByKey<Metric> = Family<[(&'static str, String); 1], Metric>;
    let (left, failing) = <(ByKey<Gauge<u64, AtomicU64>>, ByKey<Gauge>)>::default();
    let (fetches, shortages) = <(ByKey<Counter>, ByKey<Counter>)>::default();
    for (key, status) in open.into_iter().take(MAX_SHOWN) {
        let labels = [("key", key)];
        left.get_or_create(&labels).set(status.left);
        failing.get_or_create(&labels).set(status.store_error.is_some().into());
        fetches.get_or_create(&labels).inc_by(status.fetches);
        shortages.get_or_create(&labels).inc_by(status.shortages);
    }
    registry.register("segment_values_left", "Values in hand", left);
    registry.register("segment_failing", "Whether the latest fetch failed", failing);
    registry.register("segment_fetches", "Ranges fetched", fetches);
    registry.register("segment_shortages", "Tries that found the segment empty", shortages);

    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut text, &registry);
    reply::with_type(HeaderValue::from_static(CONTENT_TYPE), text)
}

fn add_generator(registry: &mut Registry, status: &Status) {
    registry.register("ready", READY, ConstGauge::new(i64::from(status.ready)));
    registry.register("node", "The node in use", ConstGauge::new(status.node));
    if let Some(left) = status.lease_left {
        let help = "How long IDs can be made if the lease is never renewed";
        registry.register("lease_left_seconds", help, ConstGauge::new(left.as_secs_f64()));
    }
    for (name, help, count) in [
        ("rollbacks", "Steps back of the wall clock", status.rollbacks),
        ("full_ticks", "Tries that found their tick full", status.full_ticks),
        ("refusals", "Tries that failed for another reason", status.refusals),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }
}
