//! Callers racing for one word.

use super::{
    assert_distinct, assert_increasing, models,
    rig::{Rig, SHAPE},
};
use crate::{
    engine::{block::Block, rollback::Rollback},
    error::ErrorKind,
    id::Id,
};

models! {
    within_a_tick, 4, SplitCas => "repeated";
    across_a_tick, 3, SplitCas => "repeated";
    at_a_full_tick, 4, SplitCas => "repeated";
    with_the_clock_going_back, 3, SplitCas => "repeated";
    batch_against_single, 4, SplitCas => "repeated";
    local_against_shared, 4, SplitCas => "repeated";
}

fn within_a_tick() {
    let rig = Rig::new(Rollback::Reject, 1);
    let others = [rig.spawn(|rig| rig.calls(1)), rig.spawn(|rig| rig.calls(1))];
    let mut ids = rig.calls(1);
    ids.extend(others.into_iter().flat_map(|other| other.join().unwrap()));
    assert_eq!(ids.len(), 3);
    assert_distinct(ids);
}

fn across_a_tick() {
    let rig = Rig::new(Rollback::Reject, 1);
    let other = rig.spawn(|rig| rig.calls(2));
    rig.set_time(11);
    let mut ids = [rig.calls(1), other.join().unwrap()].concat();
    assert_eq!(ids.len(), 3);
    ids.sort_unstable();
    assert_increasing(&[ids, rig.calls(1)].concat());
}

fn at_a_full_tick() {
    let rig = Rig::new(Rollback::Reject, 3);
    let other = rig.spawn(Rig::next);
    let results = [rig.next(), other.join().unwrap()];
    assert_distinct(results.iter().flatten().copied().collect());
    let mut results =
        results.map(|result| result.map(|id| SHAPE.seq(id)).map_err(|error| error.kind()));
    results.sort_by_key(Result::is_err);
    assert_eq!(results, [Ok(3), Err(ErrorKind::TickFull)]);
}

fn with_the_clock_going_back() {
    let rig = Rig::new(Rollback::default(), 1);
    rig.set_time(11);
    let other = rig.spawn(|rig| rig.calls(2));
    rig.set_time(8);
    let ids = [rig.calls(1), other.join().unwrap()].concat();
    assert_eq!(ids.len(), 3);
    assert_distinct([ids, vec![SHAPE.time_bits(10)]].concat());
}

fn batch_against_single() {
    let rig = Rig::new(Rollback::Reject, 0);
    let other = rig.spawn(|rig| rig.calls(2));
    let mut batch = [Id::default(); 3];
    let len = rig.engine.take_into(&mut batch).unwrap();
    let ids = [&batch.map(Id::get)[..len], &other.join().unwrap()].concat();
    assert_distinct(ids.clone());
    assert_eq!(ids.len(), 4);
}

fn local_against_shared() {
    let rig = Rig::new(Rollback::Reject, 0);
    let other = rig.spawn(|rig| rig.calls(2));
    let mut block = Block::EMPTY;
    let mine: Vec<_> = (0..3).filter_map(|_| rig.next_local(&mut block).ok()).collect();
    assert_increasing(&mine);
    let ids = [mine, other.join().unwrap()].concat();
    assert_distinct(ids.clone());
    assert_eq!(ids.len(), 4);
}
