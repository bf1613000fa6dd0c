//! What the generator takes from the heap.
#![allow(unsafe_code)]

use std::{
    alloc::{self, GlobalAlloc, System},
    cell::Cell,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use rimeid::{Generator, Id, Layout, Rollback, Segment};

use crate::support::{OwnEpoch, is_alone};

thread_local! {
    static BYTES: Cell<usize> = const { Cell::new(0) };
    static FREED: Cell<usize> = const { Cell::new(0) };
}

/// The bytes that the whole process holds.
static HELD: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every request goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: alloc::Layout) -> *mut u8 {
        BYTES.set(BYTES.get() + layout.size());
        HELD.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the ones that `System` asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: alloc::Layout) {
        FREED.set(FREED.get() + layout.size());
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// How many bytes the work asks for on this thread.
pub fn allocated(work: impl FnOnce()) -> usize {
    let before = BYTES.get();
    work();
    BYTES.get() - before
}

#[test]
fn neither_ids_nor_errors_allocate() {
    let layout = OwnEpoch::like(Layout::JS);
    let real = Generator::builder(*layout).node(1).ticker().build().unwrap();
    let per_thread = Generator::builder(*layout).node(1).per_thread().build().unwrap();
    let (behind, clock) =
        crate::support::manual(Layout::JS, |builder| builder.rollback(Rollback::Reject));
    behind.next_id().unwrap();
    clock.set(crate::support::T0 - 1);
    for (ids, works) in [(real, true), (per_thread, true), (behind, false)] {
        let mut local = ids.local();
        let mut buffer = [Id::default(); 200];
        let calls = || {
            for _ in 0..50 {
                let _ = (ids.try_fill(&mut buffer), ids.try_next_id(), local.try_next_id());
                assert_eq!(
                    [ids.next_id().is_ok(), local.next_id().is_ok(), ids.fill(&mut buffer).is_ok()],
                    [works; 3]
                );
            }
        };
        assert_eq!(allocated(calls), 0);
    }
}

#[test]
fn a_generator_with_its_word_and_its_guard_holds_at_most_two_kibibytes() {
    if !is_alone() {
        return;
    }
    // The first one sets up the process's table of words.
    let layout = OwnEpoch::new("time:41,node:10,seq:12");
    Generator::new(*layout, 1).unwrap();
    let freed = FREED.get();
    let mut ids = None;
    let taken = allocated(|| ids = Some(Generator::new(*layout, 2).unwrap()));
    let bytes = taken - (FREED.get() - freed) + size_of::<Generator>();
    assert!((256..=2048).contains(&bytes), "{bytes} bytes");
}

#[test]
fn a_segment_s_memory_does_not_grow_with_its_ranges() {
    if !is_alone() {
        return;
    }
    let held = std::sync::Arc::new(std::sync::Mutex::new(Vec::with_capacity(6000)));
    let notes = held.clone();
    // Each fetch notes how much memory the process holds.
    let store = crate::support::stores::reserving(move || {
        let mut held = notes.lock().unwrap();
        held.push(HELD.load(Relaxed));
        held.len() as u64 * 10..held.len() as u64 * 10 + 10
    });
    let segment = Segment::new(&store, "key").unwrap();
    assert_eq!(allocated(|| (0..50_000).for_each(|_| assert!(segment.next_id().is_ok()))), 0);
    let held = held.lock().unwrap();
    // The other tests take and free memory too. But a leak would show in every stretch of fetches.
    let lows: Vec<_> =
        held[..5000].chunks(500).map(|stretch| stretch.iter().min().unwrap()).collect();
    assert!(lows.windows(2).any(|pair| pair[1] <= pair[0]), "{lows:?}");
}

#[test]
fn a_public_text_allocates_nothing() {
    use std::io::Write;

    rimeid::define_id!(OrderId, prefix = "ord");
    let calls = || {
        write!(&mut [0; 17][..], "{}", OrderId::new(7)).unwrap();
        assert_eq!(OrderId::new(7).to_text().parse(), Ok(OrderId::new(7)));
        assert!("usr_0000000000007".parse::<OrderId>().is_err());
    };
    assert_eq!(allocated(calls), 0);
}

#[cfg(feature = "jiff")]
#[test]
fn a_periodic_segment_s_memory_does_not_grow_with_its_periods() {
    let clock = rimeid::ManualClock::new(crate::support::T0);
    let fetches = AtomicUsize::new(1);
    let store = crate::support::stores::reserving(move || {
        let start = fetches.fetch_add(1, Relaxed) as u64 * 10;
        start..start + 10
    });
    let builder =
        Segment::builder(&store, "key").restart_each(rimeid::Period::Day, jiff::tz::TimeZone::UTC);
    let numbers = builder.clock(clock.clone()).build().unwrap();
    let held_after_a_day = |_| {
        clock.advance(std::time::Duration::from_secs(86_400));
        numbers.next_id().unwrap();
        HELD.load(Relaxed)
    };
    let lows = [(); 12].map(|()| (0..200).map(held_after_a_day).min().unwrap());
    assert!(lows.windows(2).any(|pair| pair[1] <= pair[0]), "{lows:?}");
}
