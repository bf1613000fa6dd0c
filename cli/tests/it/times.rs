//! A time is right, or there is none.

use rimeid::Layout;
use serde_json::{Value, json};

use crate::{User, feed, json_lines, pipe, support::*};

const HOUR_MS: u64 = 3_600_000;

fn unix_ms(layout: &str, id: u64) -> Value {
    let out = User::new().out(&format!("inspect --json --layout {layout} {id}"));
    json_lines(&out)[0]["unix_ms"].clone()
}

#[test]
fn a_counter_has_no_time_and_no_fields_in_any_output() {
    let user = User::new();
    assert_eq!(
        user.out("inspect --json 3"),
        "{\"id\":\"3\",\"unix_ms\":null,\"time\":null,\"seq\":null,\"fields\":{\"node\":null}}\n"
    );
    assert_eq!(user.out("inspect --csv 3"), "id,unix_ms,time,node,seq\n3,,,,\n");
    let table = user.out("inspect 3");
    assert!(table.lines().last().unwrap().split_whitespace().eq(["3", "-", "-", "-", "-"]));
    assert_eq!(user.out("inspect --all-layouts 3").matches(" -\n").count(), 9);
    let rows = json_lines(&user.out("inspect --all-layouts --json 3"));
    assert!(rows.len() == 9 && rows.iter().all(|row| row["time"].is_null()), "{rows:?}");
}

#[test]
fn times_begin_an_hour_after_the_epoch() {
    for (name, layout) in Layout::presets().filter(|(name, _)| *name != "mastodon") {
        let first_ms = layout.epoch_unix_ms() + HOUR_MS;
        let first = layout.first_id_at(first_ms).unwrap().get();
        assert_eq!(
            (unix_ms(name, first - 1), unix_ms(name, first)),
            (Value::Null, first_ms.into())
        );
    }
    assert_eq!(unix_ms("twitter,epoch=1700000000000", 20), Value::Null);
    assert_eq!(unix_ms("twitter", 29_700_859_247), Value::Null);
    assert_eq!(unix_ms("mastodon", 1 << 45), Value::Null);
    assert_eq!(unix_ms("mastodon", 111_411_200_000_000_007), T0);
    // No counter reaches a node that stands above the time.
    let early_ms = Layout::CLUSTERED.epoch_unix_ms() + 5;
    let id = Layout::CLUSTERED.compose(early_ms, 1, 1).unwrap();
    assert_eq!(unix_ms("clustered", id.get()), early_ms);
}

#[test]
fn an_id_under_a_new_epoch_has_its_time_and_a_counter_has_none() {
    let epoch_ms = now_ms() - HOUR_MS / 2;
    let text = format!("default,epoch={epoch_ms}");
    for made_ms in [epoch_ms + 20, now_ms()] {
        let id = text.parse::<Layout>().unwrap().compose(made_ms, 0, 1).unwrap();
        assert_eq!(unix_ms(&text, id.get()), made_ms);
    }
    assert_eq!(unix_ms(&text, 3), Value::Null);
}

#[test]
fn audit_counts_counters_apart_and_finds_their_repeats() {
    let input = format!("1\n2\n2\n{}\n", Layout::DEFAULT.compose(T0, 5, 0).unwrap());
    let ran = pipe("audit --json", &input);
    let found = &json_lines(&ran.out)[0];
    assert_eq!((ran.status, &found["no_time"]), (1, &json!({ "count": 3, "repeats": 1 })));
    assert_eq!(found["all"], json!({ "count": 4, "first_unix_ms": T0, "last_unix_ms": T0 }));
    assert_eq!(
        found["repeats"],
        json!({ "count": 1, "first_unix_ms": null, "last_unix_ms": null })
    );
    let example = &found["examples"][0];
    assert_eq!(json!([example["id"], example["time"], example["node"]]), json!(["2", null, null]));
    assert_eq!(
        (found["nodes"].as_array().unwrap().len(), &found["rate"]["counts"]),
        (1, &json!([1]))
    );

    for input in [&input, "1\n2\n2\n"] {
        let out = pipe("audit", input).out;
        assert!(out.contains("with no time   3\n") && !out.contains("2020-"), "{out}");
        assert!(out.contains("repeats        1\n") && !out.contains("1970-"), "{out}");
    }
}

#[test]
fn a_time_in_the_future_is_an_error_unless_a_layout_is_given() {
    let id = Layout::DEFAULT.with_epoch(0).unwrap().compose(T0, 1, 1).unwrap();
    for args in ["inspect --json", "inspect --json --find", "audit"] {
        let ran = pipe(args, id.to_string());
        assert_eq!((ran.status, &*ran.out), (1, ""), "{args}");
        assert!(ran.err.starts_with("error: line 1: ") && ran.err.contains("in the future"));
        assert!(ran.err.contains("the epoch 0 (2023-11-14)"), "{}", ran.err);
    }
    let user = User::new();
    let tomorrow = Layout::DEFAULT.compose(now_ms() + 24 * HOUR_MS, 1, 1).unwrap();
    user.fails(&format!("inspect {tomorrow}"), "twitter (");
    // The layout that is given does not vouch for a link of another.
    user.fails(&format!("inspect --layout discord x.com/a/status/{id}"), "in the future");

    for (args, variable) in [("--layout default", ""), ("--epoch 2020-01-01", ""), ("", "default")]
    {
        let mut command = user.command(&format!("inspect {args} {id}"));
        let ran = feed(command.env("RIMEID_LAYOUT", variable), b"");
        assert!(ran.status == 0 && ran.out.contains("2073-11-1"), "{ran:?}");
    }
}

#[test]
fn find_says_how_many_numbers_were_too_short_to_judge() {
    let id = |days: u64| {
        let unix_ms = Layout::TWITTER.epoch_unix_ms() + days * 24 * HOUR_MS;
        Layout::TWITTER.compose(unix_ms, 1, 1).unwrap()
    };
    let log = format!(
        "at {T0} got {}\ngot {}\ngot {}\nx.com/a/status/{}\n",
        id(300),
        id(8),
        id(2),
        id(8)
    );
    let ran = pipe("inspect --json --find --layout twitter", log);
    let ids: Vec<_> = json_lines(&ran.out).iter().map(|row| row["id"].clone()).collect();
    assert_eq!(ids, [id(300).to_string(), id(8).to_string()]);
    assert!(
        ran.err.starts_with("warning: passed over 2 numbers too short to judge"),
        "{}",
        ran.err
    );
    let micros = pipe("inspect --json --find --layout discord", "1700000000000000");
    assert!(micros.out.is_empty() && micros.err.contains("passed over 1 number too"), "{micros:?}");
    assert!(ran.err.contains(&format!("the first is {}, line 2", id(8))), "{}", ran.err);
}
