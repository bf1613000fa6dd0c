//! What segments need from a back end.

use super::{
    records::AWKWARD_NAMES,
    support::{Site, assert_distinct, cases, on_threads},
};
use crate::{
    ErrorKind, Segment,
    store::{Backend, Counter, Reservation},
};

cases!(
    keys_are_only_ever_text,
    a_missing_key_is_created_only_on_request,
    racing_reservations_never_overlap,
    a_counter_stops_short_of_overflow,
    segments_are_unique_across_handles_and_restarts
);

fn keys_are_only_ever_text(site: &Site) {
    let store = site.open();
    let create = Reservation::new(1..=1, Some(Counter { next: 7, step: 1 }));
    for name in AWKWARD_NAMES {
        assert_eq!(store.reserve(&format!("{}{name}", site.name), &create), Ok(7..8), "{name}");
    }
}

fn a_missing_key_is_created_only_on_request(site: &Site) {
    let store = site.open();
    let key = &site.name;
    assert_eq!(Segment::new(&store, key).unwrap_err().kind(), ErrorKind::UnknownKey);
    let reserve =
        |len, next| store.reserve(key, &Reservation::new(len, Some(Counter { next, step: 50 })));
    assert_eq!(reserve(1..=1000, 700), Ok(700..750));
    assert_eq!(reserve(200..=200, 1), Ok(750..950));
    assert_eq!(reserve(1..=10, 1), Ok(950..960));

    let segment = Segment::new(&store, key).unwrap();
    assert_eq!((segment.next_id(), segment.status().step), (Ok(960), 50));
    let error = Segment::builder(&store, key).create(5000).build().unwrap_err();
    assert!(
        error.to_string().contains("should start at 5000, but it exists and is at 1010"),
        "{error}"
    );
}

fn racing_reservations_never_overlap(site: &Site) {
    let reservation = Reservation::new(3..=3, Some(Counter { next: 0, step: 3 }));
    let reserve = || {
        let store = site.open();
        (0..40).flat_map(|_| store.reserve(&site.name, &reservation).unwrap()).collect::<Vec<_>>()
    };
    let mut values = on_threads(8, reserve).concat();
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(0..8 * 40 * 3));
}

fn a_counter_stops_short_of_overflow(site: &Site) {
    let store = site.open();
    let max = i64::MAX.unsigned_abs();
    let segment =
        Segment::builder(&store, &site.name).create(max - 40).min_step(10).build().unwrap();
    let mut values = [0; 100];
    let error = segment.fill(&mut values).unwrap_err();
    assert_eq!((error.kind(), error.written(), values[34]), (ErrorKind::OutOfRange, 35, max - 6));

    let reserve = |len| {
        store.reserve(&site.name, &Reservation::new(len..=len, None)).map_err(|error| error.kind())
    };
    assert_eq!(
        [6, u64::MAX].map(reserve),
        [Err(ErrorKind::OutOfRange), Err(ErrorKind::OutOfRange)]
    );
    assert_eq!(reserve(5), Ok(max - 5..max));
}

fn segments_are_unique_across_handles_and_restarts(site: &Site) {
    let life = || {
        let segment =
            Segment::builder(site.open(), &site.name).create(1).min_step(10).build().unwrap();
        let take = || {
            let mut values = vec![0; 2000];
            segment.fill(&mut values).unwrap();
            values.extend((0..2000).map(|_| segment.next_id().unwrap()));
            assert!(values.is_sorted(), "one thread went back");
            values
        };
        on_threads(3, take).concat()
    };
    assert_distinct(on_threads(3, || [life(), life()].concat()).concat());
}
