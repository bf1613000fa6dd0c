//! Variables in place of flags, hidden IDs, and the bounds of partitions.

use rimeid::{Id, Layout};

use crate::{Ran, User, feed, numbers, support::stores::Site};

const KEY: (&str, &str) = ("RIMEID_OPAQUE_KEY", "1b1a1918131211100b0a090803020100");

fn run(user: &User, args: &str, variables: &[(&str, &str)], input: &str) -> Ran {
    feed(user.command(args).envs(variables.to_vec()), input.as_bytes())
}

#[test]
fn variables_stand_in_for_flags_and_flags_win() {
    let user = User::new();
    let store = format!("file:{}/ids", user.0.path().display());
    let variables =
        [("RIMEID_STORE", &*store), ("RIMEID_NAMESPACE", "orders"), ("RIMEID_NODES", "40-50")];
    let node = |args, variables: &[_]| {
        let id = numbers(&run(&user, args, variables, "").quiet())[0];
        Layout::DEFAULT.decode(Id::new(id)).unwrap().node()
    };
    assert!((40..=50).contains(&node("new", &variables)));
    assert_eq!(node("new --namespace other --nodes 60-60 --rollback reject", &variables), 60);
    assert_eq!(node("new --no-store --node 9 --isolated", &[("RIMEID_HORIZON", "1s")]), 9);
    assert_eq!(node("new --no-store", &[("RIMEID_NODE", "9"), ("RIMEID_ISOLATED", "1")]), 9);
    let inspect = "inspect --layout discord 175928847299117063";
    assert_eq!(run(&user, inspect, &[("RIMEID_EPOCH", "0")], "").quiet(), user.out(inspect));
    let own = |args| run(&user, args, &[("RIMEID_EPOCH", "2021-03-04")], "").quiet();
    assert_eq!(own("range 2026-03 --layout default"), own("range 2026-03"));
    assert!(run(&user, "nodes", &variables, "").quiet().starts_with("namespace: orders\n"));
    assert_eq!(user.run("new --no-store").status, 2);
}

#[test]
fn a_bad_variable_is_an_error_where_it_is_used() {
    let user = User::new();
    let bad = [("RIMEID_HORIZON", "60")];
    let ran = run(&user, "new", &bad, "");
    assert!(ran.status == 1 && ran.err.contains("RIMEID_HORIZON=\"60\": expected a"), "{ran:?}");
    run(&user, "inspect 738529527931269425", &bad, "").quiet();
}

#[test]
fn an_empty_or_misspelt_variable_stops_every_command() {
    let user = User::new();
    let url = format!("file:{}/ids", user.0.path().display());
    for args in
        ["new", "nodes", "store", "store check", "segment k --create", "inspect 7", "layout"]
    {
        for (variable, message) in [
            (("RIMEID_STORE", ""), "RIMEID_STORE"),
            (("RIMEID_STROE", &*url), "RIMEID_STROE"),
            (("RIMID_STORE", &*url), "RIMID_STORE; did you mean RIMEID_STORE?"),
            (("RIMEID_NAMSPACE", "orders"), "did you mean RIMEID_NAMESPACE?"),
        ] {
            let ran = run(&user, args, &[variable], "");
            assert!(ran.status == 1 && ran.out.is_empty() && ran.err.contains(message), "{ran:?}");
        }
    }
    assert_eq!(user.0.path().read_dir().unwrap().count(), 0);
    run(&user, &format!("new --store {url}"), &[("RIMEID_STORE", "")], "").quiet();
}

#[test]
fn a_url_in_the_wrong_place_never_comes_back_with_its_password() {
    let user = User::new();
    for url in ["postgres://app:hunter2@127.0.0.1:1/db", "mysql://127.0.0.1:1/db?password=hunter2"]
    {
        let commands = [
            "",
            "nodes",
            "new",
            "new -n",
            "new --namespace",
            "new --layout",
            "new --node",
            "segment",
            "store",
            "store raise-counter",
            "inspect",
            "audit",
            "range",
            "layout",
            "hide",
            "reveal",
        ];
        let by_argument = commands.map(|args| run(&user, &format!("{args} {url}"), &[KEY], ""));
        let by_input = ["inspect", "audit -", "inspect --column id", "hide", "reveal"]
            .map(|args| run(&user, args, &[KEY], &format!("{url}\n")));
        let by_variable = ["RIMEID_NAMESPACE", "RIMEID_LAYOUT", "RIMEID_NODE", "RIMEID_URL"]
            .map(|name| run(&user, "new", &[(name, url)], ""));
        for ran in by_argument.iter().chain(&by_input).chain(&by_variable) {
            assert!(ran.status != 0 && !format!("{ran:?}").contains("hunter2"), "{ran:?}");
        }
    }
}

#[test]
fn an_epoch_in_seconds_makes_no_ids_unless_it_is_written_as_a_date() {
    let user = User::new();
    for args in ["new", "new --no-store --node 1"] {
        let ran = user.run(&format!("{args} --epoch 1704067200"));
        assert!(ran.status == 1 && ran.err.contains("write 1704067200000, or"), "{ran:?}");
    }
    user.out("new --epoch 1970-01-20T17:21:07.200Z");
    // The namespace has that epoch now.
    user.out("new --epoch 1704067200");
}

#[test]
fn hide_and_reveal_agree_with_the_library_and_keep_the_lines() {
    let user = User::new();
    let plain = 0x3b72_6574_7475_432d_u64;
    let hidden = run(&user, &format!("hide --prefix ord --format hex {plain}"), &[KEY], "");
    assert_eq!(hidden.quiet(), "ord_8c6fa548454e028b\n");

    let hidden = run(&user, "hide --prefix ord", &[KEY], "\u{feff}1\r\n\r\n 2").quiet();
    assert_eq!(run(&user, "reveal", &[KEY], &hidden).quiet(), "1\n\n2\n");
    let ran = run(&user, "reveal --prefix usr", &[KEY], &hidden);
    assert_eq!((ran.status, &*ran.err), (1, "error: line 1: it does not start with usr_\n"));

    let ran = run(&user, "hide 1", &[(KEY.0, &KEY.1[1..])], "");
    assert!(ran.err.contains("RIMEID_OPAQUE_KEY is unset or bad") && !ran.err.contains("1918"));
}

#[test]
fn half_open_ranges_meet_with_no_id_between_them() {
    let user = User::new();
    for layout in ["default", "sonyflake"] {
        let range =
            |args| numbers(&user.out(&format!("range --layout {layout} --tz +08:00 {args}")));
        let march = range("--half-open 2026-03-01 2026-04-01");
        let inclusive = range("2026-03-01 2026-03-31");
        assert_eq!(march, [inclusive[0], inclusive[1] + 1]);
        assert_eq!(march[1], range("--half-open 2026-04-01 2026-05-01")[0]);
        assert_eq!(march[1], range("--half-open 2026-03-31")[1]);
    }
    assert!(user.out("range --half-open --json 2026-03-01").contains(r#"","end":""#));
    user.fails("range --half-open 2026-03-01 2026-03-01", "the span ends at");
}

/// Runs the manual's own script, and then inserts the IDs on both sides of a boundary.
#[test]
#[ignore = "needs a server: scripts/servers run cargo test --workspace --all-features -- --ignored"]
fn the_manual_s_partitions_hold_every_id_on_postgres() {
    let page = include_str!("../../../docs/recipes.md").split_once("## Monthly").unwrap().1;
    let script = page.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    let april = Layout::DEFAULT.first_id_at(1_775_001_600_000).unwrap().get();
    let check = format!(
        "psql -qAt \"$DATABASE_URL\" -c 'INSERT INTO events VALUES ({april} - 1), ({april})' \
         -c 'SELECT tableoid::regclass FROM events ORDER BY id' -c 'DROP TABLE events'"
    );
    let ran = std::process::Command::new("bash")
        .args([
            "-ec",
            &format!("rimeid() {{ \"$0\" \"$@\"; }}\n{script}{check}"),
            env!("CARGO_BIN_EXE_rimeid"),
        ])
        .env("RIMEID_ISOLATED", "true")
        .env("DATABASE_URL", std::env::var("RIMEID_TEST_POSTGRES").unwrap())
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&ran.stdout), "events_2026_03\nevents_2026_04\n", "{ran:?}");
}

#[test]
fn a_flag_that_would_do_nothing_is_refused() {
    for args in [
        "new --no-store --node 1 --store-timeout 1s",
        "new --no-store --node 1 --no-fence",
        "inspect --encoding gbk 7",
        "store --layout twitter",
        "store check --epoch 0",
    ] {
        assert_eq!(User::new().run(args).status, 2, "{args}");
    }
}

#[test]
fn a_command_that_changes_a_store_needs_one_and_names_the_state_folder() {
    let user = User::new();
    user.out("new --layout js");
    let listing = user.out("store");
    let commands = [
        ("segment k --create", "1\n"),
        ("store raise-counter k 70", "starts at 70"),
        ("store reserve billing --layout js", "\n"),
        ("store set-nodes 0-31 --layout js", "now leases the nodes 0-31"),
        ("store reset-fence --holders-stopped", "no quiet period"),
    ];
    let flags_for = |args: &str| {
        let ran = user.run(args);
        assert!(ran.status == 1 && ran.out.is_empty(), "{args}: {ran:?}");
        ran.err.split_once("add: ").unwrap().1.to_owned()
    };
    let freeing = flags_for("store free-node 1 --holder-stopped --layout js");
    assert!(freeing.contains("--namespace time-41_"), "{freeing}");
    #[cfg(feature = "serve")]
    assert_eq!(flags_for("serve --listen 127.0.0.1:0 --layout js"), freeing);
    let all_flags = Vec::from_iter(commands.iter().map(|(args, _)| flags_for(args)));
    assert_eq!(user.out("store"), listing);
    for ((args, expected), flags) in commands.into_iter().zip(all_flags) {
        assert!(user.out(&format!("{args} {flags}")).contains(expected), "{args}");
    }
    // All of that has gone to the state folder.
    assert!(user.out("store").contains("reserved:billing"));
}

#[test]
fn a_state_folder_with_a_space_is_named_as_one_word() {
    let ran = run(&User::new(), "segment k", &[("XDG_STATE_HOME", "/it's my state")], "");
    assert!(ran.err.ends_with("--store 'file:/it'\\''s my state/rimeid'\n"), "{ran:?}");
}

#[test]
fn a_segment_takes_any_time_out_that_the_library_reads() {
    let user = User::new();
    let site = Site::file();
    let take = format!("segment k --create --store {}", site.url);
    assert_eq!(run(&user, &take, &[("RIMEID_STORE_TIMEOUT", "1d")], "").quiet(), "1\n");
    assert_eq!(user.out(&format!("{take} --store-timeout 1d")), "2\n");
}
