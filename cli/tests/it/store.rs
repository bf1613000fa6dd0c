//! `store` and its subcommands, and where a store is.

use std::fs;

use rimeid::{Generator, Layout, ManualClock, store::Backend};
use serde_json::{Value, json};

use crate::{
    User, feed,
    support::{
        stores::{Site, overwrite},
        *,
    },
};

#[test]
fn reading_creates_nothing_and_a_missing_namespace_is_named() {
    let user = User::new();
    assert_eq!(user.out("store"), "the store has no namespace and no counter, or does not exist\n");
    assert!(user.run("store check").out.contains("does not exist yet"));
    user.fails("store --namespace typo", "the store has no namespace \"typo\"");
    user.fails(
        &format!("store set-nodes 0-3 --namespace typo {}", user.store()),
        "the store has no namespace \"typo\"",
    );
    let ran = user.run("nodes --namespace typo");
    assert!(ran.status == 0 && ran.err.starts_with("warning: the store has no namespace \"typo\""));
    assert_eq!(user.0.path().read_dir().unwrap().count(), 0);
}

#[test]
fn store_shows_namespaces_holders_and_counters_as_a_table_or_json() {
    let user = User::new();
    let site = Site::file();
    let _held = Generator::builder(Layout::TWITTER)
        .isolated()
        .store(&site.url)
        .nodes(8..=9)
        .node(8)
        .build()
        .unwrap();
    user.out(&format!("segment orders --create -n 5 --store {}", site.url));
    let table = user.out(&format!("store --store {}", site.url));
    for part in [
        "namespace: default\nlayout:    twitter (",
        "nodes:     8-9\nfence:     none",
        "     8  held ",
        "6        1000  orders",
    ] {
        assert!(table.contains(part), "{table}");
    }
    let all: Value =
        serde_json::from_str(&user.out(&format!("store --json --store {}", site.url))).unwrap();
    assert_eq!(all["counters"], json!([{ "key": "orders", "next": "6", "step": 1000 }]));
    assert_eq!(
        (&all["namespaces"][0]["last_node"], &all["namespaces"][0]["leases"][0]["state"]),
        (&json!(9), &json!("held"))
    );
}

#[test]
fn a_node_that_two_namespaces_hold_fails_the_check() {
    let user = User::new();
    let site = Site::file();
    let layout = OwnEpoch::new("time:41,node:10,seq:12");
    let builder = Generator::builder(*layout).store(&site.url).node(0);
    let _first = builder.clone().build().unwrap();
    let _isolated = builder.namespace("other").isolated().build().unwrap();
    let check = || user.run(&format!("store check --json --store {}", site.url));
    assert!(check().out.contains(r#""severity":"ok","topic":"namespaces""#));

    // This is what a build that knows of no owners can leave.
    let lease = site.open().get("default", "0").unwrap().unwrap().value;
    overwrite(&site.open(), "other", "0", &lease);
    assert!(check().status == 1 && check().out.contains(r#"node 0 of \"default\" is held in"#));
}

#[test]
fn a_piped_run_says_why_it_waits() {
    let user = User::new();
    let site = Site::file();
    let _held =
        Generator::builder(Layout::DEFAULT).isolated().store(&site.url).node(0).build().unwrap();
    let ran = user.run(&format!("new --node 0 --claim-timeout 3s --store {}", site.url));
    assert!(ran.err.starts_with("note: waiting for up to ") && ran.status == 1, "{ran:?}");
}

#[test]
fn the_repairs_work_and_refuse_what_is_unsafe() {
    let user = User::new();
    let site = Site::file();
    let with_store = |args: &str| format!("{args} --store {}", site.url);
    user.out(&with_store("segment orders --create"));
    user.fails(&with_store("store raise-counter typo 5"), "no segment key \"typo\"");
    assert_eq!(
        user.out(&with_store("store raise-counter orders 5000")),
        "the next range of \"orders\" starts at 5000; running processes first use up what they hold\n"
    );
    assert_eq!(
        user.out(&with_store("store raise-counter orders 7 --json")),
        "{\"key\":\"orders\",\"next\":\"5000\"}\n"
    );
    let ran = user.run(&with_store("store raise-counter tickets:20260318 50"));
    assert!(ran.out.contains("starts at 50") && ran.err.contains("so it is new"), "{ran:?}");
    user.fails(&with_store("store raise-counter orders 9000 --namespace a"), "no --namespace");
    assert_eq!(user.out(&with_store("segment orders")), "5000\n");

    let ahead = ManualClock::new(now_ms() + 365 * 86_400_000);
    let holder =
        Generator::builder(Layout::DEFAULT).store(&site.url).node(3).clock(ahead).build().unwrap();
    holder.next_id().unwrap();
    user.fails(&with_store("store set-nodes 4-9"), "node 3 is outside 4..=9, and is in use");
    user.fails(&with_store("store set-nodes 4-9"), "if it has crashed, wait 3153");
    user.fails(&with_store("store set-nodes 0-1024"), "does not fit in 10 bits");
    user.fails(&with_store("store free-node 3"), "add --holder-stopped");
    #[cfg(target_os = "linux")]
    user.fails(&with_store("store free-node 3 --holder-stopped"), "which is running");
    drop(holder);
    assert!(
        user.run(&with_store("store check"))
            .out
            .contains("node 3 of \"default\" was leased by a clock")
    );
    assert!(
        user.run(&with_store("store free-node 3 --holder-stopped"))
            .err
            .contains("can be made again")
    );
    user.fails(&with_store("store free-node 3 --holder-stopped"), "is not blocked");

    user.fails(&with_store("store reset-fence"), "add --holders-stopped");
    user.out(&with_store("store reset-fence --holders-stopped"));
    user.out(&with_store("store set-nodes 3-4"));
    user.out(&with_store("new --nodes 3-4 --node 3 --horizon 2s --max-skew 1s"));
    user.fails(&with_store("new --nodes 3-4 --horizon 1ms"), "must be from 10 ms to a day");
}

#[test]
fn a_file_url_names_one_folder_from_anywhere_or_is_refused() {
    let user = User::new();
    let work = tempfile::tempdir().unwrap();
    let home = user.0.path();
    let take = |url: &str| {
        feed(user.command(&format!("segment k --create --store {url}")).current_dir(&work), b"")
    };
    let by_host = format!("file://localhost{}/ids", home.display());
    assert_eq!([take("file:~/ids").quiet(), take(&by_host).quiet()], ["1\n", "2\n"]);
    assert!(take("file:~other/ids").err.contains("cannot find that home folder"));
    for (url, folder) in [("file:ids", "ids"), ("file://ids", "ids"), ("file:./a/ids", "a/ids")] {
        let ran = take(url);
        let full = work.path().canonicalize().unwrap().join(folder);
        assert!(ran.err.ends_with(&format!("write file:{}\n", full.display())), "{ran:?}");
    }
    assert_eq!(work.path().read_dir().unwrap().count(), 0);

    // This is where the first release put the store for `file:~/old`.
    let old = format!("file:{}/~/old", work.path().canonicalize().unwrap().display());
    assert_eq!(take(&old).quiet(), "1\n");
    let ran = take("file:~/old");
    assert!(ran.status == 1 && ran.err.ends_with(&format!("write {old}\n")), "{ran:?}");
    assert!(!fs::exists(home.join("old")).unwrap());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to run as two users"]
fn a_run_as_root_leaves_the_store_usable_by_its_owner() {
    use std::os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    };

    const NOBODY: u32 = 65_534;
    let user = User::new();
    let site = Site::file();
    let root = site.folder.path().join("store");
    let program = site.folder.path().join("rimeid");
    fs::set_permissions(site.folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
    assert!(
        std::process::Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_rimeid"))
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    fs::create_dir(&root).unwrap();
    chown(&root, Some(NOBODY), Some(NOBODY)).unwrap();
    let as_owner = || {
        let mut command = std::process::Command::new(&program);
        command
            .args(["new", "--node", "0", "--store", &site.url])
            .env("RIMEID_ISOLATED", "true")
            .uid(NOBODY)
            .gid(NOBODY)
            .output()
            .unwrap()
    };
    user.out(&format!("new --node 0 --store {}", site.url));
    assert!(as_owner().status.success(), "{:?}", as_owner());

    // As an earlier version left it.
    fs::write(root.join("ns-default/next-0"), "").unwrap();
    chown(root.join("ns-default/lock-0"), Some(0), Some(0)).unwrap();
    assert!(as_owner().status.success(), "{:?}", as_owner());
    chown(root.join("ns-default"), Some(0), Some(0)).unwrap();
    assert!(
        user.run(&format!("store check --store {}", site.url)).out.contains("mend it with chown")
    );
}
