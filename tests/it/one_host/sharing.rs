//! Two generators that want one node at the same time.

use std::{
    env,
    process::Command,
    sync::{Arc, Mutex},
};

use super::{
    FIELDS,
    process::{Process, be_the_child},
};
use crate::support::{
    stores::{Site, switched},
    *,
};
use rimeid::{ErrorKind, Generator};

#[test]
fn a_second_process_is_refused_until_the_first_has_ended() {
    if let Ok(fast_ms) = env::var("RIMEID_TEST_CHILD") {
        return be_the_child(fast_ms.parse().unwrap());
    }
    let layout = OwnEpoch::new(FIELDS);
    let mut all = Vec::new();
    for is_killed in [true, false, true] {
        // Under this policy, `build` would fail if it thought that it had to start ahead.
        let mut first = Process::start(&layout, 0, "NODE=1 ROLLBACK=reject").unwrap();
        let error = Generator::new(*layout, 1).unwrap_err();
        let holder = format!("node 1 is in use by process {} on this host", first.child.id());
        for part in [&*holder, ".store(..)", "another node", ".isolated()"] {
            assert!(error.to_string().contains(part), "{error}");
        }
        assert_eq!(error.kind(), ErrorKind::NoFreeNode);
        Generator::new(*layout, 0).unwrap();
        all.extend(first.ids(0, 100));
        first.end(is_killed);
    }
    assert_increasing(&all);
}

#[test]
fn isolated_generators_neither_guard_a_node_nor_heed_a_guard() {
    let layout = OwnEpoch::new(FIELDS);
    let start = |settings| Process::start(&layout, 0, settings).unwrap();
    let _all = ["NODE=1 ISOLATED=true", "NODE=1", "NODE=1 ISOLATED=true"].map(start);
}

#[test]
fn a_lease_and_a_fixed_node_keep_off_each_other() {
    let layout = OwnEpoch::new(FIELDS);
    let site = Site::file();
    let leased = Generator::builder(*layout).store(&site.url).claim_timeout(ms(0));
    stores::prefer(&leased, [0]);
    let _fixed = Process::start(&layout, 0, "NODE=0").unwrap();
    let ids = leased.clone().build().unwrap();
    assert_eq!(ids.status().node, 1);
    let error = leased.node(0).build().unwrap_err().to_string();
    assert!(error.starts_with("node 0 is in use by process") && error.contains("as a fixed node"));

    let error = Process::start(&layout, 0, "NODE=1").err().unwrap();
    assert!(error.contains(&format!("process {} on this host, by a lease", std::process::id())));
    let last = batch(&ids, 100)[99];
    drop(ids);
    assert!(Process::start(&layout, 0, "NODE=1").unwrap().ids(0, 1)[0] > last);
}

#[test]
fn leases_from_two_stores_take_different_nodes() {
    let layout = OwnEpoch::new(FIELDS);
    let sites = [Site::file(), Site::file()];
    let leased = |site: &Site| Generator::builder(*layout).store(&site.url);
    sites.iter().for_each(|site| stores::prefer(&leased(site), [0]));
    let mut first =
        Process::start(&layout, 0, &format!("STORE={} HORIZON=2s", sites[0].url)).unwrap();
    assert_eq!(layout.decode(first.ids(0, 1)[0]).unwrap().node(), 0);
    let second = leased(&sites[1]).build().unwrap();
    assert_eq!(second.status().node, 1);

    // With no node left, it waits or fails, and after the holder's end it starts above its last ID.
    let error = leased(&sites[1]).node(0).claim_timeout(ms(0)).build().unwrap_err().to_string();
    assert!(
        error.contains(&format!("process {} on this host, by a lease", first.child.id())),
        "{error}"
    );
    let last = first.ids(0, 100)[99];
    first.end(true);
    assert!(leased(&sites[1]).node(0).build().unwrap().next_id().unwrap() > last);
}

#[test]
fn two_stores_with_one_name_are_told_apart() {
    let layout = OwnEpoch::new(FIELDS);
    let sites = [Site::file(), Site::file()];
    let [first, second] = sites.each_ref().map(|site| {
        let store = switched(site, ms(5000)).0;
        Generator::builder(*layout).store(store).node(0).claim_timeout(ms(0)).build()
    });
    assert_eq!((first.is_ok(), second.unwrap_err().kind()), (true, ErrorKind::NoFreeNode));
}

#[test]
fn a_copy_of_a_store_does_not_take_the_node_of_the_original_s_holder() {
    let layout = OwnEpoch::new(FIELDS);
    let original = Site::file();
    let copy = Site::file();
    let leased = |site: &Site| Generator::builder(*layout).store(&site.url).node(0);
    let _holder = leased(&original).horizon(ms(1500)).build().unwrap();
    eventually("a copy", || {
        let mut command = Command::new("cp");
        command.arg("-r").arg(original.folder.path().join("store")).arg(copy.folder.path());
        command.output().unwrap().status.success().then_some(())
    });
    let error = leased(&copy).claim_timeout(ms(2000)).build().unwrap_err().to_string();
    assert!(error.contains("on this host, by a lease"), "{error}");
}

#[test]
fn a_stopped_lease_gives_way_to_its_own_store_however_that_is_spelt_and_to_no_other() {
    let layout = OwnEpoch::new(FIELDS);
    let sites = [Site::file(), Site::file()];
    let settings = format!("STORE={} NODE=0 HORIZON=100ms", sites[0].url);
    let mut stopped = Process::start(&layout, 0, &settings).unwrap();
    let leased = |url: &str| Generator::builder(*layout).store(url).node(0).claim_timeout(ms(300));
    let respelt = format!("{}/../store", sites[0].url);
    // If it is stopped in the middle of a write, it has the record locked.
    let mut all = stopped.ids(0, 100);
    eventually("its lease to pass on", || {
        stopped.signal("-CONT");
        stopped.signal("-STOP");
        leased(&respelt).build().ok()
    });
    assert_eq!(leased(&sites[1].url).build().unwrap_err().kind(), ErrorKind::NoFreeNode);
    let successor = leased(&sites[0].url).build().unwrap();
    stopped.signal("-CONT");
    all.extend(batch(&successor, 1000));
    drop(successor);
    all.extend(stopped.ids(0, 100));
    assert_increasing(&all);
}

#[test]
fn every_one_of_a_process_s_many_nodes_is_guarded() {
    let layout = OwnEpoch::new("time:41,node:7,seq:4");
    let _all: Vec<_> = (0..100).map(|node| Generator::new(*layout, node).unwrap()).collect();
    let error = Process::start(&layout, 0, "NODE=99").err().unwrap();
    assert!(error.starts_with("node 99 is in use"), "{error}");
}

#[test]
fn a_process_that_runs_out_of_descriptors_is_told_so() {
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -n 64 && exec \"$@\"", "sh"]).arg(env::current_exe().unwrap());
    if is_alone_in(command) {
        let layout = OwnEpoch::new("time:41,node:7,seq:4");
        let all: Result<Vec<_>, _> = (0..100).map(|node| Generator::new(*layout, node)).collect();
        assert!(all.unwrap_err().to_string().contains("ulimit -n"));
    }
}

#[test]
fn a_copy_s_claim_gives_way_if_the_stopped_holder_has_renewed_meanwhile() {
    let layout = OwnEpoch::new(FIELDS);
    let [original, copy] = [Site::file(), Site::file()];
    let settings = format!("STORE={} NODE=0 HORIZON=300ms", original.url);
    let holder = Arc::new(Mutex::new(Process::start(&layout, 0, &settings).unwrap()));
    holder.lock().unwrap().signal("-STOP");
    let mut command = Command::new("cp");
    command.arg("-r").arg(original.folder.path().join("store")).arg(copy.folder.path());
    assert!(command.status().unwrap().success());
    // A renewal that was under way may be in the record and not in the mark, but never the reverse.
    let until_ms = original.open().leases("default").unwrap()[0].until_unix_ms;
    eventually("the lease's end", || (now_ms() > until_ms + 1).then_some(()));

    let (store, switches) = switched(&copy, ms(30_000));
    let theirs = holder.clone();
    *switches.before_write.lock().unwrap() = Some(Box::new(move || {
        let mut holder = theirs.lock().unwrap();
        holder.signal("-CONT");
        holder.ids(0, 1);
    }));
    let rival = Generator::builder(*layout).store(store).node(0).claim_timeout(ms(0));
    assert_eq!(rival.build().unwrap_err().kind(), ErrorKind::NoFreeNode);
}
