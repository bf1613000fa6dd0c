//! Segments, on a store that can be slow or fail.

use std::sync::atomic::Ordering::SeqCst;

use crate::support::{
    stores::{Site, overwrite, reserving, switched},
    *,
};
use rimeid::{ErrorKind, Segment, SegmentBuilder, Store, store::Backend};

fn steps_of(store: &Store, step: u64) -> SegmentBuilder {
    Segment::builder(store, "key").create(1).min_step(step).max_step(step)
}

fn wait_for_fetches(segment: &Segment, count: u64) {
    eventually("a fetch", || {
        (segment.status().fetches >= count && segment.status().left > 0).then_some(())
    });
}

#[test]
fn the_next_range_is_fetched_before_it_is_needed() {
    let site = Site::file();
    let segment = steps_of(&site.open(), 100).build().unwrap();
    assert!((1..=10).all(|value| segment.try_next_id() == Ok(value)));
    assert_eq!(segment.try_next_id(), Ok(11));
    eventually("the spare", || (segment.status().left == 189).then_some(()));
    let mut values = [0; 189];
    assert_eq!(segment.try_fill(&mut values), Ok(189));
    assert!(values.into_iter().eq(12..=200));
    assert_eq!(segment.status().shortages, 0);
}

#[test]
fn five_hundred_threads_on_a_slow_store_all_succeed_with_one_fetch_at_a_time() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(30_000));
    switches.delay_ms.store(25, SeqCst);
    let segment = Segment::builder(&store, "key").create(1).min_step(10).build().unwrap();
    assert_distinct(on_threads(500, |_| [(); 20].map(|()| segment.next_id().unwrap())).concat());
    assert_eq!(switches.most_at_once.load(SeqCst), 1);
    assert!(segment.status().fetches <= 12, "{segment:?}");
}

#[test]
fn the_step_doubles_while_ranges_are_short_lived() {
    let site = Site::file();
    let segment = Segment::builder(site.open(), "key").create(5000).min_step(10).build().unwrap();
    segment.fill(&mut [0; 2]).unwrap();
    assert_eq!(
        eventually("the spare", || Some(segment.status().step).filter(|&step| step > 10)),
        20
    );
}

#[test]
fn a_back_end_that_gives_an_impossible_range_or_panics_is_an_error() {
    let max = i64::MAX.unsigned_abs();
    let store = |range: std::ops::Range<u64>| reserving(move || range.clone());
    for range in [5..5, 5..max + 1] {
        assert_eq!(Segment::new(store(range), "key").unwrap_err().kind(), ErrorKind::BadRecord);
    }
    assert_eq!(
        Segment::builder(store(5..max), "key").max_step(max).build().unwrap().next_id(),
        Ok(5)
    );
    assert_eq!(
        store(0..1).leases("any").unwrap_err().to_string(),
        "the store: the back end panicked"
    );
}

#[test]
fn the_step_grows_to_its_cap_and_no_further() {
    let site = Site::file();
    let segment =
        Segment::builder(site.open(), "key").create(1).min_step(10).max_step(300).build().unwrap();
    segment.fill(&mut [0; 3000]).unwrap();
    assert_eq!(segment.status().step, 300);
}

#[test]
fn with_the_store_down_it_serves_what_it_has_then_fails_then_recovers() {
    let site = Site::file();
    let events = Events::default();
    let (store, switches) = switched(&site, ms(30_000));
    let segment = steps_of(&store, 100).on_event(events.handler()).build().unwrap();
    switches.down.store(true, SeqCst);
    let error = segment.fill(&mut [0; 150]).unwrap_err();
    assert_eq!(
        (error.kind(), error.written(), error.retry_after()),
        (ErrorKind::Store, 100, Some(ms(100)))
    );
    assert_eq!(segment.status().store_error.unwrap().to_string(), "the store: down");

    switches.down.store(false, SeqCst);
    eventually("recovery", || (events.texts().last()? == "recovered").then_some(()));
    assert_eq!((segment.next_id(), segment.status().store_error), (Ok(101), None));
    assert_eq!(events.texts()[0], "could not fetch a range for \"key\": the store: down");
}

#[test]
fn a_hung_store_makes_a_call_wait_for_a_bounded_time() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(30_000));
    let builder = steps_of(&store, 10).max_wait(ms(1000));
    let segment = eventually("a first range in time", || builder.clone().build().ok());
    switches.hung.store(true, SeqCst);
    assert_eq!(segment.try_fill(&mut [0; 20]), Ok(10));
    assert_eq!(segment.try_next_id().unwrap_err().kind(), ErrorKind::SegmentEmpty);
    assert_eq!(
        segment.next_id().unwrap_err().to_string(),
        "the store gave the segment no range within 1000 ms"
    );
    assert_eq!(builder.build().unwrap_err().to_string(), "the store: no answer within 1s");
    switches.hung.store(false, SeqCst);
    assert!(eventually("the range", || segment.next_id().ok()) > 10);
}

#[test]
fn a_write_with_an_unknown_outcome_gives_up_its_range() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(30_000));
    let segment = steps_of(&store, 10).build().unwrap();
    switches.lost_replies.store(1, SeqCst);
    let mut values = [0; 11];
    segment.fill(&mut values).unwrap();
    assert_eq!(values[9..], [10, 21]);
}

#[test]
fn a_counter_that_went_back_stops_the_segment_for_good() {
    let site = Site::file();
    let store = site.open();
    drop(steps_of(&store, 10).build().unwrap());
    let backup = store.get("_segments", "key").unwrap().unwrap().value;
    let segment = steps_of(&store, 10).build().unwrap();
    overwrite(&store, "_segments", "key", &backup);

    let error = segment.fill(&mut [0; 11]).unwrap_err();
    assert_eq!(
        (error.kind(), error.written(), error.retry_after()),
        (ErrorKind::BadRecord, 10, None)
    );
    assert_eq!(segment.next_id().unwrap_err().kind(), ErrorKind::BadRecord);
    assert!(
        segment
            .status()
            .store_error
            .unwrap()
            .to_string()
            .contains("went back: 11..21 came after 11..21")
    );
}

#[test]
fn a_counter_that_vanishes_or_is_damaged_does_not_start_again() {
    let site = Site::file();
    let segment = steps_of(&site.open(), 10).build().unwrap();
    std::fs::remove_dir_all(site.folder.path().join("store")).unwrap();
    assert_eq!(segment.fill(&mut [0; 11]).unwrap_err().kind(), ErrorKind::UnknownKey);
    overwrite(&site.open(), "_segments", "key", "rimeid-counter/1 next=1 step=10 sum=0");
    assert_eq!(steps_of(&site.open(), 10).build().unwrap_err().kind(), ErrorKind::BadRecord);
}

#[test]
fn a_thousand_keys_are_served_and_let_go() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(30_000));
    let build =
        |n| Segment::builder(&store, format!("key{n}")).create(1).min_step(5).build().unwrap();
    let segments =
        on_threads(10, |thread| (0..100).map(|n| build(thread * 100 + n)).collect::<Vec<_>>())
            .concat();
    assert!(segments.iter().all(|segment| segment.next_id() == Ok(1)));
    segments.iter().for_each(|segment| wait_for_fetches(segment, 2));
    assert!(switches.most_at_once.load(SeqCst) <= 15);

    // The thread holds on to neither the segments nor the store.
    drop((segments, store));
    eventually("the store to go", || (std::sync::Arc::strong_count(&switches) == 1).then_some(()));
}

#[test]
fn an_outage_has_one_back_off_and_one_report_however_many_keys_there_are() {
    let site = Site::file();
    let events = Events::default();
    let (store, switches) = switched(&site, ms(30_000));
    let build = |n| {
        let builder = Segment::builder(&store, format!("key{n}")).create(1).min_step(10);
        builder.on_event(events.handler()).build().unwrap()
    };
    let segments: Vec<_> = (0..100).map(build).collect();
    switches.down.store(true, SeqCst);
    let before = switches.calls.load(SeqCst);
    segments.iter().for_each(|segment| segment.fill(&mut [0; 10]).unwrap());
    assert!(segments.iter().all(|it| it.next_id().unwrap_err().kind() == ErrorKind::Store));
    let calls = switches.calls.load(SeqCst) - before;
    assert!(calls < 70, "{calls}");

    switches.down.store(false, SeqCst);
    segments.iter().for_each(|segment| wait_for_fetches(segment, 2));
    eventually("recovery", || (events.texts().last()? == "recovered").then_some(()));
    assert_eq!(events.texts().len(), 2, "{:?}", events.texts());
}

#[test]
fn options_that_cannot_work_are_refused() {
    fn shared<T: Clone + Send + Sync>(_: &T) {}
    let site = Site::file();
    let builder = || Segment::builder(site.open(), "key").create(1);
    for bad in
        [builder().min_step(0), builder().min_step(5).max_step(4), builder().max_step(1 << 63)]
    {
        assert_eq!(bad.build().unwrap_err().kind(), ErrorKind::InvalidConfig);
    }
    assert_eq!(builder().create(1 << 63).build().unwrap_err().kind(), ErrorKind::OutOfRange);
    assert_eq!(builder().max_step(7).build().inspect(shared).unwrap().status().step, 7);
}

#[test]
fn a_segment_takes_a_url() {
    let site = Site::file();
    assert_eq!(Segment::builder(&site.url, "key").create(7).build().unwrap().next_id(), Ok(7));
    let options = rimeid::store::StoreOptions::new().segment_table("t_leaf_alloc");
    assert!(options.open(&site.url).unwrap_err().to_string().contains("must be postgres://"));
    assert_eq!(Segment::new("memcached://a", "key").unwrap_err().kind(), ErrorKind::InvalidConfig);
}

#[test]
fn locked_counters_do_not_stall_the_other_keys() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(60_000));
    let build = |key| {
        Segment::builder(&store, key)
            .create(1)
            .min_step(10)
            .max_step(10)
            .max_wait(ms(30_000))
            .build()
            .unwrap()
    };
    let [stuck, also_stuck, free] = ["stuck-1", "stuck-2", "free"].map(build);
    switches.stuck_keys.store(true, SeqCst);
    assert_eq!([&stuck, &also_stuck].map(|segment| segment.try_fill(&mut [0; 20])), [Ok(10); 2]);
    free.fill(&mut [0; 100]).unwrap();
    switches.stuck_keys.store(false, SeqCst);
    assert_eq!(stuck.next_id(), Ok(11));
}
