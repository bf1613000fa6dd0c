//! An epoch as a date, and the check that an epoch in seconds is not taken for milliseconds.

use core::{fmt, ops::Range};

use super::Layout;
use crate::error::{Invalid, ValueError};

const DAY_MS: u64 = 86_400_000;
/// The numbers of 9 and 10 digits. As milliseconds they lie in the first four months of 1970.
const SECONDS: Range<u64> = 100_000_000..10_000_000_000;

pub(super) const fn looks_like_seconds(epoch: u64) -> bool {
    SECONDS.start <= epoch && epoch < SECONDS.end
}

impl Layout {
    /// Refuses to make IDs on an epoch that was meant as seconds.
    pub(crate) const fn check_epoch(&self) -> Result<(), ValueError> {
        if looks_like_seconds(self.shape.epoch_ms) && !self.has_dated_epoch {
            return Err(ValueError::new(Invalid::EpochInSeconds { epoch: self.shape.epoch_ms }));
        }
        Ok(())
    }

    /// [`with_epoch`](Self::with_epoch) for the text that follows `epoch=`.
    #[cfg(feature = "std")]
    pub(crate) fn with_epoch_text(self, text: &str) -> Result<Self, ValueError> {
        let (unix_ms, has_dated_epoch) = super::parse::epoch(text.trim().as_bytes())
            .ok_or_else(|| ValueError::new(Invalid::Option { expected: EXPECTED }))?;
        Ok(Self { has_dated_epoch, ..self.with_epoch(unix_ms)? })
    }
}

#[cfg(feature = "std")]
const EXPECTED: &str = "a whole number of Unix milliseconds, or a date such as 2024-01-01";

/// The Unix milliseconds of `2024-01-01`, `2024-01-01T12:00:00Z` or `2024-01-01T12:00:00.000Z`.
///
/// A calendar crate would not do, since `layout!` runs this at compile time.
pub(super) const fn read_date(text: &[u8]) -> Option<u64> {
    let pattern: &[u8] = match text.len() {
        10 => b"0000-00-00",
        20 => b"0000-00-00T00:00:00Z",
        24 => b"0000-00-00T00:00:00.000Z",
        _ => return None,
    };
    let (mut numbers, mut field, mut at) = ([0; 8], 0, 0);
    while at < text.len() {
        match (pattern[at], text[at]) {
            (b'0', digit @ b'0'..=b'9') => {
                numbers[field] = numbers[field] * 10 + (digit - b'0') as u64;
            }
            (mark, found) if mark == found => field += 1,
            _ => return None,
        }
        at += 1;
    }
    let [year, month, day, hour, minute, second, ms, _] = numbers;
    if !matches!((year, month, day, hour, minute, second), (1970.., 1..=12, 1.., ..24, ..60, ..60))
    {
        return None;
    }
    let days = days_before(year, month) + day - 1;
    if days >= days_before(year + month / 12, month % 12 + 1) {
        return None;
    }
    Some(days * DAY_MS + ((hour * 60 + minute) * 60 + second) * 1000 + ms)
}

/// The days from the start of 1970 to the first of this month.
const fn days_before(year: u64, month: u64) -> u64 {
    // With years that start in March, a leap day comes last.
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 - 719_468
}

/// Writes a time in 1970 as [`read_date`] reads it.
pub(crate) struct DateIn1970(pub(crate) u64);

impl fmt::Display for DateIn1970 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (days, ms) = (self.0 / DAY_MS, self.0 % DAY_MS);
        let month = (1..=12).rfind(|&month| days_before(1970, month) <= days).unwrap_or(1);
        let day = days - days_before(1970, month) + 1;
        let [hour, minute, second] = [ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60];
        write!(f, "1970-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{:03}Z", ms % 1000)
    }
}
