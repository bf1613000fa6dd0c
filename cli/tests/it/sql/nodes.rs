//! Which database gets which node, and what the installation refuses.

use rimeid::{Generator, Store};

use super::session::{Session, ids};
use crate::{
    User,
    support::{
        servers::Server,
        stores::{Site, load},
        *,
    },
};

/// A new database, with its URL.
fn create(server: &Server, name: &str, template: &str) -> (Session, String) {
    server.sql(&format!("CREATE DATABASE {name} TEMPLATE {template}"));
    (Session::open(server, name), format!("postgres://rimeid@127.0.0.1:{}/{name}", server.port))
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn a_file_is_for_one_database_and_so_is_a_name() {
    let mut server = Server::primary("postgres");
    let user = User::new();
    let (mut first, first_url) = create(&server, "first", "template0");
    let (mut second, second_url) = create(&server, "second", "template0");
    user.fails(&format!("sql {}", user.store()), "--database");
    let print = |url: &str, more: &str| format!("sql {} --database {url} {more}", user.store());
    let script = user.out(&print(&first_url, ""));
    second.fails(&script, "--database ITS_URL");
    user.fails(&print(&second_url, ""), "belongs to another database");
    first.run(&script);
    second.run(&user.out(&print(&second_url, "--name second")));
    assert_ne!(first.run("SELECT rimeid.node()"), second.run("SELECT rimeid.node()"));

    // Anything may be using a node that was reserved in another way.
    let node = user.out(&format!("store reserve old {}", user.store()));
    user.fails(&print(&second_url, "--name old"), &format!("add --node {}", node.trim()));
    user.out(&print(&second_url, &format!("--name old --node {node}")));

    // A copy can run the file again, and gets the name only once it has taken the original's place.
    drop(first);
    let (mut copy, copy_url) = create(&server, "copy", "first");
    copy.run(&script);
    user.fails(&print(&copy_url, ""), "rimeid.adopt()");
    user.fails(&format!("store check --store {copy_url}"), "a danger");
    copy.run("SELECT rimeid.adopt()");
    assert_eq!(user.out(&print(&copy_url, "")), script);
    copy.run(&format!("{script} {}", ids(1)));

    Session::open(&server, "first").run("DROP SCHEMA rimeid CASCADE");
    let replica = server.replica();
    server.kill();
    replica.promote();
    Session::open(&replica, "first").run(&format!("{script} {}", ids(1)));
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn a_name_s_database_of_format_1_opens() {
    let server = Server::primary("postgres");
    let site = Site::file();
    load(&site.open(), include_str!("../../../../tests/fixtures/function-1/records.tsv"));
    let print = format!("sql --store {} --database {} --name shard", site.url, server.url());
    User::new().fails(&print, "belongs to another database");
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn a_database_takes_a_node_that_its_generators_have_never_used_and_they_keep_off_it() {
    let server = Server::primary("postgres");
    let layout = OwnEpoch::new("time:41,node:2,seq:7");
    let script = User::new().out(&format!("sql --own-node --layout {}", *layout));
    for (name, used) in [("fresh", 0..0), ("used", 1..4)] {
        let (mut session, url) = create(&server, name, "template0");
        let builder = unguarded(*layout).store(&url).claim_timeout(ms(0));
        used.clone().for_each(|node| drop(builder.clone().node(node).build().unwrap()));
        let node = session.run(&format!("{script} SELECT rimeid.node()"));
        assert!(!used.contains(&node.parse().unwrap()));
        assert_eq!(session.run(&format!("{script} SELECT rimeid.node_of(rimeid.next_id())")), node);

        let builder = builder.clock(rimeid::ManualClock::new(now_ms() + 10));
        let fleet = [(); 3].map(|()| builder.clone().build().unwrap());
        assert!(
            fleet.iter().all(|ids| ids.status().node.to_string() != node)
                && builder.build().is_err()
        );
        let findings = Store::open(&url).unwrap().check().unwrap();
        assert!(
            findings.iter().all(|it| it.severity == rimeid::store::Severity::Ok),
            "{findings:?}"
        );
    }

    // A copy takes another node. Here there is none left.
    Session::open(&server, "postgres")
        .run("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = 'used'");
    create(&server, "copy", "used").0.fails(&script, "have used every node");
}

/// A generator cannot see the function until the migration has been committed.
#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn a_generator_that_starts_during_the_migration_does_not_get_its_node() {
    let server = Server::primary("postgres");
    let layout = OwnEpoch::new("time:41,node:1,seq:7");
    let builder = Generator::builder(*layout).store(server.url()).claim_timeout(ms(0));
    drop(builder.clone().node(1).build().unwrap());
    let mut session = Session::open(&server, "postgres");
    session.run(&format!(
        "BEGIN; {}",
        User::new().out(&format!("sql --own-node --layout {}", *layout))
    ));
    let starting = std::thread::spawn(|| builder.node(0).build());
    let is_waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'transactionid'";
    eventually("the claim", || {
        (server.sql(is_waiting) == "1" || starting.is_finished()).then_some(())
    });
    session.run("COMMIT");
    assert!(starting.join().unwrap().unwrap_err().to_string().contains("rimeid.next_id()"));
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn the_installation_refuses_what_it_cannot_show_to_be_safe() {
    let server = Server::primary("postgres");
    let user = User::new();
    let store = format!("--store {} --no-fence", server.url());
    let mut session = Session::open(&server, "postgres");
    let given = |node| user.out(&format!("sql --node {node}"));

    // Node 1 of `wide` has the IDs of the default layout's nodes 16 to 31.
    user.out(&format!("new --layout wide --nodes 1-1 --namespace wide {store}"));
    session.fails(&given(31), "with the layout time:41,f1:6,seq:16");
    user.out(&format!("store reserve billing --node 40 --nodes 40-49 --layout default {store}"));
    session.fails(&given(40), "under the name \"billing\"");
    session.fails(&given(41), "--own-node");

    session.run("CREATE ROLE shop; GRANT CREATE ON DATABASE postgres TO shop; SET ROLE shop");
    session.fails(&given(32), "cannot read all of public.rimeid_records");
    session.run("RESET ROLE; GRANT SELECT ON rimeid_records TO shop; ALTER TABLE rimeid_records ENABLE ROW LEVEL SECURITY; SET ROLE shop");
    session.fails(&given(32), "cannot read all of");
    session.run("RESET ROLE");
    session.run(&given(32));
    session.run(&user.out("sql --node 40 --name billing"));
    session.run("UPDATE rimeid_records SET value = '' WHERE name = 'terms'");
    session.fails(&given(32), "missing or damaged");
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn the_check_reports_a_node_that_generators_can_lease() {
    let server = Server::primary("postgres");
    let user = User::new();
    Session::open(&server, "postgres").run(&user.out("sql --node 17"));
    let check =
        |store: &str| user.run(&format!("store check {store} --database {}", server.url())).out;
    let store = user.store();
    user.out(&format!("new --layout wide --nodes 2-9 --namespace wide {store}"));
    assert!(check(&store).contains("can take node 17 from"));
    user.out(&format!("store set-nodes 1-9 --namespace wide {store}"));
    assert!(check(&store).contains("\"wide\" can lease the function's node 17"));

    let store = format!("--store {} --no-fence", server.url());
    user.out(&format!("new --node 0 {store}"));
    assert!(user.run(&format!("store check {store}")).out.contains("node 17 is not reserved"));
    user.out(&format!("store reserve postgres --node 17 {store}"));
    assert!(check(&store).contains("can take node 17 from"));
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn a_backfill_gets_none_of_a_function_s_past() {
    let server = Server::primary("postgres");
    Session::open(&server, "postgres").run(&User::new().out("sql --node 17"));
    let made_ms = now_ms();
    let store = rimeid::store::StoreOptions::new().fence(false).open(&server.url()).unwrap();
    let builder = Generator::builder(rimeid::Layout::DEFAULT).store(store).node(17);
    let error = builder.backfill("postgres").unwrap().ids_for(&[made_ms]).unwrap_err();
    assert!(error.to_string().contains("has been in use until"), "{error}");
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn a_database_chooses_no_node_while_a_lost_lease_may_last() {
    let mut server = Server::primary("postgres");
    let user = User::new();
    let script = user.out("sql --own-node");
    user.out(&format!("new --store {}", server.url()));
    let replica = server.replica();
    server.kill();
    replica.promote();
    let mut session = Session::open(&replica, "postgres");
    session.fails(&script, "Start a generator on it");
    user.run(&format!("store reserve other --store {}", replica.url()));
    session.fails(&script, "Try again in ");
    session.run(&script.replace("RETURN clock_timestamp()", "RETURN clock_timestamp() + '2 min'"));
}
