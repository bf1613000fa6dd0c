//! `range`, `layout` and `completions`.

use rimeid::Layout;

use crate::{User, numbers};

#[test]
fn a_range_covers_its_ends() {
    let user = User::new();
    let bounds = "175928847298985984\n175928847303180287\n";
    for time in ["1462015105796", "2016-04-30T11:18:25.796Z", "2016-04-30T19:18:25.796 --tz +08:00"]
    {
        assert_eq!(user.out(&format!("range --layout discord {time}")), bounds);
    }
    let json = user.out("range --layout discord --json --format hex 1462015105796");
    assert_eq!(json, "{\"first\":\"0271065ac1000000\",\"last\":\"0271065ac13fffff\"}\n");

    let hours = |args: &str| {
        let ids = numbers(&user.out(&format!("range {args}")));
        (ids[1] + 1 - ids[0]) / (3_600_000 << 22)
    };
    assert_eq!(
        ["2024-03-10", "2024-03-10 --tz local", "2024-03-10 2024-03-11"].map(hours),
        [24, 23, 48]
    );
}

#[test]
fn a_range_that_would_mislead_is_refused() {
    let user = User::new();
    user.fails("range 2024-01-02 2024-01-01", "before it starts");
    user.fails("range 2019-12-31 now", "before the layout's epoch");
    user.fails("range 01/02/2024", "is not a time such as");
    user.fails("range 2024-03-10T02:30 --tz local", "ambiguous");
    user.fails("range now --layout v:1:tag,time:41,seq:12,epoch=0", "v stands above time");
}

#[test]
fn a_layout_is_drawn_with_its_limits() {
    let user = User::new();
    assert_eq!(
        user.out("layout sonyflake"),
        "sonyflake (time:39,seq:8,machine:16,epoch=1409529600000,tick=10ms)

   63              62..24            23..16    15..0
+-------+--------------------------+--------+----------+
|   0   |           time           |  seq   | machine  |
| 1 bit |         39 bits          | 8 bits | 16 bits  |
+-------+--------------------------+--------+----------+

bits          63 (fits a signed BIGINT)
nodes         65536
IDs a second  25600 on each node (256 in a tick of 10 ms)
epoch         2014-09-01T00:00:00.000Z
end date      2188-11-16T03:28:58.880Z

An ID's time in SQL
PostgreSQL    to_timestamp(((id >> 24) * 10 + 1409529600000) / 1000.0)
MySQL         TIMESTAMP '1970-01-01 00:00:00' + INTERVAL ((id >> 24) * 10 + 1409529600000) * 1000 MICROSECOND /* UTC */
SQLite        strftime('%Y-%m-%d %H:%M:%f', ((id >> 24) * 10 + 1409529600000) / 1000.0, 'unixepoch')
"
    );
    assert!(
        user.out("layout a:2,time:41,seq:1,epoch=5").contains("((id >> 1) & 2199023255551) + 5")
    );
    assert!(user.out("layout time:30,seq:4,epoch=0,tick=60s").contains("IDs a second  0.26667 on"));
    assert_eq!(user.out("layout").lines().count(), Layout::presets().count());
}

#[test]
fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(User::new().out(&format!("completions {shell}")).contains("inspect"));
    }
}

#[test]
fn a_month_is_a_span_and_a_span_past_the_layout_names_its_end() {
    let user = User::new();
    assert_eq!(
        user.out("range 2028-02 --tz +08:00"),
        user.out("range 2028-02-01 2028-02-29 --tz +08:00")
    );
    assert_eq!(
        user.out("range --half-open 2026-12"),
        user.out("range --half-open 2026-12-01 2027-01")
    );
    for end in ["9999-12-31", "9999-12", "9999-12-31T23:59:59-05:00", "2090-01-01"] {
        user.fails(
            &format!("range 2026-01-01 {end}"),
            "end date of the layout, which is 2089-09-06",
        );
    }
    assert_eq!(
        numbers(&user.out("range --layout mastodon 9999-12-31"))[1] >> 16,
        253_402_300_799_999
    );
    user.fails("range 2026-13", "is not a time such as");
}

#[test]
#[ignore = "needs a server: scripts/servers run cargo test --workspace --all-features -- --ignored"]
fn the_mysql_expression_works_after_2038() {
    let described = User::new().out("layout default");
    let expression = described.lines().find_map(|line| line.strip_prefix("MySQL")).unwrap();
    let id = Layout::DEFAULT.compose(3_471_292_800_123, 1023, 4095).unwrap();
    let sql =
        format!("SELECT DATE_FORMAT({expression}, '%Y-%m-%d %T.%f') FROM (SELECT {id} AS id) AS t");
    assert_eq!(crate::mysql::Session::open().run(&sql), "2080-01-01 00:00:00.123000");
}
