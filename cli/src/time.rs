//! Times and zones, as the user writes and reads them.

use std::{fmt, ops::RangeInclusive, time::UNIX_EPOCH};

use jiff::{
    SignedDuration, Timestamp,
    civil::{DateTime, date},
    fmt::{
        StdFmtWrite,
        temporal::{DateTimeParser, DateTimePrinter, Pieces},
    },
    tz::{Offset, TimeZone},
};

pub fn now_ms() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis().try_into().unwrap_or(u64::MAX))
}

/// Where the future starts. Clocks differ, and IDs are made while we read.
pub fn future_ms() -> u64 {
    now_ms() + 60_000
}

pub fn zone(text: &str) -> Result<TimeZone, jiff::Error> {
    match text {
        "local" => TimeZone::try_system(),
        "Z" | "z" | "UTC" | "utc" => Ok(TimeZone::UTC),
        _ => DateTimeParser::new().parse_time_zone(text),
    }
}

/// The Unix milliseconds that a text covers: a whole day or month for a date, and otherwise just one.
/// Without a `zone`, the text must have its own.
pub fn span(text: &str, zone: Option<&TimeZone>) -> Result<RangeInclusive<u64>, String> {
    if text.len() == 8 && text.parse::<u64>().is_ok() {
        return Err(format!("{text} could be a date or Unix ms; write a date as 2024-05-01"));
    }
    if let Some(unix_ms) = text.parse().ok().or_else(|| (text == "now").then(now_ms)) {
        return Ok(unix_ms..=unix_ms);
    }
    let bounds = || -> Result<Option<[i64; 2]>, jiff::Error> {
        let is_month = text.len() == 7 && text.as_bytes()[4] == b'-';
        let whole = if is_month { format!("{text}-01") } else { text.to_owned() };
        let pieces = Pieces::parse(&whole)?;
        let named = pieces.to_time_zone()?;
        let own = pieces.to_numeric_offset().map(Offset::to_time_zone).or(named);
        let Some(zone) = own.or_else(|| zone.cloned()) else { return Ok(None) };
        // A time that a zone's clocks skip or show twice is refused, unless it is a day's start.
        let unix_ms = |time: DateTime, is_exact: bool| {
            // jiff's timestamps end a day or two before its dates do.
            let spare = if time.date() > date(9999, 12, 20) {
                SignedDuration::from_hours(240)
            } else {
                SignedDuration::ZERO
            };
            let found = zone.to_ambiguous_timestamp(time.checked_sub(spare)?);
            let found = if is_exact { found.unambiguous() } else { found.compatible() };
            found.map(|found| found.as_millisecond() + spare.as_secs() * 1000)
        };
        let first = pieces.date();
        if let Some(time) = pieces.time() {
            return Ok(Some([unix_ms(first.to_datetime(time), true)?; 2]));
        }
        let last = if is_month { first.last_of_month() } else { first };
        let end_ms = match last.tomorrow() {
            Ok(next) => unix_ms(next.into(), false)?,
            Err(_) => unix_ms(last.into(), false)? + 86_400_000,
        };
        Ok(Some([unix_ms(first.into(), false)?, end_ms - 1]))
    };
    let bounds = bounds().map_err(|error| {
        if Pieces::parse(text).is_ok_and(|it| it.time().is_some()) {
            return format!(
                "{text:?} is no single time in its zone, so give it an offset: {error}"
            );
        }
        format!(
            "{text:?} is not a time such as 2024-05-01, 2024-05-01T12:00:00Z or Unix ms: {error}"
        )
    })?;
    let bounds =
        bounds.ok_or_else(|| format!("{text:?} has no zone; give --tz, such as --tz UTC"))?;
    match bounds.map(u64::try_from) {
        [Ok(first), Ok(last)] => Ok(first..=last),
        _ => Err(format!("{text:?} is before 1970")),
    }
}

/// A time that displays in RFC 3339 form, with milliseconds.
pub struct Shown(Timestamp, Offset);

/// `None` after the year 9999.
pub fn show(unix_ms: u64, zone: &TimeZone) -> Option<Shown> {
    let time = Timestamp::from_millisecond(unix_ms.try_into().ok()?).ok()?;
    // RFC 3339 has no seconds in an offset.
    let offset = Some(zone.to_offset(time)).filter(|offset| offset.seconds() % 60 == 0);
    Some(Shown(time, offset.unwrap_or(Offset::UTC)))
}

pub fn show_always(unix_ms: u64, zone: &TimeZone) -> String {
    show(unix_ms, zone).map_or_else(|| "after the year 9999".to_owned(), |time| time.to_string())
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
        let printed = match self.1 {
            Offset::UTC => PRINTER.print_timestamp(&self.0, StdFmtWrite(f)),
            offset => PRINTER.print_timestamp_with_offset(&self.0, offset, StdFmtWrite(f)),
        };
        printed.map_err(|_| fmt::Error)
    }
}
