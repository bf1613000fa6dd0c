//! Days, months and years in a zone.

use std::{fmt, ops::Range};

use jiff::{Span, Timestamp, civil::Date, tz::TimeZone};

use crate::value::error::{Error, ErrorKind};

/// How often the numbers of a [`PeriodicSegment`](crate::PeriodicSegment) start again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Period {
    /// At midnight. A day is written `20260318`.
    Day,
    /// On the first of the month. A month is written `202603`.
    Month,
    /// On the first of January. A year is written `2026`.
    Year,
}

/// One day, month or year. It displays as its digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Label {
    pub(super) first_day: Date,
    period: Period,
}

impl Period {
    /// The day, month or year that holds this time, and its Unix milliseconds.
    pub(super) fn at(self, unix_ms: i64, zone: &TimeZone) -> Result<(Label, Range<i64>), Error> {
        let found = self.find(unix_ms, zone).ok().filter(|_| unix_ms >= 0);
        let (first_day, span) = found.ok_or_else(|| {
            let message =
                format_args!("the clock reads Unix ms {unix_ms}, outside the years 1970 to 9998");
            Error::new(ErrorKind::ClockOutOfRange, message)
        })?;
        Ok((Label { first_day, period: self }, span))
    }

    fn find(self, unix_ms: i64, zone: &TimeZone) -> Result<(Date, Range<i64>), jiff::Error> {
        let today = zone.to_datetime(Timestamp::from_millisecond(unix_ms)?).date();
        let (mut first_day, length) = match self {
            Self::Day => (today, Span::new().days(1)),
            Self::Month => (today.first_of_month(), Span::new().months(1)),
            Self::Year => (today.first_of_year(), Span::new().years(1)),
        };
        let start_of = |day: Date| zone.to_timestamp(day.into()).map(Timestamp::as_millisecond);
        // A zone's clocks may go back over midnight. The hour that then comes again belongs to the
        // period that has begun.
        loop {
            let next = first_day.checked_add(length)?;
            let span = start_of(first_day)?..start_of(next)?;
            if unix_ms < span.end {
                return Ok((first_day, span.start.min(unix_ms)..span.end));
            }
            first_day = next;
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let year = self.first_day.year();
        let month = self.first_day.month();
        let day = self.first_day.day();
        match self.period {
            Period::Day => write!(f, "{year:04}{month:02}{day:02}"),
            Period::Month => write!(f, "{year:04}{month:02}"),
            Period::Year => write!(f, "{year:04}"),
        }
    }
}
