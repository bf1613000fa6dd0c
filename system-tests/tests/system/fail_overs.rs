//! Real primaries that fail over to replicas which have missed a claim, or some ranges of a segment.
//!
//! `RIMEID_TEST_FAIL_OVERS` is how many fail-overs the run makes on each kind of server.

use std::sync::{Mutex, PoisonError, atomic::Ordering::SeqCst};

use rimeid::{ErrorKind, Store};

use crate::fleet::{Fleet, repeats, total};
use crate::support::{cluster::Cluster, stores::assert_quiet, *};

crate::on_own_servers!([postgres mariadb]
    nothing_repeats_across_fail_overs,
    without_the_fence_a_fail_over_repeats_ids,
    a_holder_goes_on_and_a_newcomer_is_told_why_it_waits,
    a_holder_follows_the_address_while_the_old_primary_stays_up,
    a_first_use_and_a_clean_restart_cause_no_wait,
    a_day_of_quiet_is_refused_at_once_and_can_be_reset,
    a_skew_that_is_too_great_for_the_fence_is_refused,
);

crate::on_own_servers!([redis]
    nothing_repeats_across_fail_overs,
    without_the_fence_a_fail_over_repeats_ids,
    a_holder_follows_the_address_while_the_old_primary_stays_up,
);

fn nothing_repeats_across_fail_overs(cluster: &mut Cluster) {
    // The workers of two runs would starve each other.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let fail_overs: usize =
        std::env::var("RIMEID_TEST_FAIL_OVERS").map_or(2, |count| count.parse().unwrap());
    let mut fleet = Fleet::new("fenced", &cluster.url, "fleet", 0);
    let mut segments = (cluster.primary.kind != "redis")
        .then(|| Fleet::new("steady-segment", &cluster.url, "orders", 2));
    fleet.add_and_wait();
    for round in 0..fail_overs {
        segments.iter_mut().for_each(Fleet::add_and_wait);
        cluster.fail_over(|| {
            segments.iter_mut().for_each(Fleet::add_and_wait);
            fleet.add_and_wait();
            // This one cannot write its claim again, and goes on with its grant when it wakes.
            if round % 2 == 1 {
                fleet.workers.rotate_right(1);
                fleet.signal("-STOP", 1);
            }
        });
        let newcomer = fleet.add(0.0);
        std::thread::sleep(ms(300));
        fleet.signal("-CONT", 1);
        fleet.wait_for(&newcomer);
        fleet.workers.drain(..fleet.workers.len() - 2);
        segments.iter_mut().for_each(|segments| drop(segments.workers.drain(..2)));
    }
    for (mut fleet, what) in [fleet].into_iter().chain(segments).zip(["IDs", "segment values"]) {
        fleet.add_and_wait();
        fleet.wait_for_more();
        let runs = fleet.finish();
        println!("{} {what} across {fail_overs} fail-overs", total(&runs));
        assert_eq!(repeats(runs), 0);
    }
}

fn without_the_fence_a_fail_over_repeats_ids(cluster: &mut Cluster) {
    let store = rimeid::store::StoreOptions::new().fence(false).open(&cluster.url).unwrap();
    let builder = cluster.builder(60_000).store(store).isolated();
    let _first = builder.clone().node(0).build().unwrap();
    let builder = builder.node(1);
    let forgotten = cluster.fail_over(|| builder.clone().build().unwrap());
    let newcomer = eventually("the new primary", || builder.clone().build().ok());
    let both = (0..100).flat_map(|_| [batch(&forgotten, 10), batch(&newcomer, 10)].concat());
    assert!(repeats(both.map(|id| id.get()..id.get() + 1).collect()) > 0);
}

fn a_holder_goes_on_and_a_newcomer_is_told_why_it_waits(cluster: &mut Cluster) {
    let theirs = Events::default();
    let ours = Events::default();
    let builder = cluster.builder(12_000);
    let first = builder.clone().node(0).build().unwrap();
    // The holders are kept from the new primary until it has been looked at.
    let proxy = cluster.proxy.clone();
    let forgotten = cluster.fail_over(|| {
        let forgotten = builder.clone().node(1).on_event(theirs.handler()).build().unwrap();
        proxy.cut.store(true, SeqCst);
        forgotten
    });
    let store = Store::open(&cluster.primary.url()).unwrap();
    let found = store.namespace("default").unwrap().unwrap();
    proxy.cut.store(false, SeqCst);
    assert_eq!((found.leases.len(), found.unseen_fail_over), (1, true));

    let builder = cluster.builder(12_000).on_event(ours.handler());
    let error = builder.clone().claim_timeout(ms(0)).build().unwrap_err();
    assert!(
        error.kind() == ErrorKind::NoFreeNode && error.to_string().contains("failed over"),
        "{error}"
    );
    let newcomer = std::thread::spawn(|| builder.build().unwrap());
    eventually("the quiet period to end", || {
        assert!(first.next_id().is_ok() && forgotten.next_id().is_ok(), "a gap");
        newcomer.is_finished().then_some(())
    });
    assert_eq!(
        [&first, &forgotten, &newcomer.join().unwrap()].map(|ids| ids.status().node),
        [0, 1, 2]
    );
    assert!(!theirs.texts().concat().contains("lost"), "{:?}", theirs.texts());
    assert!(
        ours.texts()[0].starts_with("waiting for up to") && ours.texts()[0].contains("failed over")
    );
    assert!(store.namespace("default").unwrap().unwrap().quiet_until_unix_ms.is_some());
}

fn a_holder_follows_the_address_while_the_old_primary_stays_up(cluster: &mut Cluster) {
    // Renewals come so often that no connection is ever idle for a second.
    let builder = cluster.builder(2700).isolated();
    drop(builder.clone().node(0).build().unwrap());
    let replica = cluster.primary.replica();
    replica.lag();
    let builder = builder.node(1);
    let holder = builder.clone().build().unwrap();
    replica.promote();
    let _old_primary = cluster.move_to(replica);

    // The quiet period is 4.8 s. After it, only one of the two may have the node.
    let newcomer = builder.store(&cluster.url).claim_timeout(ms(6000)).build();
    assert_ne!(holder.next_id().is_ok(), newcomer.is_ok(), "{newcomer:?}");
}

fn a_day_of_quiet_is_refused_at_once_and_can_be_reset(cluster: &mut Cluster) {
    drop(cluster.builder(86_400_000).build().unwrap());
    cluster.fail_over(|| ());
    let store = cluster.store();
    let refusals = [
        cluster.builder(1000).build().unwrap_err(),
        store.set_nodes("default", 0..=2).unwrap_err(),
    ];
    assert!(refusals.iter().all(|it| it.to_string().contains("reset-fence")), "{refusals:?}");
    assert!(store.check().unwrap().iter().any(|it| it.message.contains("reset-fence")));

    store.reset_fence().unwrap();
    assert_quiet(&cluster.builder(1000));
    let found = store.namespace("default").unwrap().unwrap();
    assert_eq!(found.reach, Some(ms(85_001)));
    assert!(found.quiet_until_unix_ms.unwrap() <= now_ms() + 100_001);
    let error = store.set_nodes("default", 0..=1).unwrap_err().to_string();
    assert!(error.contains("is in a quiet period"), "{error}");
}

fn a_skew_that_is_too_great_for_the_fence_is_refused(cluster: &mut Cluster) {
    let builder = cluster.builder(1000).max_skew(ms(7_200_000));
    let error = builder.clone().build().unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidConfig && error.to_string().contains("--no-fence"));
    let unfenced = rimeid::store::StoreOptions::new().fence(false).open(&cluster.url).unwrap();
    builder.store(unfenced).build().unwrap();
}

fn a_first_use_and_a_clean_restart_cause_no_wait(cluster: &mut Cluster) {
    let _first = cluster.builder(60_000).node(0).claim_timeout(ms(0)).build().unwrap();
    cluster.primary.shut_down();
    // With a time-out of its own, `build` waits for a store that is still starting.
    let events = Events::default();
    let builder = cluster.builder(60_000).claim_timeout(ms(50_000));
    let builder = builder.on_event(events.handler());
    let second = std::thread::spawn(|| builder.build().unwrap());
    assert!(eventually("an event", || events.texts().pop()).starts_with("waiting for up to 4"));
    cluster.primary.start(&[]);
    assert_ne!(second.join().unwrap().status().node, 0);
    let found = Store::open(&cluster.url).unwrap().namespace("default").unwrap().unwrap();
    assert_eq!((found.quiet_until_unix_ms, found.reach.is_some()), (None, true));
}
