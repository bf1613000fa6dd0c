//! tracing and metrics. The test runs alone, since it installs the process's subscriber and recorder.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use crate::support::{stores::Site, *};
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use rimeid::{Layout, Rollback, Segment};

static COUNTERS: Mutex<BTreeMap<String, Arc<AtomicU64>>> = Mutex::new(BTreeMap::new());

struct Counters;

impl Recorder for Counters {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        let name = key
            .labels()
            .fold(key.name().to_owned(), |name, label| format!("{name}:{}", label.value()));
        Counter::from_arc(COUNTERS.lock().unwrap().entry(name).or_default().clone())
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn events_and_counts_reach_tracing_and_metrics() {
    if !is_alone() {
        return;
    }
    let site = Site::file();
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .without_time()
        .with_ansi(false)
        .with_writer(log.reopen().unwrap());
    tracing::subscriber::set_global_default(subscriber.finish()).unwrap();
    assert!(metrics::set_global_recorder(Counters).is_ok());

    let (ids, clock) =
        manual(Layout::JS, |builder| builder.store(&site.url).rollback(Rollback::Reject));
    batch(&ids, 4 * 128);
    clock.set(T0);
    assert!(ids.next_id().is_err() && ids.next_id().is_err());
    Segment::builder(site.open(), "key").create(1).build().unwrap();
    ids.close().unwrap();

    let counts: Vec<_> = COUNTERS
        .lock()
        .unwrap()
        .iter()
        .map(|(name, n)| format!("{name} {}", n.load(SeqCst)))
        .collect();
    let expected = [
        "rimeid_events_total:claimed 1",
        "rimeid_full_ticks_total 3",
        "rimeid_refusals_total 2",
        "rimeid_rollbacks_total 1",
        "rimeid_segment_fetches_total 1",
        "rimeid_segment_shortages_total 0",
    ];
    assert_eq!(counts, expected);
    assert_eq!(
        std::fs::read_to_string(log.path()).unwrap(),
        " INFO rimeid: claimed node 1 kind=\"claimed\" node=1\n WARN rimeid: the clock went back by 3 ms kind=\"rollback\"\n"
    );
}
