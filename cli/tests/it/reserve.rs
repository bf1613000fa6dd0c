//! `store reserve`, and what `sql` prints. The folder `sql` tests that on a server.

use crate::{User, feed, json_lines, support::stores::Site};

#[test]
fn a_name_gives_one_node_in_the_namespace_s_own_layout_and_range() {
    let user = User::new();
    let site = Site::file();
    let store = format!("--store {}", site.url);
    user.out(&format!("new {store} --layout twitter --nodes 600-602 --node 600"));
    let node = user.out(&format!("store reserve billing {store}"));
    assert!(["601\n", "602\n"].contains(&&*node), "{node}");
    let again = json_lines(&user.out(&format!("store {store} reserve billing --json")));
    assert_eq!(format!("{}\n", again[0]["node"]), node);
    let listing = user.out(&format!("store {store}"));
    let row = listing.lines().find(|line| line.ends_with("reserved:billing")).unwrap();
    assert!(row.trim().starts_with(&format!("{}  reserved", node.trim())), "{row}");

    // A generator's own node in the environment is not the one to reserve.
    let sql = feed(user.command(&format!("sql {store}")).env("RIMEID_NODE", "600"), b"").quiet();
    let other = 601 + 602 - node.trim().parse::<u64>().unwrap();
    assert!(sql.contains(&format!("on node {other} of")) && sql.contains("epoch=1288834974657"));
    assert_eq!(user.out(&format!("sql {store} --name postgres")), sql);
    assert!(!sql.contains(['{', '%', '?', '\\']), "drivers take these for parameters");
}

#[test]
fn a_set_up_that_could_repeat_ids_is_refused_and_reserves_nothing() {
    let user = User::new();
    let site = Site::file();
    let store = format!("--store {}", site.url);
    user.out(&format!("new {store} --layout clustered --namespace orders"));
    for (args, why) in [
        ("", "give the --store that your generators use"),
        ("--node 1 --name shard-2", "give the --store"),
        ("--node 1024", "1024"),
        ("--node 1 --epoch 1700000000", "seconds"),
        ("--node 1 --layout clustered", "time is not its highest field"),
        ("--node 0 --layout time:41,seq:21,epoch=2020-01-01", "more than 20 bits"),
        ("--node 0 --layout time:30,seq:9,epoch=2020-01-01,tick=2s", "longer than a second"),
        ("--node 0 --layout time:41,a:11,seq:12,epoch=1980-01-01", "fit a bigint"),
        (&store, "has others, such as \"orders\""),
        (&format!("{store} --namespace orders"), "time is not its highest field"),
        (&format!("{store} --namespace orders --layout js"), "the same layout"),
        (&format!("{store} --layout js --name a$$b"), "1 to 40 letters"),
    ] {
        user.fails(&format!("sql {args}"), why);
    }
    assert!(!user.out(&format!("store {store}")).contains("reserved"));
}
