//! Three instances on Leaf's database, killed and restarted under load, beside Leaf's own SQL.
#![cfg(feature = "mysql")]

use std::{
    fs,
    sync::{
        RwLock,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    thread,
    time::Instant,
};

use url::Url;

use super::server::{Client, Server, take_the_machine};
use crate::{
    mysql::Session,
    support::{stores::Site, *},
};

const STEP: u64 = 200;
const RESTARTS: u64 = 24;

crate::on_servers!([mysql] nothing_repeats_while_instances_are_killed_beside_leaf_s_own_sql);

/// Makes a database as Leaf's manual does, with a log-in of its own. Gives Leaf's file for it.
fn set_up_leaf(site: &Site) -> String {
    let name = &site.name;
    let port = Url::parse(&site.url).unwrap().port().unwrap();
    Session::open().run(&format!(
        "CREATE DATABASE {name}; USE {name};
         CREATE TABLE leaf_alloc (
           biz_tag VARCHAR(128) NOT NULL DEFAULT '' PRIMARY KEY, max_id BIGINT NOT NULL DEFAULT 1,
           step INT NOT NULL, description VARCHAR(256),
           update_time TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP);
         INSERT INTO leaf_alloc (biz_tag, step) VALUES ('orders', {STEP});
         CREATE USER {name}@'127.0.0.1' IDENTIFIED BY 'p@ss/%41#?';
         GRANT SELECT, INSERT, UPDATE, CREATE ON {name}.* TO {name}@'127.0.0.1'"
    ));
    let path = site.folder.path().join("leaf.properties");
    let properties = format!(
        "leaf.name=test\nleaf.segment.enable=true\nleaf.jdbc.username={name}\nleaf.jdbc.password=p@ss/%41#?\n\
         leaf.jdbc.url=jdbc\\:mysql://127.0.0.1:{port}/{name}?useUnicode=true&characterEncoding=utf8&useSSL=false\n"
    );
    fs::write(&path, properties).unwrap();
    path.display().to_string()
}

fn nothing_repeats_while_instances_are_killed_beside_leaf_s_own_sql(site: &Site) {
    let _turn = take_the_machine();
    // With four nodes for three instances, a node that was killed is soon taken again.
    let args = format!("--leaf-properties {} --nodes 512-515 --horizon 600ms", set_up_leaf(site));
    let servers = [(); 3].map(|()| RwLock::new(Server::start(&args, &[])));
    let restarts = AtomicU64::new(0);
    let replies = AtomicU64::new(0);
    let start = Instant::now();
    let goes_on = || restarts.load(SeqCst) < RESTARTS && start.elapsed() < ms(120_000);

    let caller = |path: &str| {
        let mut values = Vec::<u64>::new();
        for server in servers.iter().cycle().take_while(|_| goes_on()) {
            let Ok(address) = server.try_read().map(|server| server.address.clone()) else {
                continue;
            };
            let Ok(mut client) = Client::new(&address) else { continue };
            let mut ask = || client.ask(&format!("GET {path}"), "accept: text/plain\r\n").ok();
            for reply in (0..50).map_while(|_| ask()).filter(|reply| reply.status != 503) {
                values.extend(reply.body.lines().map(|line| line.parse::<u64>().unwrap()));
                replies.fetch_add(1, SeqCst);
            }
        }
        values
    };
    let leaf = || {
        let mut sql = Session::open();
        let mut values = Vec::new();
        sql.run(&format!("USE {}", site.name));
        while goes_on() {
            sql.run("BEGIN; UPDATE leaf_alloc SET max_id = max_id + step WHERE biz_tag = 'orders'");
            let end: u64 =
                sql.run("SELECT max_id FROM leaf_alloc WHERE biz_tag = 'orders'").parse().unwrap();
            sql.run("COMMIT");
            values.extend(end - STEP..end);
            thread::sleep(ms(2));
        }
        values
    };
    let restart = || {
        for server in servers.iter().cycle().take_while(|_| goes_on()) {
            let enough = replies.load(SeqCst) + 500;
            eventually("more replies", || (replies.load(SeqCst) > enough).then_some(()));
            let mut server = server.write().unwrap();
            if restarts.load(SeqCst) % 4 == 3 {
                server.terminate();
            } else {
                server.child.kill().unwrap();
            }
            *server = Server::start(&args, &[]);
            restarts.fetch_add(1, SeqCst);
        }
        Vec::new()
    };

    let paths = [
        "/api/snowflake/get/a",
        "/v1/ids?count=500",
        "/api/segment/get/orders",
        "/v1/segments/orders?count=100",
    ];
    let got = on_threads(6, |number| match number {
        4 => leaf(),
        5 => restart(),
        _ => caller(paths[number]),
    });
    assert_eq!(restarts.load(SeqCst), RESTARTS);
    assert!(got[..5].iter().all(|values| values.len() > 500), "one kind of caller got too little");
    let ids = got[..2].concat();
    let values = got[2..].concat();
    println!(
        "{} IDs and {} values, {} of them Leaf's, over {RESTARTS} restarts",
        ids.len(),
        values.len(),
        got[4].len()
    );
    assert_distinct(ids);
    assert_distinct(values);
}
