//! The function as the manual uses it.

use rimeid::{Generator, Id, Layout};

use super::session::Session;
use crate::{
    User,
    support::{servers::Server, *},
};

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn an_owner_who_is_no_superuser_installs_it_twice_and_follows_the_manual() {
    let server = Server::primary("postgres");
    let user = User::new();
    let script = user.out("sql --own-node");
    let mut session = Session::open(&server, "postgres");
    session.run("CREATE ROLE shop; CREATE ROLE app; CREATE DATABASE shop OWNER shop");
    let mut session = Session::open(&server, "shop");
    session.run(&format!("SET ROLE shop; {script}"));
    let page = include_str!("../../../../docs/postgres.md");
    let examples = page.split("```sql\n").skip(1).map(|it| it.split_once("```").unwrap().0);
    assert!(examples.map(|example| session.run(example)).count() >= 3);

    session.run(&format!("{script} GRANT INSERT ON orders TO app; SET ROLE app"));
    session.run("COPY orders (item) FROM STDIN;\ntea\n\\.\nSET ROLE shop");
    assert_eq!(session.run("SELECT count(DISTINCT id) FROM orders"), "1002");
    session.fails(&user.out("sql --node 1 --layout twitter"), "installed with the layout");
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn its_ids_and_times_agree_with_the_library_s_on_each_layout() {
    let server = Server::primary("postgres");
    let mut random = fastrand::Rng::with_seed(1);
    let mut session = Session::open(&server, "postgres");
    let own = [
        "time:35,a:3,t:2:tag,seq:9,b:2,epoch=1700000000123,tick=7ms",
        "time:31,seq:20,a:1,epoch=5,tick=1s",
    ];
    let presets = Layout::presets().map(|(name, _)| name).filter(|name| *name != "clustered");
    for text in presets.chain(own) {
        let layout: Layout = text.parse().unwrap();
        let node = layout.max_node();
        let tick_ms = u64::try_from(layout.tick().as_millis()).unwrap();
        let script = User::new().out(&format!("sql --layout {text} --node {node}"));
        session.run(&format!("DROP SCHEMA IF EXISTS rimeid CASCADE; {script}"));
        let before_ms = now_ms();
        let ids = session.ids(5000);
        let after_ms = now_ms();
        assert_increasing(&ids);
        for parts in ids.into_iter().map(|id| layout.decode(Id::new(id)).unwrap()) {
            assert_eq!(parts.node(), node, "{text}");
            assert!((before_ms - tick_ms..=after_ms).contains(&parts.unix_ms()), "{text}");
        }

        session.run("SET timezone = 'Asia/Kathmandu'");
        for _ in 0..50 {
            let unix_ms = layout.epoch_unix_ms() + random.u64(1 << 35..1 << 37);
            let first = layout.first_id_at(unix_ms).unwrap();
            let last = layout.last_id_at(unix_ms).unwrap();
            let start_ms = layout.decode(first).unwrap().unix_ms();
            let any_node = random.u64(..=node);
            let any = layout.compose(unix_ms, any_node, 1).unwrap();
            let sql = format!(
                "SELECT rimeid.first_id_at(to_timestamp(0) + interval '{unix_ms}.999 ms'),
                        rimeid.time_of({last}) = to_timestamp(0) + interval '{start_ms} ms', rimeid.node_of({any})"
            );
            assert_eq!(session.run(&sql), format!("{first}|t|{any_node}"), "{text}");
        }
        assert_eq!(
            session.run("SELECT rimeid.first_id_at('-infinity'), rimeid.first_id_at(NULL), rimeid.time_of(-5), rimeid.time_of(1), rimeid.node_of(1)"),
            "0||||"
        );
    }
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn many_sessions_repeat_nothing_directly_or_through_pgbouncer() {
    let server = Server::primary("postgres");
    let pooler = server.pgbouncer("transaction");
    let script = User::new().out("sql --layout js --node 0");
    Session::open(&pooler, "postgres").run(&script);
    let each = on_threads(8, |number| {
        let mut session = Session::open([&server, &pooler][number % 2], "postgres");
        Vec::from_iter((0..40).flat_map(|round| {
            if number == 0 && round % 4 == 0 {
                session.run(&script);
            }
            session.ids(500)
        }))
    });
    each.iter().for_each(|ids| assert_increasing(ids));
    assert_distinct(each.concat());
}

#[test]
#[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
fn in_a_new_environment_generators_keep_off_a_node_that_nobody_has_reserved() {
    let server = Server::primary("postgres");
    let layout = OwnEpoch::new("time:41,node:1,seq:7");
    let script = User::new().out(&format!("sql --node 1 --layout {}", *layout));
    Session::open(&server, "postgres")
        .run(&format!("{script} CREATE ROLE app LOGIN; GRANT CREATE ON SCHEMA public TO app"));
    let url = server.url().replace("rimeid@", "app@");
    let builder = || Generator::builder(*layout).store(&url).claim_timeout(ms(0));

    let error = builder().node(1).build().unwrap_err().to_string();
    assert!(error.contains("rimeid.next_id()"), "{error}");
    let running = builder().build().unwrap();
    assert!(running.status().node == 0 && builder().build().is_err());
    assert!(builder().reserve("other").is_err());
    assert_eq!(builder().node(1).reserve("postgres").unwrap().node, 1);
}
