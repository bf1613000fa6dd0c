//! What a child of `fork` can and cannot use. The tests run alone, so that no other is running at the fork.
#![cfg(unix)]
#![allow(unsafe_code)]

use std::{
    io::Read,
    panic::{AssertUnwindSafe, catch_unwind},
};

use crate::support::*;
use rimeid::{ErrorKind, Generator, Id, Layout, Segment};

fn fork(work: impl FnOnce()) -> libc::pid_t {
    // SAFETY: the child runs `work` and exits, without returning into the test harness.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(catch_unwind(AssertUnwindSafe(work)).is_err().into()),
            child => child,
        }
    }
}

fn join(child: libc::pid_t) {
    let mut status = 0;
    // SAFETY: the pointer is to a local.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_eq!(status, 0, "the child failed");
}

fn in_child(work: impl FnOnce()) {
    join(fork(work));
}

#[test]
fn a_child_cannot_use_what_it_inherits_and_starts_afresh() {
    if !is_alone() {
        return;
    }
    wait_for_calibration();
    for (ticker, per_thread) in [(false, false), (true, false), (false, true), (true, true)] {
        inherited_generators_fail(ticker, per_thread);
    }
    inherited_leases_and_segments_stay_the_parent_s();
    a_fixed_node_stays_the_parent_s_and_ends_with_it();
    #[cfg(target_os = "linux")]
    no_child_inherits_a_lock_file();
}

/// The counter is calibrated about 100 ms after the first `build`. Each try is a new process, which
/// forks from before that time until after it.
#[test]
fn no_child_inherits_a_calibration_that_is_under_way() {
    if !is_alone() {
        return;
    }
    let build = || Generator::builder(Layout::DEFAULT).node(1).isolated().build().unwrap();
    for _ in 0..10 {
        in_child(|| {
            let (ids, began) = (build(), std::time::Instant::now());
            std::thread::sleep(ms(98));
            let mut children = Vec::new();
            while began.elapsed() < ms(103) {
                children.push(fork(|| {
                    // SAFETY: this only sets a timer, which ends the child if it hangs.
                    unsafe { libc::alarm(30) };
                    // The parent needs the cores meanwhile.
                    std::thread::sleep(ms(20));
                    quanta::Clock::new();
                    build().next_id().unwrap();
                }));
            }
            children.into_iter().for_each(join);
            ids.next_id().unwrap();
        });
    }
}

/// If its parent died in the middle of that write, such a child would keep the record locked.
#[cfg(target_os = "linux")]
fn no_child_inherits_a_lock_file() {
    use rimeid::store::Backend;

    let site = stores::Site::file();
    let store = site.open();
    let writer = std::thread::spawn(move || {
        let write = |_| store.compare_and_set("n", "k", store.get("n", "k").unwrap().as_ref(), "");
        (0..300).map(|at| write(at).unwrap()).max().unwrap()
    });
    while !writer.is_finished() {
        in_child(|| {
            for file in std::fs::read_dir("/proc/self/fd").unwrap() {
                assert!(!file.unwrap().path().read_link().unwrap().ends_with("lock-k"));
            }
        });
    }
    assert_eq!(writer.join().unwrap(), Some(299));
}

fn a_fixed_node_stays_the_parent_s_and_ends_with_it() {
    let layout = OwnEpoch::new("time:41,node:10,seq:12");
    let ids = Generator::new(*layout, 1).unwrap();
    in_child(|| {
        let error = Generator::new(*layout, 1).unwrap_err().to_string();
        let parent = std::os::unix::process::parent_id();
        assert!(error.starts_with(&format!("node 1 is in use by process {parent} ")), "{error}");
    });
    drop(ids);

    // A child that outlives its parent must not keep the parent's node.
    let (mut until_done, done) = std::io::pipe().unwrap();
    let (mut has_started, started) = std::io::pipe().unwrap();
    let mut ends = Some((done, started));
    in_child(|| {
        std::mem::forget(Generator::new(*layout, 2).unwrap());
        // SAFETY: the grandchild waits for the pipe to close, and exits.
        unsafe {
            if libc::fork() == 0 {
                drop(ends.take());
                libc::_exit(until_done.read(&mut [0]).is_err().into());
            }
        }
    });
    let _done = ends.take().unwrap().0;
    assert_eq!(has_started.read(&mut [0]).unwrap(), 0);
    Generator::new(*layout, 2).unwrap();
}

fn inherited_leases_and_segments_stay_the_parent_s() {
    let site = stores::Site::file();
    let store = site.open();
    let layout = OwnEpoch::like(Layout::WIDE);
    let mut ids = Some(Generator::builder(*layout).store(&store).build().unwrap());
    let node = ids.as_ref().unwrap().status().node;
    let segment = Segment::builder(&store, "key").create(1).build().unwrap();
    assert_eq!(segment.next_id(), Ok(1));
    in_child(|| {
        assert_eq!(ids.take().unwrap().close().unwrap_err().kind(), ErrorKind::Forked);
        assert_eq!(
            [segment.next_id(), segment.try_next_id()].map(|id| id.unwrap_err().kind()),
            [ErrorKind::Forked; 2]
        );
        assert_eq!(Segment::new(&store, "key").unwrap_err().kind(), ErrorKind::Forked);
        let own = Generator::builder(*layout).store(&site.url).build().unwrap();
        assert_ne!(own.status().node, node);
    });
    assert!(store.leases("default").unwrap().iter().any(|it| it.node == node && !it.released));
    assert!(ids.unwrap().next_id().is_ok() && segment.next_id() == Ok(2));
}

fn inherited_generators_fail(ticker: bool, per_thread: bool) {
    let layout = OwnEpoch::like(Layout::WIDE);
    let build = |node| {
        let builder = Generator::builder(*layout).node(node);
        let builder = if per_thread { builder.per_thread() } else { builder };
        if ticker { builder.ticker() } else { builder }.build().unwrap()
    };
    let ids = build(1);
    let mut local = ids.local();
    // Many times, so that some forks fall inside an open window and a half-used block.
    for _ in 0..30 {
        let before = (0..100).map(|_| local.next_id().and(ids.next_id()).unwrap()).last().unwrap();
        in_child(|| {
            let errors = [local.next_id(), local.try_next_id(), ids.next_id(), ids.try_next_id()];
            assert_eq!(errors.map(|result| result.unwrap_err().kind()), [ErrorKind::Forked; 4]);
            assert_eq!(ids.fill(&mut [Id::default()]).unwrap_err().kind(), ErrorKind::Forked);

            let fresh = build(2);
            let start_ms = now_ms();
            let time = || layout.decode(fresh.next_id().unwrap()).unwrap().unix_ms();
            eventually("time to move", || (time() > start_ms + 3).then_some(()));
            assert!(local.next_id().is_err() && !ids.status().ready);
        });
        assert!(ids.next_id().unwrap() > before);
    }
}

#[test]
#[cfg(feature = "zookeeper")]
#[ignore = "needs a server: scripts/servers run cargo test --workspace --all-features -- --ignored"]
fn zookeeper_works_in_a_child_unless_the_parent_has_used_it() {
    if !is_alone() {
        return;
    }
    let site = stores::Site::server("zookeeper");
    let build =
        || Generator::builder(Layout::JS).store(&site.url).namespace(&site.name).isolated().build();
    in_child(|| assert!(build().is_ok()));
    build().unwrap();
    in_child(|| {
        assert!(build().unwrap_err().to_string().contains("use ZooKeeper only after the fork"))
    });
}
