//! Mistakes in a deployment give an error or a warning, and never a silent repeat.

use std::sync::atomic::Ordering::SeqCst;

use crate::support::{
    stores::{Site, switched},
    *,
};
use rimeid::{BareGenerator, ErrorKind, Generator, Layout, ManualClock, Segment};

const YEAR_MS: u64 = 365 * 86_400_000;

#[test]
fn an_idle_holder_gives_back_a_lease_that_it_wrote_while_its_clock_was_far_ahead() {
    let (site, clock) = (Site::file(), ManualClock::new(T0));
    let ids = Generator::builder(Layout::JS).store(&site.url).clock(clock.clone()).horizon(ms(100));
    let ids = ids.build().unwrap();
    let first = ids.next_id().unwrap();
    let until = || site.open().leases("default").unwrap()[0].until_unix_ms;
    clock.set(T0 + YEAR_MS);
    eventually("a renewal", || (until() > T0 + YEAR_MS).then_some(()));
    clock.set(T0 + 2000);
    eventually("a shorter lease", || (until() == T0 + 2100).then_some(()));
    assert!(eventually("an ID", || ids.next_id().ok()) > first);
}

#[test]
fn where_ids_were_made_far_ahead_the_errors_name_the_clock_and_the_way_out() {
    let (site, clock) = (Site::file(), ManualClock::new(T0 + YEAR_MS));
    let builder = Generator::builder(Layout::JS).store(&site.url).clock(clock.clone()).node(1);
    let ids = builder.clone().build().unwrap();
    ids.next_id().unwrap();
    clock.set(T0);
    assert!(
        ids.next_id()
            .unwrap_err()
            .to_string()
            .contains("if it was far ahead when that ID was made")
    );
    drop(ids);
    let error = builder.claim_timeout(ms(0)).build().unwrap_err().to_string();
    assert!(error.contains("a clock was far ahead") && error.contains("free-node"), "{error}");
}

#[test]
fn a_long_wait_for_a_node_is_announced_once() {
    let (site, events) = (Site::file(), Events::default());
    let builder = Generator::builder(Layout::JS).store(&site.url).node(1);
    std::mem::forget(builder.clone().clock(ManualClock::new(T0)).build().unwrap());
    builder.clock(ManualClock::new(T0)).on_event(events.handler()).build().unwrap();
    let texts = events.texts();
    assert!(
        texts[0].starts_with("waiting for up to 25 s: node 1 is held")
            || texts[0].starts_with("waiting for up to 26 s: node 1 is held"),
        "{texts:?}"
    );
    assert_eq!(texts[1..], ["claimed node 1"]);
}

#[test]
fn build_waits_for_a_store_that_is_down_only_if_it_has_a_claim_time_out() {
    let (site, clock, events) = (Site::file(), ManualClock::new(T0), Events::default());
    let (store, switches) = switched(&site, ms(5000));
    switches.down.store(true, SeqCst);
    let builder = Generator::builder(Layout::JS).store(store).clock(clock);
    assert_eq!(
        builder.clone().claim_timeout(ms(3000)).build().unwrap_err().kind(),
        ErrorKind::Store
    );

    let record = events.handler();
    let comes_up = move |event: &_| (record(event), switches.down.store(false, SeqCst)).0;
    assert_eq!(
        builder.clone().on_event(comes_up.clone()).build().unwrap_err().kind(),
        ErrorKind::Store
    );
    builder.claim_timeout(ms(60_000)).on_event(comes_up).build().unwrap();
    assert!(events.texts()[0].ends_with(" s: the store: down"), "{:?}", events.texts());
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

#[test]
fn spread_is_refused_where_it_would_leave_every_id_on_one_shard() {
    for layout in [Layout::SONYFLAKE, rimeid::layout!("time:41,node:10,seq:1,epoch=0")] {
        let builder = Generator::builder(layout).node(1).clock(ManualClock::new(T0));
        assert_eq!(builder.spread().build().unwrap_err().kind(), ErrorKind::InvalidConfig);
    }
}

/// The test runs itself again, and there lets a store lose a write and stay down.
#[test]
fn with_no_handler_alarms_go_to_standard_error_at_a_bounded_rate() {
    if std::env::var_os("RIMEID_TEST_CHILD").is_some() {
        let (site, clock) = (Site::file(), ManualClock::new(T0));
        let (store, switches) = switched(&site, ms(5000));
        let builder = Generator::builder(Layout::JS).store(store).horizon(ms(100));
        let ids = builder.clock(clock.clone()).build().unwrap();
        std::fs::remove_dir_all(site.folder.path().join("store")).unwrap();
        clock.advance(ms(40));
        eventually("a new claim", || (ids.status().lease_left == Some(ms(101))).then_some(()));
        switches.down.store(true, SeqCst);
        let enough = switches.calls.load(SeqCst) + 8;
        clock.advance(ms(40));
        return eventually("failures", || (switches.calls.load(SeqCst) > enough).then_some(()));
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let ran = child.arg("with_no_handler").env("RIMEID_TEST_CHILD", "1").output().unwrap();
    let printed = String::from_utf8(ran.stderr).unwrap();
    let count = |start: &str| printed.lines().filter(|line| line.starts_with(start)).count();
    let counts =
        ["rimeid: the store has lost a write", "rimeid: could not renew", "rimeid: claimed"];
    assert_eq!((ran.status.success(), counts.map(count)), (true, [1, 5, 0]), "{printed}");
}

#[test]
fn a_url_in_a_name_s_place_is_refused_and_not_shown() {
    const URL: &str = "postgres://a:s3cret@db/shop";
    let site = Site::file();
    let (store, builder) = (site.open(), Generator::builder(Layout::JS).store(&site.url));
    for shown in [
        format!("{:?}", builder.namespace(URL).build().unwrap_err()),
        format!("{:?}", Segment::builder(&store, URL).create(1).build().unwrap_err()),
        format!("{:?}", store.raise_counter(URL, 5).unwrap_err()),
        format!("{:?}", store.leases(URL).unwrap_err()),
        format!("{:?}", store.set_nodes(URL, 0..=1).unwrap_err()),
        format!("{:?}", store.free_node(URL, 0).unwrap_err()),
        format!("{:?}", rimeid::Store::open(&format!("file:{URL}")).unwrap_err()),
        format!("{:?}", Layout::parse(URL).unwrap_err()),
        format!("{:?}", URL.parse::<rimeid::Id>().unwrap_err()),
    ] {
        assert!(!shown.contains("s3c"), "{shown}");
    }
}

#[test]
fn locked_counters_do_not_stall_the_other_keys() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(60_000));
    let build = |key| {
        Segment::builder(&store, key)
            .create(1)
            .min_step(10)
            .max_step(10)
            .max_wait(ms(30_000))
            .build()
            .unwrap()
    };
    let [stuck, also_stuck, free] = ["stuck-1", "stuck-2", "free"].map(build);
    switches.stuck_keys.store(true, SeqCst);
    assert_eq!([&stuck, &also_stuck].map(|segment| segment.try_fill(&mut [0; 20])), [Ok(10); 2]);
    free.fill(&mut [0; 100]).unwrap();
    switches.stuck_keys.store(false, SeqCst);
    assert_eq!(stuck.next_id(), Ok(11));
}

#[test]
#[cfg(all(feature = "postgres-own-tls", feature = "mysql-own-tls"))]
fn a_url_s_parameters_are_honoured_refused_or_warned_of() {
    for scheme in ["postgres", "mysql"] {
        let open =
            |tail: &str| rimeid::Store::open(&format!("{scheme}://user@127.0.0.1:1/db{tail}"));
        for known in
            ["?sslMode=VERIFY_IDENTITY", "?ssl_mode=verify-full", "?useSSL=true", "?useSSL=false"]
        {
            assert_eq!(open(known).unwrap().warnings(), [""; 0], "{known}");
        }
        for (tail, message) in [
            ("?sslfactory=x", "the parameter sslfactory in the store's URL is not supported"),
            ("?trustCertificateKeyStoreUrl=x", "is not supported"),
            ("?channel_binding=require", "is not supported"),
            ("?sslMode=maybe", "must be one of"),
            ("?sslmode=require&sslrootcert=system", "anyone can get a certificate"),
            ("?tls=skip-verify", "must be true or false"),
            ("?sslmode=require;password=s3cret", "has a ;"),
            ("&password=s3cret", "has a = in its host or database"),
            (";password=s3cret", "has a = in its host or database"),
        ] {
            let error = open(tail).unwrap_err().to_string();
            assert!(error.contains(message) && !error.contains("s3cret"), "{tail}: {error}");
        }
        let warnings = open("?connectTimeout=5&password=ab&s3cret").unwrap().warnings().join("\n");
        assert!(warnings.contains("connectTimeout") && !warnings.contains("s3cret"), "{warnings}");
    }
}
