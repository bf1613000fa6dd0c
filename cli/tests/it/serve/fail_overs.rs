//! The service's segments, on a database that fails over to a replica that lagged.
#![cfg(feature = "postgres")]

use super::server::{Server, create_key};
use crate::support::{cluster::Cluster, stores::Site, *};

crate::on_own_servers!([postgres]
    segments_do_not_repeat_across_a_fail_over,
    all_keys_wait_together_and_a_lost_one_comes_back,
);

fn segments_do_not_repeat_across_a_fail_over(cluster: &mut Cluster) {
    let site = Site { url: cluster.url.clone(), ..Site::file() };
    create_key(&site, "orders", 2);
    let take = |server: &Server| {
        let is_ok = |reply: &super::server::Reply| reply.status == 200;
        eventually("values", || Some(server.get("/v1/segments/orders?count=5000")).filter(is_ok))
            .ids()
    };
    let [first, second] = [(); 2].map(|()| Server::on(&site, ""));
    let mut all = take(&first);
    all.extend(cluster.fail_over(|| [take(&first), take(&first)].concat()));
    all.extend([take(&second), take(&first), take(&second)].concat());
    assert_distinct(all);
}

fn all_keys_wait_together_and_a_lost_one_comes_back(cluster: &mut Cluster) {
    const KEYS: usize = 200;
    let site = Site { url: cluster.url.clone(), ..Site::file() };
    (0..KEYS).for_each(|number| create_key(&site, &format!("key-{number}"), 1));
    let take = |server: &Server, key: &str| {
        let path = format!("/v1/segments/{key}?count=5000");
        eventually("values", || Some(server.get(&path)).filter(|reply| reply.status == 200)).ids()
    };
    let [creator, other] = [(); 2].map(|()| Server::on(&site, "--create-keys"));
    take(&creator, "key-0");
    let mut all = cluster.fail_over(|| {
        let first = take(&creator, "lost");
        // This has it read the list of keys again.
        eventually("the key", || other.get("/db").body.contains("lost").then_some(()));
        [first, take(&other, "lost")].concat()
    });

    // Every key has skipped ahead before the first of them is served.
    let store = cluster.store();
    let served = on_threads(KEYS + 1, |number| match number {
        KEYS => (0..10).flat_map(|_| take(&other, "lost")).collect(),
        _ => {
            take(&creator, &format!("key-{number}"));
            let has_skipped = |(key, counter): &(String, rimeid::store::Counter)| {
                counter.next > 2_000_000 || ["lost", "key-0"].contains(&&**key)
            };
            assert!(number != 1 || store.counters().unwrap().iter().all(has_skipped));
            Vec::new()
        }
    });
    all.extend(served.concat());
    assert_distinct(all);
}
