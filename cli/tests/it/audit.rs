//! `rimeid audit`

use std::collections::HashMap;

use rimeid::Layout;
use serde_json::{Value, json};

use crate::{Ran, User, feed, support::*};

fn audit(args: &str, input: impl AsRef<[u8]>) -> Ran {
    feed(&mut User::new().command(&format!("audit {args}")), input.as_ref())
}

fn lines(ids: &[u64]) -> String {
    ids.iter().map(|id| format!("{id}\n")).collect()
}

/// Node 1 makes an ID every 10 ms. Two processes on node 34 both make 1,024 IDs in two ticks.
fn export() -> Vec<u64> {
    let id = |ms, node, seq| Layout::TWITTER.compose(T0 + ms, node, seq).unwrap().get();
    let mut ids: Vec<_> = (0..600).map(|step| id(step * 10, 1, 0)).collect();
    ids.extend(
        [3000, 3000, 4000, 4000]
            .into_iter()
            .flat_map(|ms| (0..1024).map(move |seq| id(ms, 34, seq))),
    );
    fastrand::Rng::with_seed(1).shuffle(&mut ids);
    ids
}

#[test]
fn repeats_point_at_their_node_and_their_time() {
    let ran = audit("--layout twitter", lines(&export()));
    assert_eq!((ran.status, &*ran.err), (1, "error: 2,048 IDs are repeats\n"));
    let report =
        String::from_utf8(ran.out.chars().map(|c| c.try_into().unwrap()).collect()).unwrap();
    let squeezed: Vec<_> =
        report.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for line in [
        "IDs 4,696, from 2023-11-14T22:13:20.000Z to 2023-11-14T22:13:25.990Z",
        "34 (datacenter=1,worker=2) 2,048 2023-11-14T22:13:23.000Z 2023-11-14T22:13:24.000Z",
        "34 (datacenter=1,worker=2) 4,096 1,024 25.0% 2023-11-14T22:13:23.000Z",
        "1 (datacenter=0,worker=1) 600 1 0.0% 2023-11-14T22:13:20.000Z",
        "id % 2 1.13x 0",
        "IDs in each 100ms, from 2023-11-14T22:13:20.000Z",
        "2,058 │ █ █",
        &format!("└{}^{}^{} ^ repeats", "─".repeat(30), "─".repeat(9), "─".repeat(19)),
    ] {
        assert!(squeezed.iter().any(|found| found == line), "{line} in\n{report}");
    }
}

#[test]
fn the_json_agrees_with_a_plain_count_on_any_layout() {
    let random = &mut fastrand::Rng::with_seed(2);
    for text in ["default", "clustered", "sonyflake", "kind:2:tag,time:41,seq:4,node:3,epoch=0"] {
        let layout: Layout = text.parse().unwrap();
        let tags = |kind| layout.tags(&[("kind", kind)]).or(layout.tags(&[])).unwrap();
        let mut make = |_| {
            let id =
                layout.compose(T0 + random.u64(..900), random.u64(..5), random.u64(..9)).unwrap();
            layout.apply_tags(tags(random.u64(..4)), id).unwrap().get()
        };
        let ids: Vec<_> = (0..20_000).map(&mut make).collect();
        let mut copies = HashMap::<u64, u64>::new();
        ids.iter().for_each(|&id| *copies.entry(id).or_default() += 1);

        let found: Value = serde_json::from_str(
            &audit(&format!("--json --shards 6 --layout {text}"), lines(&ids)).out,
        )
        .unwrap();
        assert_eq!(found["repeats"]["count"], ids.len() - copies.len(), "{text}");
        for node in 0..5 {
            let (mut by_tick, mut count) = (HashMap::<u64, u64>::new(), 0);
            for (parts, copies) in
                copies.iter().map(|(&id, copies)| (layout.decode(id).unwrap(), copies))
            {
                if parts.node() == node as u64 {
                    *by_tick.entry(parts.unix_ms()).or_default() += 1;
                    count += copies;
                }
            }
            assert_eq!(found["nodes"][node]["count"], count, "{text}");
            assert_eq!(
                found["nodes"][node]["busiest_tick"]["count"],
                *by_tick.values().max().unwrap(),
                "{text}"
            );
        }
        let fullest =
            (0..6).map(|shard| ids.iter().filter(|&id| id % 6 == shard).count()).max().unwrap();
        assert_eq!(
            (found["shards"][0]["fullest"].as_f64().unwrap() * 20_000.0 / 6.0).round(),
            fullest as f64
        );
        assert_eq!(
            found["rate"]["counts"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(Value::as_u64)
                .sum::<u64>(),
            20_000
        );
    }
}

#[test]
fn a_sound_export_passes_and_an_id_in_the_future_is_counted_apart() {
    let id = |unix_ms| Layout::DEFAULT.compose(unix_ms, 0, 0).unwrap();
    let input =
        format!("a,id\n1,{}\n2,\n3,{}\n4,{}\n", id(T0), id(T0 + 1), id(now_ms() + 86_400_001));
    let ran = audit("--json --layout default --column id --allow-empty", input);
    let found: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!(
        (ran.status, &found["future"]["count"], &found["rate"]["counts"]),
        (0, &json!(1), &json!([1, 1]))
    );
    assert_eq!(
        found["repeats"],
        json!({ "count": 0, "first_unix_ms": null, "last_unix_ms": null })
    );
    assert_eq!(found["shards"][0], json!({ "modulus": 2, "fullest": 2.0, "empty": 1 }));
}

#[test]
fn the_json_never_changes() {
    let id = |ms| Layout::DEFAULT.compose(T0 + ms, 1, 0).unwrap().get();
    let ran = audit("--json --shards 1 --tz +08:00", lines(&[id(0), id(1), id(1)]));
    let repeats = json!({ "count": 1, "first_unix_ms": T0 + 1, "last_unix_ms": T0 + 1 });
    let expected = json!({
        "layout": "time:41,node:10,seq:12,epoch=1577836800000",
        "all": { "count": 3, "first_unix_ms": T0, "last_unix_ms": T0 + 1 },
        "repeats": repeats,
        "future": { "count": 0, "first_unix_ms": null, "last_unix_ms": null },
        "unreadable": 0,
        "rounded": false,
        "examples": [{
            "id": id(1).to_string(), "unix_ms": T0 + 1, "time": "2023-11-15T06:13:20.001+08:00",
            "seq": 0, "fields": { "node": 1 }, "copies": 2, "node": 1,
        }],
        "tick_cap": 4096,
        "nodes": [{
            "node": 1, "count": 3, "repeats": repeats, "busiest_tick": { "count": 1, "unix_ms": T0 },
        }],
        "shards": [{ "modulus": 1, "fullest": 1.0, "empty": 0 }],
        "rate": { "start_unix_ms": T0, "interval_ms": 1, "counts": [1, 2], "repeats": [0, 1] },
    });
    assert_eq!(serde_json::from_str::<Value>(&ran.out).unwrap(), expected);
}

#[test]
fn repeats_among_rounded_ids_are_doubted_in_the_findings_too() {
    let id = |step: u64| Layout::DEFAULT.compose(T0 + step / 50 * 7, 3, step % 50).unwrap().get();
    let cut: Vec<_> = (0..2000).map(|step| id(step) / 1000 * 1000).collect();
    assert!(audit("", lines(&cut)).out.contains("look rounded, which makes false repeats"));
    assert!(audit("--json", lines(&cut)).out.contains(r#""rounded":true"#));
}

#[test]
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it rounds on purpose")]
fn floats_that_were_printed_in_full_count_as_rounded_and_sound_ids_do_not() {
    let ids = |layout: Layout, node, seq: fn(u64) -> u64| -> Vec<_> {
        (0..40).map(|step| layout.compose(T0 + step / 10, node, seq(step)).unwrap().get()).collect()
    };
    let busy = ids(Layout::DEFAULT, 7, |step| step % 10 * 45);
    let floats: Vec<_> = busy.iter().map(|&id| id as f64 as u64).collect();
    let ran = audit("--json", lines(&floats));
    assert!(ran.out.contains(r#""rounded":true"#), "{ran:?}");
    assert!(ran.status == 1 && ran.err.contains("passed through floats"), "{ran:?}");

    // A float holds each of these exactly, apart from the busy ones.
    for (name, sound) in [
        ("default", busy),
        ("default", ids(Layout::DEFAULT, 7, |_| 0)),
        ("default", [floats[3]; 40].to_vec()),
        ("sonyflake", ids(Layout::SONYFLAKE, 256, |step| step)),
    ] {
        let ran = audit(&format!("--json --layout {name}"), lines(&sound));
        assert!(ran.out.contains(r#""rounded":false"#), "{ran:?}");
    }
}

#[test]
fn the_chart_s_bars_have_a_round_length_of_whole_ticks() {
    for (layout, span_ms, bar_ms) in [
        ("default", 599_800, 10_000),
        ("default", 600_001, 15_000),
        ("default", 1000 * 86_400_000, 17 * 86_400_000),
        ("sonyflake", 100, 10),
        ("time:41,node:10,seq:12,tick=7ms,epoch=0", 700, 21),
    ] {
        let id = |ms| layout.parse::<Layout>().unwrap().compose(T0 + ms, 0, 0).unwrap().get();
        let ran = audit(&format!("--json --layout {layout}"), lines(&[id(0), id(span_ms)]));
        assert!(ran.out.contains(&format!(r#""interval_ms":{bar_ms},"#)), "{layout} {}", ran.out);
    }
}

#[test]
fn what_was_not_read_never_passes() {
    assert_eq!(audit("", "").err, "error: there are no IDs to audit\n");
    let ran = audit("", format!("1\n{}", "x\n".repeat(50)));
    assert!(
        ran.status == 1 && ran.out.contains("unreadable     50") && ran.err.lines().count() == 11,
        "{ran:?}"
    );
    assert_eq!(audit("--max-ids 3", "1\n2\n3\n").status, 0);
    let ran = audit("--max-ids 3", "1\n2\n3\n4\n");
    assert!(
        ran.status == 1
            && ran.out.is_empty()
            && ran.err.contains("more than 3 IDs; raise --max-ids")
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs util-linux's script, for a terminal"]
fn progress_is_shown_on_a_terminal_only() {
    let pipeline = format!("seq 1100000 | {} audit", env!("CARGO_BIN_EXE_rimeid"));
    let run = |program, args: &[&str]| {
        let ran = std::process::Command::new(program).args(args).output().unwrap();
        String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap()
    };
    assert!(run("script", &["-qc", &pipeline, "/dev/null"]).contains("1,048,576 IDs read"));
    assert!(!run("sh", &["-c", &pipeline]).contains('\r'));
}
