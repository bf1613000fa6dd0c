//! The ledger's rules, on records that are written out here. No store is called.

use std::time::Duration;

use crate::{
    Layout,
    node::ledger::{Ledger, Now, Present, Quiet, Standing},
    store::{
        Incarnation, Record,
        codec::Codec,
        records::{
            Address, Era, FenceRecord, Kind, Lease, Losses, OwnerRecord, QuietRecord, TermsRecord,
        },
        snapshot::Snapshot,
    },
    value::error::ErrorKind,
};

const LAYOUT: Layout = crate::layout!("time:30,node:3,seq:4,epoch=0,tick=10ms");
const NOW_MS: u64 = 1_000_005;
const NOW: Now = Now { host_ms: NOW_MS, store_ms: None };

#[derive(Default)]
struct Records(Snapshot);

impl Records {
    fn text<T: Kind>(mut self, at: &Address<T>, value: String) -> Self {
        self.0.add((at.namespace.clone(), at.key.clone(), Ok(Record { version: 0, value })));
        self
    }

    fn damaged<T: Kind>(self, at: &Address<T>) -> Self {
        self.text(at, "damaged".to_owned())
    }

    fn terms(self, namespace: &str, layout: Layout, last_node: u64) -> Self {
        self.text(
            &TermsRecord::at(namespace),
            TermsRecord { layout, nodes: 0..=last_node }.encode(),
        )
    }

    /// `how` is `held`, `released` or `isolated`.
    fn lease(self, namespace: &str, node: u64, until_unix_ms: u64, how: &str) -> Self {
        let lease = Lease {
            node,
            until_unix_ms,
            released: how != "held",
            host: "host".to_owned(),
            pid: 1,
            token: 1,
            is_isolated: how == "isolated",
        };
        self.text(&Lease::at(namespace, node), lease.encode())
    }

    fn owner(self, namespace: &str, node: u64) -> Self {
        let owner = OwnerRecord { layout: LAYOUT, node, namespace: namespace.to_owned() };
        self.text(&OwnerRecord::at(&LAYOUT.shape, node), owner.encode())
    }

    fn fence(self, namespace: &str, floor_ms: u64, reach_ms: u64, name: &str) -> Self {
        let fence =
            FenceRecord { floor_ms, reach_ms, allowed_ms: reach_ms, incarnation: name.to_owned() };
        self.text(&FenceRecord::at(namespace), fence.encode())
    }

    fn seen_by_us(self) -> Ledger {
        Ledger::new(self.0, "ours", LAYOUT.shape, false).unwrap()
    }
}

/// The store is on the server `new`. If it has lost writes, that was first noticed at 900 s.
fn present(follows_loss: bool) -> Present {
    let incarnation = Incarnation::new("new");
    Present {
        era: Era::new(incarnation.clone(), 900_000, follows_loss),
        incarnation,
        store_ms: NOW_MS,
        reach_ms: 100,
        is_holder: true,
        max_skew: Duration::from_millis(7),
        left_era_ms: None,
    }
}

#[test]
fn each_kind_of_node_has_its_standing() {
    let reserved = Lease::reserved("billing", 4, LAYOUT.end_unix_ms(), 1, false);
    let mut ledger = Records::default()
        .lease("ours", 0, NOW_MS, "released")
        .lease("ours", 1, NOW_MS - 10, "held")
        .lease("ours", 2, NOW_MS + 30, "released")
        .damaged(&Lease::at("ours", 3))
        .text(&Lease::at("ours", 4), reserved.encode())
        .owner("theirs", 5)
        .seen_by_us();
    ledger.add_functions(&[(LAYOUT, 6)]);
    let expected = [
        Standing::Released,
        Standing::Lapsed,
        Standing::InUse { left_ms: 30 },
        Standing::Damaged,
        Standing::Reserved("billing"),
        Standing::Owned("theirs"),
        Standing::Function,
        Standing::Unused,
    ];
    assert_eq!(Vec::from_iter((0..8).map(|node| ledger.standing(node, NOW))), expected);
}

#[test]
fn a_holder_keeps_its_last_tick_and_under_the_fence_waits_for_the_store_s_clock() {
    let ledger = Records::default().lease("ours", 0, NOW_MS - 4, "held").seen_by_us();
    assert_eq!(ledger.standing(0, NOW), Standing::InUse { left_ms: 5 });
    let later = |store_ms| Now { host_ms: NOW_MS + 5, store_ms };
    assert_eq!(ledger.standing(0, later(None)), Standing::Lapsed);
    assert_eq!(ledger.standing(0, later(Some(NOW_MS - 24))), Standing::InUse { left_ms: 21 });
}

#[test]
fn a_node_that_was_given_up_keeps_its_past_even_after_an_isolated_run() {
    for how in ["released", "isolated"] {
        let records = Records::default().terms("theirs", LAYOUT, 3).owner("theirs", 5);
        let ledger = records.lease("theirs", 5, 700, how).seen_by_us();
        assert_eq!(ledger.standing(5, NOW), Standing::Unused);
        assert_eq!([5, 6].map(|node| ledger.used_until_ms(node)), [700, 0], "{how}");
    }
}

#[test]
fn only_a_layout_that_can_make_the_same_ids_is_a_rival() {
    let wider = crate::layout!("time:30,node:2,seq:5,epoch=0,tick=10ms");
    for (layout, rivals) in [(wider, vec![2, 3]), (Layout::DEFAULT, vec![])] {
        let ledger = Records::default()
            .terms("theirs", layout, 3)
            .lease("theirs", 1, 0, "held")
            .seen_by_us();
        assert_eq!(Vec::from_iter((0..8).filter(|&node| ledger.rival(node).is_some())), rivals);
    }
}

#[test]
fn the_quiet_period_covers_every_lease_that_may_be_lost() {
    let rival = |records: Records| records.terms("theirs", LAYOUT, 7);
    let stranger = |records: Records| records.terms("theirs", Layout::DEFAULT, 7);
    let stale = || Records::default().fence("ours", 5, 200, "old");
    for (case, records, follows_loss, fence_ms) in [
        ("a first use", Records::default(), false, 0),
        ("a first use after a loss", Records::default(), true, 900_107),
        ("a period that is on record", Records::default().fence("ours", 5, 200, "new"), true, 5),
        ("one that is not", stale(), true, NOW_MS + 207),
        (
            "a rival's longer reach",
            rival(stale()).fence("theirs", 0, 900, "new"),
            true,
            NOW_MS + 907,
        ),
        ("a stranger's", stranger(stale()).fence("theirs", 0, 900, "new"), true, NOW_MS + 207),
        ("one whose terms are lost", stale().fence("theirs", 0, 900, "new"), true, NOW_MS + 907),
    ] {
        let quiet = records.seen_by_us().quiet(Some(&present(follows_loss)));
        assert_eq!(quiet, Ok(Quiet { fence_ms, reported_ms: 0 }), "{case}");
    }
}

#[test]
fn one_who_has_seen_another_era_needs_a_quiet_period_that_ends_after_that() {
    let ledger = Records::default().fence("ours", 5, 200, "new").seen_by_us();
    for (left_era_ms, fence_ms) in [(5, 5), (6, NOW_MS + 207)] {
        let present = Present { left_era_ms: Some(left_era_ms), ..present(true) };
        assert_eq!(ledger.quiet(Some(&present)), Ok(Quiet { fence_ms, reported_ms: 0 }));
    }
}

#[test]
fn a_damaged_record_is_no_proof_that_it_is_not_quiet() {
    let stale = || Records::default().fence("ours", 5, 200, "old");
    for records in [
        Records::default().damaged(&FenceRecord::at("ours")),
        Records::default().damaged(&QuietRecord::at()),
        stale().damaged(&FenceRecord::at("theirs")),
    ] {
        let error = records.seen_by_us().quiet(Some(&present(true))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadRecord);
    }
}

#[test]
fn only_the_times_round_a_loss_are_in_doubt() {
    let in_doubt = |floor_ms, spans: &[_], follows_loss| {
        let mut losses = Losses::default();
        spans.iter().cloned().for_each(|span| losses.add(span));
        let ledger = Records::default().fence("ours", floor_ms, 200, "new").seen_by_us();
        ledger.times_in_doubt(losses, Some(&present(follows_loss))).unwrap()
    };
    assert_eq!(in_doubt(0, &[], false), []);
    let both = [10..=20, 800_000..=2_000_000];
    assert_eq!(in_doubt(900_207, &both, true), [10..=20, 800_000..=900_207]);
    // An earlier release has noticed the last loss, or the only one.
    assert_eq!(in_doubt(900_207, &both[..1], true), [10..=900_207]);
    assert_eq!(in_doubt(900_207, &[], true), [0..=900_207]);
    assert_eq!(in_doubt(300, &[], false), [0..=300]);
}

#[test]
fn many_losses_fit_one_record_and_none_is_forgotten() {
    let mut losses = Losses::default();
    let times = (0..100).map(|number| 1_800_000_000_000 + number * 1000);
    times.clone().for_each(|ms| losses.add(ms..=ms + 10));
    assert!(times.clone().all(|ms| losses.spans().iter().any(|span| span.contains(&ms))));
    assert!(losses.spans().len() > 20 && losses.encode().len() <= 1024);
    assert_eq!(Losses::decode(&losses.encode(), "the record"), Ok(losses));
}
