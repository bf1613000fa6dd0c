//! Helpers for the integration tests. Each package uses some of them.
#![allow(dead_code)]

pub mod cluster;
pub mod round_trips;
pub mod servers;
pub mod stores;

use std::{
    env, fs,
    ops::Deref,
    path::PathBuf,
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use rimeid::{Builder, Clock, Event, Generator, Id, Layout, ManualClock};

/// Where manual clocks start.
pub const T0: u64 = 1_700_000_000_000;

pub fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

pub fn now_ms() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_millis().try_into().unwrap()
}

/// A layout with an epoch that nothing else on this host has, so that its nodes are the test's own.
/// Dropping it removes the host guard's files.
pub struct OwnEpoch(Layout);

impl OwnEpoch {
    pub fn new(fields: &str) -> Self {
        Self::at(fields, T0 - fastrand::u64(..T0 / 10))
    }

    pub fn like(layout: Layout) -> Self {
        Self(layout.with_epoch(T0 - fastrand::u64(..T0 / 10)).unwrap())
    }

    pub fn at(fields: &str, epoch_ms: u64) -> Self {
        Self(Layout::parse(&format!("{fields},epoch={epoch_ms}")).unwrap())
    }

    pub fn guard_files(&self) -> Vec<PathBuf> {
        let prefix = format!("rimeid-{}-", self.0.epoch_unix_ms());
        let entries = ["/var/tmp", "/dev/shm"].into_iter().flat_map(fs::read_dir).flatten();
        let ours =
            entries.flatten().filter(|it| it.file_name().to_string_lossy().starts_with(&prefix));
        ours.map(|entry| entry.path()).collect()
    }

    /// What the guard's files hold.
    pub fn marks(&self) -> Vec<String> {
        self.guard_files().into_iter().map(|file| fs::read_to_string(file).unwrap()).collect()
    }
}

impl Deref for OwnEpoch {
    type Target = Layout;

    fn deref(&self) -> &Layout {
        &self.0
    }
}

impl Drop for OwnEpoch {
    fn drop(&mut self) {
        self.guard_files().iter().for_each(|file| drop(fs::remove_file(file)));
    }
}

/// For a test that needs a whole process. In the usual one this runs the test again, alone, and gives
/// `false`. In that second process it gives `true`.
pub fn is_alone() -> bool {
    is_alone_in(Command::new(env::current_exe().unwrap()))
}

/// The same, with a command that ends by running this program.
pub fn is_alone_in(mut command: Command) -> bool {
    if env::var_os("RIMEID_TEST_ALONE").is_some() {
        return true;
    }
    command.args(["--exact", &test_name(), "--include-ignored", "--show-output"]);
    let ran = command.env("RIMEID_TEST_ALONE", "1").output().unwrap();
    let [out, errors] =
        [ran.stdout, ran.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    println!("{out}");
    assert!(ran.status.success() && out.contains("ok. 1 passed"), "{errors}");
    false
}

pub fn test_name() -> String {
    std::thread::current().name().unwrap().to_owned()
}

/// A generator on node 1 and a manual clock at [`T0`].
pub fn manual(
    layout: Layout,
    options: impl FnOnce(Builder) -> Builder,
) -> (Generator, ManualClock) {
    let clock = ManualClock::new(T0);
    (options(Generator::builder(layout).node(1).clock(clock.clone())).build().unwrap(), clock)
}

/// A builder for a generator that is soon dropped. Its manual clock keeps it off the host's guard, and
/// it is not isolated in its store.
pub fn unguarded(layout: Layout) -> Builder {
    Generator::builder(layout).clock(ManualClock::new(now_ms()))
}

/// An ID's time, counted from [`T0`], and its seq.
pub fn place(ids: &Generator, id: Id) -> (u64, u64) {
    let parts = ids.layout().decode(id).unwrap();
    (parts.unix_ms() - T0, parts.seq())
}

pub fn batch(ids: &Generator, len: usize) -> Vec<Id> {
    let mut batch = vec![Id::default(); len];
    ids.fill(&mut batch).unwrap();
    batch
}

#[track_caller]
pub fn assert_increasing<T: Ord>(ids: &[T]) {
    assert!(ids.len() > 1, "too few to compare");
    assert!(ids.is_sorted_by(|a, b| a < b), "repeated or out of order");
}

#[track_caller]
pub fn assert_distinct<T: Ord>(mut ids: Vec<T>) {
    ids.sort_unstable();
    assert_increasing(&ids);
}

/// Polls until `check` gives a value. The limit only keeps a failing test from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(start.elapsed() < Duration::from_secs(30), "never happened: {what}");
        std::thread::sleep(ms(2));
    }
}

/// A manual clock that counts how often a lease's thread reads it.
#[derive(Clone)]
pub struct Watched(ManualClock, Arc<AtomicU64>);

impl Watched {
    pub fn new(clock: &ManualClock) -> Self {
        Self(clock.clone(), Arc::default())
    }

    /// Returns when the lease's thread has looked at the present time, and done what was due.
    pub fn wait_for_lease_thread(&self) {
        // One round reads the clock fewer times than this.
        let enough = self.1.load(SeqCst) + 10;
        eventually("the lease's thread", || (self.1.load(SeqCst) >= enough).then_some(()));
    }
}

impl Clock for Watched {
    fn now(&self) -> SystemTime {
        self.1.fetch_add((std::thread::current().name() == Some("rimeid-lease")).into(), SeqCst);
        self.0.now()
    }

    fn monotonic(&self) -> Duration {
        self.0.monotonic()
    }

    fn sleep(&self, duration: Duration) {
        self.0.sleep(duration);
    }
}

#[derive(Clone, Default)]
pub struct Events(Arc<Mutex<Vec<Event>>>);

impl Events {
    pub fn handler(&self) -> impl Fn(&Event) + Clone + Send + Sync + 'static {
        let events = self.0.clone();
        move |event| events.lock().unwrap().push(event.clone())
    }

    pub fn texts(&self) -> Vec<String> {
        self.0.lock().unwrap().iter().map(Event::to_string).collect()
    }
}

/// A layout of 2 to 8 fields in any order and of any widths, with its text.
pub fn random_layout(random: &mut fastrand::Rng) -> (Layout, String) {
    let mut names = vec!["time", "seq"];
    for name in ["a", "b", "c", "d", "e", "f"].into_iter().take(random.usize(..=6)) {
        names.insert(random.usize(..=names.len()), name);
    }
    let mut widths = vec![1; names.len()];
    for _ in names.len()..random.choice([20, 53, 63, 64]).unwrap() {
        let any = random.usize(..names.len());
        let time = names.iter().position(|&name| name == "time").unwrap();
        let wider = if random.bool() && widths[time] < 36 { time } else { any };
        widths[wider] += 1;
    }
    let mut text = String::new();
    for (name, width) in names.into_iter().zip(widths) {
        let tag = if name.len() == 1 && random.u8(..3) == 0 { ":tag" } else { "" };
        text += &format!("{name}:{width}{tag},");
    }
    text += &format!("epoch={}", random.u64(T0 / 100..T0));
    text += random.choice(["", ",tick=7ms", ",tick=10ms", ",tick=1s"]).unwrap();
    (text.parse().unwrap(), text)
}

pub fn random_id(random: &mut fastrand::Rng, layout: &Layout) -> Id {
    Id::new(random.u64(..) >> (64 - layout.bits()))
}

/// Runs `work` with each number below `threads`, all at once.
pub fn on_threads<T: Send>(threads: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    let start = &std::sync::Barrier::new(threads);
    std::thread::scope(|scope| {
        let spawn = |n| {
            scope.spawn(move || {
                start.wait();
                work(n)
            })
        };
        let running: Vec<_> = (0..threads).map(spawn).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Returns when the default clock has its counter, so that windows open.
pub fn wait_for_calibration() {
    Generator::builder(Layout::DEFAULT).node(0).isolated().build().unwrap();
    std::thread::sleep(ms(350));
    let is_calibrating = |task: std::fs::DirEntry| {
        std::fs::read_to_string(task.path().join("comm")).is_ok_and(|it| it == "rimeid-counter\n")
    };
    let tasks = || std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    eventually("the calibration to end", || (!tasks().any(is_calibrating)).then_some(()));
}
