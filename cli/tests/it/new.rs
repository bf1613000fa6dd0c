//! `new`, `nodes` and `segment`.

use std::io::Read;

use rimeid::{Generator, Id, Layout};

use crate::{
    User, feed, numbers,
    support::{stores::Site, *},
};

#[test]
fn parallel_runs_need_no_node_and_never_collide() {
    let user = User::new();
    let run = |n| {
        let args = ["new -n 5000", "new -n 5000 --node 0"][n % 2];
        (0..4).flat_map(|_| numbers(&user.run(args).out)).collect::<Vec<_>>()
    };
    let all = on_threads(12, run).concat();
    assert_eq!(all.len(), 12 * 4 * 5000);
    assert_distinct(all);
    assert!(user.out("nodes").lines().skip(2).all(|line| line.contains("released")));
    assert!(
        user.out("new --help")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .contains("covers one machine")
    );
}

#[test]
fn each_layout_has_a_namespace_of_its_own_whatever_its_names() {
    let user = User::new();
    user.out("new --layout twitter --node datacenter=1,worker=2");
    assert_eq!(numbers(&user.out("new --layout js -n 300")).len(), 300);
    let listed = user.out("nodes --json --layout time:41,n:10,seq:12,epoch=1288834974657");
    let lease: serde_json::Value = serde_json::from_str(&listed).unwrap();
    assert_eq!((lease["node"].as_u64(), lease["state"].as_str()), (Some(34), Some("released")));
    assert!(
        user.out("nodes --layout js")
            .starts_with("namespace: time-41_f1-5_seq-7_epoch-1577836800000\n")
    );
}

#[test]
fn no_store_needs_a_node_and_no_state_folder() {
    let user = User::new();
    let before = now_ms();
    let id = Id::new(numbers(&user.out("new --no-store --node 7 --isolated"))[0]);
    let parts = Layout::DEFAULT.decode(id).unwrap();
    assert!(parts.node() == 7 && (before..=now_ms()).contains(&parts.unix_ms()));
    assert_eq!(user.0.path().read_dir().unwrap().count(), 0);
    user.fails("new --no-store", "--node");
}

#[test]
fn a_shared_store_keeps_the_command_and_the_library_apart() {
    let user = User::new();
    let site = Site::file();
    let service = Generator::builder(Layout::DEFAULT).isolated().store(&site.url).nodes(8..=9);
    let _service = service.node(8).build().unwrap();
    let out = feed(user.command("new --nodes 8-9").env("RIMEID_STORE", &site.url), b"").quiet();
    assert_eq!(Layout::DEFAULT.decode(Id::new(numbers(&out)[0])).unwrap().node(), 9);
    let row = user.out(&format!("nodes --store {}", site.url)).lines().nth(2).unwrap().to_owned();
    assert!(
        row.starts_with("     8  held ") && row.contains(&std::process::id().to_string()),
        "{row}"
    );
    user.fails(
        &format!("new --store {} --nodes 8-9 --node 8 --claim-timeout 50ms", site.url),
        "node 8 is held",
    );
    user.fails(&format!("new --store {}", site.url), "was set up with");
}

#[test]
fn every_format_comes_back_through_inspect() {
    let user = User::new();
    let layout = "--layout time:41,node:4,seq:12,line:3:tag --epoch 2020-01-01 --tz -03:30";
    for (format, width) in [("base32", 13), ("base62", 11), ("hex", 16), ("dated", 23)] {
        let text = user.out(&format!("new --node 5 --tag line=6 --format {format} {layout}"));
        assert_eq!(text.trim_end().len(), width);
        let json = user.out(&format!("inspect --json --format {format} {layout} {text}"));
        assert!(
            json.ends_with("-03:30\",\"seq\":0,\"fields\":{\"node\":5,\"line\":6}}\n"),
            "{json}"
        );
    }
}

#[test]
fn bad_input_names_the_value_and_the_limit() {
    let user = User::new();
    user.fails("new --node 1024", "node 1024 does not fit in 10 bits (at most 1023)");
    user.fails("new --node one", "node \"one\" is not a number from 0 to 1023");
    user.fails("new --layout time:43,node:10,seq:12,epoch=0", "65 bits (at most 64)");
    user.fails("new --epoch 3000-01-01", "before the layout's epoch, 32503680000000");
    user.fails("new --layout time:8,seq:8,epoch=0", "past the layout's end date (at most 255)");
    user.fails("new --tag line=1", "is not a tag");
    user.fails("new --format dated --tz local", "needs an offset");
    user.fails("new --no-setup", "cannot open");
    user.fails("nodes --no-setup", "cannot open");
    user.fails("new --nodes 512-1023", "needs a --store or a --namespace");
    user.fails("new --epoch now", "or a date such as 2024-01-01");
    user.fails("new --epoch 20240101", "could be a date or Unix ms");
    user.fails("segment k --create -n 0", "0 is not in 1..");
}

#[test]
fn a_closed_pipe_ends_it_quietly_and_releases_the_node() {
    let user = User::new();
    for args in
        ["new -n 99999999999", &format!("segment k --create -n 99999999999 {}", user.store())]
    {
        let mut child = user.command(args).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
    }
    assert!(user.out("nodes").contains("released"));
}

#[test]
fn segment_counts_on_without_gaps_and_a_typo_is_an_error() {
    let user = User::new();
    let take = |flags| format!("segment orders {} {flags}", user.store());
    user.fails(&take(""), "no segment key \"orders\"");
    assert_eq!(user.out(&take("--create --start 41 -n 2")), "41\n42\n");
    assert!(numbers(&user.out(&take("--create -n 100001"))).into_iter().eq(43..=100_043));
    user.fails(&take("--create --start 500000"), "should be at least 500000");
    assert_distinct(on_threads(8, |_| numbers(&user.out(&take("-n 100")))).concat());
}

#[test]
fn a_thread_that_cannot_start_is_an_error() {
    let user = User::new();
    for args in ["new", "nodes", &format!("segment k --create {}", user.store())] {
        // No system has room for such a stack.
        let ran = feed(user.command(args).env("RUST_MIN_STACK", (1_u64 << 60).to_string()), b"");
        assert!(ran.status == 1 && ran.err.starts_with("error: cannot start "), "{args}: {ran:?}");
    }
}

#[test]
#[cfg(unix)]
fn a_disk_that_hangs_is_an_error_in_time() {
    let user = User::new();
    let site = Site::file();
    // Opening a named pipe blocks until it has a writer, and these never do.
    for record in ["ns-default/key-0", "ns-_segments/key-k"] {
        let path = site.folder.path().join("store").join(record);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(path).status().unwrap().success());
    }
    let cases = [("new", "within"), ("nodes", "within"), ("segment k", "within 4s")];
    on_threads(cases.len(), |n| {
        let (command, limit) = cases[n];
        user.fails(
            &format!("{command} --store-timeout 1s --store {}", site.url),
            &format!("no answer {limit}"),
        );
    });
}
