//! Epochs as dates. A calendar crate would not do, since `layout!` reads them at compile time.

use core::{fmt, ops::Range};

const DAY_MS: u64 = 86_400_000;
/// The numbers of 9 and 10 digits. As milliseconds they lie in the first four months of 1970.
const SECONDS: Range<u64> = 100_000_000..10_000_000_000;

pub(crate) const fn looks_like_seconds(epoch: u64) -> bool {
    SECONDS.start <= epoch && epoch < SECONDS.end
}

/// The Unix milliseconds of a date such as `2024-01`, `2024-01-01`, `2024-01-01T12:00` or
/// `2024-01-01 12:00:00.000+08:00`. Without an offset it is in UTC.
pub(crate) const fn read_date(text: &[u8]) -> Option<u64> {
    let (text, offset, is_east) = match text {
        [date @ .., b'Z' | b'z'] => (date, b"00:00".as_slice(), true),
        [.., sign @ (b'+' | b'-'), _, _, b':', _, _] if text.len() > 16 => {
            let (date, zone) = text.split_at(text.len() - 6);
            (date, zone.split_at(1).1, *sign == b'+')
        }
        _ => (text, b"00:00".as_slice(), true),
    };
    let (Some([year, month, day, hour, minute, second, ms]), Some([hours, minutes, ..])) =
        (read_numbers(text, b"0000-00-00T00:00:00.000"), read_numbers(offset, b"00:00"))
    else {
        return None;
    };
    let day = if text.len() == 7 { 1 } else { day };
    let is_in_range = matches!((year, month, day), (1970.., 1..=12, 1..))
        && matches!((hour, minute, second, hours, minutes), (..24, ..60, ..60, ..24, ..60));
    if !is_in_range || !matches!(text.len(), 7 | 10 | 16 | 19 | 23) {
        return None;
    }
    let days = days_before(year, month) + day - 1;
    if days >= days_before(year + month / 12, month % 12 + 1) {
        return None;
    }
    let local_ms = days * DAY_MS + ((hour * 60 + minute) * 60 + second) * 1000 + ms;
    let offset_ms = (hours * 60 + minutes) * 60_000;
    if is_east { local_ms.checked_sub(offset_ms) } else { Some(local_ms + offset_ms) }
}

/// The numbers in a text that matches the start of the pattern, where `0` stands for any digit.
const fn read_numbers(text: &[u8], pattern: &[u8]) -> Option<[u64; 7]> {
    let mut numbers = [0; 7];
    let mut field = 0;
    let mut at = 0;
    while at < text.len() && at < pattern.len() {
        match (pattern[at], text[at]) {
            (b'0', digit @ b'0'..=b'9') => {
                numbers[field] = numbers[field] * 10 + (digit - b'0') as u64
            }
            (b'T', b' ') => field += 1,
            (mark, found) if mark == found => field += 1,
            _ => return None,
        }
        at += 1;
    }
    Some(numbers)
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
        let days = self.0 / DAY_MS;
        let ms = self.0 % DAY_MS;
        let month = (1..=12).rfind(|&month| days_before(1970, month) <= days).unwrap_or(1);
        let day = days - days_before(1970, month) + 1;
        let [hour, minute, second] = [ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60];
        write!(f, "1970-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{:03}Z", ms % 1000)
    }
}
