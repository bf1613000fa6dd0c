//! Callers racing for one word.

use std::cell::Cell;

use super::{
    assert_distinct, assert_increasing, models,
    rig::{Options, Rig, SHAPE},
};
use crate::{
    generator::engine::Block,
    value::{error::ErrorKind, id::Id, rollback::Rollback},
};

models! {
    within_a_tick, 4, SplitCas => "repeated";
    across_a_tick, 3, SplitCas => "repeated";
    at_a_full_tick, 4, SplitCas => "repeated";
    with_the_clock_going_back, 3, SplitCas => "repeated";
    batch_against_single, 4, SplitCas => "repeated";
    local_against_shared, 3, SplitCas => "repeated";
    borrowing_stops_at_its_bound, 3, SplitCas => "repeated";
    borrowing_stops_at_the_grant, 3;
    two_generators_on_one_word, 3, SplitCas => "repeated";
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
    let block = Cell::new(Block::EMPTY);
    let mine: Vec<_> = (0..3).filter_map(|_| rig.next_local(&block).ok()).collect();
    assert_increasing(&mine);
    let ids = [mine, other.join().unwrap()].concat();
    assert_distinct(ids.clone());
    assert_eq!(ids.len(), 4);
}

/// Two threads ask for all that they can get, from a word with one ID left in tick 10.
fn borrow_in_a_race(borrow_ticks: u64, last_granted: u64, refusal: ErrorKind) {
    let rig = Rig::with(Options { borrow_ticks, ..Options::default() });
    rig.grant(0, last_granted);
    rig.calls(3);
    let drain = |rig: &Rig| {
        let mut batch = [Id::default(); 8];
        let len = crate::value::batch::try_fill(&mut batch, |rest| rig.engine.take_into(rest));
        batch.map(Id::get)[..len.unwrap_or(0)].to_vec()
    };
    let other = rig.spawn(drain);
    let ids = [drain(&rig), other.join().unwrap()].concat();
    assert_distinct(ids.clone());
    assert_eq!((ids.len(), SHAPE.tick(*ids.iter().max().unwrap())), (1 + 4, 11));
    assert_eq!(rig.next().unwrap_err().kind(), refusal);
}

fn borrowing_stops_at_its_bound() {
    borrow_in_a_race(1, 20, ErrorKind::TickFull);
}

fn borrowing_stops_at_the_grant() {
    borrow_in_a_race(5, 11, ErrorKind::LeaseExpired);
}

/// Each has its own window and policy. One borrows, which the other must not take for a rollback.
fn two_generators_on_one_word() {
    let borrowing = Options { borrow_ticks: 1, ..Options::default() };
    let [strict, borrower] = Rig::on_one_word([Options::default(), borrowing]);
    let first = strict.calls(3);
    let other = borrower.spawn(|rig| rig.calls(2));
    let mine = strict.next();
    let theirs = other.join().unwrap();
    assert_distinct([first, theirs.clone(), Vec::from_iter(mine)].concat());
    assert_eq!(theirs.len(), 2);
    assert!(mine.err().is_none_or(|error| error.kind() == ErrorKind::TickFull), "{mine:?}");
}
