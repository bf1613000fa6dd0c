//! Contenders that are measured side by side.
//!
//! criterion measures one after another, and a shared machine drifts by more than some of the
//! differences here. So for the tables they then take short turns, round and round.

use std::{collections::HashMap, time::Duration};

use criterion::{Criterion, SamplingMode};

use crate::{
    contenders::{Contender, wait_for_calibration},
    timing,
};

const ROUNDS: usize = 41;
const TURN: Duration = Duration::from_millis(30);
/// How many IDs of each thread are checked for repeats, apart from the timed calls.
const CHECKED: usize = 300_000;

/// Gives the time that a number of calls took.
type Timer<'a> = Box<dyn FnMut(u64) -> Duration + 'a>;

#[derive(Default)]
pub struct Race<'a>(Vec<(String, String, Timer<'a>)>);

/// The time of one call in each round, in ns, by group and name.
pub struct Results(HashMap<(String, String), Vec<f64>>);

impl<'a> Race<'a> {
    pub fn time(&mut self, group: &str, name: &str, time: impl FnMut(u64) -> Duration + 'a) {
        self.0.push((group.to_owned(), name.to_owned(), Box::new(time)));
    }

    pub fn bursts(&mut self, group: &str, name: &str, mut next: impl FnMut() -> u64 + 'a) {
        assert_distinct(name, (0..CHECKED).map(|_| next()).collect());
        self.time(group, name, move |count| timing::in_bursts(&mut next, count));
    }

    pub fn alone(&mut self, group: &str, name: &str, mut next: impl FnMut() -> u64 + 'a) {
        assert_distinct(name, (0..CHECKED).map(|_| next()).collect());
        self.time(group, name, move |count| timing::flat_out(&mut next, count));
    }

    pub fn threads(
        &mut self,
        group: &str,
        name: &str,
        threads: u64,
        contender: impl Contender + 'a,
    ) {
        let collect = |next: &mut _| std::iter::repeat_with(next).take(CHECKED).collect::<Vec<_>>();
        assert_distinct(name, timing::on_threads(&contender, threads, collect).concat());
        self.time(group, name, move |count| timing::contended(&contender, threads, count));
    }

    pub fn run(self) -> Results {
        wait_for_calibration();
        let criterion =
            Criterion::default().sample_size(10).nresamples(2000).warm_up_time(TURN * 4);
        let mut criterion = criterion.measurement_time(TURN * 10).configure_from_args();
        let mut entrants = Vec::new();
        for (group, name, mut time) in self.0 {
            // criterion's last sample tells how many calls fill a turn, unless its filter skips this.
            let mut calls = None;
            criterion.benchmark_group(&group).sampling_mode(SamplingMode::Flat).bench_function(
                &name,
                |bencher| {
                    bencher.iter_custom(|count| time(*calls.insert(count)));
                },
            );
            entrants.extend(calls.map(|calls| ((group, name), time, calls)));
        }
        let mut results = HashMap::<_, Vec<_>>::new();
        for _ in 0..ROUNDS {
            for (key, time, calls) in &mut entrants {
                results
                    .entry(key.clone())
                    .or_default()
                    .push(time(*calls).as_secs_f64() * 1e9 / *calls as f64);
            }
        }
        Results(results)
    }
}

impl Results {
    fn rounds(&self, group: &str, name: &str) -> impl Iterator<Item = f64> {
        self.0.get(&(group.to_owned(), name.to_owned())).into_iter().flatten().copied()
    }

    /// The median time of a call, or NaN if the command line's filter left it out.
    pub fn ns(&self, group: &str, name: &str) -> f64 {
        median(self.rounds(group, name))
    }

    /// A table row that compares the median times of two results of one group.
    pub fn versus(&self, work: &str, group: &str, ours: &str, theirs: &str) -> Vec<String> {
        let [our_ns, their_ns] = [ours, theirs].map(|name| self.ns(group, name));
        vec![
            work.to_owned(),
            format!("{our_ns:.2}"),
            theirs.to_owned(),
            format!("{their_ns:.2}"),
            format!("{:.2}x", their_ns / our_ns),
        ]
    }
}

/// The head of a table of [`Results::versus`] rows.
pub const VERSUS: [&str; 5] = ["Work", "rimeid, ns", "Against", "Theirs, ns", "rimeid's speed"];

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

pub fn assert_distinct(name: &str, mut ids: Vec<u64>) {
    ids.sort_unstable();
    assert!(ids.is_sorted_by(|a, b| a < b), "{name} repeated an ID");
}
