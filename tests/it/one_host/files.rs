//! The guard's files, when they cannot be used, or are changed or removed.

use std::{
    env, fs, os::unix::fs::PermissionsExt, process::Command, sync::atomic::Ordering::SeqCst,
};

use super::{FIELDS, process::Process};
use crate::support::{
    stores::{Site, switched},
    *,
};
use rimeid::{ErrorKind, Generator};

/// A layout whose node 1 has its files.
fn used_once() -> OwnEpoch {
    let layout = OwnEpoch::new(FIELDS);
    Process::start(&layout, 0, "NODE=1").unwrap().end(false);
    assert!(!layout.guard_files().is_empty());
    layout
}

#[test]
fn a_stored_mark_is_heeded_and_a_damaged_one_is_refused() {
    let layout = used_once();
    let start_after = |mark: &str| {
        layout.guard_files().iter().for_each(|file| fs::write(file, mark).unwrap());
        Process::start(&layout, 0, "NODE=1").err()
    };
    // These were written in the year 2080.
    for mark in include_str!("../../fixtures/mark-1/marks.txt").lines() {
        assert!(start_after(mark).unwrap().contains("ahead of the clock"), "{mark}");
        assert!(start_after(&mark[..mark.len() / 2]).unwrap().contains("it is damaged"));
    }
    // A power cut can leave a new file like this.
    assert_eq!([start_after(""), start_after("\0\0\0\0")], [None, None]);
}

#[test]
fn a_link_in_a_file_s_place_is_not_written_through_and_guards_nothing() {
    let layout = used_once();
    let target = tempfile::NamedTempFile::new().unwrap();
    let files = layout.guard_files();
    for (number, file) in (1..).zip(&files) {
        fs::remove_file(file).unwrap();
        std::os::unix::fs::symlink(&target, file).unwrap();
        assert_eq!(Generator::new(*layout, 1).is_ok(), number < files.len());
    }
    let error = Generator::new(*layout, 1).unwrap_err();
    for part in ["/var/tmp", "/dev/shm", ".store(..)", ".isolated()"] {
        assert!(error.kind() == ErrorKind::System && error.to_string().contains(part), "{error}");
    }

    let site = Site::file();
    let events = Events::default();
    let leased = Generator::builder(*layout).node(1).store(&site.url);
    leased.on_event(events.handler()).build().unwrap().next_id().unwrap();
    assert!(events.texts().concat().contains("only from the generators of the same store"));
    assert_eq!(fs::read(target).unwrap(), b"");
}

#[test]
fn a_file_that_only_its_owner_may_write_still_gets_its_mark() {
    let layout = used_once();
    for file in layout.guard_files() {
        fs::set_permissions(file, fs::Permissions::from_mode(0o644)).unwrap();
    }
    let run = |fast_ms| {
        let mut process = Process::start(&layout, fast_ms, "NODE=1").unwrap();
        let ids = process.ids(fast_ms, 100);
        process.end(false);
        ids
    };
    assert_increasing(&[run(5000), run(0)].concat());
}

#[test]
fn files_that_are_removed_while_in_use_are_made_and_locked_again() {
    let site = Site::file();
    for settings in ["NODE=1".to_owned(), format!("NODE=1 STORE={} HORIZON=1h", site.url)] {
        let layout = OwnEpoch::new(FIELDS);
        let mut holder = Process::start(&layout, 0, &settings).unwrap();
        let files = layout.guard_files();
        files.iter().for_each(|file| fs::remove_file(file).unwrap());
        let is_marked = |file| fs::read(file).is_ok_and(|mark| !mark.is_empty());
        eventually("new marks", || files.iter().all(is_marked).then_some(()));
        assert!(Generator::new(*layout, 1).unwrap_err().to_string().contains("is in use"));
        assert_increasing(&holder.ids(0, 100));
    }
}

#[test]
fn a_lease_s_files_are_made_again_while_its_store_hangs() {
    let layout = OwnEpoch::new(FIELDS);
    let site = Site::file();
    let (store, switches) = switched(&site, ms(5000));
    let _ids = Generator::builder(*layout).node(1).store(store).horizon(ms(300)).build().unwrap();
    switches.hung.store(true, SeqCst);
    let calls = switches.calls.load(SeqCst);
    eventually("a renewal", || (switches.calls.load(SeqCst) > calls).then_some(()));
    let files = layout.guard_files();
    files.iter().for_each(|file| fs::remove_file(file).unwrap());
    eventually("new files", || files.iter().all(|file| file.exists()).then_some(()));
    switches.hung.store(false, SeqCst);
}

#[test]
fn a_file_that_is_moved_copied_or_damaged_while_in_use_stops_nothing() {
    let layout = OwnEpoch::new(FIELDS);
    let events = Events::default();
    let builder = Generator::builder(*layout).node(1).borrow(ms(60_000));
    let ids = builder.on_event(events.handler()).build().unwrap();
    let files = layout.guard_files();
    let moved = files[0].with_extension("moved");
    let wait_for_marks = || {
        let before = layout.marks();
        let is_new = |mark: &String| mark.starts_with("rimeid-mark") && !before.contains(mark);
        eventually("new marks", || layout.marks().iter().all(is_new).then_some(()));
    };
    // Just after a mark was moved, there is a second in which to do all this.
    wait_for_marks();
    fs::write(files.last().unwrap(), "damaged").unwrap();
    fs::rename(&files[0], &moved).unwrap();
    fs::copy(&moved, &files[0]).unwrap();
    wait_for_marks();
    assert!(fs::File::open(moved).unwrap().try_lock().is_err());
    assert!(ids.next_id().is_ok() && events.texts().is_empty(), "{:?}", events.texts());
}

#[test]
fn a_holder_stops_if_another_process_gets_its_node_through_new_files() {
    let site = Site::file();
    for is_leased in [false, true] {
        let layout = OwnEpoch::new(FIELDS);
        let events = Events::default();
        let builder = Generator::builder(*layout).node(1).on_event(events.handler());
        let ids = if is_leased { builder.store(&site.url) } else { builder }.build().unwrap();
        // The holder may make the files again before the other process does.
        let mut other = eventually("the other process", || {
            layout.guard_files().iter().for_each(|file| fs::remove_file(file).unwrap());
            Process::start(&layout, 0, "NODE=1").ok()
        });
        eventually("the warning", || events.texts().concat().contains("removed").then_some(()));
        let error = eventually("a refusal", || {
            ids.try_next_id().err().filter(|it| it.kind() != ErrorKind::TickFull)
        });
        assert_eq!((error.kind(), ids.status().ready), (ErrorKind::LeaseExpired, false));
        let cause = eventually("the cause", || ids.status().store_error).to_string();
        assert!(cause.contains(&format!("in use by process {}", other.child.id())), "{cause}");

        let last = other.ids(1000, 100)[99];
        other.end(false);
        assert!(eventually("an ID", || ids.next_id().ok()) > last);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to run as two users"]
fn two_users_share_the_guard_or_are_refused_as_root() {
    use std::os::unix::process::CommandExt;

    let layout = OwnEpoch::new(FIELDS);
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    assert!(
        Command::new("cp")
            .arg(env::current_exe().unwrap())
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    let start = |uid, fast_ms| {
        let mut command = Command::new(&program);
        command.uid(uid).gid(uid);
        Process::run(command, &layout, fast_ms, "NODE=1")
    };
    let mut all = Vec::new();
    for (uid, other, fast_ms) in [(65_534, 65_533, 2000), (65_533, 0, 6000), (0, 65_534, 0)] {
        let mut holder = start(uid, fast_ms).unwrap();
        assert!(start(other, 0).err().unwrap().starts_with("node 1 is in use"));
        all.extend(holder.ids(fast_ms, 100));
    }
    assert_increasing(&all);

    // Root can still use a file that is closed to others, so they cannot tell whether it does.
    let file = &layout.guard_files()[0];
    std::os::unix::fs::chown(file, Some(0), Some(0)).unwrap();
    fs::set_permissions(file, fs::Permissions::from_mode(0o600)).unwrap();
    assert!(start(65_534, 0).err().unwrap().starts_with("cannot tell whether node 1 is in use"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to mount folders for one process"]
fn folders_that_are_read_only_or_full_refuse_a_fixed_node_and_not_a_lease_as_root() {
    for spoil in ["mount -o remount,ro $folder", "head -c 4096 /dev/zero >$folder/filler"] {
        let layout = OwnEpoch::new(FIELDS);
        let site = Site::file();
        let start = |settings: &str| {
            let script = format!(
                "for folder in /var/tmp /dev/shm; do /bin/mount -t tmpfs -o size=4k none $folder; \
                 PATH=/usr/bin:/bin; {spoil}; done; exec \"$@\""
            );
            let mut command = Command::new("unshare");
            command
                .args(["--mount", "/bin/sh", "-ec", &script, "sh"])
                .arg(env::current_exe().unwrap());
            Process::run(command, &layout, 0, settings)
        };
        let error = start("NODE=1").err().unwrap();
        assert!(error.starts_with("node 1 cannot be guarded on this host"), "{error}");
        assert_increasing(&start(&format!("STORE={}", site.url)).unwrap().ids(0, 100));
        assert_increasing(&start("NODE=1 ISOLATED=true").unwrap().ids(0, 100));
    }
}
