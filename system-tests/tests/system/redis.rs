//! What is particular to Redis: losing data, what is refused, log-ins and TLS.
//!
//! `fail_overs.rs` promotes a replica that lagged, and the fault run kills the server under load.

use rimeid::{
    Builder, ErrorKind, Generator, Layout, Rollback, Store,
    store::{Backend, Severity, StoreOptions},
};

use crate::{
    support::servers::Server,
    support::{stores::Site, *},
    tls::CaFile,
};

crate::on_servers!([redis]
    holders_go_on_and_newcomers_wait_after_a_restart_that_is_empty_or_old,
    a_first_claim_waits_only_while_the_server_may_have_lost_its_data,
    a_primary_that_was_a_replica_in_between_is_a_new_incarnation,
    a_log_and_a_backlog_that_expires_start_no_quiet_period,
    what_is_unsafe_is_refused_with_the_reason,
    a_user_needs_its_password_and_its_rights,
    tls_is_used_and_checked,
    the_stored_format_opens,
);

/// The quiet period is the horizon and a second.
fn leased(url: &str, horizon_ms: u64) -> Builder {
    let builder = Generator::builder(Layout::JS).isolated().store(url).horizon(ms(horizon_ms));
    builder.max_skew(ms(500)).rollback(Rollback::Reject)
}

fn dangers(url: &str) -> String {
    let findings = Store::open(url).unwrap().check().unwrap().into_iter();
    findings.filter(|it| it.severity == Severity::Danger).map(|it| it.message).collect()
}

fn holders_go_on_and_newcomers_wait_after_a_restart_that_is_empty_or_old(_: &Site) {
    on_threads(2, |has_snapshot| {
        let mut server = Server::primary("redis");
        let events = Events::default();
        let builder =
            leased(&server.url(), 6000).isolated().nodes(0..=2).on_event(events.handler());
        let first = builder.clone().node(0).build().unwrap();
        if has_snapshot == 1 {
            // The snapshot has a holder of node 1 who is not even the next one's predecessor.
            let earlier = builder.clone().node(1).build().unwrap();
            server.sql("SAVE");
            drop(earlier);
            drop(builder.clone().node(1).build().unwrap());
            std::thread::sleep(ms(5));
        }
        let second = builder.clone().node(1).build().unwrap();
        server.kill();
        server.start(&[]);

        let newcomer = std::thread::spawn(move || builder.build().unwrap());
        eventually("the quiet period to end", || {
            assert!(first.next_id().is_ok() && second.next_id().is_ok(), "a gap");
            newcomer.is_finished().then_some(())
        });
        assert_eq!(
            [&first, &second, &newcomer.join().unwrap()].map(|ids| ids.status().node),
            [0, 1, 2]
        );
        assert!(
            !events.texts().iter().any(|text| text.starts_with("lost")),
            "{:?}",
            events.texts()
        );

        // The holders write their leases back, but not their range, which may have been changed since.
        server.kill();
        server.start(&[]);
        let store = Store::open(&server.url()).unwrap();
        eventually("the leases", || (store.leases("default").ok()?.len() == 2).then_some(()));
        assert_eq!(store.get("default", "terms").unwrap().is_some(), has_snapshot == 1);
    });
}

fn a_first_claim_waits_only_while_the_server_may_have_lost_its_data(_: &Site) {
    let server = Server::primary("redis");
    let events = Events::default();
    let at_once = |namespace, horizon_ms| {
        // Namespaces that are not isolated wait for each other's leases too.
        let builder = leased(&server.url(), horizon_ms).isolated();
        builder.namespace(namespace).claim_timeout(ms(0)).build()
    };
    let error = at_once("long", 60_000).unwrap_err().to_string();
    assert!(error.contains("has just started") && error.contains("--no-fence"), "{error}");
    let unfenced = StoreOptions::new().fence(false).open(&server.url()).unwrap();
    Generator::builder(Layout::JS)
        .isolated()
        .store(&unfenced)
        .claim_timeout(ms(0))
        .build()
        .unwrap();
    assert!(unfenced.warnings()[0].contains("the fence is off"));

    leased(&server.url(), 3000)
        .isolated()
        .namespace("a")
        .on_event(events.handler())
        .build()
        .unwrap();
    assert!(events.texts()[0].starts_with("waiting for up to"), "{:?}", events.texts());
    at_once("b", 500).unwrap();

    // Each generator can allow only for its own horizon, so a mix is a risk.
    leased(&server.url(), 600)
        .isolated()
        .namespace("b")
        .on_event(events.handler())
        .build()
        .unwrap();
    assert!(events.texts().concat().contains("different values of horizon"));

    // This replica has been up for long enough, but lacks every write. With a replica of its own it
    // forgets that it was promoted.
    let replica = Server::primary("redis");
    replica.sql("CONFIG SET masterauth wrong");
    replica.sql(&format!("REPLICAOF 127.0.0.1 {}", server.port));
    std::thread::sleep(ms(3600));
    let _held = eventually("a claim", || at_once("c", 500).ok());
    replica.promote();
    let _its_own = replica.replica();
    let error = leased(&replica.url(), 500)
        .isolated()
        .namespace("c")
        .claim_timeout(ms(0))
        .build()
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoFreeNode);
}

fn a_primary_that_was_a_replica_in_between_is_a_new_incarnation(_: &Site) {
    let [server, other] = [(); 2].map(|()| Server::primary("redis"));
    let store = Store::open(&server.url()).unwrap();
    let before = store.incarnation().unwrap();
    assert_eq!(store.incarnation().unwrap(), before);
    server.follow(&other);
    server.promote();
    assert_ne!(store.incarnation().unwrap(), before);
}

fn a_log_and_a_backlog_that_expires_start_no_quiet_period(_: &Site) {
    let mut server = Server::empty("redis");
    server.start(&["--appendonly", "yes", "--repl-backlog-ttl", "1"].map(str::to_owned));
    let builder = leased(&server.url(), 500).isolated();
    drop(builder.clone().build().unwrap());
    // The server shows its uptime in whole seconds, so two of them do not count.
    std::thread::sleep(ms(2000));
    let at_once = |namespace| builder.clone().namespace(namespace).claim_timeout(ms(0)).build();
    at_once("after the first write").unwrap();

    let store = Store::open(&server.url()).unwrap();
    let replica = server.replica();
    let with_backlog = store.incarnation().unwrap();
    drop(replica);
    eventually("the backlog to expire", || {
        (store.incarnation().unwrap() != with_backlog).then_some(())
    });
    at_once("default").unwrap();
}

fn what_is_unsafe_is_refused_with_the_reason(_: &Site) {
    let refusal = |url: &str| {
        let store = StoreOptions::new().fence(false).open(url);
        store.and_then(|it| unguarded(Layout::JS).store(it).build()).unwrap_err().to_string()
    };
    let server = Server::primary("redis");
    let url = server.url();
    let replica = server.replica();
    replica.sql("CONFIG SET replica-read-only no");
    assert!(refusal(&replica.url()).contains("this is a replica"));
    assert!(dangers(&replica.url()).contains("this is a replica"));

    server.sql("CONFIG SET maxmemory-policy volatile-lru");
    assert_eq!(dangers(&url), "");
    server.sql("CONFIG SET maxmemory-policy allkeys-lfu");
    assert!(
        refusal(&url).contains("allkeys-lfu, which can remove")
            && dangers(&url).contains("allkeys-lfu")
    );
    assert_eq!(server.sql("DBSIZE"), "0");
    server.sql("CONFIG SET maxmemory-policy noeviction");
    let error = leased(&url, 1000).max_skew(ms(3_600_001)).build().unwrap_err();
    assert!(error.to_string().contains("not safe without it"), "{error}");

    for (options, reason) in
        [("--sentinel", "this is a Sentinel"), ("--cluster-enabled yes", "Cluster is not")]
    {
        let mut server = Server::empty("redis");
        let bus = format!("--cluster-port {}", Server::empty("redis").port);
        server.start(&Vec::from_iter(bus.split(' ').chain(options.split(' ')).map(str::to_owned)));
        assert!(refusal(&server.url()).contains(reason), "{options}");
    }
    for bad in [
        "redis+sentinel://a:1/b",
        "redis://a:1,b:2",
        "redis://a?password=s3cret",
        "rediss://a/#insecure",
        "redis://a/s3cret",
    ] {
        let error = Store::open(bad).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidConfig && !error.to_string().contains("s3cret"),
            "{error}"
        );
    }
}

fn a_user_needs_its_password_and_its_rights(site: &Site) {
    // The shared server's own user has a password and no name.
    assert!(Store::open(&site.url.replace("//rimeid:", "//:")).unwrap().now().is_ok());
    let error =
        Store::open(&site.url.replace('@', "s3cret@")).unwrap().now().unwrap_err().to_string();
    assert!(error.contains("cannot connect") && !error.contains("s3cret"), "{error}");

    let server = Server::primary("redis");
    server.sql("ACL SETUSER reader on >p@ss ~rimeid:* +@read +info +time +eval");
    assert!(dangers(&server.url().replace("//", "//reader:p%40ss@")).contains("needs HSET"));

    // A server may close an idle connection, which must not fail the next call.
    let store = Store::open(&server.url()).unwrap();
    store.now().unwrap();
    server.sql("CLIENT KILL TYPE normal");
    assert_eq!(store.compare_and_set("n", "k", None, ""), Ok(Some(0)));
}

fn tls_is_used_and_checked(_: &Site) {
    let folder = std::env::var("RIMEID_TEST_SERVERS").unwrap();
    let cert = format!("{folder}/cert.pem");
    let key = format!("{folder}/key.pem");
    let port = Server::empty("redis").port;
    let options = format!(
        "--tls-port {port} --tls-cert-file {cert} --tls-key-file {key} --tls-ca-cert-file {cert}"
    );
    let mut server = Server::empty("redis");
    server.start(&Vec::from_iter(options.split(' ').map(str::to_owned)));
    let now =
        |query: &str| Store::open(&format!("rediss://127.0.0.1:{port}?{query}")).unwrap().now();
    assert!(now(&format!("ssl-ca={cert}&ssl-cert={cert}&ssl-key={key}")).is_ok());
    assert!(now(&format!("ssl-ca={cert}")).is_err());
    let error = now(&format!("ssl-cert={cert}&ssl-key={key}")).unwrap_err().to_string();
    assert!(error.contains("certificate"), "{error}");

    let ca = CaFile::wrong();
    let url = format!("rediss://127.0.0.1:{port}?ssl-ca={ca}&ssl-cert={cert}&ssl-key={key}");
    ca.assert_rotates(&Store::open(&url).unwrap());
}

fn the_stored_format_opens(_: &Site) {
    let server = Server::primary("redis");
    let mut load = std::process::Command::new("redis-cli");
    let fixture = std::fs::File::open(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../tests/fixtures/redis-1/commands.txt"
    ));
    assert!(
        load.args(["-h", "127.0.0.1", "-p", &server.port.to_string()])
            .stdin(fixture.unwrap())
            .output()
            .unwrap()
            .status
            .success()
    );
    let store = StoreOptions::new().fence(false).open(&server.url()).unwrap();
    assert_eq!(store.namespaces().unwrap().len(), 1);
    stores::assert_opens_leases_of_format_1(&store);
}
