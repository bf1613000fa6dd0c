//! Repairs and damaged records, each in a database of its own. `tests/it/repairs.rs` has the cases that
//! need a wrong clock in the store, or an exact schedule.

use rimeid::{
    Builder, ErrorKind, Generator, Layout, ManualClock, Segment, Store,
    store::{Backend, Severity},
};

use crate::{
    sql_stores::Database,
    support::{
        stores::{Site, change_field, overwrite, prefer},
        *,
    },
};

crate::on_servers!([postgres mysql]
    a_paused_holder_leaves_a_node_that_was_given_up,
    a_range_is_not_widened_onto_another_namespace_s_node,
    a_node_is_freed_only_if_no_borrowing_explains_its_lease,
    a_damaged_record_blocks_only_itself,
    a_host_that_is_ahead_of_the_reach_is_told_so_and_does_not_spin,
    a_holder_whose_copy_has_renewed_first_stops,
);

fn own_store(site: &Site) -> (Store, Builder, ManualClock) {
    let store = Store::open(&Database::new(site).url).unwrap();
    let clock = ManualClock::new(now_ms());
    let builder = Generator::builder(Layout::JS).store(&store).nodes(0..=1).clock(clock.clone());
    (store, builder, clock)
}

fn a_paused_holder_leaves_a_node_that_was_given_up(site: &Site) {
    let (store, builder, clock) = own_store(site);
    let builder = builder.horizon(ms(1000));
    prefer(&builder, [1]);
    let [free, pinned] = [builder.clone(), builder.node(0)].map(|it| it.build().unwrap());
    // Their clock stands still, so they are as good as paused.
    eventually("the leases to end", || store.set_nodes("default", 0..=0).ok());
    drop(pinned);
    clock.set(now_ms());
    let id = eventually("an ID", || {
        clock.set(now_ms());
        free.try_next_id().ok()
    });
    assert_eq!(Layout::JS.decode(id).unwrap().node(), 0);
    assert_eq!(store.namespace("default").unwrap().unwrap().nodes, 0..=0);
}

fn a_range_is_not_widened_onto_another_namespace_s_node(site: &Site) {
    let (store, builder, _) = own_store(site);
    drop(builder.clone().nodes(0..=0).build().unwrap());
    drop(builder.nodes(1..=1).namespace("other").build().unwrap());
    let error = store.set_nodes("default", 0..=1).unwrap_err().to_string();
    assert!(error.contains("node 1 belongs to the namespace \"other\""), "{error}");
}

fn a_node_is_freed_only_if_no_borrowing_explains_its_lease(site: &Site) {
    const HOUR_MS: u128 = 3_600_000;
    let (store, builder, _) = own_store(site);
    prefer(&builder, [0]);
    let lease = |name| ["default", "0", name];
    change_field(&store, lease("until"), |_| u128::from(now_ms()) + 11 * HOUR_MS);
    let error = store.free_node("default", 0).unwrap_err().to_string();
    assert!(error.contains("borrowing can explain"), "{error}");
    change_field(&store, lease("until"), |until| until + 1000 * HOUR_MS);
    store.free_node("default", 0).unwrap();
    builder.node(0).build().unwrap();
}

fn a_damaged_record_blocks_only_itself(site: &Site) {
    let (store, builder, _) = own_store(site);
    prefer(&builder, [0]);
    overwrite(&store, "default", "0", "damaged");
    assert_eq!(builder.clone().build().unwrap().status().node, 1);
    let error = builder.clone().node(0).build().unwrap_err();
    assert!(error.kind() == ErrorKind::BadRecord && error.to_string().contains("A damaged record"));
    assert_eq!(store.namespaces().unwrap()[0].leases.len(), 1);
    store.set_nodes("default", 0..=2).unwrap();

    Segment::builder(&store, "good").create(1).build().unwrap();
    let url = format!("{}/{}", site.url.rsplit_once('/').unwrap().0, site.name);
    Database::connect(&url)
        .run("INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES ('bad', -5, 10)");
    assert_eq!((store.raise_counter("good", 9000), store.counters().unwrap().len()), (Ok(9000), 1));
    assert_eq!(store.raise_counter("bad", 9000).unwrap_err().kind(), ErrorKind::BadRecord);
    overwrite(&store, "_ceilings", "good", "damaged");
    let findings = store.check().unwrap().into_iter();
    let dangers =
        findings.filter(|it| it.severity == Severity::Danger && it.message.contains("damaged"));
    assert_eq!(dangers.count(), 3);
}

fn a_host_that_is_ahead_of_the_reach_is_told_so_and_does_not_spin(site: &Site) {
    let (store, builder, _) = own_store(site);
    prefer(&builder, [0]);
    let before = store.get("default", "0").unwrap();
    let ahead = builder.clock(ManualClock::new(now_ms() + 120_000)).max_skew(ms(300_000));
    let error = ahead.claim_timeout(ms(2000)).build().unwrap_err().to_string();
    assert!(error.contains("this host's clock is further ahead"), "{error}");
    assert_eq!(store.get("default", "0").unwrap(), before);
}

fn a_holder_whose_copy_has_renewed_first_stops(site: &Site) {
    let (store, builder, clock) = own_store(site);
    let events = Events::default();
    let ids = builder.node(0).max_skew(ms(60_000)).on_event(events.handler()).build().unwrap();
    // A copy of the process has the same claim, and draws another nonce for its renewal.
    change_field(&store, ["default", "0", "token"], |token| token ^ 1);
    clock.advance(ms(21_000));
    eventually("the alarm", || events.texts().concat().contains("may have repeated").then_some(()));
    assert_eq!(ids.next_id().unwrap_err().kind(), ErrorKind::LeaseExpired);
}
