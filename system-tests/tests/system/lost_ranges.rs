//! Segments on real servers that lose the last writes to their counters.

use std::thread;

use rimeid::{
    Period, Segment, Store,
    store::{Backend, StoreOptions},
};

use crate::support::{cluster::Cluster, stores::change_field, *};

crate::on_own_servers!([postgres]
    segments_and_daily_numbers_skip_what_a_fail_over_has_lost,
    without_the_fence_a_fail_over_repeats_values,
    a_burst_and_a_reservation_wait_for_a_replica_that_the_primary_does_not_show,
    a_counter_that_was_raised_stays_so,
    a_narrow_counter_goes_on_after_a_fail_over,
    the_documented_restore_brings_back_a_missing_daily_counter,
);
crate::on_own_servers!([mariadb]
    segments_and_daily_numbers_skip_what_a_fail_over_has_lost,
    without_the_fence_a_fail_over_repeats_values,
    a_range_whose_wait_for_the_replica_was_killed_does_not_repeat,
    a_narrow_counter_goes_on_after_a_fail_over,
);

fn values(store: &Store, key: &str, count: usize) -> Vec<u64> {
    let segment = Segment::builder(store, key).create(1).build();
    let mut values = vec![0; count];
    segment.unwrap().fill(&mut values).unwrap();
    values
}

/// Numbers that restart each year, so that no midnight falls into a test. They work as daily ones do.
fn numbers(store: &Store, count: usize) -> Vec<String> {
    let builder =
        Segment::builder(store, "tickets").restart_each(Period::Year, jiff::tz::TimeZone::UTC);
    let tickets = builder.build().unwrap();
    (0..count).map(|_| tickets.next_id().unwrap().to_string()).collect()
}

fn segments_and_daily_numbers_skip_what_a_fail_over_has_lost(cluster: &mut Cluster) {
    let store = cluster.store();
    let events = Events::default();
    let running = Segment::builder(&store, "running").create(1).on_event(events.handler());
    let running = running.max_step(1000).build().unwrap();
    let mut old = values(&store, "old", 5000);
    // The replica never hears of the key `new`, nor of the period's counter.
    let (mut new, mut dated, mut kept) = cluster.fail_over(|| {
        old.extend(values(&store, "old", 5000));
        let kept: Vec<_> = (0..5000).map(|_| running.next_id().unwrap()).collect();
        (values(&store, "new", 5000), numbers(&store, 5000), kept)
    });

    let store = cluster.store();
    thread::scope(|scope| {
        scope.spawn(|| old.extend(values(&store, "old", 5000)));
        scope.spawn(|| new.extend(values(&store, "new", 5000)));
        scope.spawn(|| dated.extend(numbers(&store, 5000)));
        kept.extend((0..5000).map(|_| eventually("a value", || running.next_id().ok())));
    });
    assert_eq!([old[10_000], new[5000]], [2_000_001; 2]);
    assert!(dated[5000].ends_with("20001"), "{}", dated[5000]);
    [old, new, kept].iter().for_each(|values| assert_increasing(values));
    assert_distinct(dated);
    let events = events.texts().concat();
    assert!(events.contains("skips to 2000001") && !events.contains("lost a write"), "{events}");
}

fn without_the_fence_a_fail_over_repeats_values(cluster: &mut Cluster) {
    let url = cluster.url.clone();
    let take = || values(&StoreOptions::new().fence(false).open(&url).unwrap(), "key", 100);
    take();
    assert_eq!(cluster.fail_over(take), take());
}

/// The primary cannot see a standby that is cut off and has no slot, or one that follows another.
fn a_burst_and_a_reservation_wait_for_a_replica_that_the_primary_does_not_show(
    cluster: &mut Cluster,
) {
    let store = cluster.store();
    let builder = cluster.builder(1000);
    values(&store, "key", 1);
    let (burst, reserving) = cluster.fail_over(|| {
        let reserving = thread::spawn(|| builder.reserve("billing"));
        eventually("the reservation", || store.list("_reserved").unwrap().pop());
        (Segment::builder(&store, "key").min_step(5_000_000).max_wait(ms(2000)).build(), reserving)
    });
    assert!(burst.unwrap_err().to_string().contains("until the store's replicas"));
    assert!(reserving.join().unwrap().unwrap_err().to_string().contains("failed over"));
}

fn a_counter_that_was_raised_stays_so(cluster: &mut Cluster) {
    let store = cluster.store();
    values(&store, "key", 1);
    let raising = cluster.fail_over(|| {
        let theirs = store.clone();
        let raising = thread::spawn(move || theirs.raise_counter("key", 5_000_000));
        eventually("the raise", || {
            (store.counters().unwrap()[0].1.next == 5_000_000).then_some(())
        });
        raising
    });
    // It may fail while the address moves, but must not succeed on the old primary alone.
    let raised = raising.join().unwrap().or_else(|_| store.raise_counter("key", 5_000_000));
    // The skip after the fail-over can take it further, to a ceiling that the first try has written.
    let raised = raised.unwrap();
    assert!((5_000_000..=values(&store, "key", 1)[0]).contains(&raised), "{raised}");
}

fn a_narrow_counter_goes_on_after_a_fail_over(cluster: &mut Cluster) {
    let table = if cluster.primary.kind == "postgres" { "leaf_alloc" } else { "ids.leaf_alloc" };
    cluster.primary.sql(&format!(
        "CREATE TABLE {table} (biz_tag varchar(128) PRIMARY KEY, max_id integer NOT NULL, step int NOT NULL); \
         INSERT INTO {table} VALUES ('key', 400000000, 1000), ('full', 2147000000, 1000)"
    ));
    let store = cluster.store();
    values(&store, "key", 1);
    // The key has been busy enough for a room of 300 million, which is nearly used up.
    change_field(&store, ["_ceilings", "key", "room"], |_| 300_000_000);
    values(&store, "key", 1);
    cluster.fail_over(|| ());
    let store = cluster.store();
    assert!((400_002_000..700_000_000).contains(&values(&store, "key", 1)[0]));
    let error = Segment::new(&store, "full").unwrap_err();
    assert!(error.to_string().contains("make it a BIGINT"), "{error}");
}

fn a_range_whose_wait_for_the_replica_was_killed_does_not_repeat(cluster: &mut Cluster) {
    let store = cluster.store();
    let replica = cluster.primary.replica();
    let mut all = values(&store, "key", 10);
    let has_caught_up = || {
        replica.sql("SELECT @@gtid_slave_pos") == cluster.primary.sql("SELECT @@gtid_binlog_pos")
    };
    eventually("the replica", || has_caught_up().then_some(()));
    replica.lag();
    cluster.primary.sql(
        "SET GLOBAL rpl_semi_sync_master_timeout = 86400000, GLOBAL rpl_semi_sync_master_enabled = ON",
    );
    let waiting = "SELECT id FROM information_schema.processlist WHERE state LIKE '%semi-sync%'";
    let segment =
        thread::spawn(move || Segment::new(&store, "key")?.next_id().map_err(rimeid::Error::from));
    cluster.primary.sql(&format!(
        "KILL QUERY {}",
        eventually("the wait", || cluster.primary.sql(waiting).parse::<u64>().ok())
    ));
    cluster.primary.sql("SET GLOBAL rpl_semi_sync_master_enabled = OFF");
    all.extend(segment.join().unwrap());

    replica.promote();
    cluster.move_to(replica);
    all.extend(values(&cluster.store(), "key", 3000));
    assert_increasing(&all);
}

fn the_documented_restore_brings_back_a_missing_daily_counter(cluster: &mut Cluster) {
    values(&cluster.store(), "other", 1);
    let restore = cluster.primary.dump();
    let mut all = numbers(&cluster.store(), 30_000);
    restore();
    let store = cluster.store();
    assert_eq!(store.raise_counter(&format!("tickets:{}", &all[0][..4]), 30_001), Ok(30_001));
    all.extend(numbers(&store, 100));
    assert_distinct(all);
}
