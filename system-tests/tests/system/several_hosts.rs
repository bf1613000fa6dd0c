//! A URL that names every server of a PostgreSQL cluster.

use std::net::TcpListener;

use rimeid::{
    Segment, Store,
    store::{Backend, Severity, StoreOptions},
};

use crate::support::{cluster::Cluster, eventually, ms, stores::assert_quiet};

crate::on_own_servers!([postgres]
    the_primary_is_found_at_each_connection,
    the_check_says_that_a_standby_is_one,
);
crate::on_own_servers!([mariadb] the_check_says_that_a_standby_is_one);

fn the_primary_is_found_at_each_connection(cluster: &mut Cluster) {
    let standby = cluster.primary.replica();
    // One host takes connections and never answers, and one refuses them.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let ports = [silent.local_addr().unwrap().port(), 1, standby.port, cluster.primary.port];
    let hosts = ports.map(|port| format!("127.0.0.1:{port}")).join(",");
    let url = format!("postgres://rimeid@{hosts}/postgres");
    let as_parameters = format!(
        "postgres:///postgres?user=rimeid&host=127.0.0.1,127.0.0.1&port={}%2C{}",
        ports[2], ports[3]
    );
    for url in [&url, &format!("{url}?target_session_attrs=read-write"), &as_parameters] {
        let store = Store::open(url).unwrap();
        Segment::builder(&store, "key").create(1).build().unwrap();
        assert_eq!(store.warnings(), [""; 0]);
    }

    let store = StoreOptions::new().timeout(ms(2000)).open(&url).unwrap();
    let builder = cluster.builder(60_000).store(&store);
    drop(builder.clone().build().unwrap());
    standby.promote();
    let fresh = || StoreOptions::new().timeout(ms(2000)).open(&as_parameters).unwrap();
    let error = eventually("both to answer in time", || fresh().now().err());
    assert!(error.to_string().contains("take writes"), "{error}");
    cluster.primary.shut_down();
    assert_quiet(&builder);

    drop(standby);
    let error = eventually("a failure", || {
        store.now().err().filter(|it| it.to_string().contains("no host"))
    });
    assert!(error.to_string().contains(&format!("{} does not answer", ports[0])), "{error}");
}

fn the_check_says_that_a_standby_is_one(cluster: &mut Cluster) {
    drop(cluster.builder(60_000).build().unwrap());
    let standby = cluster.primary.replica();
    for is_fenced in [true, false] {
        let findings =
            StoreOptions::new().fence(is_fenced).open(&standby.url()).unwrap().check().unwrap();
        let problems = Vec::from_iter(findings.iter().filter(|it| it.severity != Severity::Ok));
        assert!(
            matches!(problems[..], [only] if only.message.contains("is a standby")),
            "{problems:?}"
        );
    }
}

#[test]
fn a_list_of_hosts_that_cannot_be_meant_is_refused() {
    let many = ["a"; 17].join(",");
    for (hosts, problem) in [
        ("a,,b/shop", "an empty item"),
        ("/shop?host=a,b,c&port=1,2", "differ in length"),
        ("a,b/shop?hostaddr=10.0.0.1", "cannot have hostaddr"),
        ("a,b:port/shop", "invalid port number"),
        (&many, "at most 16"),
    ] {
        let error = Store::open(&format!("postgres://{hosts}")).unwrap_err();
        assert!(error.to_string().contains(problem), "{hosts}: {error}");
    }
    let store = Store::open("postgres://me:a,b@a,b:5433,[::1]/shop").unwrap();
    assert_eq!(format!("{store:?}"), r#"Store("postgres://a:5432,b:5433,[::1]:5432/shop")"#);
}
