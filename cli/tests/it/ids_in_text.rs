//! IDs in links, logs and JSON, and advice that works when it is followed.

use crate::{
    User, feed, inspect,
    inspect::{ID, JSON, utf16},
};

const TWEET: &str = "1724551110457708544";

#[test]
fn a_link_gives_its_id_and_its_service_s_layout() {
    let tweet_time = "2023-11-14T22:13:20.000Z";
    let user = User::new();
    for (link, time) in [
        (format!("https://twitter.com/example/status/{TWEET}"), tweet_time),
        (format!("https://x.com/123/status/{TWEET}/photo/1?s=20&t=9#5"), tweet_time),
        (format!("mobile.Twitter.com/i/web/status/{TWEET}/"), tweet_time),
        (format!("http://twitter.com/#!/status/statuses/{TWEET}"), tweet_time),
        (format!("<https://fxtwitter.com/a/status/{TWEET}>"), tweet_time),
        (
            format!(
                "https://ptb.discord.com/channels/81384788765712384/381870553235193857/{ID}?a=1"
            ),
            "2016-04-30T11:18",
        ),
        (format!("https://discordapp.com/channels/@me/{ID}"), "2016-04-30T11:18"),
        (format!("<@{ID}>"), "2016-04-30T11:18"),
        (format!("<@&{ID}>"), "2016-04-30T11:18"),
        (format!("<a:wave2:{ID}>"), "2016-04-30T11:18"),
        ("https://social.example/@a@b.example/111411200000000007/embed".to_owned(), tweet_time),
        ("https://social.example/users/a/statuses/111411200000000007".to_owned(), tweet_time),
        ("2649687212427593046_1234567".to_owned(), "2021-08-27T18:02:31.846Z"),
    ] {
        assert!(user.out(&format!("inspect {link}")).contains(time), "{link}");
        for (args, input) in
            [("", format!("{link}\r\n")), ("--column url", format!("a,url\n1,\"{link}\"\n"))]
        {
            let out = feed(&mut user.command(&format!("inspect {args}")), input.as_bytes()).quiet();
            assert!(out.contains(time), "{link}");
        }
    }
    let out =
        inspect(&format!("https://x.com/a/status/{TWEET} x.com/b/status/{TWEET}"), "").quiet();
    assert_eq!(out.matches(tweet_time).count(), 2);
    for link in [
        "https://x.com/example",
        "https://shop.example/item/175928847299117063",
        "https://discord.com/invite/123",
    ] {
        user.fails(&format!("inspect {link}"), "this is no link to an ID");
    }
}

#[test]
fn a_prefix_and_loose_hex_are_read() {
    for args in [
        "ord_04W86BB0G4007",
        "ORD-175928847299117063",
        "key_live_0Czks0tP37X --format base62",
        "0x271065ac1020007",
        "0X0271065AC1020007 --format hex",
        "271065ac1020007 --format hex",
        "usr_271065ac1020007 --format hex",
    ] {
        assert_eq!(inspect(&format!("--json {args}"), "").quiet(), JSON, "{args}");
    }
    for text in [
        "order-1",
        "1_000_000",
        "0x",
        "0x10000000000000000",
        "c0ffee00-1234-4123-8123-123456789012",
    ] {
        assert_eq!(inspect(text, "").status, 1, "{text}");
    }
}

#[test]
fn find_takes_whole_numbers_that_are_long_enough_with_their_lines() {
    let text = [
        format!("[2023-11-14T22:13:20Z] someone (id={ID}) at 1700000000000 or 170000000000\r\n"),
        format!("a{ID} {ID}f 0.{ID} {ID}.5 .{ID} 1{ID}999 0x{ID}\r"),
        format!("INSERT INTO t VALUES (1,{ID}),(2,'{ID}');{}\n\n", " ".repeat(3 << 20)),
        format!("订单{ID}。user_{ID}.jpg \\n{ID} \x1b[1;32m{ID}\x1b[0m It was {ID}."),
    ];
    let expected: String = [1, 3, 3, 5, 5, 5, 5, 5]
        .map(|line| JSON.replace("{\"id", &format!("{{\"line\":{line},\"id")))
        .concat();
    for input in
        [text.concat().into_bytes(), utf16(&format!("\u{feff}{}", text.concat()), u16::to_le_bytes)]
    {
        assert_eq!(inspect("--json --find", input).quiet(), expected);
    }
    assert!(
        inspect("--find", &text[0]).quiet().contains(&format!("\n       1    {ID}  1462015105796"))
    );
    assert!(
        inspect("--csv --find", &text[0])
            .quiet()
            .contains(&format!("id,line,unix_ms,time,worker,process,seq\n{ID},1,"))
    );
    let escaped = inspect("--json --find", format!("%22{ID}%22 a%2F{ID} LIKE '%{ID}%'")).quiet();
    assert_eq!(escaped.matches(ID).count(), 3);
    let mention =
        feed(&mut User::new().command("inspect --find"), format!("a\njoined <@{ID}>").as_bytes());
    assert!(mention.quiet().contains("2016-04-30T11:18:25.796Z"));
    assert!(inspect("--find", "12345").err.contains("no number of 17 digits or more"));
}

#[test]
fn json_as_people_save_it_gives_the_same_result() {
    let record =
        format!(r#"{{"id": 1, "user": {{"name": "a\"}}", "id": {ID}}}, "x": [{{"user": 2}}]}}"#);
    let pretty = format!("{{\n  \"user\": {{\n    \"id\": \"{ID}\"\n  }}\n}}");
    for input in [
        format!("{record}\n{record}").into_bytes(),
        format!("\u{feff}{record}\r\n\r\n{record}\r\n").into_bytes(),
        format!("[{record},{record}]").into_bytes(),
        format!("\n [\r\n{pretty},\r\n{pretty}\r\n]\r\n").into_bytes(),
        format!("{pretty}\n{pretty}\n").into_bytes(),
        format!("[{record}]\n[]\n[{record}]\n").into_bytes(),
        format!("window.YTD.tweets.part0 = [ {pretty}, {pretty} ]").into_bytes(),
        format!(
            r#"{{"long": "{}", "user": [{{"id": {ID}}}, {{"id": {ID}}}]}}"#,
            "x".repeat(3 << 20)
        )
        .into_bytes(),
        format!("{{\"user.id\": \"{ID}\"}}\n{{\"user\": {{\"id\": \"<@{ID}>\"}}}}\n").into_bytes(),
        utf16(&format!("\u{feff}[{pretty},{pretty}]"), u16::to_le_bytes),
        [b"[{\"n\xe4me\": \"\xe4\", ", &record.as_bytes()[1..], b",", record.as_bytes(), b"]"]
            .concat(),
    ] {
        assert_eq!(
            inspect("--json --field user.id", &input).quiet(),
            JSON.repeat(2),
            "{:.80}",
            String::from_utf8_lossy(&input)
        );
    }
    assert_eq!(inspect("--json --field .", format!("[{ID}, \"{ID}\"]")).quiet(), JSON.repeat(2));
}

#[test]
fn bad_json_is_reported_and_costs_only_its_own_line() {
    let good = format!("{{\"id\": {ID}}}\n");
    let bad = "{\"id\": 1.7e17}\n{\"id\": null}\n{\"key\": 1}\n{\"id\": {\"a\": 1}}\n{\"id\n{\"id\": -5}\n";
    let ran = inspect("--json --field id", format!("{good}{bad}{good}"));
    assert_eq!((ran.status, ran.out), (1, JSON.repeat(2)));
    let causes =
        ["is a float", "no ID at", "no ID at", "is an object", "cannot read the JSON", "'-' at"];
    for ((line, cause), error) in (2..).zip(causes).zip(ran.err.lines()) {
        assert!(
            error.starts_with(&format!("error: line {line}: ")) && error.contains(cause),
            "{error}"
        );
    }
    for (input, message) in [
        (format!("[{good}, {{}}]"), "record 2: there is no ID"),
        (format!("[{good}, {{\"id"), "cannot read the JSON: EOF"),
        (format!("[{good}] x"), "cannot read the JSON: expected value"),
        (format!("[{good}, {{\"id\": \"{}\"}}]", "7".repeat(3 << 20)), "longer than 1 MiB"),
        (format!("[{good}, {}", "[".repeat(1000)), "recursion limit"),
    ] {
        let ran = inspect("--json --field id", input);
        assert!(ran.status == 1 && ran.out == JSON && ran.err.contains(message), "{ran:?}");
    }
}

#[test]
fn advice_works_when_it_is_followed() {
    for (args, input, advice, mended) in [
        ("", format!("{{\"id\": {ID}, \"a\": 1}}"), "use --field PATH", "--field id"),
        ("", format!("[\n  {{\"id\": {ID}}}\n]"), "use --field PATH", "--field id"),
        ("", format!("[12:00] someone, (id={ID})"), "use --find", "--find"),
        ("", format!("{ID},0.5"), "use --column-number N", "--column-number 1"),
        ("", format!("a|id\n1|{ID}"), "use --column NAME", "--column id"),
        ("--column id", format!("0.5;{ID}"), "use --column-number 2", "--column-number 2"),
        (
            "--column id",
            format!("a,id\n1,\n2,{ID}"),
            "use --allow-empty",
            "--column id --allow-empty",
        ),
        (
            "--column id",
            format!("a\tid\n1\tNULL\n2\t\\N\n3\t{ID}"),
            "use --allow-empty",
            "--column id --allow-empty",
        ),
        ("--column id orders.csv", format!("id\n{ID}"), "as standard input, with <", "--column id"),
        (
            "--field id",
            format!("{{}}\n{{\"id\": {ID}}}"),
            "with --allow-empty",
            "--field id --allow-empty",
        ),
        ("", "271065ac1020007".to_owned(), "with --format hex", "--format hex"),
        ("", "ord_0Czks0tP37X".to_owned(), "with --format base62", "--format base62"),
        ("--column id", format!("id\tb\n{ID}\t\"hi\n{ID}\t5\" disk\n"), "use --find", "--find"),
        ("", "04W86BB0G4007".to_owned(), "with --format base32", "--format base32"),
        ("", "0Czks0tP37X".to_owned(), "with --format base62", "--format base62"),
    ] {
        assert!(inspect(args, &input).err.lines().next().unwrap().contains(advice), "{input}");
        assert!(inspect(mended, &input).quiet().contains("2016-04-30T11:18:25.796Z"), "{input}");
    }
    assert!(
        inspect("--field di --allow-empty", "{\"id\": 1}")
            .err
            .contains("is the column or the path right?")
    );
    let with_bar = encoding_rs::GBK.encode(&format!("用户|id\n東|{ID}\n")).0.into_owned();
    assert!(inspect("--column id --csv", &with_bar).err.contains("name its --encoding"));
    assert!(inspect("--column id --csv --encoding gbk", &with_bar).quiet().contains("2016-04-30"));
}
