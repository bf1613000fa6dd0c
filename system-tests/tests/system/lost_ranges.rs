//! Segments on real servers that lose the last writes to their counters.

use rimeid::{Period, Segment, Store, store::StoreOptions};

use crate::support::{cluster::Cluster, *};

crate::on_own_servers!([postgres]
    segments_and_daily_numbers_skip_what_a_fail_over_has_lost,
    without_the_fence_a_fail_over_repeats_values,
    a_burst_waits_until_the_replica_can_have_its_ceiling,
    the_documented_restore_brings_back_a_missing_daily_counter,
);
crate::on_own_servers!([mariadb]
    segments_and_daily_numbers_skip_what_a_fail_over_has_lost,
    without_the_fence_a_fail_over_repeats_values,
    a_range_whose_wait_for_the_replica_was_killed_does_not_repeat,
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
    std::thread::scope(|scope| {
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

fn a_burst_waits_until_the_replica_can_have_its_ceiling(cluster: &mut Cluster) {
    let burst = |store: &Store, len| {
        let builder = Segment::builder(store, "key").create(1).min_step(len);
        builder.max_wait(ms(3000)).build().map(|segment| segment.next_id().unwrap())
    };
    let store = cluster.store();
    assert_eq!(burst(&store, 5_000_000), Ok(1), "with no replica there is nothing to wait for");
    cluster.primary.sql("SELECT pg_create_physical_replication_slot('standby')");
    let error = cluster.fail_over(|| burst(&store, 50_000_000)).unwrap_err().to_string();
    assert!(error.contains("until the store's replicas"), "{error}");
    assert!(values(&cluster.store(), "key", 1)[0] > 5_000_000);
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
    let segment = std::thread::spawn(move || {
        Segment::new(&store, "key")?.next_id().map_err(rimeid::Error::from)
    });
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
