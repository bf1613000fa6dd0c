//! Blocks, in a `Local` and behind the shared handle, against other callers and the clock.

use std::cell::Cell;

use super::{
    assert_distinct, assert_increasing, models,
    rig::{Options, Rig},
};
use crate::{
    generator::engine::Block,
    value::{error::ErrorKind, id::Id},
};

models! {
    each_thread_stays_in_order, 3, SplitCas => "repeated";
    a_block_is_confirmed_only_in_its_own_tick, 3;
    a_block_is_not_confirmed_after_close, 3;
}

/// With 128 IDs a tick, a block has up to two.
fn options() -> Options {
    Options { layout: crate::layout!("time:8,node:1,seq:7,epoch=0"), ..Options::default() }
}

fn each_thread_stays_in_order() {
    let rig = Rig::with(Options { per_thread: true, ..options() });
    let mut mine = rig.calls(1);
    let other = rig.spawn(|rig| rig.calls(3));
    mine.extend(rig.calls(1));
    let mut batch = [Id::default(); 1];
    rig.engine.take_into(&mut batch).unwrap();
    mine.extend([batch[0].get(), rig.next().unwrap()]);
    assert_increasing(&mine);
    let ids = [mine, other.join().unwrap()].concat();
    assert_eq!(ids.len(), 7);
    assert_distinct(ids);
}

/// A block in tick 10 with one ID left. Its window is never open, so each call has to confirm it.
fn half_used_block() -> (Rig, Cell<Block>) {
    let rig = Rig::with(Options { counter: false, ..options() });
    let block = Cell::new(Block::EMPTY);
    let first = rig.next_local(&block).unwrap();
    assert_eq!(rig.next_local(&block), Ok(first + 1));
    (rig, block)
}

fn a_block_is_confirmed_only_in_its_own_tick() {
    let (rig, block) = half_used_block();
    let other = rig.spawn(|rig| {
        rig.set_time(11);
        rig.next().unwrap()
    });
    let before = rig.now();
    let id = rig.next_local(&block).unwrap();
    let place = (rig.engine.shape().tick(id), rig.engine.shape().seq(id));
    assert!(place == (10, 2) && before == 10 || place.0 == 11, "{place:?} at {before}");
    assert_distinct(vec![id, other.join().unwrap()]);
}

fn a_block_is_not_confirmed_after_close() {
    let (rig, block) = half_used_block();
    let closer = rig.spawn(|rig| {
        rig.engine.close();
        rig.engine.state().close(rig.engine.shape()).tick(rig.engine.shape())
    });
    let raced = rig.next_local(&block).map(|id| rig.engine.shape().tick(id));
    let last_tick = closer.join().unwrap();
    assert!([Ok(last_tick), Err(ErrorKind::Closed)].contains(&raced.map_err(|error| error.kind())));
    assert_eq!(rig.next_local(&block).unwrap_err().kind(), ErrorKind::Closed);
}
