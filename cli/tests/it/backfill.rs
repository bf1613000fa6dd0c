//! `rimeid backfill`

use rimeid::{Id, Layout};

use crate::{Ran, User, feed, numbers, support::assert_distinct};

/// 2024-05-01T12:00:00Z
const NOON: u64 = 1_714_564_800_000;

fn backfill(user: &User, args: &str, input: impl AsRef<[u8]>) -> Ran {
    feed(&mut user.command(&format!("backfill old {} {args}", user.store())), input.as_ref())
}

fn time_of(id: u64) -> u64 {
    Layout::DEFAULT.decode(Id::new(id)).unwrap().unix_ms()
}

#[test]
fn each_line_gets_an_id_with_its_time_and_a_second_run_repeats_none() {
    let user = User::new();
    let input = "\u{feff}2024-05-01 17:45:00.001999+05:45\r\n2024-05-01 12:00:00+00\n1714564800000\n\
                 \"2024-05-01T20:00:00\"\n2024-05-01\n\n";
    let runs = [(); 2].map(|()| numbers(&backfill(&user, "--tz Asia/Shanghai", input).quiet()));
    let expected = [NOON + 1, NOON, NOON, NOON, NOON - 20 * 3_600_000];
    assert!(runs.iter().all(|ids| ids.iter().map(|&id| time_of(id)).eq(expected)), "{runs:?}");
    assert_distinct(runs.concat());
}

#[test]
fn a_bad_line_is_named_and_nothing_is_printed_or_reserved() {
    let user = User::new();
    for (line, why) in [
        ("2024-05-01 12:00:00", "give --tz"),
        ("", "there is no time"),
        ("\\N", "there is no time"),
        ("infinity", "is not a time"),
        ("1714564800", "in milliseconds"),
        ("2019-12-31T23:59:59Z", "before the layout's epoch"),
        ("2999-01-01T00:00:00Z", "in the future"),
    ] {
        let ran = backfill(&user, "", format!("{NOON}\n{line}\n{NOON}\n"));
        assert!(ran.err.contains("line 2: ") && ran.err.contains(why), "{ran:?}");
        assert_eq!((ran.status, &*ran.out), (1, ""));
    }
    assert!(user.out(&format!("store {}", user.store())).contains("no namespace"));

    let soon = crate::support::now_ms() + 50_000;
    let ran = backfill(&user, "", format!("{NOON}\n{NOON}\n{soon}\n"));
    assert!(
        ran.err.contains("line 3: ") && ran.err.contains("when the node was reserved"),
        "{ran:?}"
    );
    user.fails("backfill old", "needs a store");
}

#[test]
fn a_table_s_rows_go_out_as_they_came_with_an_id_after_each() {
    let user = User::new();
    let rows = [format!("1;\"\";;{NOON}"), format!("2;\"a\r\n\"\"b\";=1;{NOON}")];
    let out =
        backfill(&user, "--column made", format!("id;a;b;made\r\n{}\r\n{}", rows[0], rows[1]))
            .quiet();
    let mut rest = out.strip_prefix("id;a;b;made;new_id\n").unwrap();
    for row in rows {
        let id;
        (id, rest) = rest.strip_prefix(&format!("{row};")).unwrap().split_once('\n').unwrap();
        assert_eq!(time_of(id.parse().unwrap()), NOON);
    }
    assert_eq!(rest, "");

    let out = backfill(&user, "--column-number 2", "7\t2024-05-01 12:00:00+00\n").quiet();
    assert!(out.starts_with("7\t2024-05-01 12:00:00+00\t") && out.lines().count() == 1, "{out}");
    let ran = backfill(&user, "--column made", format!("made,a\n{NOON},1\n{NOON}\n"));
    assert!(ran.status == 1 && ran.err.contains("line 3: the row has 1 cells"), "{ran:?}");
}
