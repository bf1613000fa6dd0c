//! `store reserve`, and what `sql` prints. The folder `sql` tests that on a server.

use crate::{User, feed, json_lines, numbers, support::stores::Site};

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
    let mut command = user.command(&format!("store reserve other {store}"));
    let other = feed(command.env("RIMEID_NODE", "600"), b"").quiet();
    assert_eq!(numbers(&other)[0], 601 + 602 - numbers(&node)[0]);
}

#[test]
fn a_script_has_nothing_that_a_driver_takes_for_a_parameter() {
    let sql = User::new().out("sql --own-node");
    let is_named = |it: &[u8]| {
        !it[0].is_ascii_alphanumeric()
            && it[0] != b':'
            && it[1] == b':'
            && it[2].is_ascii_alphanumeric()
    };
    assert!(!sql.contains(['{', '%', '?', '\\']) && !sql.as_bytes().windows(3).any(is_named));
}

#[test]
fn a_set_up_that_could_repeat_ids_is_refused_and_reserves_nothing() {
    let user = User::new();
    let site = Site::file();
    let store = format!("--store {}", site.url);
    user.out(&format!("new {store} --layout clustered --namespace orders"));
    // Each refusal comes before that is opened.
    let database = "--database postgres://127.0.0.1:1/shop";
    for (args, why) in [
        ("", "give the --store that your generators use"),
        ("--name shard-2", "or --own-node"),
        ("--own-node --node 1", "no --node"),
        ("--own-node --nodes 0-1024", "1024"),
        ("--node 1 --name a$$b", "only letters"),
        (&store, "as in --database"),
        ("--node 1024", "1024"),
        ("--node 1 --epoch 1700000000", "seconds"),
        ("--node 1 --layout clustered", "time is not its highest field"),
        ("--node 0 --layout time:41,seq:21,epoch=2020-01-01", "more than 20 bits"),
        ("--node 0 --layout time:30,seq:9,epoch=2020-01-01,tick=2s", "longer than a second"),
        ("--node 0 --layout time:41,a:11,seq:12,epoch=1980-01-01", "fit a bigint"),
        (&format!("{store} {database}"), "has others, such as \"orders\""),
        (&format!("{store} {database} --namespace orders"), "time is not its highest field"),
    ] {
        user.fails(&format!("sql {args}"), why);
    }
    user.fails(
        &format!("store reserve a {store} --namespace orders --layout js"),
        "the same layout",
    );
    user.fails(&format!("store reserve a$$b {store} --layout js"), "1 to 40 letters");
    assert!(!user.out(&format!("store {store}")).contains("reserved"));
}
