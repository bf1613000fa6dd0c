//! What earlier versions stored still opens. `system-tests` does the same on the servers.

use std::{fs, sync::atomic::Ordering::SeqCst};

use crate::support::{
    T0, eventually, ms,
    stores::{Site, assert_opens_format_1, load, overwrite, switched},
};
use rimeid::{Generator, Id, Layout, ManualClock, Segment, store::Reservation};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

#[test]
fn a_file_store_of_format_1_opens() {
    let site = Site::file();
    for namespace in fs::read_dir(format!("{FORMAT_1}/store")).unwrap().map(Result::unwrap) {
        let copy = site.folder.path().join("store").join(namespace.file_name());
        fs::create_dir_all(&copy).unwrap();
        for record in fs::read_dir(namespace.path()).unwrap().map(Result::unwrap) {
            fs::copy(record.path(), copy.join(record.file_name())).unwrap();
        }
    }
    assert_opens_format_1(&site.open());
}

#[test]
fn stored_ids_and_texts_keep_their_meaning() {
    let table = fs::read_to_string(format!("{FORMAT_1}/ids.tsv")).unwrap();
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert_eq!(rows.len(), 3);
    for row in rows {
        let (layout, id): (Layout, Id) = (row[0].parse().unwrap(), row[1].parse().unwrap());
        assert_eq!(layout.decode(id).unwrap().unix_ms().to_string(), row[2]);
        assert_eq!([id.to_base32(), id.to_base62(), id.to_hex()], row[3..6]);
        assert_eq!(
            [Id::from_base32(row[3]), Id::from_base62(row[4]), Id::from_hex(row[5])],
            [Ok(id); 3]
        );
        #[cfg(feature = "jiff")]
        {
            let dated = rimeid::Dated::new(layout, jiff::tz::offset(8));
            assert_eq!((&*dated.format(id).unwrap(), dated.parse(row[6])), (row[6], Ok(id)));
        }
    }
}

#[test]
fn a_fence_record_of_format_1_opens() {
    let site = Site::file();
    let store = site.open();
    Generator::builder(Layout::DEFAULT).isolated().store(&store).build().unwrap();
    overwrite(
        &store,
        "_fence",
        "default",
        include_str!("../fixtures/fence-1/default.txt").trim_end(),
    );
    let found = store.namespace("default").unwrap().unwrap();
    assert_eq!((found.quiet_until_unix_ms, found.reach), (Some(T0 + 100_001), Some(ms(85_001))));
}

#[test]
fn an_era_a_quiet_period_and_a_ceiling_of_format_1_open() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    load(&store, include_str!("../fixtures/era-1/records.tsv"));
    switches.incarnation.store(1, SeqCst);
    let builder = Generator::builder(Layout::DEFAULT).store(&store).clock(ManualClock::new(T0));
    let error = builder.claim_timeout(ms(0)).build().unwrap_err().to_string();
    assert!(error.ends_with("for another 100.002s"), "{error}");

    let take = || store.take_range("orders", &Reservation::new(1..=1, None)).unwrap().start;
    assert_eq!(take(), 5_000_001);
    switches.incarnation.store(2, SeqCst);
    // The first range after a fail-over waits, and the counter is raised before that.
    let waiting = store.clone();
    std::thread::spawn(move || Segment::new(waiting, "orders"));
    let next = || store.counters().unwrap()[0].1.next;
    eventually("the skip", || (next() == 7_000_001 + 1000).then_some(()));
}

#[test]
fn a_record_of_losses_of_format_1_opens() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    let builder = Generator::builder(Layout::DEFAULT).store(&store);
    switches.incarnation.store(1, SeqCst);
    drop(builder.clone().clock(ManualClock::new(T0)).build().unwrap());
    switches.incarnation.store(2, SeqCst);
    crate::support::stores::assert_quiet(&builder.clone().clock(ManualClock::new(T0 + 500_000)));
    load(&store, include_str!("../fixtures/losses-1/records.tsv"));
    let backfill = builder.backfill("old-rows").unwrap();
    let is_filled = |after_ms| backfill.ids_for(&[T0 + after_ms]).is_ok();
    assert_eq!([100_000, 100_001, 499_999, 500_000].map(is_filled), [false, true, true, false]);
}

#[test]
fn a_restore_and_what_was_said_of_it_in_format_1_open() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    load(&store, include_str!("../fixtures/restore-1/records.tsv"));
    switches.incarnation.store(1, SeqCst);
    let start =
        |key| Segment::builder(&store, key).create(1).max_wait(ms(2000)).build().unwrap_err();
    assert!(start("tickets").to_string().contains("resume-counters"));
    assert!(start("orders").to_string().contains("is held back"));
    assert_eq!(store.counters().unwrap()[0].1.next, 5_000_000 + 1000);
}
