//! The function after an upgrade, a promotion that breaks unlogged sequences, and a cut-over.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::session::{Session, ids};
use crate::{
    User,
    support::{servers::Server, *},
};

/// What version 0.2.0 prints for `sql --layout js --node 3`.
const RELEASED: &str = include_str!("../../../../tests/fixtures/function-1/install.sql");

fn script() -> String {
    User::new().out("sql --layout js --node 3")
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn the_released_function_is_upgraded_under_load() {
    let server = Server::primary("postgres");
    let mut session = Session::open(&server, "postgres");
    session.run(RELEASED);
    let own = User::new().out("sql --layout js --own-node");
    let is_upgraded = AtomicBool::new(false);
    let each = on_threads(5, |number| {
        let mut session = Session::open(&server, "postgres");
        let mut all = session.ids(3000);
        if number == 0 {
            session.send(&own);
            let reply = session.reply();
            is_upgraded.store(true, SeqCst);
            reply.unwrap();
        }
        while !is_upgraded.load(SeqCst) {
            all.extend(session.ids(300));
        }
        [all, session.ids(3000)].concat()
    });
    each.iter().for_each(|ids| assert_increasing(ids));
    assert_distinct(each.concat());
    assert_eq!(
        session.run("SELECT rimeid.node(), count(*) FROM pg_class WHERE relpersistence = 'u'"),
        "3|0"
    );
    // That version would take the counter for one that a crash empties.
    session.fails(RELEASED, "cannot change name of input parameter");
}

/// On some versions of PostgreSQL, the released function's counter cannot be read after this.
#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn the_file_mends_a_released_function_after_a_promotion() {
    let mut server = Server::primary("postgres");
    let replica = server.replica();
    let mut session = Session::open(&server, "postgres");
    session.run(RELEASED);
    let before = session.ids(1000);
    eventually("the standby", || {
        (replica.sql("SELECT to_regnamespace('rimeid')") == "rimeid").then_some(())
    });
    server.kill();
    replica.promote();
    let mut session = Session::open(&replica, "postgres");
    session.run(&script());
    assert_increasing(&[before, session.ids(1000)].concat());
    drop(replica.dump());
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn an_index_on_the_released_time_of_stays_right() {
    let server = Server::primary("postgres");
    let mut session = Session::open(&server, "postgres");
    session.run(&format!(
        "{RELEASED} CREATE TABLE orders AS SELECT 1::bigint AS id; CREATE INDEX by_time ON orders (rimeid.time_of(id))"
    ));
    session.fails(&script(), "index public.by_time");
    session.run(&format!("ALTER FUNCTION rimeid.time_of RENAME TO old_time_of; {}", script()));
    session.run(&format!(
        "CREATE INDEX ON orders (rimeid.time_of(id)); {} SET enable_seqscan = off",
        script()
    ));
    assert_eq!(session.run("SELECT id FROM orders WHERE rimeid.time_of(id) IS NULL"), "1");
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn a_cut_over_that_copies_every_sequence_works_or_names_the_cause() {
    let server = Server::primary("postgres");
    let mut old = Session::open(&server, "postgres");
    old.run(&script());
    for margin in [0, 1_000_000, 1_u64 << 50] {
        let before = old.ids(1000);
        old.run(&format!("CREATE DATABASE new_{margin}"));
        let mut new = Session::open(&server, &format!("new_{margin}"));
        new.run(&script());
        new.run(&old.run(&format!(
            "SELECT format('SELECT setval(''%I.%I'', %s);', schemaname, sequencename, least(last_value::numeric + {margin}, max_value))
             FROM pg_sequences WHERE last_value IS NOT NULL"
        )));
        new.fails(&ids(1), "this database is a copy");
        if margin > 1_000_000 {
            new.fails("SELECT rimeid.adopt()", "copied with a margin");
        } else {
            new.run("SELECT rimeid.adopt()");
            assert_increasing(&[before, new.ids(1000)].concat());
        }
    }
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn a_call_that_is_under_way_keeps_to_its_node_while_another_is_installed() {
    let server = Server::primary("postgres");
    let [mut installer, mut caller] = [(); 2].map(|()| Session::open(&server, "postgres"));
    let print = |node| {
        User::new()
            .out(&format!("sql --layout time:31,node:5,seq:12,epoch=5,tick=1s --node {node}"))
    };
    installer.run(&print(3));
    // Both nodes' counters go by the same ticks, and so draw the same values.
    for (node, count) in [(4, 1), (3, 100), (4, 1000)] {
        let mut all = caller.ids(5);
        installer.run(&format!(
            "BEGIN; ALTER SEQUENCE rimeid.counter_{} CACHE 1; {}",
            7 - node,
            print(node)
        ));
        all.extend(installer.ids(count));
        caller.send(&ids(1));
        let is_waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'relation'";
        eventually("the call", || (server.sql(is_waiting) == "1").then_some(()));
        installer.run("COMMIT");
        all.extend(crate::numbers(&caller.reply().unwrap()));
        assert_distinct(all);
    }
}
