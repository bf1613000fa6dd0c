//! Durations as people write them: `500ms`, `1.5s`, `1m30s` or `2 minutes`.

use core::time::Duration;

use crate::value::error::{Invalid, ValueError};

const SECOND_NS: u128 = 1_000_000_000;

/// Each unit's spellings, and its length in nanoseconds.
const UNITS: [(&[&str], u128); 7] = [
    (&["ns"], 1),
    (&["us", "µs"], 1000),
    (&["ms", "millis", "millisecond", "milliseconds"], 1_000_000),
    (&["s", "sec", "secs", "second", "seconds"], SECOND_NS),
    (&["m", "min", "mins", "minute", "minutes"], 60 * SECOND_NS),
    (&["h", "hr", "hrs", "hour", "hours"], 3600 * SECOND_NS),
    (&["d", "day", "days"], 86_400 * SECOND_NS),
];

/// Reads one or more numbers, each with a unit. That includes what `Duration`'s `Debug` writes.
/// Only zero may go without a unit, since `5` could be seconds or milliseconds.
pub(crate) fn parse(text: &str) -> Result<Duration, ValueError> {
    let duration = nanoseconds(text.trim()).and_then(|ns| {
        Some(Duration::new((ns / SECOND_NS).try_into().ok()?, (ns % SECOND_NS).try_into().ok()?))
    });
    let expected = "a duration with its unit, such as 500ms, 30s or 1m30s";
    duration.ok_or_else(|| ValueError::new(Invalid::Option { expected }))
}

fn nanoseconds(mut text: &str) -> Option<u128> {
    if text == "0" {
        return Some(0);
    }
    let mut sum = 0_u128;
    loop {
        let (number, rest) = split_while(text, |c| c.is_ascii_digit() || c == '.');
        let (unit, rest) = split_while(rest, char::is_alphabetic);
        let (_, unit_ns) = UNITS.iter().find(|(spellings, _)| spellings.contains(&unit))?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
        let scale = 10_u64.checked_pow(fraction.len().try_into().ok()?)?;
        let [whole, fraction] =
            [whole, fraction].map(|digits| digits.parse::<u64>().map(u128::from));
        sum =
            sum.checked_add(whole.ok()? * unit_ns + fraction.ok()? * unit_ns / u128::from(scale))?;
        if rest.is_empty() {
            return Some(sum);
        }
        text = rest;
    }
}

/// The front of the text that passes the test, and what follows it after any spaces.
fn split_while(text: &str, test: impl Fn(char) -> bool) -> (&str, &str) {
    let (front, rest) = text.split_at(text.find(|c| !test(c)).unwrap_or(text.len()));
    (front, rest.trim_start())
}
