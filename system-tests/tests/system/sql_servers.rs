//! SQL servers as they are deployed: behind PgBouncer, with a standby, and with several roles.

use rimeid::{
    ErrorKind, Layout, Segment, Store,
    store::{Backend, Severity, StoreOptions},
};

use crate::{sql_stores::use_both, support::servers::Server, support::*};

fn dangers(url: &str) -> String {
    let findings = Store::open(url).unwrap().check().unwrap().into_iter();
    findings.filter(|it| it.severity == Severity::Danger).map(|it| it.message).collect()
}

/// What the check says about replication, each finding after its severity.
fn verdicts(url: &str) -> String {
    let findings = Store::open(url).unwrap().check().unwrap().into_iter();
    let findings = findings.filter(|it| it.topic == "replication");
    findings.map(|it| format!("{:?} {}\n", it.severity, it.message)).collect()
}

#[test]
#[ignore = "starts servers that .ci/install installs"]
fn a_logical_consumer_is_no_standby() {
    let mut server = Server::primary("postgres");
    server.shut_down();
    server.start(&["--wal-level=logical".to_owned()]);
    let mut command = servers::as_postgres("pg_recvlogical");
    let port = server.port.to_string();
    command.args(["-h127.0.0.1", "-Urimeid", "-dpostgres", "-p", &port, "-Sfeed", "-Ppgoutput"]);
    command.args(["-oproto_version=1", "-opublication_names=all", "-f-"]);
    // It ends with the server.
    let mut consumer = command.args(["--create-slot", "--start", "--no-loop"]).spawn().unwrap();
    let count = || server.sql("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'");
    eventually("the consumer", || (count() == "1").then_some(()));
    assert_eq!(verdicts(&server.url()), "Ok no standby is connected\n");
    server.kill();
    consumer.wait().unwrap();
}

#[test]
#[ignore = "starts servers that .ci/install installs"]
fn semi_synchronous_replication_is_ok_only_with_a_replica_and_the_right_wait_point() {
    let server = Server::primary("mysql");
    let replica = server.replica();
    server.sql("SET GLOBAL rpl_semi_sync_master_timeout = 86400000, GLOBAL rpl_semi_sync_master_enabled = ON");
    let found = verdicts(&server.url());
    assert!(found.contains("Danger semi-synchronous replication is on, and no replica"), "{found}");
    assert!(found.contains("Warning with AFTER_COMMIT"), "{found}");
    server.sql("SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC");
    replica.sql("STOP SLAVE; SET GLOBAL rpl_semi_sync_slave_enabled = ON; START SLAVE");
    let is_ok = || verdicts(&server.url()).starts_with("Ok replication is semi-synchronous");
    eventually("the replica", || is_ok().then_some(()));
}

#[test]
#[ignore = "starts servers that .ci/install installs"]
fn it_works_behind_pgbouncer_and_leaves_other_clients_alone() {
    let server = Server::primary("postgres");
    server.set("default_transaction_isolation", "serializable");
    let mut all = Vec::new();
    for mode in ["session", "transaction"] {
        let pooler = server.pgbouncer(mode);
        all.extend(on_threads(4, |_| use_both(&Store::open(&pooler.url()).unwrap()).unwrap()));
        assert_eq!(dangers(&pooler.url()), "");
        let left_behind = "SELECT current_setting('statement_timeout'), current_setting('lock_timeout'), \
                           current_setting('default_transaction_isolation'), count(*) FROM pg_prepared_statements";
        assert_eq!(pooler.sql(left_behind), "0|0|serializable|0");

        let with_options = format!("{}?options=-csearch_path%3Dpublic", pooler.url());
        assert!(
            Store::open(&with_options)
                .unwrap()
                .now()
                .unwrap_err()
                .to_string()
                .contains("PgBouncer")
        );
    }
    let (ids, values) = all.into_iter().unzip();
    assert_distinct(ids);
    assert_distinct(values);
}

#[test]
#[ignore = "starts servers that .ci/install installs"]
fn a_write_counts_only_when_the_synchronous_standby_has_it() {
    let server = Server::primary("postgres");
    server.sql("CREATE ROLE plain LOGIN; GRANT ALL ON SCHEMA public TO plain");
    let plain = server.url().replace("rimeid@", "plain@");
    use_both(&Store::open(&plain).unwrap()).unwrap();
    let standby = server.replica();
    assert!(verdicts(&plain).contains("Ok replication is asynchronous; the fence covers a lag"));
    server.set("synchronous_standby_names", "ANY 1 (*)");
    server.set("synchronous_commit", "local");
    assert_eq!(dangers(&plain), "");
    let stores = [server.url(), plain]
        .map(|url| StoreOptions::new().timeout(ms(20_000)).open(&url).unwrap());
    stores.iter().for_each(|store| assert!(use_both(store).is_ok()));
    assert_eq!(stores.each_ref().map(|store| store.warnings().len()), [0, 1]);

    standby.lag();
    for (store, key) in stores.into_iter().zip(["one", "other"]) {
        let writer = std::thread::spawn(move || store.compare_and_set("n", key, None, ""));
        let cancel = "SELECT count(pg_cancel_backend(pid)) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
        eventually("the commit to wait", || (server.sql(cancel) != "0").then_some(()));
        assert!(
            writer
                .join()
                .unwrap()
                .unwrap_err()
                .to_string()
                .contains("has not reached the synchronous standby")
        );
    }
}

#[test]
#[ignore = "starts servers that .ci/install installs"]
fn roles_with_schemas_of_their_own_do_not_each_get_a_store() {
    let server = Server::primary("postgres");
    let [alpha, beta] = ["alpha", "beta"].map(|role| {
        server.sql(&format!("CREATE ROLE {role} LOGIN; CREATE SCHEMA AUTHORIZATION {role}"));
        server.url().replace("rimeid@", &format!("{role}@"))
    });
    use_both(&Store::open(&alpha).unwrap()).unwrap();
    let store = Store::open(&beta).unwrap();
    for error in [
        use_both(&store).unwrap_err(),
        Segment::builder(&store, "key").create(1).build().unwrap_err(),
    ] {
        assert!(
            error.to_string().contains("is in the schema alpha, where this role does not look"),
            "{error}"
        );
    }

    assert!(dangers(&beta).contains("another rimeid_records in alpha"));
    server.sql("CREATE ROLE gamma LOGIN; ALTER ROLE gamma SET search_path = alpha");
    let gamma = beta.replace("beta@", "gamma@");
    assert!(dangers(&gamma).contains("neither finds rimeid_records nor can create it"));
    server.sql(
        "GRANT USAGE ON SCHEMA alpha TO gamma; GRANT ALL ON ALL TABLES IN SCHEMA alpha TO gamma",
    );
    assert_eq!(
        (dangers(&gamma), use_both(&Store::open(&gamma).unwrap()).unwrap().1 > 1),
        (String::new(), true)
    );

    // The other advice in the error works too, and then the store is known to be a second one on purpose.
    let on_purpose = Store::open(&format!("{beta}?options=-csearch_path%3Dbeta")).unwrap();
    assert_eq!((use_both(&on_purpose).unwrap().1, on_purpose.warnings()), (1, vec![]));

    // Two copies that exist already, as an earlier version made them, are reported.
    let events = Events::default();
    unguarded(Layout::DEFAULT).store(&alpha).on_event(events.handler()).build().unwrap();
    assert!(events.texts()[1].starts_with("the schema beta has another rimeid_records"));
    assert!(dangers(&alpha).contains("another rimeid_records in beta"));

    let named = |schema| Store::open(&format!("{alpha}?currentSchema={schema}")).unwrap().now();
    assert_eq!(
        (named("alpha").is_ok(), named("beta").unwrap_err().kind()),
        (true, ErrorKind::Store)
    );
}

#[test]
#[ignore = "starts servers that .ci/install installs"]
fn the_check_finds_unsafe_settings_and_missing_rights() {
    for kind in ["postgres", "mysql"] {
        let server = Server::primary(kind);
        let store = Store::open(&server.url()).unwrap();
        unguarded(Layout::JS).store(&store).build().unwrap();
        assert_eq!(dangers(&server.url()), "");

        let (weak_url, expected) = if kind == "postgres" {
            server.set("fsync", "off");
            server.sql("ALTER TABLE rimeid_records SET UNLOGGED; CREATE ROLE weak LOGIN; GRANT SELECT ON rimeid_records TO weak");
            (
                server.url().replace("rimeid@", "weak@"),
                ["fsync is off", "is unlogged", "grant SELECT, INSERT and UPDATE"],
            )
        } else {
            let unfenced = StoreOptions::new().fence(false).open(&server.url()).unwrap();
            server.sql("SET GLOBAL rpl_semi_sync_master_enabled = ON, GLOBAL rpl_semi_sync_master_timeout = 10");
            assert!(
                unfenced
                    .check()
                    .unwrap()
                    .iter()
                    .any(|it| it.message.contains("after 10 ms, and there is no fence"))
            );
            server.sql(
                "SET GLOBAL sync_binlog = 0; ALTER TABLE ids.rimeid_records ENGINE = Aria; \
                        CREATE USER weak@localhost; GRANT SELECT ON ids.* TO weak@localhost",
            );
            (
                server.url().replace("root@", "weak@"),
                ["sync_binlog is 0", "uses Aria", "grant SELECT, INSERT and UPDATE"],
            )
        };
        let found = dangers(&weak_url);
        assert!(expected.iter().all(|part| found.contains(part)), "{found}");
    }
}
