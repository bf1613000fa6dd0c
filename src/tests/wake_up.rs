//! A segment's fetcher must not depend on one thread to wake it.

use std::{sync::mpsc, thread, time::Duration};

use crate::{ErrorKind, Segment, Store, store::worker::Next};

#[test]
fn any_caller_that_misses_wakes_the_fetcher() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&format!("file:{}", folder.path().display())).unwrap();
    let builder = Segment::builder(&store, "key");
    // In the fetcher's place stands a job that fetches nothing, and says when it is woken.
    let (segment, _) = builder.unstarted().unwrap();
    let (woken, wake_ups) = mpsc::channel();
    store.worker().unwrap().add(Box::new(move || {
        let _ = woken.send(());
        Next::WhenWoken
    }));
    for _ in 0..3 {
        // Adding the job wakes the thread too, perhaps twice.
        thread::sleep(Duration::from_millis(20));
        wake_ups.try_iter().count();
        assert_eq!(segment.try_next_id().unwrap_err().kind(), ErrorKind::SegmentEmpty);
        wake_ups.recv_timeout(Duration::from_secs(30)).expect("a wake-up");
    }
}
