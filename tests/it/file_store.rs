//! The file store's own faults, and URLs.

use std::fs::{self, File};

use crate::support::{stores::Site, *};
use rimeid::{
    ErrorKind, Generator, Layout, Store,
    store::{Backend, Counter, Reservation, StoreOptions},
};

#[test]
fn a_file_that_is_cut_off_or_changed_anywhere_is_an_error() {
    let site = Site::file();
    let build = || Generator::builder(Layout::JS).isolated().store(&site.url).node(0).build();
    build().unwrap();
    let path = site.folder.path().join("store/ns-default/key-0");
    let good = fs::read(&path).unwrap();
    for at in 0..good.len() {
        let mut flipped = good.clone();
        flipped[at] ^= 1;
        for bad in [&good[..at], &flipped] {
            fs::write(&path, bad).unwrap();
            let error = build().unwrap_err();
            assert!(
                error.kind() == ErrorKind::BadRecord && error.to_string().contains("key-0"),
                "{error}"
            );
        }
    }
}

#[test]
fn a_write_that_died_at_any_byte_leaves_the_old_record() {
    let site = Site::file();
    let (store, folder) = (site.open(), site.folder.path().join("store/ns-n"));
    let mut version = store.compare_and_set("n", "k", None, "value").unwrap();
    let whole = fs::read(folder.join("key-k")).unwrap().repeat(2);
    for len in 0..whole.len() {
        fs::write(folder.join("next-k"), &whole[..len]).unwrap();
        assert_eq!(
            store
                .list("n")
                .unwrap()
                .iter()
                .map(|(_, record)| Some(record.version))
                .collect::<Vec<_>>(),
            [version]
        );
        let old = store.get("n", "k").unwrap();
        version = store.compare_and_set("n", "k", old.as_ref(), "value").unwrap();
    }
}

#[test]
fn a_stopped_process_that_holds_a_lock_blocks_one_node_only() {
    let site = Site::file();
    let store = StoreOptions::new().timeout(ms(500)).open(&site.url).unwrap();
    let builder = Generator::builder(Layout::JS).isolated().store(store);
    builder.clone().node(0).build().unwrap();
    let lock = File::open(site.folder.path().join("store/ns-default/lock-0")).unwrap();
    lock.lock().unwrap();
    assert_ne!(builder.clone().build().unwrap().status().node, 0);
    let error = builder.node(0).claim_timeout(ms(0)).build().unwrap_err();
    assert!(error.to_string().contains("a stopped process may hold a lock"), "{error}");
}

#[test]
fn a_locked_counter_is_an_error_after_a_few_tries() {
    let site = Site::file();
    let (store, switches) = crate::support::stores::switched(&site, ms(5000));
    let reserve =
        || store.reserve("k", &Reservation::new(1..=1, Some(Counter { next: 1, step: 1 })));
    reserve().unwrap();
    let lock = File::open(site.folder.path().join("store/ns-_segments/lock-k")).unwrap();
    lock.lock().unwrap();
    assert!(reserve().unwrap_err().to_string().contains("stays locked"));
    assert_eq!(switches.calls.load(std::sync::atomic::Ordering::SeqCst), 2 + 2 * 5 + 1);
}

#[test]
fn a_folder_that_cannot_be_used_is_named() {
    let site = Site::file();
    let root = site.folder.path().join("store");
    let build = |create| {
        Generator::builder(Layout::JS)
            .isolated()
            .store(StoreOptions::new().set_up(create).open(&site.url).unwrap())
            .build()
    };
    assert!(build(false).unwrap_err().to_string().contains("cannot open") && !root.exists());
    fs::write(&root, "a file").unwrap();
    assert!(build(true).unwrap_err().to_string().contains(root.to_str().unwrap()));
    fs::remove_file(&root).unwrap();
    fs::create_dir(&root).unwrap();
    build(false).unwrap();
    assert!(
        site.open()
            .get("n", &"K".repeat(84))
            .unwrap_err()
            .to_string()
            .contains("252 bytes as a file name")
    );
}

#[test]
fn an_error_keeps_its_cause() {
    let site = Site::file();
    fs::write(site.folder.path().join("store"), "a file").unwrap();
    let error = Generator::builder(Layout::JS).isolated().store(&site.url).build().unwrap_err();
    let cause =
        std::error::Error::source(&error).and_then(|it| it.downcast_ref::<std::io::Error>());
    assert!(error.to_string().ends_with(&cause.unwrap().to_string()), "{error}");
}

#[test]
fn no_url_shows_its_password() {
    for url in [
        "postgres://user:s3cret@127.0.0.1:5432/db",
        "postgres://user@127.0.0.1/db?password=s3cret",
        "postgres://user:s3cret@127.0.0.1:port/db",
        "postgres://user:12/s3cret@127.0.0.1/db",
        "postgres://user:s3cret@127.0.0.1/db?sslmode=maybe",
        "postgres:user:s3cret@127.0.0.1",
        "mysql://user:s3cret@127.0.0.1/db",
        "mysql://user:1#s3cret@127.0.0.1/db",
        "zk://user:s3cret@127.0.0.1:2181/path",
        "redis://user:s3cret@127.0.0.1",
        "s3cret",
    ] {
        // Opening connects to nothing.
        let shown =
            format!("{:?} {:?}", Store::open(url), Generator::builder(Layout::JS).store(url));
        assert!(!shown.contains("s3cret"), "{shown}");
    }
}

#[test]
fn no_password_shows_whatever_marks_it_holds() {
    let random = &mut fastrand::Rng::with_seed(7);
    let mut part = || -> String {
        let pieces =
            ["s3cret", "/", "?", "#", "@", ":", ",", "&", "=", "%", "[", "]", " ", "1", "é"];
        (0..random.usize(..6)).map(|_| random.choice(pieces).unwrap()).collect()
    };
    for _ in 0..3000 {
        let password = format!("{}s3cret{}", part(), part());
        for scheme in ["postgres", "mysql", "zk"] {
            let url = format!("{scheme}://user:{password}@127.0.0.1:1/db");
            let shown = format!("{:?}", Store::open(&url));
            assert!(!shown.contains("s3cret"), "{url}: {shown}");
        }
    }
}

#[test]
fn a_url_that_cannot_work_is_refused() {
    for url in [
        "",
        "file:",
        "file:ids",
        "/var/ids",
        "zk://host:2181",
        "zk://host/path",
        "zk://host:1/a/../b",
    ] {
        assert_eq!(Store::open(url).unwrap_err().kind(), ErrorKind::InvalidConfig, "{url}");
    }
}
