//! A segment's fetcher: when it is woken, and when it has nothing to do.

use std::{
    sync::mpsc,
    time::{Duration, Instant},
};

use crate::{
    ErrorKind, Segment, Store,
    segment::{
        schedule::{Job, Next, Outcome},
        worker::Slot,
    },
};

fn file_store(folder: &tempfile::TempDir) -> Store {
    Store::open(&format!("file:{}", folder.path().display())).unwrap()
}

/// A job that fetches nothing, and says when it is looked at.
struct Listener(mpsc::Sender<()>);

impl Job for Listener {
    fn next(&self) -> Next {
        let _ = self.0.send(());
        Next::WhenWoken
    }

    fn run(&mut self) -> Outcome {
        unreachable!("it is never due")
    }
}

/// These misses move no mark, so only the miss itself can wake the fetcher.
#[test]
fn any_caller_that_misses_wakes_the_fetcher() {
    let folder = tempfile::tempdir().unwrap();
    let store = file_store(&folder);
    let (segment, _) = Segment::builder(&store, "key").unstarted().unwrap();
    let (woken, wake_ups) = mpsc::channel();
    segment.shared.slot.add(Listener(woken));
    // Adding the job has it looked at twice at most, so the other wake-ups must come from the misses.
    for _ in 0..10 {
        assert_eq!(segment.try_next_id().unwrap_err().kind(), ErrorKind::SegmentEmpty);
        wake_ups.recv_timeout(Duration::from_secs(30)).expect("a wake-up");
    }
}

#[test]
fn waking_one_job_looks_at_few_of_the_others() {
    let folder = tempfile::tempdir().unwrap();
    let store = file_store(&folder);
    let (looked_at, looks) = mpsc::channel();
    for _ in 0..10_000 {
        Slot::new(&store).unwrap().add(Listener(looked_at.clone()));
    }
    let slot = Slot::new(&store).unwrap();
    let (woken, wake_ups) = mpsc::channel();
    slot.add(Listener(woken));
    // Each job is looked at when it is added, and each wake-up concerns the ten in its bucket.
    for _ in 0..100 {
        wake_ups.recv_timeout(Duration::from_secs(30)).expect("a wake-up");
        slot.wake();
    }
    let looks = looks.try_iter().count();
    assert!((10_000..100_000).contains(&looks), "{looks}");
}

#[test]
fn the_next_range_is_fetched_only_when_a_tenth_is_used() {
    let folder = tempfile::tempdir().unwrap();
    let builder = Segment::builder(file_store(&folder), "key").create(1).min_step(100);
    let (segment, mut fetcher) = builder.unstarted().unwrap();
    for value in 1..=12 {
        fetcher.poll(&segment.shared, Instant::now);
        assert_eq!(segment.status().fetches, if value <= 11 { 1 } else { 2 });
        assert_eq!(segment.try_next_id(), Ok(value));
    }
}

#[test]
fn polling_for_the_same_values_counts_as_asking_once() {
    let folder = tempfile::tempdir().unwrap();
    let builder = Segment::builder(file_store(&folder), "key").create(1).min_step(10);
    let (segment, mut fetcher) = builder.unstarted().unwrap();
    fetcher.poll(&segment.shared, Instant::now);
    assert_eq!(segment.try_fill(&mut [0; 10]), Ok(10));
    (0..50).for_each(|_| assert!(segment.try_fill(&mut [0; 5000]).is_err()));
    fetcher.poll(&segment.shared, Instant::now);
    assert_eq!(segment.status().step, 2 * 5000);
}

#[test]
fn a_failing_fetch_is_retried_after_growing_pauses_however_often_it_is_woken() {
    let folder = tempfile::tempdir().unwrap();
    let (segment, mut fetcher) =
        Segment::builder(file_store(&folder), "unknown").unstarted().unwrap();
    let mut now = Instant::now();
    for pause_ms in [10, 20, 40, 80, 160, 320, 640, 1280, 2000, 2000] {
        let due = now + Duration::from_millis(pause_ms);
        for early in [now, due - Duration::from_millis(1)] {
            fetcher.poll(&segment.shared, || early);
            assert_eq!(fetcher.next(&segment.shared, early), Next::At(due));
        }
        now = due;
    }
}

#[test]
fn a_counter_that_is_too_low_is_not_asked_again() {
    let folder = tempfile::tempdir().unwrap();
    let builder = Segment::builder(file_store(&folder), "key");
    builder.clone().create(1).build().unwrap();
    let (segment, mut fetcher) = builder.create(5000).unstarted().unwrap();
    fetcher.poll(&segment.shared, Instant::now);
    assert_eq!(fetcher.next(&segment.shared, Instant::now()), Next::Never);
}
