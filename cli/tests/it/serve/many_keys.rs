//! Hundreds and thousands of segment keys, on a store that is slow, locked or down.

use std::{fs, ops::Range, sync::atomic::Ordering::SeqCst};

use super::{
    crowds::wait_for_renewals,
    operations::StuckKey,
    server::{Server, create_key, segments_only, take_the_machine},
};
use crate::support::{stores::Site, *};

/// Takes a value of each of these keys.
pub fn use_keys(server: &Server, prefix: &str, keys: Range<usize>) {
    on_threads(4, |thread| {
        let mut client = server.connect();
        for key in keys.clone().skip(thread).step_by(4) {
            client.ask(&format!("GET /v1/segments/{prefix}{key}"), "").unwrap().ids();
        }
    });
}

/// A store in memory, for a test that cannot wait for the disk.
pub fn quick_site() -> Site {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    Site { url: format!("file:{}", folder.path().display()), folder, ..Site::file() }
}

#[test]
fn a_log_that_nobody_reads_loses_lines_and_holds_up_nothing() {
    let site = quick_site();
    let args = format!("--store {} --namespace {} --horizon 1s --create-keys", site.url, site.name);
    let mut server = Server::hampered("-c 0", false, &args);
    use_keys(&server, "k", 0..2000);
    assert!(server.metric("rimeid_log_lines_dropped_total") > 0);
    wait_for_renewals(&site);
    server.terminate();
    assert!(server.child.wait().unwrap().success());
    assert!(site.open().leases(&site.name).unwrap()[0].released);
}

#[test]
fn an_idle_key_is_dropped_unless_its_counter_has_gone_back() {
    let site = Site::file();
    ["idle", "back"].into_iter().for_each(|key| create_key(&site, key, 100));
    let backup = rimeid::store::Backend::get(&site.open(), "_segments", "back").unwrap().unwrap();
    let server = Server::on(&site, "--key-timeout 2s");
    assert_eq!(server.get("/v1/segments/back").ids(), [100]);
    stores::overwrite(&site.open(), "_segments", "back", &backup.value);
    assert_eq!(server.get("/v1/segments/back?count=500").failure(), "500 bad_record");
    assert_eq!(server.get("/v1/segments/idle").ids(), [100]);

    eventually("the key to go", || (server.metric("rimeid_segment_keys") == 1).then_some(()));
    assert_eq!(server.get("/v1/segments/idle").ids(), [200]);
    assert_eq!(server.get("/v1/segments/back").failure(), "500 bad_record");
}

#[test]
fn a_key_that_was_dropped_neither_goes_back_nor_starts_again() {
    let site = Site::file();
    let server = Server::on(&site, "--key-timeout 100ms --create-keys");
    let ask = |key| server.get(&format!("/v1/segments/{key}"));
    assert_eq!([ask("back").ids(), ask("deleted").ids()], [[1], [1]]);
    eventually("the keys to go", || (server.metric("rimeid_segment_keys") == 0).then_some(()));
    fs::remove_dir_all(site.folder.path().join("store/ns-_segments")).unwrap();
    create_key(&site, "back", 1);
    assert_eq!(
        [ask("back").failure(), ask("deleted").failure()],
        ["500 bad_record", "404 unknown_key"]
    );
    assert_eq!(server.metric(r#"rimeid_events_total{kind="lost_write"}"#), 1);
}

#[test]
#[ignore = "takes 10 s"]
fn ten_thousand_keys_have_bounded_metrics_and_deleted_ones_make_room() {
    let _turn = take_the_machine();
    let site = quick_site();
    let server = Server::on(&site, "--create-keys");
    for thousand in 0..10 {
        let cpu_ticks = || {
            let stat = fs::read_to_string(format!("/proc/{}/stat", server.child.id())).unwrap();
            stat.split(' ').skip(13).take(2).map(|it| it.parse::<u64>().unwrap()).sum::<u64>()
        };
        let before = cpu_ticks();
        use_keys(&server, "old", thousand * 1000..(thousand + 1) * 1000);
        println!("thousand {thousand}: {} ticks of CPU", cpu_ticks() - before);
    }
    println!("{} kB at most", server.measure("VmHWM"));
    assert_eq!(server.metric("rimeid_segment_keys"), 10_000);
    assert!(server.get("/metrics").body.lines().count() < 2100);
    assert!(server.get("/").body.contains("9500 more keys"));
    assert_eq!(server.get("/v1/segments/new").failure(), "403 too_many_keys");

    fs::remove_dir_all(site.folder.path().join("ns-_segments")).unwrap();
    eventually("room", || (server.get("/v1/segments/new").status == 200).then_some(()));
    use_keys(&server, "new", 0..2000);
    assert!(server.metric("rimeid_segment_keys") <= 10_000);
}

#[test]
fn a_key_counts_against_the_limit_while_it_is_being_created() {
    let site = quick_site();
    (1..10_000).for_each(|key| create_key(&site, &format!("old{key}"), 1));
    let lock = StuckKey::new(&site, "slow");
    let server = Server::on(&site, "--create-keys --store-timeout 1m");
    let slow = server.crowd(4, |_| "/v1/segments/slow".into());
    // The server's list of keys is stale after a second, so the next request has it read again.
    std::thread::sleep(ms(2000));
    assert_eq!(server.get("/v1/segments/other").failure(), "403 too_many_keys");

    drop(lock);
    let mut values: Vec<_> = slow.into_iter().map(|mut it| it.reply(true).unwrap().ids()).collect();
    values.sort();
    assert_eq!(values, [[1], [2], [3], [4]]);
}

crate::on_servers!([postgres mysql]
    a_cold_start_with_300_keys_on_a_slow_store_serves_them_all,
    an_outage_with_200_keys_has_one_back_off_and_one_report,
);

pub fn create_keys(site: &Site, count: usize) {
    let store = site.open();
    let counter = rimeid::store::Counter { next: 99, step: 100 };
    let one = rimeid::store::Reservation::new(1..=1, Some(counter));
    for key in 0..count {
        rimeid::store::Backend::reserve(&store, &format!("{}{key}", site.name), &one).unwrap();
    }
}

fn a_cold_start_with_300_keys_on_a_slow_store_serves_them_all(site: &Site) {
    let _turn = take_the_machine();
    create_keys(site, 300);
    let (proxy, url) = site.proxy();
    proxy.slow_down();
    let server = Server::start(&segments_only(site, &url), &[]);
    let began = now_ms();
    for mut client in server.crowd(300, |key| format!("/v1/segments/{}{key}", site.name)) {
        assert_eq!(client.reply(true).unwrap().ids(), [100]);
    }
    println!("{} ms", now_ms() - began);
}

fn an_outage_with_200_keys_has_one_back_off_and_one_report(site: &Site) {
    create_keys(site, 200);
    let (proxy, url) = site.proxy();
    let server = Server::start(&segments_only(site, &url), &[]);
    let ask = |key, count| server.get(&format!("/v1/segments/{}{key}?count={count}", site.name));
    use_keys(&server, &site.name, 0..200);

    proxy.cut.store(true, SeqCst);
    let before = proxy.attempts.load(SeqCst);
    let began = now_ms();
    (0..200).for_each(|key| assert_eq!(ask(key, 99).ids().len(), 99));
    while now_ms() < began + 17_000 {
        (0..200).for_each(|key| assert_eq!(ask(key, 1).failure(), "503 store"));
        std::thread::sleep(ms(500));
    }
    let connects = proxy.attempts.load(SeqCst) - before;
    println!("{connects} connects");
    assert!(connects < 100, "{connects}");
    assert_eq!(server.log().matches("fetch_failed").count(), 1, "{}", server.log());

    proxy.cut.store(false, SeqCst);
    for key in 0..200 {
        assert!(
            eventually("values", || Some(ask(key, 1)).filter(|it| it.status == 200)).ids()[0]
                >= 200
        );
    }
    server.wait_for_log("recovered");
}

mod locked {
    use super::*;

    crate::on_servers!([mysql] with_ten_rows_locked_the_other_keys_are_served);

    fn with_ten_rows_locked_the_other_keys_are_served(site: &Site) {
        create_keys(site, 12);
        let server = Server::on(site, "--store-timeout 1m");
        let mut sql = crate::mysql::Session::open();
        lock_rows(&mut sql, site, 10);
        let _waiting = server.crowd(10, |key| format!("/v1/segments/{}{key}", site.name));
        let blocked = format!(
            "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'UPDATE%{}%'",
            String::from_iter(site.name.bytes().map(|byte| format!("{byte:02x}")))
        );
        eventually("the fetches", || (sql.run(&blocked).parse::<u8>().unwrap() >= 3).then_some(()));
        for key in 10..12 {
            let values = server.get(&format!("/v1/segments/{}{key}?count=10000", site.name)).ids();
            assert!(values.into_iter().eq(100..10_100));
        }
    }
}

pub fn lock_rows(sql: &mut crate::mysql::Session, site: &Site, count: usize) {
    sql.run("USE rimeid; BEGIN");
    for key in 0..count {
        sql.run(&format!("UPDATE leaf_alloc SET step = 9 WHERE biz_tag = '{}{key}'", site.name));
    }
}
