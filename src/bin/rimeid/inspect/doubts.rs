//! Warnings about IDs that decode, but probably not to the truth.

use jiff::tz::TimeZone;
use rimeid::{Id, Layout, Parts};

use super::Place;
use crate::{say, time};

/// Clocks differ, and IDs are made while we read.
const GRACE_MS: u64 = 60_000;
/// The significant digits that a spreadsheet keeps.
const KEPT_DIGITS: u32 = 15;

pub struct Doubts {
    /// Where the future starts, until that has been warned of.
    future_ms: Option<u64>,
    long: u64,
    round: u64,
    round_by_chance: f64,
    first_round: Option<(Place, Id)>,
}

impl Doubts {
    pub fn new() -> Self {
        Self { future_ms: Some(0), long: 0, round: 0, round_by_chance: 0.0, first_round: None }
    }

    /// A wrong layout gives plausible dates. One in the future is the only sign there is.
    pub fn check_time(&mut self, place: Place, id: Id, parts: &Parts) {
        if self.future_ms.is_none_or(|future_ms| parts.unix_ms() < future_ms) {
            return;
        }
        let future_ms = time::now_ms() + GRACE_MS;
        self.future_ms = Some(future_ms).filter(|&future_ms| parts.unix_ms() < future_ms);
        if self.future_ms.is_some() {
            return;
        }
        let fits = |(name, preset): (&str, Layout)| {
            let unix_ms =
                Some(preset.decode(id).ok()?.unix_ms()).filter(|&unix_ms| unix_ms < future_ms)?;
            Some(format!("{name} ({:.10})", time::show_always(unix_ms, &TimeZone::UTC)))
        };
        let presets = Layout::presets().filter_map(fits).collect::<Vec<_>>().join(", ");
        let advice = if presets.is_empty() { "no preset" } else { &presets };
        say(
            "warning",
            format_args!(
                "{place}: the time of {id} is in the future; is the layout right? It is in the past under {advice}"
            ),
        );
    }

    pub fn check_digits(&mut self, place: Place, id: Id) {
        let Some(lost @ 1..) =
            id.get().checked_ilog10().and_then(|log| (log + 1).checked_sub(KEPT_DIGITS))
        else {
            return;
        };
        self.long += 1;
        // IDs with seq 0 are divisible by a high power of 2, so only the fives are left to chance.
        self.round_by_chance += 1.0 / f64::from(5_u32.pow(lost));
        if id.get().is_multiple_of(10_u64.pow(lost)) {
            self.round += 1;
            self.first_round.get_or_insert((place, id));
        }
    }

    /// In a long list some IDs end in zeros by chance, so this warns only of far too many.
    pub fn finish(&self) {
        let (round, long, expected) = (self.round, self.long, self.round_by_chance);
        if let Some((place, id)) = self.first_round
            && (round == long || round as f64 > 2.0 * expected + 4.0 * expected.sqrt())
        {
            say(
                "warning",
                format_args!(
                    "{round} of {long} IDs look cut to 15 digits, as a spreadsheet does; the first is {id}, {place}"
                ),
            );
        }
    }
}
