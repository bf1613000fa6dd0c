use std::{fmt, sync::Arc};

use jiff::tz::TimeZone;

use super::{
    PeriodicSegment,
    open::{OpenPeriods, Options},
    period::Period,
};
use crate::{
    generator::clock::{Clock, SystemClock},
    segment::SegmentBuilder,
    value::error::Error,
};

/// A `u64` has no more digits than this.
const MAX_DIGITS: u8 = 20;

/// The options of a [`PeriodicSegment`], from [`SegmentBuilder::restart_each`].
#[derive(Clone)]
#[must_use = "a builder does nothing until `build` is called"]
pub struct PeriodicSegmentBuilder {
    options: Options,
    digits: u8,
}

impl SegmentBuilder {
    /// Starts the numbers again each day, month or year in this zone; see [`PeriodicSegment`].
    ///
    /// The options so far apply to every period. Each period's counter is created as it is needed,
    /// starting at 1 or at the value given to [`create`](Self::create). The default
    /// [`min_step`](Self::min_step) is 10 here, to keep gaps small.
    pub fn restart_each(self, period: Period, zone: TimeZone) -> PeriodicSegmentBuilder {
        let options = Options { segment: self, period, zone, clock: Arc::new(SystemClock) };
        PeriodicSegmentBuilder { options, digits: 0 }
    }
}

impl PeriodicSegmentBuilder {
    /// Pads the value with zeros to this many digits, at most 20. A greater value gets more.
    pub fn digits(mut self, digits: u8) -> Self {
        self.digits = digits;
        self
    }

    /// Takes the date from this clock, such as a [`ManualClock`](crate::ManualClock) in a test.
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.options.clock = Arc::new(clock);
        self
    }

    /// Builds the segment, and waits for the first range of the present period.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) for a bad key or option, and whatever the
    /// store fails with. The key, a colon and the period's digits may have 128 characters in all.
    pub fn build(self) -> Result<PeriodicSegment, Error> {
        let digits = self.digits;
        if digits > MAX_DIGITS {
            return Err(Error::config(format_args!("{digits} digits are too many (at most 20)")));
        }
        Ok(PeriodicSegment { periods: OpenPeriods::start(self.options)?, digits })
    }
}

impl fmt::Debug for PeriodicSegmentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PeriodicSegmentBuilder")
            .field("segment", &self.options.segment)
            .field("period", &self.options.period)
            .field("zone", &self.options.zone)
            .finish_non_exhaustive()
    }
}
