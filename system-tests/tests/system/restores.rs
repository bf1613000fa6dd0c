//! Servers that lose writes with no promotion: they are copied, emptied, restored or started afresh.

use rimeid::{Generator, Layout, Segment};

use crate::support::{cluster::Cluster, servers::Server, stores::assert_quiet, *};

crate::on_own_servers!([postgres]
    a_copy_that_is_simply_started_has_a_quiet_period,
    a_crash_costs_a_quiet_period_and_a_gap,
    a_loss_that_the_server_shows_starts_a_quiet_period,
    a_restore_from_a_dump_starts_a_quiet_period_and_skips_values,
    the_first_holder_to_notice_a_loss_starts_a_quiet_period,
);
crate::on_own_servers!([mariadb]
    a_restore_from_a_dump_starts_a_quiet_period_and_skips_values,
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

fn a_restore_from_a_dump_starts_a_quiet_period_and_skips_values(cluster: &mut Cluster) {
    drop((cluster.builder(60_000).isolated().node(0).build().unwrap(), next_value(cluster)));
    let restore = cluster.primary.dump();
    let _holder = cluster.builder(60_000).isolated().node(1).build().unwrap();
    let lost = next_value(cluster);
    restore();
    assert_quiet(&cluster.builder(60_000).isolated().node(1));
    assert!(next_value(cluster) >= lost + 1000);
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
}
