//! The tests that rimeid's own stores pass, against a real etcd.

use rimeid::store::conformance;

#[test]
#[ignore = "needs a server: scripts/servers run cargo test --workspace --all-features -- --ignored"]
fn etcd_conforms() -> Result<(), rimeid::Error> {
    let url = std::env::var("RIMEID_TEST_ETCD").unwrap();
    let open = || etcd_store::open(&url);
    conformance::check_records(open)?;
    conformance::check_leases(open)?;
    conformance::check_segments(open)
}
