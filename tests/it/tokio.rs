//! The async forms, on a runtime with one thread.
#![cfg(feature = "tokio")]

use std::sync::atomic::Ordering::SeqCst;

use crate::support::{
    stores::{Site, switched},
    *,
};
use rimeid::{ErrorKind, Generator, Id, Layout, Segment};
use tokio::time::timeout;

#[tokio::test]
async fn a_full_tick_lets_other_tasks_run_and_cancelling_is_harmless() {
    let layout = OwnEpoch::at("time:20,seq:3,tick=600s", now_ms());
    let ids = Generator::builder(*layout).node(0).borrow(ms(600_000)).build_async().await.unwrap();
    let mut local = ids.local();
    let mut batch = [Id::default(); 9];
    // Each time-out is itself another task, which could not fire if the call blocked the thread.
    assert!(timeout(ms(20), ids.fill_async(&mut batch)).await.is_err());
    assert!(timeout(ms(20), ids.next_id_async()).await.is_err());
    assert!(timeout(ms(20), local.next_id_async()).await.is_err());
    assert_eq!(batch.map(Id::get), [8, 9, 10, 11, 12, 13, 14, 15, 0]);

    let bolder = Generator::builder(*layout).node(0).borrow(ms(1_200_000)).build().unwrap();
    assert_eq!(bolder.next_id_async().await, Ok(Id::new(16)));
}

#[tokio::test]
async fn tasks_share_a_generator_across_ticks() {
    let layout = OwnEpoch::like(Layout::JS);
    let ids = Generator::new(*layout, 2).unwrap();
    let task = |ids: Generator| async move {
        let mut mine = vec![Id::default(); 1000];
        let mut local = ids.local();
        ids.fill_async(&mut mine).await.unwrap();
        for _ in 0..300 {
            mine.extend([ids.next_id_async().await.unwrap(), local.next_id_async().await.unwrap()]);
        }
        mine
    };
    let (first, second) = tokio::join!(tokio::spawn(task(ids.clone())), tokio::spawn(task(ids)));
    assert_distinct([first.unwrap(), second.unwrap()].concat());
}

#[tokio::test]
async fn the_async_forms_serve_from_a_thread_s_block_in_order() {
    let (ids, _) = manual(Layout::DEFAULT, rimeid::Builder::per_thread);
    let mut all = Vec::new();
    for _ in 0..3000 {
        let mut batch = [Id::default(); 3];
        all.extend([ids.next_id_async().await.unwrap(), ids.next_id_async().await.unwrap()]);
        ids.fill_async(&mut batch).await.unwrap();
        all.extend(batch);
    }
    assert_increasing(&all);
    ids.close_async().await.unwrap();
    assert_eq!(ids.next_id_async().await.unwrap_err().kind(), ErrorKind::Closed);
}

#[tokio::test]
async fn a_wait_advances_a_manual_clock_and_an_error_counts_what_was_written() {
    let layout = Layout::parse(&format!("time:2,node:1,seq:2,epoch={}", T0 - 1)).unwrap();
    let (ids, _) = manual(layout, |builder| builder);
    let error = ids.fill_async(&mut [Id::default(); 20]).await.unwrap_err();
    assert_eq!((error.kind(), error.written()), (ErrorKind::ClockOutOfRange, 12));
}

#[tokio::test]
async fn a_claim_does_not_block_and_one_that_was_cancelled_is_released() {
    let site = Site::file();
    let builder = Generator::builder(Layout::JS).isolated().store(&site.url).node(1);
    let holder = builder.clone().build_async().await.unwrap();
    let events = Events::default();
    assert!(timeout(ms(50), builder.on_event(events.handler()).build_async()).await.is_err());
    holder.close_async().await.unwrap();
    assert_eq!(holder.next_id_async().await.unwrap_err().kind(), ErrorKind::Closed);
    eventually("the claim", || events.texts().pop());
    eventually("its release", || site.open().leases("default").unwrap()[0].released.then_some(()));
}

#[tokio::test]
async fn a_segment_waits_without_blocking_for_a_bounded_time() {
    let site = Site::file();
    let (store, switches) = switched(&site, ms(2500));
    let segment =
        Segment::builder(&store, "key").create(1).min_step(10).build_async().await.unwrap();
    switches.hung.store(true, SeqCst);
    let error = segment.fill_async(&mut [0; 11]).await.unwrap_err();
    assert_eq!((error.kind(), error.written()), (ErrorKind::TimedOut, 10));
    assert!(timeout(ms(20), segment.next_id_async()).await.is_err());

    assert_eq!(segment.status().shortages, 2);

    switches.hung.store(false, SeqCst);
    let mut values = [0; 100];
    segment.fill_async(&mut values).await.unwrap();
    assert!(values.into_iter().eq(11..=110) && segment.next_id_async().await == Ok(111));
}
