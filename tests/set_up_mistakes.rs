//! Mistakes in a deployment give an error or a warning, and never a silent repeat.

mod support;

use std::sync::atomic::Ordering::SeqCst;

use rimeid::{ErrorKind, Generator, Layout, ManualClock, Segment};
use support::{
    stores::{Site, switched},
    *,
};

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
