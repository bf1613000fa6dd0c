//! Worker processes, with every value that they write.
#![allow(dead_code)]

use std::{
    io::{BufReader, Read},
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
    readers: Vec<JoinHandle<Vec<u64>>>,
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
            let (mut values, mut bytes) = (Vec::new(), [0; 8]);
            while output.read_exact(&mut bytes).is_ok() {
                values.push(u64::from_le_bytes(bytes));
                if values.len() % 1000 == 0 {
                    counts.iter().for_each(|count| _ = count.fetch_add(1000, SeqCst));
                }
            }
            values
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

    pub fn finish(self) -> Vec<u64> {
        drop(self.workers);
        let each = self.readers.into_iter().map(|reader| reader.join().unwrap());
        each.inspect(|values| assert!(values.is_sorted_by(|a, b| a < b), "one process went back"))
            .flatten()
            .collect()
    }
}

pub fn repeats(mut values: Vec<u64>) -> usize {
    values.sort();
    values.windows(2).filter(|pair| pair[0] == pair[1]).count()
}
