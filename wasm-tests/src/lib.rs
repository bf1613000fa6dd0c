//! Checks for WebAssembly with no operating system. The host calls each function whose name starts
//! with `check_`, and a panic makes that call throw.
#![cfg(target_family = "wasm")]

use rimeid::{BareGenerator, Id, Layout};

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// JavaScript's `Date.now`.
    safe fn now_ms() -> f64;
}

/// Takes enough IDs to fill many ticks, and checks their order and their times.
fn assert_makes_ids(next: impl Fn() -> Option<Id>) {
    let start_ms = now_ms() as u64;
    let ids: Vec<Id> = (0..100_000_000).filter_map(|_| next()).take(20_000).collect();
    assert!(ids.len() == 20_000 && ids.is_sorted_by(|a, b| a < b));
    for id in ids {
        let parts = Layout::JS.decode(id).unwrap();
        assert!(parts.node() == 7 && (start_ms..=now_ms() as u64).contains(&parts.unix_ms()));
    }
}

#[unsafe(no_mangle)]
extern "C" fn check_bare_generator() {
    static IDS: BareGenerator = BareGenerator::constant(Layout::JS, 7);
    assert_makes_ids(|| IDS.try_next_id(now_ms() as u64).ok());
    assert!(IDS.try_next_id(now_ms() as u64 - 60_000).is_err());
}

#[cfg(feature = "std")]
mod with_std {
    use std::time::{Duration, SystemTime, UNIX_EPOCH};

    use rimeid::{Clock, ErrorKind, Generator, Layout, Segment, Store, SystemClock};

    struct HostClock;

    impl Clock for HostClock {
        fn now(&self) -> SystemTime {
            UNIX_EPOCH + self.monotonic()
        }

        fn monotonic(&self) -> Duration {
            Duration::from_millis(super::now_ms() as u64)
        }
    }

    #[unsafe(no_mangle)]
    extern "C" fn check_what_needs_a_system_is_an_error() {
        let builder = Generator::builder(Layout::JS).node(7);
        let store = Store::open("file:/ids");
        for builder in
            [builder.clone(), builder.clone().ticker(), builder.clone().clock(SystemClock)]
        {
            assert_eq!(builder.build().unwrap_err().kind(), ErrorKind::System);
        }
        assert!(builder.clock(HostClock).store("file:/ids").build().is_err());
        assert!(store.and_then(|store| Segment::new(&store, "key")).is_err());
    }

    #[unsafe(no_mangle)]
    extern "C" fn check_generator_on_the_host_s_clock() {
        let ids =
            Generator::builder(Layout::JS).node(7).clock(HostClock).per_thread().build().unwrap();
        super::assert_makes_ids(|| Some(ids.next_id().unwrap()));
        ids.close().unwrap();
    }
}
