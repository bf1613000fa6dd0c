//! Spare nodes on real servers: who gets one after a fail-over, and who is told to wait.

use rimeid::{Builder, Generator};

use crate::support::{cluster::Cluster, *};

crate::on_own_servers!([postgres]
    newcomers_take_the_spares_and_move_on_with_no_gap,
    a_restored_dump_gives_out_no_spare,
);
crate::on_own_servers!([mariadb] newcomers_take_the_spares_and_move_on_with_no_gap);
crate::on_own_servers!([redis]
    newcomers_take_the_spares_and_move_on_with_no_gap,
    a_server_that_starts_from_a_snapshot_gives_out_no_spare,
);

/// A generator on 32 nodes, once the highest four have become spares.
fn stocked(cluster: &Cluster, horizon_ms: u64) -> Builder {
    let builder = cluster.builder(horizon_ms).nodes(0..=31);
    drop(builder.clone().build().unwrap());
    assert_eq!(cluster.store().namespace("default").unwrap().unwrap().spares.len(), 4);
    builder
}

fn why_it_waits(builder: &Builder) -> String {
    builder.clone().claim_timeout(ms(0)).build().unwrap_err().to_string()
}

fn newcomers_take_the_spares_and_move_on_with_no_gap(cluster: &mut Cluster) {
    // The quiet period is 18 s.
    let builder = stocked(cluster, 16_000);
    let forgotten = cluster.fail_over(|| builder.clone().build().unwrap());
    let store = cluster.store();
    let mut fleet = on_threads(4, |_| builder.clone().build().unwrap());
    let found = store.namespace("default").unwrap().unwrap();
    let nodes = |fleet: &[Generator]| {
        let mut nodes = Vec::from_iter(fleet.iter().map(|ids| ids.status().node));
        nodes.sort_unstable();
        nodes
    };
    assert_eq!(nodes(&fleet), found.spares);
    assert!(found.spares.iter().all(|&node| found.leases.iter().any(|it| it.node == node)));
    assert!(why_it_waits(&builder).contains("all of its spare nodes are held"));
    assert!(why_it_waits(&builder.clone().node(0)).contains("a node of its own"));

    fleet.push(forgotten);
    eventually("the move", || {
        assert!(fleet.iter().all(|ids| ids.next_id().is_ok()), "a gap");
        nodes(&fleet).iter().all(|node| !found.spares.contains(node)).then_some(())
    });
    assert_increasing(&nodes(&fleet));
}

fn a_server_that_starts_from_a_snapshot_gives_out_no_spare(cluster: &mut Cluster) {
    let builder = stocked(cluster, 1000);
    cluster.primary.sql("SAVE");
    cluster.primary.kill();
    cluster.primary.start(&[]);
    cluster.primary.sql("CONFIG SET appendonly yes");
    assert!(why_it_waits(&builder).contains("an old snapshot"));

    cluster.primary.options = vec!["--appendonly".to_owned(), "yes".to_owned()];
    eventually("the log", || {
        cluster.primary.sql("INFO").contains("aof_rewrite_in_progress:0").then_some(())
    });
    // The spares' leases have ended 10 s after the quiet period.
    drop(builder.clone().build().unwrap());
    std::thread::sleep(ms(10_000));
    cluster.primary.kill();
    cluster.primary.start(&[]);
    assert!(!why_it_waits(&builder).contains("spare"));
}

fn a_restored_dump_gives_out_no_spare(cluster: &mut Cluster) {
    let builder = stocked(cluster, 60_000);
    cluster.primary.dump()();
    assert!(why_it_waits(&builder).contains("has been restored"));
}
