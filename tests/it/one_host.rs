//! Processes on one host do not repeat each other's IDs. Each test has an epoch of its own, which
//! keeps its nodes apart from the other tests'.
#![cfg(unix)]

use std::{
    env, fs,
    io::{BufRead, BufReader, Lines, Write, stdin},
    process::{Child, ChildStderr, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::{Duration, SystemTime},
};

use crate::support::{stores::Site, *};
use rimeid::{Clock, Config, ErrorKind, Generator, Id, Layout, SystemClock};

/// Two nodes with 16 IDs a tick, so that any overlap repeats an ID.
const FIELDS: &str = "time:41,node:1,seq:4";
const YEAR_MS: u64 = 365 * 86_400_000;

/// The host's clock while it is this many milliseconds fast.
struct Fast(Arc<AtomicU64>);

impl Clock for Fast {
    fn now(&self) -> SystemTime {
        SystemTime::now() + ms(self.0.load(SeqCst))
    }

    fn monotonic(&self) -> Duration {
        SystemClock.monotonic()
    }

    fn is_real_time(&self) -> bool {
        true
    }
}

/// A process that has a generator.
struct Process {
    child: Child,
    answers: Lines<BufReader<ChildStderr>>,
}

/// The program of a [`Process`]. For each line it sets its clock, and answers with IDs.
fn be_the_child(fast_ms: u64) {
    let fast = Arc::new(AtomicU64::new(fast_ms));
    let builder = Config::from_env().unwrap().builder().unwrap().clock(Fast(fast.clone()));
    let ids = match builder.on_event(|_| ()).build() {
        Ok(ids) => ids,
        Err(error) => return eprintln!("{error}"),
    };
    eprintln!("built");
    for line in stdin().lines() {
        let numbers: Vec<u64> = line.unwrap().split(' ').map(|it| it.parse().unwrap()).collect();
        fast.store(numbers[0], SeqCst);
        let texts: Vec<_> = (0..numbers[1])
            .map(|_| eventually("an ID", || ids.next_id().ok()).to_string())
            .collect();
        eprintln!("{}", texts.join(" "));
    }
    // It ends as a generator in a static does, without being dropped.
    std::mem::forget(ids);
}

impl Process {
    /// `settings` are such as `NODE=1 BORROW=2s`. If `build` fails, gives its message.
    fn start(layout: &Layout, fast_ms: u64, settings: &str) -> Result<Self, String> {
        Self::run(Command::new(env::current_exe().unwrap()), layout, fast_ms, settings)
    }

    /// The same, with a command that ends by running this program.
    fn run(
        mut command: Command,
        layout: &Layout,
        fast_ms: u64,
        settings: &str,
    ) -> Result<Self, String> {
        command.args(["one_host::a_second_process", "--nocapture"]).env_clear();
        command
            .env("RIMEID_TEST_CHILD", fast_ms.to_string())
            .env("RIMEID_LAYOUT", layout.to_string());
        for (name, value) in settings.split(' ').map(|it| it.split_once('=').unwrap()) {
            command.env(format!("RIMEID_{name}"), value);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let answers = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut process = Self { child, answers };
        let answer = process.answers.next().unwrap().unwrap();
        if answer == "built" { Ok(process) } else { Err(answer) }
    }

    fn ids(&mut self, fast_ms: u64, count: u64) -> Vec<Id> {
        writeln!(self.child.stdin.as_ref().unwrap(), "{fast_ms} {count}").unwrap();
        self.answers.next().unwrap().unwrap().split(' ').map(|id| id.parse().unwrap()).collect()
    }

    fn end(mut self, is_killed: bool) {
        assert!(is_killed || self.child.wait().unwrap().success());
    }
}

impl Drop for Process {
    /// `kill -9`.
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[test]
fn a_second_process_is_refused_until_the_first_has_ended() {
    if let Ok(fast_ms) = env::var("RIMEID_TEST_CHILD") {
        return be_the_child(fast_ms.parse().unwrap());
    }
    let (layout, mut all) = (OwnEpoch::new(FIELDS), Vec::new());
    for is_killed in [true, false, true] {
        // Under this policy, `build` would fail if it thought that it had to start ahead.
        let mut first = Process::start(&layout, 0, "NODE=1 ROLLBACK=reject").unwrap();
        let error = Generator::new(*layout, 1).unwrap_err();
        let holder = format!("node 1 is in use by process {} on this host", first.child.id());
        for part in [&*holder, ".store(..)", "another node", ".isolated()"] {
            assert!(error.to_string().contains(part), "{error}");
        }
        assert_eq!(error.kind(), ErrorKind::NoFreeNode);
        Generator::new(*layout, 0).unwrap();
        all.extend(first.ids(0, 100));
        first.end(is_killed);
    }
    assert_increasing(&all);
}

#[test]
fn isolated_generators_neither_guard_a_node_nor_heed_a_guard() {
    let layout = OwnEpoch::new(FIELDS);
    let start = |settings| Process::start(&layout, 0, settings).unwrap();
    let _all = ["NODE=1 ISOLATED=true", "NODE=1", "NODE=1 ISOLATED=true"].map(start);
}

#[test]
fn a_lease_and_a_fixed_node_keep_off_each_other() {
    let (layout, site) = (OwnEpoch::new(FIELDS), Site::file());
    let leased = Generator::builder(*layout).store(&site.url).claim_timeout(ms(0));
    stores::prefer(&leased, [0]);
    let _fixed = Process::start(&layout, 0, "NODE=0").unwrap();
    let ids = leased.clone().build().unwrap();
    assert_eq!(ids.status().node, 1);
    let error = leased.node(0).build().unwrap_err().to_string();
    assert!(error.starts_with("node 0 is in use by process") && error.contains("as a fixed node"));

    let error = Process::start(&layout, 0, "NODE=1").err().unwrap();
    assert!(error.contains(&format!("process {} on this host, by a lease", std::process::id())));
    let last = batch(&ids, 100)[99];
    drop(ids);
    assert!(Process::start(&layout, 0, "NODE=1").unwrap().ids(0, 1)[0] > last);
}

#[test]
fn leases_from_two_stores_take_different_nodes() {
    let (layout, sites) = (OwnEpoch::new(FIELDS), [Site::file(), Site::file()]);
    let leased = |site: &Site| Generator::builder(*layout).store(&site.url);
    sites.iter().for_each(|site| stores::prefer(&leased(site), [0]));
    let mut first = Process::start(&layout, 0, &format!("STORE={}", sites[0].url)).unwrap();
    assert_eq!(layout.decode(first.ids(0, 1)[0]).unwrap().node(), 0);
    let second = leased(&sites[1]).build().unwrap();
    assert_eq!(second.status().node, 1);

    // With no node left, it waits or fails, and after the holder's end it starts above its last ID.
    let error = leased(&sites[1]).node(0).claim_timeout(ms(0)).build().unwrap_err().to_string();
    assert!(
        error.contains(&format!("process {} on this host, by a lease", first.child.id())),
        "{error}"
    );
    let last = first.ids(0, 100)[99];
    first.end(true);
    assert!(leased(&sites[1]).node(0).build().unwrap().next_id().unwrap() > last);
}

#[test]
fn a_stopped_lease_gives_way_to_its_own_store_and_to_no_other() {
    let (layout, sites) = (OwnEpoch::new(FIELDS), [Site::file(), Site::file()]);
    let settings = format!("STORE={} NODE=0 HORIZON=100ms", sites[0].url);
    let stopped = Process::start(&layout, 0, &settings).unwrap();
    let signal =
        |name: &str| Command::new("kill").args([name, &stopped.child.id().to_string()]).status();
    let leased =
        |site: &Site| Generator::builder(*layout).store(&site.url).node(0).claim_timeout(ms(300));
    // If it is stopped in the middle of a write, it has the record locked.
    eventually("its lease to pass on", || {
        assert!(signal("-CONT").and(signal("-STOP")).unwrap().success());
        leased(&sites[0]).build().ok()
    });
    leased(&sites[0]).build().unwrap();
    assert_eq!(leased(&sites[1]).build().unwrap_err().kind(), ErrorKind::NoFreeNode);
}

#[test]
fn a_lease_that_renews_during_a_rollback_keeps_its_lead_in_the_mark() {
    let (layout, site) = (OwnEpoch::new(FIELDS), Site::file());
    let settings = format!("STORE={} NODE=0 HORIZON=300ms", site.url);
    let mut first = Process::start(&layout, 5000, &settings).unwrap();
    let all = [first.ids(5000, 100), first.ids(0, 500 * 16)].concat();
    first.end(true);
    assert!(Process::start(&layout, 0, "NODE=0").unwrap().ids(0, 1)[0] > all[all.len() - 1]);
}

#[test]
fn a_restart_starts_above_the_last_id_after_the_clock_went_back() {
    for is_killed in [false, true] {
        // The clock goes back between the two processes, and then while the first is running.
        for later_ms in [5000, 0] {
            let layout = OwnEpoch::new(FIELDS);
            let mut first = Process::start(&layout, 5000, "NODE=1").unwrap();
            let mut all = [first.ids(5000, 100), first.ids(later_ms, 1000)].concat();
            first.end(is_killed);

            let error = Process::start(&layout, 0, "NODE=1 ROLLBACK=reject").err().unwrap();
            assert!(
                error.contains("ahead of the clock (the rollback policy allows 0 ms)"),
                "{error}"
            );
            all.extend(Process::start(&layout, 0, "NODE=1").unwrap().ids(0, 100));
            assert_increasing(&all);
        }
    }
}

#[test]
fn a_restart_starts_above_a_borrowed_lead() {
    for (is_killed, next) in [(false, "NODE=1"), (true, "NODE=1"), (true, "NODE=1 BORROW=3s")] {
        let layout = OwnEpoch::new(FIELDS);
        let mut first = Process::start(&layout, 0, "NODE=1 BORROW=3s").unwrap();
        let mut all = first.ids(0, 2900 * 16);
        first.end(is_killed);
        all.extend(Process::start(&layout, 0, next).unwrap().ids(0, 100));
        assert_increasing(&all);
    }
}

#[test]
fn a_lead_that_would_block_the_node_after_a_crash_is_refused() {
    let error = Process::start(&OwnEpoch::new(FIELDS), 0, "NODE=1 BORROW=25h").err().unwrap();
    assert!(error.contains("can borrow at most a day"), "{error}");
}

#[test]
fn after_a_clock_that_was_far_ahead_the_error_has_the_remedy() {
    let layout = OwnEpoch::new(FIELDS);
    Process::start(&layout, YEAR_MS, "NODE=1").unwrap().ids(YEAR_MS, 1);
    let error = Process::start(&layout, 0, "NODE=1").err().unwrap();
    for file in error.split_once(", remove ").unwrap().1.split(' ') {
        fs::remove_file(file).unwrap();
    }
    Process::start(&layout, 0, "NODE=1").unwrap();
}

#[test]
fn a_stored_mark_is_heeded_and_a_spoilt_one_is_passed_over() {
    let layout = OwnEpoch::new(FIELDS);
    let start_after = |mark: &str| {
        drop(Process::start(&layout, 0, "NODE=1"));
        layout.guard_files().iter().for_each(|file| fs::write(file, mark).unwrap());
        Process::start(&layout, 0, "NODE=1").err()
    };
    // These were written in the year 2080.
    for mark in include_str!("../fixtures/mark-1/marks.txt").lines() {
        assert!(start_after(mark).unwrap().contains("ahead of the clock"), "{mark}");
        assert_eq!(start_after(&mark[..mark.len() / 2]), None);
    }
}

#[test]
fn a_link_in_a_guard_file_s_place_is_not_written_through() {
    let (layout, target) = (OwnEpoch::new(FIELDS), tempfile::NamedTempFile::new().unwrap());
    drop(Generator::new(*layout, 1).unwrap());
    assert!(!layout.guard_files().is_empty());
    for file in layout.guard_files() {
        fs::remove_file(&file).unwrap();
        std::os::unix::fs::symlink(&target, file).unwrap();
    }
    Process::start(&layout, 0, "NODE=1").unwrap().end(false);
    assert_eq!(fs::read(target).unwrap(), b"");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to run as two users"]
fn two_users_share_the_guard_or_do_without_it_as_root() {
    use std::os::unix::{fs::PermissionsExt, process::CommandExt};

    let (layout, folder) = (OwnEpoch::new(FIELDS), tempfile::tempdir().unwrap());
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
    for (uid, other, fast_ms) in [(65_534, 65_533, 2000), (65_533, 0, 4000), (0, 65_534, 0)] {
        let mut holder = start(uid, fast_ms).unwrap();
        assert!(start(other, 0).err().unwrap().starts_with("node 1 is in use"));
        all.extend(holder.ids(fast_ms, 100));
    }
    assert_increasing(&all);

    // As under a read-only root, first one folder is of no use, and then neither is.
    for (file, is_guarded) in layout.guard_files().into_iter().zip([true, false]) {
        std::os::unix::fs::chown(&file, Some(0), Some(0)).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o000)).unwrap();
        let mut holder = start(65_534, 0).unwrap();
        assert_eq!((holder.ids(0, 100).len(), start(65_533, 0).is_err()), (100, is_guarded));
    }
}
