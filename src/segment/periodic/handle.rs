//! The public handle of a periodic segment, and the numbers that it gives.

use std::{fmt, sync::Arc};

use jiff::civil::Date;

use super::{
    open::{Open, OpenPeriods},
    period::Label,
};
use crate::value::error::Error;

/// Numbers that start again each day, month or year, such as `BIZ20260318001`. It needs the
/// feature `jiff`.
///
/// Each period has a counter of its own in the store, under the key `KEY:20260318`. So a number
/// never repeats, whatever any clock does: a clock that goes back over midnight only returns to
/// yesterday's counter. The next period's first range is fetched a minute before it begins.
///
/// As with any [`Segment`](crate::Segment), **there are gaps**, and processes are not in order with
/// each other. A call takes a short lock, which is never held during I/O.
///
/// ```
/// use rimeid::{ManualClock, Period, Segment, Store};
/// use std::time::Duration;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = Store::open(&format!("file:{}", folder.path().display()))?;
/// let (beijing, clock) = (jiff::tz::offset(8).to_time_zone(), ManualClock::new(1_773_800_000_000));
/// let tickets = Segment::builder(&store, "tickets")
///     .restart_each(Period::Day, beijing)
///     .digits(3)
///     .clock(clock.clone())
///     .build()?;
/// assert_eq!(format!("BIZ{}", tickets.next_id()?), "BIZ20260318001");
///
/// clock.advance(Duration::from_secs(86_400));
/// assert_eq!(format!("BIZ{}", tickets.next_id()?), "BIZ20260319001");
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone)]
pub struct PeriodicSegment {
    pub(super) periods: Arc<OpenPeriods>,
    pub(super) digits: u8,
}

impl PeriodicSegment {
    /// The next number of the present period. If none is in hand, this waits for a bounded time.
    ///
    /// # Errors
    ///
    /// Those of [`Segment::next_id`](crate::Segment::next_id), and
    /// [`ClockOutOfRange`](crate::ErrorKind::ClockOutOfRange) outside the years 1970 to 9998.
    pub fn next_id(&self) -> Result<PeriodicNumber, Error> {
        let present = self.periods.present()?;
        self.number(&present, present.segment.next_id())
    }

    /// [`next_id`](Self::next_id), waiting on tokio's timer. It is safe to cancel.
    ///
    /// # Errors
    ///
    /// As for `next_id`.
    #[cfg(feature = "tokio")]
    pub async fn next_id_async(&self) -> Result<PeriodicNumber, Error> {
        let present = self.periods.present()?;
        self.number(&present, present.segment.next_id_async().await)
    }

    fn number(
        &self,
        period: &Open,
        value: Result<u64, crate::GenerateError>,
    ) -> Result<PeriodicNumber, Error> {
        // The caller cannot ask the period's segment for the store's error, so it is added here.
        let value = value.map_err(|error| match period.segment.status().store_error {
            Some(cause) => cause.with_retry_after(error.retry_after()),
            None => error.into(),
        })?;
        Ok(PeriodicNumber { label: period.label, value, digits: self.digits })
    }
}

impl fmt::Debug for PeriodicSegment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PeriodicSegment").field(&self.periods.options.segment).finish()
    }
}

/// A number from a [`PeriodicSegment`]. It displays as its period and then its value, as in
/// `20260318001`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PeriodicNumber {
    label: Label,
    value: u64,
    digits: u8,
}

impl PeriodicNumber {
    /// The first day of the period.
    pub const fn date(&self) -> Date {
        self.label.first_day
    }

    /// The value, which is unique within its period only.
    pub const fn value(&self) -> u64 {
        self.value
    }
}

impl fmt::Display for PeriodicNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:02$}", self.label, self.value, usize::from(self.digits))
    }
}
