//! A criterion run that keeps each result, so that they can be compared as ratios.

use std::{collections::HashMap, time::Duration};

use criterion::{Criterion, SamplingMode};

use crate::{contenders::Contender, timing};

const SAMPLES: usize = 20;
/// How many IDs of each thread are checked for repeats, apart from the timed calls.
const CHECKED: usize = 300_000;

pub struct Race {
    criterion: Criterion,
    medians_ns: HashMap<String, f64>,
}

impl Default for Race {
    fn default() -> Self {
        let criterion = Criterion::default()
            .sample_size(SAMPLES)
            .nresamples(2000)
            .warm_up_time(Duration::from_millis(300))
            .measurement_time(Duration::from_millis(1500));
        Self { criterion: criterion.configure_from_args(), medians_ns: HashMap::new() }
    }
}

impl Race {
    /// Measures with `time`, which gives the time that a number of calls took.
    pub fn time(&mut self, group: &str, name: &str, mut time: impl FnMut(u64) -> Duration) {
        let mut samples = Vec::new();
        let mut benches = self.criterion.benchmark_group(group);
        benches.sampling_mode(SamplingMode::Flat).bench_function(name, |bencher| {
            bencher.iter_custom(|count| {
                let spent = time(count);
                samples.push(spent.as_secs_f64() * 1e9 / count as f64);
                spent
            });
        });
        benches.finish();
        // What comes before the last samples is the warm-up.
        if let Some(samples) = samples.last_chunk_mut::<SAMPLES>() {
            samples.sort_by(f64::total_cmp);
            self.medians_ns.insert(format!("{group}/{name}"), samples[SAMPLES / 2]);
        }
    }

    pub fn bursts(&mut self, group: &str, name: &str, mut next: impl FnMut() -> u64) {
        assert_distinct(name, (0..CHECKED).map(|_| next()).collect());
        self.time(group, name, |count| timing::in_bursts(&mut next, count));
    }

    pub fn alone(&mut self, group: &str, name: &str, mut next: impl FnMut() -> u64) {
        assert_distinct(name, (0..CHECKED).map(|_| next()).collect());
        self.time(group, name, |count| timing::flat_out(&mut next, count));
    }

    pub fn threads(&mut self, group: &str, name: &str, threads: u64, contender: impl Contender) {
        let collect = |next: &mut _| std::iter::repeat_with(next).take(CHECKED).collect::<Vec<_>>();
        assert_distinct(name, timing::on_threads(&contender, threads, collect).concat());
        self.time(group, name, |count| timing::contended(&contender, threads, count));
    }

    /// The median time of a call, or NaN if the command line's filter left it out.
    pub fn ns(&self, group: &str, name: &str) -> f64 {
        self.medians_ns.get(&format!("{group}/{name}")).copied().unwrap_or(f64::NAN)
    }

    /// A table row that compares two results of one group.
    pub fn versus(&self, work: &str, group: &str, ours: &str, theirs: &str) -> Vec<String> {
        let (our_ns, their_ns) = (self.ns(group, ours), self.ns(group, theirs));
        let (ratio, our_ns) = (format!("{:.2}x", their_ns / our_ns), format!("{our_ns:.2}"));
        vec![work.to_owned(), our_ns, theirs.to_owned(), format!("{their_ns:.2}"), ratio]
    }
}

/// The head of a table of [`Race::versus`] rows.
pub const VERSUS: [&str; 5] = ["Work", "rimeid, ns", "Against", "Theirs, ns", "rimeid's speed"];

pub fn assert_distinct(name: &str, mut ids: Vec<u64>) {
    ids.sort_unstable();
    assert!(ids.is_sorted_by(|a, b| a < b), "{name} repeated an ID");
}
