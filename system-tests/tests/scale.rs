//! A thousand generators in one namespace. `benches/stores.rs` times this; here it is counted.

#[path = "../../tests/support/mod.rs"]
mod support;

use std::sync::atomic::Ordering::SeqCst;

use rimeid::{Generator, Layout};
use support::{
    stores::{Site, switched},
    *,
};

// On Kubernetes this takes over a minute, so only the benchmark does it.
on_servers!([postgres mysql zookeeper redis] a_thousand_generators_claim_in_a_few_calls_each);

#[test]
fn on_files() {
    a_thousand_generators_claim_in_a_few_calls_each(&Site::file());
}

fn a_thousand_generators_claim_in_a_few_calls_each(site: &Site) {
    let (store, switches) = switched(site, ms(30_000));
    let builder = Generator::builder(Layout::DEFAULT)
        .store(store)
        .namespace(&site.name)
        .horizon(ms(3_600_000));
    let all =
        on_threads(10, |_| (0..100).map(|_| builder.clone().build().unwrap()).collect::<Vec<_>>())
            .concat();
    let calls = switches.calls.load(SeqCst);
    assert!(calls < 12 * 1000, "{calls} calls");
    assert_distinct(all.iter().map(|ids| ids.status().node).collect());
    assert_distinct(all.iter().flat_map(|ids| batch(ids, 100)).collect());
}
