//! A block for each thread, behind the shared handle.

use std::sync::{Arc, Mutex, OnceLock};

use crate::support::{stores::Site, *};
use rimeid::{Builder, ErrorKind, Generator, Layout};

#[test]
fn each_thread_gets_increasing_ids_whatever_calls_it_mixes() {
    let layout = OwnEpoch::like(Layout::WIDE);
    let builder = Generator::builder(*layout).node(1).per_thread();
    let generators = [builder.clone(), builder.ticker()].map(|builder| builder.build().unwrap());
    let work = |n: usize| {
        let ids = &generators[n % 2];
        let mut random = fastrand::Rng::with_seed(n as u64);
        let mut mine = Vec::new();
        for _ in 0..30_000 {
            match random.u8(..100) {
                0 => mine.extend(batch(ids, 3)),
                1..50 => mine.push(ids.next_id().unwrap()),
                _ => mine.extend(ids.try_next_id()),
            }
        }
        assert_increasing(&mine);
        mine
    };
    assert_distinct(on_threads(64, work).concat());
}

#[test]
fn a_thread_is_served_from_its_own_block() {
    let (ids, _) = manual(Layout::DEFAULT, Builder::per_thread);
    let seq = || place(&ids, ids.next_id().unwrap()).1;
    assert_eq!([seq(), seq()], [0, 1]);
    assert_eq!(on_threads(1, |_| seq()), [3]);
    assert_eq!([seq(), seq()], [2, 4]);
}

/// There are more generators than slots, so some of them share one.
#[test]
fn a_thread_that_alternates_between_generators_wastes_no_id() {
    let all: Vec<_> = (0..40).map(|_| manual(Layout::DEFAULT, Builder::per_thread).0).collect();
    for seq in 0..4096 {
        assert!(all.iter().all(|ids| place(ids, ids.try_next_id().unwrap()) == (0, seq)));
    }
}

#[test]
fn a_new_generator_never_gets_the_block_of_an_old_one() {
    for node in (0..32).cycle().take(200) {
        let ids =
            Generator::builder(Layout::JS).isolated().node(node).per_thread().build().unwrap();
        for _ in 0..2 {
            assert_eq!(Layout::JS.decode(ids.next_id().unwrap()).unwrap().node(), node);
        }
    }
}

#[test]
fn a_block_neither_keeps_a_lease_nor_outlives_close() {
    let site = Site::file();
    let builder = Generator::builder(Layout::DEFAULT).isolated().store(&site.url).per_thread();
    for builder in [builder.clone(), builder.ticker()] {
        let [dropped, closed] = [(); 2].map(|()| builder.clone().build().unwrap());
        (0..1000).for_each(|_| assert!(dropped.next_id().unwrap() != closed.next_id().unwrap()));
        closed.close().unwrap();
        assert_eq!(closed.next_id().unwrap_err().kind(), ErrorKind::Closed);
        drop(dropped);
        assert!(site.open().leases("default").unwrap().iter().all(|lease| lease.released));
    }
}

/// The handler runs inside a call, on the same thread, while that call is using the block.
#[test]
fn an_event_handler_may_take_ids_from_the_same_generator() {
    for calls_before in 1..10 {
        let slot = Arc::new(OnceLock::<Generator>::new());
        let taken = Arc::new(Mutex::new(Vec::new()));
        let own = slot.clone();
        let record = taken.clone();
        let handler = move |_: &_| record.lock().unwrap().push(own.wait().next_id().unwrap());
        let (ids, clock) =
            manual(Layout::DEFAULT, |builder| builder.per_thread().on_event(handler));
        slot.set(ids.clone()).unwrap();
        for call in 0..20 {
            clock.set(T0 - u64::from(call >= calls_before));
            let id = ids.next_id().unwrap();
            taken.lock().unwrap().push(id);
        }
        assert_eq!(taken.lock().unwrap().len(), 21);
        assert_increasing(&taken.lock().unwrap());
    }
}

#[test]
fn it_works_while_a_thread_s_own_storage_is_being_dropped() {
    struct Farewell(Generator, std::sync::mpsc::Sender<rimeid::Id>);

    impl Drop for Farewell {
        fn drop(&mut self) {
            self.1.send(self.0.next_id().unwrap()).unwrap();
        }
    }

    thread_local!(static FAREWELL: OnceLock<Farewell> = const { OnceLock::new() });
    let (ids, _) = manual(Layout::JS, Builder::per_thread);
    let (sender, last) = std::sync::mpsc::channel();
    let thread = std::thread::spawn(move || {
        FAREWELL
            .with(|farewell| farewell.get_or_init(|| Farewell(ids, sender)).0.next_id().unwrap())
    });
    assert!(thread.join().unwrap() < last.recv_timeout(ms(30_000)).unwrap());
}
