//! What a generator tells its user while it waits or fails.

use std::sync::atomic::Ordering::SeqCst;

use crate::support::{
    stores::{Site, switched},
    *,
};
use rimeid::{ErrorKind, Generator, Layout, ManualClock};

#[test]
fn a_long_wait_for_a_node_is_announced_once() {
    let site = Site::file();
    let events = Events::default();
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
    let site = Site::file();
    let clock = ManualClock::new(T0);
    let events = Events::default();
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
    // On a manual clock, a minute of waiting could be over before the handler has run.
    builder.claim_timeout(ms(30 * 86_400_000)).on_event(comes_up).build().unwrap();
    assert!(events.texts()[0].ends_with(" s: the store: down"), "{:?}", events.texts());
}

/// The test runs itself again, and there lets a store lose a write and stay down.
#[test]
fn with_no_handler_alarms_go_to_standard_error_at_a_bounded_rate() {
    if std::env::var_os("RIMEID_TEST_CHILD").is_some() {
        let site = Site::file();
        let clock = ManualClock::new(T0);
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
