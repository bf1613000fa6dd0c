//! Links and mentions, each of which is read under its own service's layout.

use serde_json::{Value, json};

use crate::{Ran, inspect, inspect::ID, json_lines, pipe};

const TWEET: &str = "1724551110457708544";
const TWEET_TIME: &str = "2023-11-14T22:13:20.000Z";
const DISCORD_TIME: &str = "2016-04-30T11:18:25.796Z";
/// The time of `ID` under the default layout.
const DEFAULT_TIME: &str = "2021-04-30T11:18:25.796Z";

fn mixed() -> String {
    format!("{ID}\nhttps://x.com/a/status/{TWEET}\n{ID}\n")
}

fn layouts_and_times(ran: Ran) -> Value {
    json_lines(&ran.quiet()).iter().map(|row| json!([row["layout"], row["time"]])).collect()
}

#[test]
fn json_names_the_layout_of_a_link_from_another_service() {
    let out = inspect("--json", mixed()).quiet();
    assert_eq!(
        json_lines(&out)[1],
        json!({
            "layout": "twitter", "id": TWEET, "unix_ms": 1_700_000_000_000_u64, "time": TWEET_TIME,
            "seq": 0, "fields": { "datacenter": 11, "worker": 5 },
        })
    );
    assert_eq!(out.matches(crate::inspect::JSON).count(), 2);
}

#[test]
fn a_link_leaves_the_layout_of_plain_numbers_alone() {
    assert_eq!(
        layouts_and_times(pipe("inspect --json", format!("<@{ID}>\n{ID}\n"))),
        json!([["discord", DISCORD_TIME], [null, DEFAULT_TIME]])
    );
}

#[test]
fn the_table_has_a_new_heading_where_the_layout_changes() {
    let discord = format!(
        "layout: discord (time:42,worker:5,process:5,seq:12,epoch=1420070400000)
                  id        unix_ms                      time  worker  process   seq
  {ID}  1462015105796  {DISCORD_TIME}       1        0     7
"
    );
    let twitter = format!(
        "layout: twitter (time:41,datacenter:5,worker:5,seq:12,epoch=1288834974657)
                 id        unix_ms                      time  datacenter  worker   seq
{TWEET}  1700000000000  {TWEET_TIME}          11       5     0
"
    );
    assert_eq!(inspect("", mixed()).quiet(), format!("{discord}\n{twitter}\n{discord}"));
    assert_eq!(inspect("", format!("x.com/a/status/{TWEET}")).quiet(), twitter);
}

#[test]
fn csv_has_each_field_under_its_own_name_and_a_column_for_the_layout() {
    let plain = format!("{ID},1462015105796,{DISCORD_TIME},1,0,,7,discord");
    let link = format!("https://x.com/a/status/{TWEET},1700000000000,{TWEET_TIME}");
    assert_eq!(
        inspect("--csv", mixed()).quiet(),
        format!(
            "id,unix_ms,time,worker,process,datacenter,seq,layout\n{plain}\n{link},5,,11,0,twitter\n{plain}\n"
        )
    );
    assert_eq!(
        pipe("inspect --csv", format!("https://x.com/a/status/{TWEET}")).quiet(),
        format!("id,unix_ms,time,datacenter,worker,seq\n{link},11,5,0\n")
    );
    // Here the header is out long before the link comes.
    let late = inspect("--csv", format!("{ID}\n").repeat(5000) + &mixed()).quiet();
    assert!(late.contains(&format!("\n{link},5,,0,twitter\n")));
}

#[test]
fn find_reads_each_link_and_mention_by_itself() {
    let tweet = json!(["twitter", TWEET_TIME]);
    let mention = json!(["discord", DISCORD_TIME]);
    let plain = json!([null, DEFAULT_TIME]);
    for (text, expected) in [
        (format!("{ID}: see https://twitter.com/a/status/{TWEET}."), json!([plain, tweet])),
        (format!("[it](https://x.com/a/status/{TWEET}?n={ID})"), json!([tweet, plain])),
        (format!(r#"{{"url":"https:\/\/x.com\/a\/status\/{TWEET}"}}"#), json!([tweet])),
        (format!("/out?to=https%3A%2F%2Fx.com%2Fa%2Fstatus%2F{TWEET}"), json!([tweet])),
        (format!("见url=twitter.com/intent/user?user_id={TWEET}&a=1"), json!([tweet])),
        (
            format!("<@!{ID}><:a:{ID}> </a b:{ID}> <{ID}>"),
            json!([mention, mention, mention, plain]),
        ),
        (format!("https://discord.com/channels/{ID}/{ID}"), json!([mention, mention])),
        (format!("https://shop.example/orders/status/{ID} user_id={ID}"), json!([plain, plain])),
        ("https://a.example/@b/111411200000000007".to_owned(), json!([["mastodon", TWEET_TIME]])),
        ("x.com/a/status/20 a.example/status/404".to_owned(), json!([["twitter", null]])),
        (
            format!("2649687212427593046_1234567 {ID}_1 {ID}_20240501.jpg"),
            json!([["instagram", "2021-08-27T18:02:31.846Z"], plain, plain]),
        ),
    ] {
        // The spaces move the text across the end of the first buffer.
        for spaces in [0, (1 << 16) - 40, (1 << 16) - 21] {
            let ran = pipe("inspect --json --find --layout default", " ".repeat(spaces) + &text);
            assert_eq!(layouts_and_times(ran), expected, "{text}");
        }
    }
}

#[test]
fn audit_reports_on_each_layout_apart() {
    let input = format!("{ID}\n<@{ID}>\nx.com/a/status/{ID}\n");
    let reports = json_lines(&pipe("audit --json", &input).quiet());
    let times: Vec<_> = reports.iter().map(|report| &report["all"]["first_unix_ms"]).collect();
    assert_eq!(
        json!(times),
        json!([1_619_781_505_796_u64, 1_462_015_105_796_u64, 1_330_779_680_453_u64])
    );

    let ran = pipe("audit --layout discord", &input);
    assert_eq!((ran.status, &*ran.err), (1, "error: 1 ID is a repeat\n"));
    assert!(ran.out.contains("\n\nlayout         twitter ("), "{}", ran.out);
}

#[test]
fn the_files_of_old_and_new_twitter_archives_are_read() {
    let old = format!("Grailbird.data.tweets_2023_11 = \n [ {{\n  \"id_str\" : \"{TWEET}\"\n}} ]");
    assert_eq!(
        layouts_and_times(pipe("inspect --json --layout twitter --field id_str", old)),
        json!([[null, TWEET_TIME]])
    );
    let follower = |id| format!(r#"{{"link": "https://twitter.com/intent/user?user_id={id}"}}"#);
    let new = format!("window.YTD.follower.part0 = [{}, {}]", follower(TWEET), follower("12"));
    assert_eq!(
        layouts_and_times(pipe("inspect --json --field link", new)),
        json!([["twitter", TWEET_TIME], ["twitter", null]])
    );
}
