//! Repairs under wrong clocks and exact schedules. `system-tests` has the others, on real servers.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::UNIX_EPOCH,
};

use rimeid::{Builder, Generator, Layout, ManualClock, Store, store::Backend};

use crate::support::{
    stores::{Site, Switches, assert_quiet, change_field, overwrite, switched},
    *,
};

const YEAR_MS: u64 = 365 * 86_400_000;

/// A fenced store, whose clock reads this time.
fn fenced(site: &Site, unix_ms: u64) -> (Store, Arc<Switches>) {
    let (store, switches) = switched(site, ms(5000));
    switches.incarnation.store(1, SeqCst);
    set_clock(&switches, unix_ms);
    (store, switches)
}

fn set_clock(switches: &Switches, unix_ms: u64) {
    *switches.clock.lock().unwrap() = Some(UNIX_EPOCH + ms(unix_ms));
}

fn at(store: &Store, unix_ms: u64) -> Builder {
    Generator::builder(Layout::DEFAULT).store(store).nodes(0..=1).clock(ManualClock::new(unix_ms))
}

#[test]
fn set_nodes_does_not_trust_a_store_s_clock_that_is_ahead() {
    let site = Site::file();
    let now_ms = now_ms();
    let (store, switches) = fenced(&site, now_ms);
    let _holder = at(&store, now_ms).node(1).build().unwrap();
    set_clock(&switches, now_ms + 3_600_000);
    let error = store.set_nodes("default", 0..=0).unwrap_err().to_string();
    assert!(error.contains("node 1 is outside 0..=0, and is in use"), "{error}");
}

#[test]
fn set_nodes_is_refused_after_a_fail_over_that_no_generator_has_seen() {
    let site = Site::file();
    let now_ms = now_ms();
    let (store, switches) = fenced(&site, now_ms);
    drop(at(&store, now_ms).node(0).build().unwrap());
    switches.incarnation.store(2, SeqCst);
    let error = store.set_nodes("default", 0..=0).unwrap_err().to_string();
    assert!(error.contains("is in a quiet period"), "{error}");
}

#[test]
fn a_claim_that_lands_after_set_nodes_is_not_used() {
    let site = Site::file();
    let now_ms = now_ms();
    let (store, switches) = fenced(&site, now_ms);
    let builder = at(&store, now_ms).node(1).isolated();
    drop(builder.clone().clock(ManualClock::new(now_ms - 10)).build().unwrap());
    let operator = site.open();
    let narrow = move || operator.set_nodes("default", 0..=0).unwrap();
    *switches.before_write.lock().unwrap() = Some(Box::new(narrow));
    let error = builder.build().unwrap_err().to_string();
    assert!(error.contains("nodes=0-0"), "{error}");
}

#[test]
fn the_reach_is_not_cut_under_a_long_claim() {
    let site = Site::file();
    let now_ms = now_ms();
    let (store, switches) = fenced(&site, now_ms);
    drop(at(&store, now_ms).horizon(ms(3_600_000)).node(0).build().unwrap());
    let reach = || store.namespace("default").unwrap().unwrap().reach.unwrap();
    store.set_nodes("default", 0..=1).unwrap();
    assert!(reach() > ms(3_600_000));

    // The claim lands between the repair's look at the leases and its write.
    let other = site.open();
    let claim =
        move || change_field(&other, ["default", "0", "until"], |_| u128::from(now_ms) + 3_600_000);
    *switches.before_write.lock().unwrap() = Some(Box::new(claim));
    let error = store.reset_fence().unwrap_err().to_string();
    assert!(error.contains("has just taken a long lease") && reach() > ms(3_600_000), "{error}");
}

#[test]
fn a_year_of_quiet_from_two_wrong_clocks_is_named_and_can_be_reset() {
    let site = Site::file();
    let now_ms = now_ms();
    let (store, switches) = fenced(&site, now_ms);
    drop(at(&store, now_ms).node(0).build().unwrap());
    switches.incarnation.store(2, SeqCst);
    set_clock(&switches, now_ms + YEAR_MS);
    assert_quiet(&at(&store, now_ms + YEAR_MS));

    set_clock(&switches, now_ms);
    let error = at(&store, now_ms).build().unwrap_err().to_string();
    assert!(error.contains("rimeid store reset-fence"), "{error}");
    store.reset_fence().unwrap();
    assert_quiet(&at(&store, now_ms));
    let later_ms = self::now_ms() + 100_002;
    set_clock(&switches, later_ms);
    for namespace in ["default", "new"] {
        at(&store, later_ms).namespace(namespace).claim_timeout(ms(0)).build().unwrap();
    }
}

#[test]
fn a_damaged_fence_record_is_named_and_can_be_reset() {
    let site = Site::file();
    let now_ms = now_ms();
    let (store, _) = fenced(&site, now_ms);
    drop(at(&store, now_ms).build().unwrap());
    overwrite(&store, "_fence", "default", "damaged");
    let error = at(&store, now_ms).build().unwrap_err().to_string();
    assert!(error.contains("the fence record of namespace \"default\""), "{error}");
    store.reset_fence().unwrap();
    assert_quiet(&at(&store, now_ms));
}

#[test]
fn free_node_is_refused_while_this_host_s_clock_is_behind() {
    let site = Site::file();
    let true_ms = now_ms() + YEAR_MS;
    let (store, _) = fenced(&site, true_ms);
    at(&store, true_ms).node(0).build().unwrap().next_id().unwrap();
    let before = store.get("default", "0").unwrap();
    assert!(store.free_node("default", 0).is_err());
    assert_eq!(store.get("default", "0").unwrap(), before);
}

#[test]
#[cfg(target_os = "linux")]
fn free_node_does_not_take_another_program_with_the_same_number_for_the_holder() {
    let site = Site::file();
    let mut other = std::process::Command::new("cat");
    let mut other = other.stdin(std::process::Stdio::piped()).spawn().unwrap();
    let store = site.open();
    let ahead_ms = now_ms() + YEAR_MS;
    let _holder = at(&store, ahead_ms).node(0).build().unwrap();
    assert!(store.free_node("default", 0).unwrap_err().to_string().contains("which is running"));
    change_field(&store, ["default", "0", "pid"], |_| other.id().into());
    store.free_node("default", 0).unwrap();
    other.wait().unwrap();
}
