//! The service's segments, on a database that fails over to a replica that lagged.
#![cfg(feature = "postgres")]

use super::server::{Server, create_key};
use crate::support::{cluster::Cluster, stores::Site, *};

crate::on_own_servers!([postgres] segments_do_not_repeat_across_a_fail_over);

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
