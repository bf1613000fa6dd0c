//! What every store must do, for records, leases and segments.

mod support;

use std::time::SystemTime;

use rimeid::{
    Builder, ErrorKind, Generator, Layout, ManualClock, Segment,
    store::{Backend, Counter, Record, Reservation},
};
use support::{
    stores::{Site, overwrite},
    *,
};

on_every_store! {
    a_write_needs_the_current_version,
    racing_writers_get_one_win_for_each_version,
    names_are_only_ever_text,
    names_and_values_beyond_the_limits_are_refused,
    its_clock_if_any_is_near_ours,
    released_nodes_never_run_out_and_a_ninth_is_an_error,
    a_crowd_gets_a_node_each,
    a_pinned_node_waits_for_its_holder,
    a_lease_is_renewed_in_the_background,
    a_namespace_refuses_other_terms,
    a_damaged_or_newer_record_is_never_a_fresh_start,
    a_missing_key_is_created_only_on_request,
    racing_reservations_never_overlap,
    a_counter_stops_short_of_overflow,
    segments_are_unique_across_handles_and_restarts,
    an_operator_can_list_check_and_repair,
}

const EIGHT_NODES: Layout = rimeid::layout!("time:41,node:3,seq:12,epoch=1577836800000");

fn leased(site: &Site, layout: Layout) -> Builder {
    Generator::builder(layout).store(site.open()).namespace(&site.name)
}

fn a_write_needs_the_current_version(site: &Site) {
    let (store, name) = (site.open(), &site.name);
    assert_eq!((store.get(name, "k"), store.list(name)), (Ok(None), Ok(vec![])));
    assert_eq!(store.compare_and_set(name, "k", Some(0), "no record yet"), Ok(None));

    let first = store.compare_and_set(name, "k", None, "same").unwrap().unwrap();
    assert_eq!(store.compare_and_set(name, "k", None, "not new"), Ok(None));
    let second = store.compare_and_set(name, "k", Some(first), "same").unwrap().unwrap();
    for stale in [first, second + 1, second + (1 << 32), u64::MAX] {
        assert_eq!(store.compare_and_set(name, "k", Some(stale), "stale"), Ok(None));
    }
    // To ZooKeeper this version means "any".
    assert!(!matches!(
        store.compare_and_set(name, "k", Some(u32::MAX.into()), "stale"),
        Ok(Some(_))
    ));

    let record = Record { version: second, value: "same".to_owned() };
    assert_eq!(site.open().get(name, "k"), Ok(Some(record.clone())));
    assert_eq!(store.list(name), Ok(vec![("k".to_owned(), record)]));
}

fn racing_writers_get_one_win_for_each_version(site: &Site) {
    let increment = |_| {
        let store = site.open();
        let attempt = || {
            let record = store.get(&site.name, "k").unwrap();
            let next = record.as_ref().map_or(0, |record| record.value.parse::<u32>().unwrap()) + 1;
            let version = record.map(|record| record.version);
            store
                .compare_and_set(&site.name, "k", version, &next.to_string())
                .unwrap()
                .map(|_| next)
        };
        std::iter::repeat_with(attempt).take(100_000).flatten().take(20).collect::<Vec<_>>()
    };
    let mut wins = on_threads(8, increment).concat();
    wins.sort_unstable();
    assert_eq!(wins, Vec::from_iter(1..=160));
}

fn names_are_only_ever_text(site: &Site) {
    let store = site.open();
    let mut names = [
        "a",
        "A",
        "%41",
        "..",
        "../a",
        "a/b",
        "a\\b",
        "'; DROP TABLE x; --",
        "订单😀",
        "con",
        "a b",
    ];
    names.sort_unstable();
    let create = Reservation::new(1..=1, Some(Counter { next: 7, step: 1 }));
    for name in names {
        let (own, value) = (format!("{}{name}", site.name), format!("{name}\n sum=\"'"));
        assert!(store.compare_and_set(&site.name, name, None, &value).unwrap().is_some(), "{name}");
        assert!(store.compare_and_set(&own, "k", None, "").unwrap().is_some(), "{name}");
        assert_eq!(store.get(&site.name, name).unwrap().unwrap().value, value);
        assert_eq!(store.reserve(&own, &create), Ok(7..8), "{name}");
    }
    let mut keys: Vec<_> =
        store.list(&site.name).unwrap().into_iter().map(|(key, _)| key).collect();
    keys.sort_unstable();
    assert_eq!(keys, names);
}

fn names_and_values_beyond_the_limits_are_refused(site: &Site) {
    let store = site.open();
    for key in ["", "a ", "a\0", &"k".repeat(129)] {
        assert_eq!(
            store.get(&site.name, key).unwrap_err().kind(),
            ErrorKind::InvalidConfig,
            "{key:?}"
        );
    }
    let (key, value) = ("k".repeat(128), "v".repeat(1025));
    assert_eq!(
        store.compare_and_set(&site.name, &key, None, &value).unwrap_err().kind(),
        ErrorKind::InvalidConfig
    );
    store.compare_and_set(&site.name, &key, None, &value[1..]).unwrap().unwrap();
    assert_eq!(store.get(&site.name, &key).unwrap().unwrap().value, value[1..]);
}

fn its_clock_if_any_is_near_ours(site: &Site) {
    let before = SystemTime::now() - ms(5000);
    match site.open().now().unwrap() {
        Some(now) => assert!((before..SystemTime::now() + ms(5000)).contains(&now)),
        None => return assert_eq!(site.kind, "file"),
    }
    let year_ahead = leased(site, EIGHT_NODES).clock(ManualClock::new(now_ms() + 365 * 86_400_000));
    assert_eq!(year_ahead.build().unwrap_err().kind(), ErrorKind::ClockSkew);
    assert_eq!(site.open().leases(&site.name), Ok(vec![]));
}

fn released_nodes_never_run_out_and_a_ninth_is_an_error(site: &Site) {
    let builder = leased(site, EIGHT_NODES).horizon(ms(600_000));
    assert_distinct(
        (0..1000).map(|_| builder.clone().build().unwrap().try_next_id().unwrap()).collect(),
    );

    let held: Vec<_> = (0..8).map(|_| builder.clone().build().unwrap()).collect();
    assert_distinct(held.iter().map(|ids| ids.status().node).collect());
    let error = builder.claim_timeout(ms(50)).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoFreeNode);
    assert!(
        error.to_string().contains("0..=7 are held")
            && error.to_string().contains("may come free in 5"),
        "{error}"
    );
}

fn a_crowd_gets_a_node_each(site: &Site) {
    let crowd = on_threads(40, |_| leased(site, Layout::DEFAULT).nodes(100..=139).build().unwrap());
    let mut nodes: Vec<_> = crowd.iter().map(|ids| ids.status().node).collect();
    nodes.sort_unstable();
    assert_eq!(nodes, Vec::from_iter(100..=139));
    assert_distinct(crowd.iter().flat_map(|ids| batch(ids, 100)).collect());
}

fn a_pinned_node_waits_for_its_holder(site: &Site) {
    let builder = leased(site, EIGHT_NODES).node(5);
    let first = builder.clone().borrow(ms(40)).build().unwrap();
    let error = builder.clone().claim_timeout(ms(0)).build().unwrap_err();
    assert!(error.to_string().starts_with("node 5 is held"), "{error}");

    let second = std::thread::spawn(|| builder.build().unwrap());
    let last = batch(&first, 40 * 4096).pop().unwrap();
    first.close().unwrap();
    let second = second.join().unwrap();
    assert!(second.try_next_id().unwrap() > last);
    assert_eq!(second.status().node, 5);
}

fn a_lease_is_renewed_in_the_background(site: &Site) {
    let ids = leased(site, EIGHT_NODES).horizon(ms(300)).build().unwrap();
    let lease = || site.open().leases(&site.name).unwrap().remove(0);
    let first = lease();
    assert_eq!((first.node, first.pid, first.released), (0, std::process::id(), false));
    #[cfg(target_os = "linux")]
    assert_eq!(first.host, std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim());
    eventually("renewals", || (lease().until_unix_ms > first.until_unix_ms + 600).then_some(()));
    assert!(lease().until_unix_ms <= now_ms() + 300);

    let last = EIGHT_NODES.decode(eventually("an ID", || ids.next_id().ok())).unwrap();
    drop(ids);
    assert_eq!((lease().until_unix_ms, lease().released), (last.unix_ms(), true));
}

fn a_namespace_refuses_other_terms(site: &Site) {
    drop(leased(site, Layout::TWITTER).build().unwrap());
    leased(site, "time:41,n:10,seq:12,epoch=1288834974657".parse().unwrap()).build().unwrap();
    for builder in [leased(site, Layout::DEFAULT), leased(site, Layout::TWITTER).nodes(1..=1023)] {
        let error = builder.build().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NamespaceMismatch);
        assert!(error.to_string().contains("epoch=1288834974657 nodes=0-1023, but"), "{error}");
    }
}

fn a_damaged_or_newer_record_is_never_a_fresh_start(site: &Site) {
    let (store, builder) = (site.open(), leased(site, EIGHT_NODES));
    drop(builder.clone().build().unwrap());
    for key in ["0", "terms"] {
        let good = store.get(&site.name, key).unwrap().unwrap().value;
        for (bad, message) in [
            (String::new(), "is damaged"),
            (good[..good.len() - 1].to_owned(), "is damaged"),
            (good.replacen("=1", "=0", 1), "is damaged"),
            (good.replacen("/1", "/2", 1), "has format version 2"),
        ] {
            overwrite(&store, &site.name, key, &bad);
            for error in [builder.clone(), builder.clone().node(0)]
                .map(|builder| builder.build().unwrap_err())
            {
                assert!(
                    error.kind() == ErrorKind::BadRecord && error.to_string().contains(message),
                    "{error}"
                );
            }
            assert_eq!(store.get(&site.name, key).unwrap().unwrap().value, bad);
        }
        overwrite(&store, &site.name, key, &good);
    }
    // A record that is whole, but another node's.
    overwrite(&store, &site.name, "1", &store.get(&site.name, "0").unwrap().unwrap().value);
    assert_eq!(store.leases(&site.name).unwrap_err().kind(), ErrorKind::BadRecord);
}

fn a_missing_key_is_created_only_on_request(site: &Site) {
    let (store, key) = (site.open(), &site.name);
    assert_eq!(Segment::new(&store, key).unwrap_err().kind(), ErrorKind::UnknownKey);
    let reserve =
        |len, next| store.reserve(key, &Reservation::new(len, Some(Counter { next, step: 50 })));
    assert_eq!(reserve(1..=1000, 700), Ok(700..750));
    assert_eq!(reserve(200..=200, 1), Ok(750..950));
    assert_eq!(reserve(1..=10, 1), Ok(950..960));

    let segment = Segment::new(&store, key).unwrap();
    assert_eq!((segment.next_id(), segment.status().step), (Ok(960), 50));
    let error = Segment::builder(&store, key).create(5000).build().unwrap_err();
    assert!(
        error.to_string().contains("should start at 5000, but it exists and is at 1010"),
        "{error}"
    );
}

fn racing_reservations_never_overlap(site: &Site) {
    let reservation = Reservation::new(3..=3, Some(Counter { next: 0, step: 3 }));
    let reserve = |_| {
        let store = site.open();
        (0..40).flat_map(|_| store.reserve(&site.name, &reservation).unwrap()).collect::<Vec<_>>()
    };
    let mut values = on_threads(8, reserve).concat();
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(0..8 * 40 * 3));
}

fn a_counter_stops_short_of_overflow(site: &Site) {
    let (store, max) = (site.open(), i64::MAX.unsigned_abs());
    let segment =
        Segment::builder(&store, &site.name).create(max - 40).min_step(10).build().unwrap();
    let mut values = [0; 100];
    let error = segment.fill(&mut values).unwrap_err();
    assert_eq!((error.kind(), error.written(), values[34]), (ErrorKind::OutOfRange, 35, max - 6));

    let reserve = |len| {
        store.reserve(&site.name, &Reservation::new(len..=len, None)).map_err(|error| error.kind())
    };
    assert_eq!(
        [6, u64::MAX].map(reserve),
        [Err(ErrorKind::OutOfRange), Err(ErrorKind::OutOfRange)]
    );
    assert_eq!(reserve(5), Ok(max - 5..max));
}

fn segments_are_unique_across_handles_and_restarts(site: &Site) {
    let life = || {
        let segment =
            Segment::builder(&site.open(), &site.name).create(1).min_step(10).build().unwrap();
        let take = |_| {
            let mut values = vec![0; 2000];
            segment.fill(&mut values).unwrap();
            values.extend((0..2000).map(|_| segment.next_id().unwrap()));
            assert_increasing(&values);
            values
        };
        on_threads(3, take).concat()
    };
    assert_distinct(on_threads(3, |_| [life(), life()].concat()).concat());
}

fn an_operator_can_list_check_and_repair(site: &Site) {
    // The other tests leave damaged records on purpose, so this one has a layout of its own and
    // looks at its own namespaces only.
    let layout = EIGHT_NODES.with_epoch(fastrand::u64(..T0)).unwrap();
    let (store, events, twin) = (site.open(), Events::default(), format!("{}-twin", site.name));
    let _held = leased(site, layout).nodes(2..=5).build().unwrap();
    let found = store.namespace(&site.name).unwrap().unwrap();
    assert_eq!((found.layout, found.nodes, found.leases[0].node), (layout.canonical(), 2..=5, 2));
    assert_eq!(found.reach.is_some(), ["postgres", "mysql"].contains(&site.kind));

    let in_twin = leased(site, layout).namespace(&twin).on_event(events.handler());
    in_twin.clone().nodes(5..=7).build().unwrap();
    assert!(
        events.texts()[1].contains(&format!("{twin:?} and {:?} have the same layout", site.name))
    );
    eventually("its node to be free", || store.set_nodes(&twin, 6..=7).ok());
    assert_eq!(in_twin.nodes(6..=7).build().unwrap().status().node, 6);
    assert_eq!(events.texts()[2..], ["claimed node 6"]);

    Segment::builder(&store, &site.name).create(1).build().unwrap();
    assert_eq!(store.raise_counter(&site.name, 70_000), Ok(70_000));
    assert_eq!(Segment::new(&store, &site.name).unwrap().next_id(), Ok(70_000));
    assert!(store.check().unwrap().iter().any(|finding| finding.topic == "durability"));
}
