//! A subscriber and a recorder that panic. The test runs alone, since it installs them for the process.

use std::sync::Arc;

use crate::support::{stores::Site, *};
use metrics::{
    Counter, CounterFn, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit,
};
use rimeid::Layout;

struct Panics;

impl CounterFn for Panics {
    fn increment(&self, _: u64) {
        panic!("on purpose, in the recorder")
    }

    fn absolute(&self, _: u64) {}
}

impl Recorder for Panics {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(Arc::new(Self))
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn a_panic_in_them_fails_no_call_and_ends_no_lease() {
    if !is_alone() {
        return;
    }
    let writer = || -> std::io::Sink { panic!("on purpose, in the subscriber") };
    let subscriber = tracing_subscriber::fmt().with_writer(writer).finish();
    tracing::subscriber::set_global_default(subscriber).unwrap();
    assert!(metrics::set_global_recorder(Panics).is_ok());

    let site = Site::file();
    let events = Events::default();
    let (ids, clock) =
        manual(Layout::JS, |builder| builder.store(&site.url).on_event(events.handler()));
    clock.set(T0 - 1);
    assert_increasing(&batch(&ids, 3 * 128));
    clock.advance(ms(60_000));
    eventually("a renewal", || ids.next_id().ok());
    assert_eq!(events.texts(), ["claimed node 1", "the clock went back by 1 ms"]);
}
