//! A request's values in little memory. Those of one tick, or of one range, are evenly spaced.

use std::collections::VecDeque;

use rimeid::GenerateError;

/// The most values in one request.
pub const MAX_COUNT: usize = 10_000;
/// A request for up to this many values is small. It goes ahead of the larger ones, the batches.
pub const SMALL: usize = 100;

/// A queue of values.
#[derive(Clone, Default)]
pub struct Runs(VecDeque<Run>);

#[derive(Clone, Copy)]
struct Run {
    first: u64,
    last: u64,
    /// It means nothing while the run has one value.
    step: u64,
}

impl Runs {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For a small request, adds the values that can be had without waiting. Gives their number.
    pub fn take_if_small<T: Copy + Default + Into<u64>>(
        &mut self,
        count: usize,
        try_fill: impl FnOnce(&mut [T]) -> Result<usize, GenerateError>,
    ) -> usize {
        let mut buffer = [T::default(); SMALL];
        let written = buffer.get_mut(..count).map_or(0, |buffer| try_fill(buffer).unwrap_or(0));
        self.extend(buffer[..written].iter().copied());
        written
    }

    pub fn try_map<E>(self, map: impl Fn(u64) -> Result<u64, E>) -> Result<Self, E> {
        let mut mapped = Self::default();
        for value in self {
            mapped.push(map(value)?);
        }
        Ok(mapped)
    }

    /// The arithmetic wraps, since the values of some layouts do not increase.
    fn push(&mut self, value: u64) {
        match self.0.back_mut() {
            Some(run) if run.first == run.last || value.wrapping_sub(run.last) == run.step => {
                run.step = value.wrapping_sub(run.last);
                run.last = value;
            }
            _ => self.0.push_back(Run { first: value, last: value, step: 0 }),
        }
    }
}

impl<T: Into<u64>> Extend<T> for Runs {
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.push(value.into()));
    }
}

impl Iterator for Runs {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        let run = self.0.front_mut()?;
        let value = run.first;
        if value == run.last {
            self.0.pop_front();
        } else {
            run.first = value.wrapping_add(run.step);
        }
        Some(value)
    }
}
