//! Worker processes, with every value that they write.
//!
//! Values are kept as runs of consecutive ones, so that a billion of them fit in a few megabytes.

use std::{
    io::{BufReader, Read},
    ops::Range,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
};

use crate::{process::Worker, support::eventually};

/// Workers of one kind, and all that they have ever written.
pub struct Fleet {
    args: [String; 3],
    pub workers: Vec<Worker>,
    readers: Vec<JoinHandle<Vec<Range<u64>>>>,
    pub count: Arc<AtomicUsize>,
}

impl Fleet {
    pub fn new(kind: &str, url: &str, name: &str, size: usize) -> Self {
        let args = [kind, url, name].map(str::to_owned);
        let mut fleet =
            Self { args, workers: Vec::new(), readers: Vec::new(), count: Arc::default() };
        (0..size).for_each(|_| drop(fleet.add(0.0)));
        fleet
    }

    /// Starts a worker with its clock this far off. Gives the count of its own values.
    pub fn add(&mut self, offset_s: f64) -> Arc<AtomicUsize> {
        let own = Arc::<AtomicUsize>::default();
        let counts = [self.count.clone(), own.clone()];
        let mut worker = Worker::start(&self.args.each_ref().map(String::as_str), offset_s);
        let mut output = BufReader::new(worker.child.stdout.take().unwrap());
        self.workers.push(worker);
        self.readers.push(thread::spawn(move || {
            let mut runs = Vec::<Range<u64>>::new();
            let mut bytes = [0; 8];
            let mut count = 0_u64;
            while output.read_exact(&mut bytes).is_ok() {
                let value = u64::from_le_bytes(bytes);
                match runs.last_mut() {
                    Some(run) if run.end == value => run.end += 1,
                    _ => runs.push(value..value + 1),
                }
                count += 1;
                if count.is_multiple_of(1000) {
                    counts.iter().for_each(|count| _ = count.fetch_add(1000, SeqCst));
                }
            }
            runs
        }));
        own
    }

    pub fn add_and_wait(&mut self) {
        let count = self.add(0.0);
        self.wait_for(&count);
    }

    /// Returns when the worker with this count has written some values.
    pub fn wait_for(&self, count: &AtomicUsize) {
        eventually("a worker's first values", || (count.load(SeqCst) >= 10_000).then_some(()));
    }

    pub fn signal(&self, signal: &str, workers: usize) {
        let pids = self.workers[..workers].iter().map(|worker| worker.child.id().to_string());
        assert!(Command::new("kill").arg(signal).args(pids).status().unwrap().success());
    }

    pub fn wait_for_more(&mut self) {
        let before = self.count.load(SeqCst);
        eventually("more values", || (self.count.load(SeqCst) > before + 10_000).then_some(()));
        assert!(
            self.workers.iter_mut().all(|worker| worker.child.try_wait().unwrap().is_none()),
            "a worker died"
        );
    }

    pub fn finish(self) -> Vec<Range<u64>> {
        drop(self.workers);
        let each = self.readers.into_iter().map(|reader| reader.join().unwrap());
        each.inspect(|runs| {
            assert!(runs.is_sorted_by(|a, b| a.end <= b.start), "one process went back")
        })
        .flatten()
        .collect()
    }
}

pub fn total(runs: &[Range<u64>]) -> u64 {
    runs.iter().map(|run| run.end - run.start).sum()
}

/// How many values are in a run that another has too.
pub fn repeats(mut runs: Vec<Range<u64>>) -> u64 {
    runs.sort_unstable_by_key(|run| run.start);
    let mut covered_to = 0;
    let mut repeated = 0;
    for run in runs {
        repeated += run.end.min(covered_to).saturating_sub(run.start);
        covered_to = covered_to.max(run.end);
    }
    repeated
}
