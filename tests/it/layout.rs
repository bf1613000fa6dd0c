//! Layouts: their text, and taking IDs apart and putting them together.

use crate::support::{T0, random_id, random_layout, stores::Site};
use rimeid::{BareGenerator, ErrorKind, Generator, Id, Layout, ManualClock, Role};

/// Layout, ID, Unix ms, seq, fields. Some sources give the time to the second only, or only some
/// of the fields; the rest is arithmetic.
#[rustfmt::skip]
const PUBLISHED: [(&str, u64, u64, u64, &str); 10] = [
    // developer.twitter.com: the Tweet object, and the example payloads
    ("twitter", 1050118621198921728, 1539202764211, 0, "datacenter=10,worker=27"),
    ("twitter", 1307025659294674945, 1600454175195, 1, "datacenter=10,worker=7"),
    // Wikipedia, "Snowflake ID", as copied at emindeniz99.com/snowflake-id--wikipedia
    ("time:41,node:10,seq:12,epoch=1288834974657", 1541815603606036480, 1656432460105, 0, "node=378"),
    // github.com/discord/discord-api-docs, snippets/snowflake.jsx
    ("discord", 175928847299117063, 1462015105796, 7, "worker=1,process=0"),
    // codewithsundeep.com/discussion/solution/63683015
    ("instagram", 2384288897814875714, 1598449407313, 578, "shard=2675"),
    // github.com/mastodon/documentation, entities/Status.md
    ("mastodon", 103270115826048975, 1575776913849, 40911, ""),
    // github.com/sony/sonyflake/issues/12
    ("sonyflake", 275026772355976047, 1573458330700, 0, "machine=2927"),
    // github.com/baidu/uid-generator, README.md
    ("time:29,worker:21,seq:13,epoch=1474300800000,tick=1s", 180363646902239241, 1484799346000, 9, "worker=4"),
    // github.com/f4b6a3/tsid-creator, README.md
    ("time:42,seq:22,epoch=1577836800000", 38390726480144748, 1586989862458, 305516, ""),
    // github.com/Ahoo-Wang/CosId, guide/cosid-jackson.md
    ("time:41,node:10,seq:12,epoch=1577203200000", 266300479548424192, 1640694181948, 0, "node=0"),
];

#[test]
fn published_ids_decode_and_compose() {
    for (text, id, unix_ms, seq, fields) in PUBLISHED {
        let layout = Layout::parse(text).unwrap();
        let id = Id::new(id);
        let parts = layout.decode(id).unwrap();
        let found: Vec<_> = parts.fields().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!((parts.unix_ms(), parts.seq(), &*found.join(",")), (unix_ms, seq, fields));
        let node = layout.node(&parts.fields().collect::<Vec<_>>()).unwrap();
        assert_eq!(layout.compose(unix_ms, node, seq), Ok(id));
    }
}

#[test]
fn presets_never_change() {
    let found: Vec<_> =
        Layout::presets().map(|(name, layout)| format!("{name} {layout}")).collect();
    assert_eq!(
        found,
        [
            "default time:41,node:10,seq:12,epoch=1577836800000",
            "wide time:41,node:6,seq:16,epoch=1577836800000",
            "js time:41,node:5,seq:7,epoch=1577836800000",
            "twitter time:41,datacenter:5,worker:5,seq:12,epoch=1288834974657",
            "discord time:42,worker:5,process:5,seq:12,epoch=1420070400000",
            "instagram time:41,shard:13,seq:10,epoch=1314220021721",
            "mastodon time:48,seq:16,epoch=0",
            "sonyflake time:39,seq:8,machine:16,epoch=1409529600000,tick=10ms",
            "clustered node:10,time:41,seq:12,epoch=1577836800000",
        ]
    );
    for (name, layout) in Layout::presets() {
        assert_eq!(name.parse(), Ok(layout));
        assert_eq!(format!(" {name} , epoch = 5 ").parse(), layout.with_epoch(5));
    }
    assert_eq!([Layout::JS.bits(), Layout::default().bits(), Layout::DISCORD.bits()], [53, 63, 64]);
    assert_eq!((Layout::SONYFLAKE.max_node(), Layout::SONYFLAKE.max_seq()), (65_535, 255));
    assert_eq!(Layout::SONYFLAKE.tick().as_millis(), 10);
}

#[test]
fn random_layouts_round_trip_their_text_and_their_ids() {
    let random = &mut fastrand::Rng::with_seed(2);
    for _ in 0..3000 {
        let (layout, text) = random_layout(random);
        assert_eq!(layout.to_string(), text);
        assert_eq!(layout.canonical().to_string().parse(), Ok(layout.canonical()));

        let id = random_id(random, &layout);
        let parts = layout.decode(id).unwrap();
        let mut rest = id.get();
        let mut node = 0;
        let mut node_bits = 0;
        for field in layout.fields().iter().rev() {
            let value = rest % (1 << field.bits());
            assert_eq!(parts.field(field.name()), Some(value), "{text}");
            assert_eq!(rest, id.get() >> field.shift());
            if field.role() == Role::Node {
                node += value << node_bits;
                node_bits += field.bits();
            }
            rest >>= field.bits();
        }
        assert_eq!((parts.node(), layout.canonical().decode(id).unwrap().node()), (node, node));
        let plain = layout.compose(parts.unix_ms(), node, parts.seq()).unwrap();
        assert_eq!(layout.apply_tags(parts.tags(), plain), Ok(id), "{text}");
        let first = layout.first_id_at(parts.unix_ms());
        let last = layout.last_id_at(parts.unix_ms());
        assert!((first.unwrap()..=last.unwrap()).contains(&id), "{text}");
    }
}

#[test]
fn a_bad_layout_names_the_part_and_the_rule() {
    for (text, message) in [
        ("time:42,node:11,seq:12,epoch=0", "the widths add up to 65 bits (at most 64)"),
        ("time:41,seq:12", "epoch=UNIX_MS is required"),
        ("time:41,epoch=0", "both time:BITS and seq:BITS"),
        ("seq:41,epoch=0", "both time:BITS and seq:BITS"),
        ("seq:12,time:41,epoch=0", "time must stand before seq"),
        ("time:41,time:2,seq:1,epoch=0", "at \"time:2\": a name may be used once only"),
        ("time:0,seq:1,epoch=0", "at \"time:0\": a width is 1 to 63 bits"),
        ("time:300,seq:1,epoch=0", "a width is 1 to 63"),
        ("time:+4,seq:1,epoch=0", "a width is 1 to 63"),
        ("time:4:tag,seq:1,epoch=0", "time and seq take nothing"),
        ("time:4,a:1:tog,seq:1,epoch=0", "only :tag"),
        ("time:4,Node:1,seq:1,epoch=0", "at \"Node:1\": a name is"),
        ("time:4,no-de:1,seq:1,epoch=0", "a name is"),
        ("time:4,abcdefghijklmnopqrstuvwx:1,seq:1,epoch=0", "at \"abcdefghijklmnopqrst...\""),
        ("time:4,a:1,b:1,c:1,d:1,e:1,f:1,g:1,seq:1,epoch=0", "at most 8 fields"),
        ("time:4,seq:1,epoch=-1", "at \"epoch=-1\": the epoch is a whole number"),
        ("time:4,seq:1,epoch=1,epoch=1", "once only"),
        ("time:4,seq:1,epoch=1,tock=1s", "the settings are"),
        ("time:4,seq:1,epoch=1,tick=0ms", "from 1ms to 86400s"),
        ("time:4,seq:1,epoch=1,tick=86401s", "from 1ms to 86400s"),
        ("time:4,seq:1,epoch=1,tick=10", "with ms or s"),
        ("time:63,seq:1,epoch=0,tick=2ms", "the end date must be below 2^64"),
        ("time:1,seq:1,epoch=18446744073709551614", "the end date must be below 2^64"),
        ("twiter", "at \"twiter\": expected NAME:BITS, or one of the presets"),
        ("twitter,tick=1s", "only epoch=UNIX_MS may follow"),
        ("twitter,epoch=1,a:1", "only epoch=UNIX_MS may follow"),
        ("", "expected NAME:BITS"),
        (&" ".repeat(513), "513 bytes long (at most 512)"),
    ] {
        let error = Layout::parse(text).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidLayout, "{text}");
        assert!(error.to_string().contains(message), "{text}: {error}");
    }
}

#[test]
fn layouts_at_the_limits_are_accepted() {
    for text in [
        "time:63,seq:1,epoch=0",
        "time:1,seq:63,epoch=18446744073709551613",
        "time:4,abcdefghijklmnopqrstu_9:1,seq:1,epoch=0,tick=86400s",
        &format!("{:512}", "time:1,seq:1,epoch=0"),
    ] {
        assert_eq!(Layout::parse(text).unwrap().to_string(), text.trim());
    }
}

#[test]
fn a_value_that_does_not_fit_is_named_with_its_limit() {
    let layout = Layout::DEFAULT;
    let twitter = Layout::TWITTER;
    for (error, message) in [
        (layout.compose(T0, 1024, 0).err(), "node 1024 does not fit in 10 bits (at most 1023)"),
        (layout.compose(T0, 0, 4096).err(), "seq 4096 does not fit in 12 bits (at most 4095)"),
        (Layout::MASTODON.compose(T0, 1, 0).err(), "node 1 does not fit in 0 bits (at most 0)"),
        (twitter.node(&[("worker", 32)]).err(), "worker 32 does not fit in 5 bits (at most 31)"),
        (layout.first_id_at(5).err(), "Unix ms 5 is before the layout's epoch, 1577836800000"),
        (
            layout.last_id_at(3776860055552).err(),
            "Unix ms 3776860055552 is past the end date (at most 3776860055551)",
        ),
        (
            Layout::JS.decode(Id::new(1 << 53)).err(),
            "ID 9007199254740992 has bits outside its 53-bit layout (at most 9007199254740991)",
        ),
    ] {
        assert_eq!(
            error.map(|e| (e.kind(), e.to_string())),
            Some((ErrorKind::OutOfRange, message.into()))
        );
    }
    assert_eq!(Layout::JS.decode(Id::new((1 << 53) - 1)).unwrap().seq(), 127);
    assert_eq!(layout.first_id_at(layout.epoch_unix_ms()), Ok(Id::new(0)));
}

#[test]
fn node_fields_are_never_guessed() {
    for (values, message) in [
        (&[("worker", 1)][..], "field \"datacenter\" is part of the node and needs a value"),
        (&[("worker", 1), ("worker", 1)], "field \"worker\" is given twice"),
        (&[("seq", 1)], "field \"seq\" is not part of the node in this layout"),
    ] {
        let error = Layout::TWITTER.node(values).unwrap_err();
        assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::InvalidField, message));
    }
}

#[test]
fn tags_go_into_the_fields_that_they_name() {
    let layout = rimeid::layout!("version:2:tag,time:41,node:4,seq:12,line:4:tag,epoch=0");
    let tags = layout.tags(&[("version", 3), ("line", 2)]).unwrap();
    let id = layout.apply_tags(tags, layout.compose(T0, 9, 5).unwrap()).unwrap();
    let parts = format!("{:?}", layout.decode(id).unwrap());
    assert_eq!(parts, "Parts { unix_ms: 1700000000000, version: 3, node: 9, line: 2, seq: 5 }");
    assert_eq!(layout.tags(&[("line", 16)]).unwrap_err().kind(), ErrorKind::OutOfRange);
    let error = layout.tags(&[("node", 1)]).unwrap_err();
    assert_eq!(error.to_string(), "field \"node\" is not a tag in this layout");
}

#[test]
fn canonical_forms_differ_when_the_ids_do() {
    let canonical = |text| Layout::parse(text).unwrap().canonical().to_string();
    assert_eq!(canonical("twitter"), "time:41,f1:10,seq:12,epoch=1288834974657");
    assert_eq!(
        canonical("a:1,time:9,b:1:tag,c:2:tag,d:1,seq:3,epoch=0"),
        "f0:1,time:9,f2:3:tag,f3:1,seq:3,epoch=0"
    );
}

#[test]
fn a_time_maps_to_the_bounds_of_its_tick() {
    let discord = Layout::DISCORD;
    let at = 1_462_015_105_796;
    assert_eq!(discord.first_id_at(at), Ok(Id::new(175928847298985984)));
    assert_eq!(discord.last_id_at(at), Ok(Id::new(175928847303180287)));
    assert_eq!(discord.last_id_at(discord.end_unix_ms() - 1), Ok(Id::new(u64::MAX)));
    assert_eq!(Layout::SONYFLAKE.first_id_at(T0 + 9), Layout::SONYFLAKE.first_id_at(T0));
    let time = discord.decode(Id::new(175928847298985984)).unwrap().system_time();
    assert_eq!(time, std::time::UNIX_EPOCH + crate::support::ms(at));
}

#[test]
fn tags_never_turn_distinct_ids_into_one() {
    let tagged = rimeid::layout!("time:41,node:6,seq:12,line:4:tag,epoch=1577836800000");
    let tags = tagged.tags(&[("line", 3)]).unwrap();
    let ids = (0..8).map(|seq| Layout::DEFAULT.compose(T0, 1, seq).unwrap());
    let results: Vec<_> = ids.map(|id| tagged.apply_tags(tags, id)).collect();
    let error = "the ID's tag bits are not 0, so it has tags already or comes from another layout";
    assert!(results[1..].iter().all(|result| result.unwrap_err().to_string() == error));
    assert_eq!(tagged.apply_tags(tags, results[0].unwrap()), results[1]);
    assert_eq!(
        Layout::DEFAULT.apply_tags(tags, Id::new(0)).unwrap_err().to_string(),
        "the tags were made for another layout; bit 0 is not a tag in this one"
    );
}

#[test]
fn an_epoch_can_be_a_date() {
    let epoch = |text| Layout::parse(&format!("default,epoch={text}")).map(|it| it.epoch_unix_ms());
    for (text, unix_ms) in [
        ("1970-01-01", 0),
        ("2000-02-29", 951_782_400_000),
        ("2010-11-04T01:42:54.657Z", 1_288_834_974_657),
        ("2023-12-31T23:59:59Z", 1_704_067_199_000),
        ("2024-01", 1_704_067_200_000),
        ("2024-01-01 08:00+08:00", 1_704_067_200_000),
        ("2023-12-31T20:30:00-03:30", 1_704_067_200_000),
        ("2100-03-01", 4_107_542_400_000),
    ] {
        assert_eq!(epoch(text), Ok(unix_ms), "{text}");
    }
    for text in ["2100-02-29", "2024-04-31", "2024-13-01", "2024-01-00", "1969-12-31", "2024-1-1"] {
        assert!(epoch(text).is_err(), "{text}");
    }
    assert!(epoch("2024-01-01T24:00:00Z").or(epoch("1970-01-01T00:00+01:00")).is_err());
}

#[test]
fn an_epoch_in_seconds_is_refused_unless_it_is_a_date_or_the_namespace_has_it() {
    let site = Site::file();
    let seconds = Layout::DEFAULT.with_epoch(1_704_067_200).unwrap();
    let builder = |layout| Generator::builder(layout).clock(ManualClock::new(T0));
    let refusals = [
        builder(seconds).node(1).build().unwrap_err().to_string(),
        builder(seconds).store(&site.url).build().unwrap_err().to_string(),
        BareGenerator::new(seconds, 1).unwrap_err().to_string(),
    ];
    assert!(refusals.iter().all(|error| error.contains("write 1704067200000, or")), "{refusals:?}");

    let date = refusals[0].rsplit(' ').next().unwrap();
    let dated = Layout::parse(&format!("default,epoch={date}")).unwrap();
    assert_eq!((dated.epoch_unix_ms(), dated.to_string().parse()), (1_704_067_200, Ok(dated)));
    builder(dated).node(1).build().unwrap();
    builder(dated).store(&site.url).build().unwrap();
    builder(seconds).store(&site.url).build().unwrap();

    let is_refused = |epoch| BareGenerator::new(seconds.with_epoch(epoch).unwrap(), 1).is_err();
    let edges = [99_999_999, 100_000_000, 9_999_999_999, 10_000_000_000];
    assert_eq!(edges.map(is_refused), [false, true, true, false]);
}
