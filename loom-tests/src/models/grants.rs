//! A lease's thread against running callers. Ticks up to a floor belong to an earlier holder.

use std::cell::Cell;

use super::{
    assert_increasing, models,
    rig::{Options, Rig, SHAPE},
};
use crate::{
    generator::{engine::Block, state::Grant},
    value::{error::ErrorKind, rollback::Rollback},
};

models! {
    a_first_claim, 3;
    claiming_the_same_node_again, 4, SplitCas => "another holder";
    changing_node, 4, SplitCas => "another holder";
    an_old_grant_does_not_cover_the_new_node, 4;
    a_renewal_extends_the_grant, 4;
    shortening_the_grant, 3;
    revoking_the_grant, 3;
    closing, 4, SplitCas => "released";
}

fn place(id: u64) -> (u64, u64) {
    (SHAPE.node(id), SHAPE.tick(id))
}

fn a_first_claim() {
    let rig = Rig::new(Rollback::default(), 0);
    rig.claim(0, 0, 0);
    rig.set_time(12);
    let caller = rig.spawn(|rig| rig.calls(2));
    rig.claim(1, 12, 20);
    rig.set_time(13);
    let ids = [caller.join().unwrap(), vec![rig.next().unwrap()]].concat();
    for &id in &ids {
        assert_eq!(place(id), (1, 13), "in the span of another holder");
    }
    assert_increasing(&ids);
}

fn claiming_the_same_node_again() {
    move_on_from_a_live_grant(0);
}

fn changing_node() {
    move_on_from_a_live_grant(1);
}

/// The old grant, on node 0, reaches to tick 11. The new one is on `node`, above tick 12.
fn move_on_from_a_live_grant(node: u64) {
    let rig = Rig::new(Rollback::default(), 1);
    rig.grant(0, 11);
    rig.set_time(11);
    let caller = rig.spawn(|rig| rig.calls(2));
    rig.set_time(12);
    rig.claim(node, 12, 20);
    let mut ids = caller.join().unwrap();
    ids.extend(rig.calls(1));
    rig.set_time(13);
    ids.extend(rig.calls(1));
    for &id in &ids {
        assert!(
            [(0, 11), (node, 13)].contains(&place(id)),
            "{:?} is in the span of another holder",
            place(id)
        );
    }
    assert_eq!(
        ids.last().copied().map(place),
        Some((node, 13)),
        "stuck in the span of another holder"
    );
    assert_increasing(&ids);
}

/// The clock has been set back, so the old grant reaches further than the new one.
fn an_old_grant_does_not_cover_the_new_node() {
    let rig = Rig::new(Rollback::default(), 1);
    rig.grant(0, 30);
    rig.set_time(12);
    let caller = rig.spawn(|rig| rig.calls(1));
    rig.claim(1, 10, 11);
    for id in caller.join().unwrap() {
        assert_eq!(place(id), (0, 12), "in the span of another holder");
    }
}

fn a_renewal_extends_the_grant() {
    let rig = Rig::new(Rollback::default(), 1);
    rig.grant(0, 10);
    rig.set_time(12);
    let caller = rig.spawn(Rig::next);
    rig.grant(0, 12);
    let raced = caller.join().unwrap().map(place).map_err(|error| error.kind());
    assert!([Ok((0, 12)), Err(ErrorKind::LeaseExpired)].contains(&raced), "{raced:?}");
    assert_eq!(rig.next().map(place), Ok((0, 12)));
    rig.set_time(13);
    assert_eq!(rig.next().unwrap_err().kind(), ErrorKind::LeaseExpired);
}

/// The tick is full and the clock is far ahead, so the caller is about to step under the old grant.
fn shortening_the_grant() {
    let rig = Rig::new(Rollback::default(), 4);
    rig.grant(0, 100);
    rig.set_time(50);
    let caller = rig.spawn(|rig| rig.calls(1));
    let used = rig.engine.state().shorten(&SHAPE, Grant::new(&SHAPE, 0, 20));
    for id in caller.join().unwrap() {
        assert!(SHAPE.tick(id) <= used, "tick {} was given back", SHAPE.tick(id));
    }
}

/// However the revocation races with a caller, nothing is given out once both are over.
fn revoking_the_grant() {
    let rig = Rig::with(Options { counter: false, ..Options::default() });
    rig.grant(0, 20);
    let caller = rig.spawn(|rig| rig.calls(2));
    rig.engine.state().revoke(&SHAPE);
    caller.join().unwrap();
    assert_eq!(rig.next().unwrap_err().kind(), ErrorKind::LeaseExpired);
}

fn closing() {
    let rig = Rig::new(Rollback::Reject, 1);
    rig.set_time(11);
    let caller = rig.spawn(|rig| {
        let block = Cell::new(Block::EMPTY);
        [rig.next(), rig.next_local(&block)]
    });
    rig.engine.close();
    let last_tick = rig.engine.state().close(&SHAPE).tick(&SHAPE);
    // A claim that was under way when the word was closed does not reopen it.
    rig.claim(1, 11, 20);
    for result in caller.join().unwrap() {
        match result {
            Ok(id) => assert!(SHAPE.tick(id) <= last_tick, "tick {} was released", SHAPE.tick(id)),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Closed),
        }
    }
    assert_eq!(
        rig.next().map_err(|error| error.kind()),
        Err(ErrorKind::Closed),
        "after it was released"
    );
}
