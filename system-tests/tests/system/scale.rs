//! Up to a thousand generators in one namespace. `benches/stores.rs` times this; here it is counted.

use std::sync::atomic::Ordering::SeqCst;

use crate::support::{
    stores::{Site, switched},
    *,
};
use rimeid::Generator;

crate::on_servers!([postgres mysql zookeeper k8s redis] many_generators_claim_in_a_few_calls_each);

#[test]
fn on_files() {
    many_generators_claim_in_a_few_calls_each(&Site::file());
}

fn many_generators_claim_in_a_few_calls_each(site: &Site) {
    // On these two a thousand take over a minute, so only the benchmark has that many.
    let count = if matches!(site.kind, "zookeeper" | "k8s") { 200 } else { 1000 };
    let (store, switches) = switched(site, ms(30_000));
    let layout = OwnEpoch::new("time:41,node:10,seq:12");
    let builder =
        Generator::builder(*layout).store(store).namespace(&site.name).horizon(ms(3_600_000));
    let all = on_threads(10, |_| {
        (0..count / 10).map(|_| builder.clone().build().unwrap()).collect::<Vec<_>>()
    })
    .concat();
    let calls = switches.calls.load(SeqCst);
    assert!(calls < 16 * count, "{calls} calls");
    assert_distinct(all.iter().map(|ids| ids.status().node).collect());
    assert_distinct(all.iter().flat_map(|ids| batch(ids, 100)).collect());
}
