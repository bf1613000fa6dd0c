//! Servers that lose writes with no promotion: they are copied, emptied, restored or started afresh.

use rimeid::{ErrorKind, Generator, Layout, Segment, Store};

use crate::support::{cluster::Cluster, servers::Server, stores::assert_quiet, *};

crate::on_own_servers!([postgres]
    a_copy_that_is_simply_started_has_a_quiet_period,
    a_standby_from_a_cold_copy_that_is_simply_started_has_a_quiet_period,
    a_crash_costs_a_quiet_period_and_a_gap,
    a_crash_of_one_backend_costs_nothing,
    a_table_that_is_filled_afresh_stops_segments_and_one_that_is_rewritten_does_not,
    a_parallel_restore_stops_segments,
    a_dump_in_another_cluster_stops_segments,
    a_newcomer_keeps_off_a_live_node_when_the_address_moves_back,
    a_loss_that_the_server_shows_starts_a_quiet_period,
    a_restore_from_a_dump_starts_a_quiet_period_and_stops_segments,
    the_first_holder_to_notice_a_loss_starts_a_quiet_period,
);
crate::on_own_servers!([mariadb]
    a_restore_from_a_dump_starts_a_quiet_period_and_stops_segments,
    the_first_holder_to_notice_a_loss_starts_a_quiet_period,
);
crate::on_own_servers!([redis]
    a_loss_that_the_server_shows_starts_a_quiet_period,
    the_first_holder_to_notice_a_loss_starts_a_quiet_period,
);

fn next_value(cluster: &Cluster) -> u64 {
    Segment::builder(&cluster.url, "orders").create(1).build().unwrap().next_id().unwrap()
}

/// A Redis server that has just started has a quiet period anyway. It shows its uptime in whole seconds.
fn let_redis_settle(cluster: &Cluster) {
    if cluster.primary.kind == "redis" {
        std::thread::sleep(ms(2000));
    }
}

fn a_copy_that_is_simply_started_has_a_quiet_period(cluster: &mut Cluster) {
    let builder = cluster.builder(60_000).isolated();
    drop((builder.clone().node(0).build().unwrap(), next_value(cluster)));
    let backup = cluster.primary.base_backup();
    let mut standby = cluster.primary.replica();
    standby.shut_down();
    std::fs::remove_file(standby.data().join("standby.signal")).unwrap();
    let _holder = builder.clone().node(1).build().unwrap();
    let lost = next_value(cluster);
    for mut copy in [backup, standby] {
        copy.start(&[]);
        cluster.move_to(copy);
        assert_quiet(&cluster.builder(60_000).isolated().node(1));
        assert!(next_value(cluster) >= lost + 1000);
    }
}

fn a_crash_costs_a_quiet_period_and_a_gap(cluster: &mut Cluster) {
    let holder = cluster.builder(60_000).build().unwrap();
    let first = next_value(cluster);
    cluster.primary.shut_down();
    cluster.primary.start(&[]);
    assert_eq!((first, next_value(cluster)), (1, 1001));
    cluster.primary.kill();
    cluster.primary.start(&[]);
    assert_quiet(&cluster.builder(60_000));
    assert_eq!((holder.next_id().is_ok(), next_value(cluster)), (true, 2_000_001));
}

fn a_loss_that_the_server_shows_starts_a_quiet_period(cluster: &mut Cluster) {
    drop(cluster.builder(1000).isolated().node(1).build().unwrap());
    let_redis_settle(cluster);
    let is_redis = cluster.primary.kind == "redis";
    cluster.primary.sql(if is_redis { "FLUSHALL" } else { "TRUNCATE rimeid_records" });
    assert_quiet(&cluster.builder(1000).isolated().node(1));
}

fn a_restore_from_a_dump_starts_a_quiet_period_and_stops_segments(cluster: &mut Cluster) {
    drop((cluster.builder(60_000).isolated().node(0).build().unwrap(), next_value(cluster)));
    let restore = cluster.primary.dump();
    let _holder = cluster.builder(60_000).isolated().node(1).build().unwrap();
    restore();
    assert!(format!("{:?}", cluster.store().check().unwrap()).contains("resume-counters"));
    assert_quiet(&cluster.builder(60_000).isolated().node(1));
    let store = cluster.store();
    ["orders", "new"].into_iter().for_each(|key| assert_stopped(&store, key));

    store.trust_counters(Some("spared")).unwrap();
    assert_stopped(&store, "orders");
    let first = |key| Segment::builder(&store, key).create(1).build().unwrap().next_id().unwrap();
    std::thread::scope(|scope| {
        let spared = scope.spawn(|| first("spared"));
        eventually("its counter", || (store.counters().unwrap().len() == 2).then_some(()));
        store.resume_counters(7_000_000).unwrap();
        assert_eq!(spared.join().unwrap(), 2_000_001);
    });
    assert_eq!(["orders", "new"].map(first), [7_000_000; 2]);
    assert!(!format!("{:?}", store.check().unwrap()).contains("resume-counters"));
}

#[track_caller]
fn assert_stopped(store: &Store, key: &str) {
    let error = Segment::builder(store, key).create(1).build().unwrap_err();
    assert!(
        error.kind() == ErrorKind::BadRecord && error.to_string().contains("restored"),
        "{error}"
    );
}

fn a_table_that_is_filled_afresh_stops_segments_and_one_that_is_rewritten_does_not(
    cluster: &mut Cluster,
) {
    next_value(cluster);
    cluster.primary.sql("VACUUM FULL");
    assert_eq!(next_value(cluster), 2_000_001);
    cluster.primary.sql("CREATE TABLE backup AS TABLE rimeid_records");
    cluster.primary.sql("TRUNCATE rimeid_records");
    cluster.primary.sql("INSERT INTO rimeid_records TABLE backup");
    assert_stopped(&cluster.store(), "orders");
}

/// As `pg_restore --jobs` does it, which leaves the table looking as if it had only been rewritten.
fn a_parallel_restore_stops_segments(cluster: &mut Cluster) {
    next_value(cluster);
    for step in [
        "ALTER TABLE rimeid_records RENAME TO backup",
        "CREATE TABLE rimeid_records (LIKE backup INCLUDING ALL)",
        "TRUNCATE rimeid_records; INSERT INTO rimeid_records TABLE backup",
        "GRANT SELECT ON rimeid_records TO PUBLIC",
    ] {
        cluster.primary.sql(step);
    }
    assert_stopped(&cluster.store(), "orders");
}

/// The table gets the same OID there.
fn a_dump_in_another_cluster_stops_segments(cluster: &mut Cluster) {
    next_value(cluster);
    let other = Server::primary("postgres");
    other.sql(include_str!("../../../src/store/sql/postgres_records.sql"));
    let rows = cluster.primary.sql("SELECT string_agg(format('(%L, %L, 0, %L)', namespace, name, value), ', ') FROM rimeid_records");
    other.sql(&format!("INSERT INTO rimeid_records VALUES {rows}"));
    assert_stopped(&Store::open(&other.url()).unwrap(), "orders");
}

fn a_standby_from_a_cold_copy_that_is_simply_started_has_a_quiet_period(cluster: &mut Cluster) {
    let builder = cluster.builder(60_000).isolated();
    drop(builder.clone().node(0).build().unwrap());
    cluster.primary.shut_down();
    let mut standby = cluster.primary.base_backup();
    cluster.primary.start(&[]);
    let signal = standby.data().join("standby.signal");
    std::fs::write(&signal, "").unwrap();
    standby.start(&[format!(
        "--primary-conninfo=host=127.0.0.1 user=rimeid port={}",
        cluster.primary.port
    )]);
    drop(eventually("the primary", || builder.clone().node(0).build().ok()));
    let written = cluster.primary.sql("SELECT pg_current_wal_flush_lsn()");
    let has_all = format!("SELECT pg_last_wal_replay_lsn() >= '{written}'");
    eventually("the standby", || (standby.sql(&has_all) == "t").then_some(()));
    standby.shut_down();

    let _holder = builder.node(1).build().unwrap();
    std::fs::remove_file(signal).unwrap();
    standby.start(&[]);
    cluster.move_to(standby);
    assert_quiet(&cluster.builder(60_000).isolated().node(1));
}

fn a_crash_of_one_backend_costs_nothing(cluster: &mut Cluster) {
    let first = next_value(cluster);
    cluster.primary.shut_down();
    cluster.primary.start(&[]);
    let _holder = cluster.builder(60_000).build().unwrap();
    for round in 1..=2 {
        cluster.primary.crash_a_backend();
        cluster.builder(60_000).claim_timeout(ms(0)).build().unwrap();
        assert_eq!(next_value(cluster), first + round * 1000);
    }
    // A clean restart after that does not bring the crash up again.
    cluster.primary.shut_down();
    cluster.primary.start(&[]);
    assert_eq!(next_value(cluster), first + 3000);
}

/// The old primary has never stopped, and sees a whole fleet's leases as having run out.
fn a_newcomer_keeps_off_a_live_node_when_the_address_moves_back(cluster: &mut Cluster) {
    let store = cluster.store();
    let builder = Generator::builder(Layout::DEFAULT).isolated().store(&store).horizon(ms(6000));
    let fleet = Vec::from_iter((0..40).map(|_| builder.clone().build().unwrap()));
    let replica = cluster.primary.replica();
    replica.promote();
    let old = cluster.move_to(replica);
    let old_store = Store::open(&old.url()).unwrap();
    let has_run_out =
        || old_store.leases("default").unwrap().iter().all(|it| !it.is_held_at(now_ms()));
    eventually("the leases to run out", || has_run_out().then_some(()));
    let node = builder.store(&old_store).build().unwrap().status().node;
    assert!(fleet.iter().all(|ids| ids.status().node != node));
}

fn the_first_holder_to_notice_a_loss_starts_a_quiet_period(cluster: &mut Cluster) {
    let builder = cluster.builder(3000).isolated();
    let _holder = builder.clone().node(0).build().unwrap();
    let_redis_settle(cluster);
    cluster.primary.sql(match cluster.primary.kind {
        "postgres" => "DELETE FROM rimeid_records",
        "mysql" => "TRUNCATE ids.rimeid_records",
        _ => "DEL rimeid:ns:default rimeid:ns:_fence rimeid:ns:_store",
    });
    let store = cluster.store();
    eventually("the lease to be written again", || store.leases("default").unwrap().pop());
    assert_quiet(&builder.clone().node(1));
    assert_quiet(&builder.namespace("other"));
}

/// A copy of the one member's files stands for a member that has missed some writes.
#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn a_galera_cluster_that_is_started_from_a_stale_member_has_a_quiet_period() {
    let bootstrap = |member: &mut Server| {
        let options = format!(
            "--wsrep-on=ON --wsrep-provider=/usr/lib/galera/libgalera_smm.so --binlog-format=ROW \
             --wsrep-node-address=127.0.0.1 --wsrep-cluster-address=gcomm:// --wsrep-sst-method=skip \
             --wsrep-provider-options=gmcast.listen_addr=tcp://127.0.0.1:{};gcache.size=4M",
            member.port + 1
        );
        member.start(&Vec::from_iter(options.split(' ').map(str::to_owned)));
        let is_ready = || member.sql("SHOW STATUS LIKE 'wsrep_ready'").ends_with("ON");
        eventually("the cluster", || is_ready().then_some(()));
        member.sql("CREATE DATABASE IF NOT EXISTS ids");
        Generator::builder(Layout::JS).isolated().store(member.url()).claim_timeout(ms(0))
    };
    let mut member = Server::empty("mysql");
    member.install_mariadb();
    let builder = bootstrap(&mut member);
    let _first = builder.clone().node(0).build().unwrap();
    // The members of a running cluster differ in this, and a move between them loses nothing.
    member.sql("SET GLOBAL server_id = 2");
    let _second = builder.node(1).build().unwrap();
    // The server shows when it started to within two seconds.
    std::thread::sleep(ms(2000));
    member.shut_down();
    let mut stale = member.base_backup();
    assert_quiet(&bootstrap(&mut stale).node(2));

    // A restore under a cluster that keeps running changes only when the table was created.
    let store = Store::open(&stale.url()).unwrap();
    let quiet_until_ms = || store.namespace("default").unwrap().unwrap().quiet_until_unix_ms;
    let before_ms = quiet_until_ms();
    stale.dump()();
    assert_stopped(&store, "orders");
    assert_quiet(&Generator::builder(Layout::JS).isolated().store(&store));
    assert!(quiet_until_ms() > before_ms);
}
