use core::ops::Range;

use jiff::{
    SignedDuration,
    civil::{DateTime, date},
    tz::Offset,
};

use super::{alphabet::Alphabet, buffer::Text};
use crate::value::{
    error::{Invalid, ValueError},
    id::Id,
    layout::{
        Layout,
        shape::{gather, scatter},
    },
};

static DIGITS: Alphabet<10> = Alphabet::new("dated", &[b"0123456789"]);

/// Where year, month, day, hour, minute, second and millisecond stand.
const PLACES: [Range<usize>; 7] = [0..4, 4..6, 6..8, 8..10, 10..12, 12..14, 14..17];
const DATE_LEN: usize = 17;
/// The date, and 63 bits in decimal.
const MAX_LEN: usize = 36;
const UNIX_EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const YEAR_10000_MS: i128 = 253_402_300_800_000;

/// An order number that shows its date: `yyyyMMddHHmmssSSS`, then the ID's other bits as one
/// zero-padded number. It needs the feature `jiff`.
///
/// The text is all digits, has one width for each layout, sorts by time, and converts back to
/// exactly the same ID. It does not show its offset, so choose one and keep it.
///
/// ```
/// use rimeid::{Dated, Id, Layout};
///
/// let beijing = Dated::new(Layout::DISCORD, jiff::tz::offset(8));
/// let id = Id::new(175928847299117063);
/// assert_eq!(beijing.format(id)?, "201604301918257960131079");
/// assert_eq!(beijing.parse("201604301918257960131079")?, id);
/// # Ok::<(), rimeid::ValueError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dated {
    layout: Layout,
    offset: Offset,
}

impl Dated {
    /// The form for this layout, with dates at this offset from UTC.
    pub const fn new(layout: Layout, offset: Offset) -> Self {
        Self { layout, offset }
    }

    /// How many digits every text has: 24 for the default layout, and at most 36.
    pub const fn width(&self) -> usize {
        DATE_LEN + gather(u64::MAX, self.rest_mask()).ilog10() as usize + 1
    }

    /// The ID's text.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::ErrorKind::OutOfRange) if the ID has bits outside the layout, or a
    /// date after the year 9999.
    pub fn format(&self, id: impl Into<Id>) -> Result<Text<MAX_LEN>, ValueError> {
        let id: Id = id.into();
        let unix_ms = self.layout.decode(id)?.unix_ms();
        let local_ms = i64::try_from(i128::from(unix_ms) + self.offset_ms()).ok();
        let Some(Ok(time)) =
            local_ms.map(|ms| UNIX_EPOCH.checked_add(SignedDuration::from_millis(ms)))
        else {
            let end_ms = u64::try_from(YEAR_10000_MS - self.offset_ms()).unwrap_or(u64::MAX);
            return Err(ValueError::new(Invalid::PastEnd { unix_ms, end_ms }));
        };
        let [month, day, hour, minute, second] =
            [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i16::from);
        let values = [time.year(), month, day, hour, minute, second, time.millisecond()];

        let mut bytes = [0; MAX_LEN];
        for (place, value) in PLACES.into_iter().zip(values) {
            write(&mut bytes[place], value.unsigned_abs().into());
        }
        write(&mut bytes[DATE_LEN..self.width()], gather(id.get(), self.rest_mask()));
        Ok(Text::new(bytes, self.width()))
    }

    /// The reverse of [`format`](Self::format).
    ///
    /// # Errors
    ///
    /// For any text that `format` would not write.
    pub fn parse(&self, text: &str) -> Result<Id, ValueError> {
        DIGITS.check(text, self.width(), self.width())?;
        let bad = |rule, at| ValueError::new(Invalid::Date { rule, at });

        let [year, month, day, hour, minute, second, ms] =
            PLACES.map(|place| text[place].parse::<i16>().unwrap_or(-1));
        let [month, day, hour, minute, second] =
            [month, day, hour, minute, second].map(|value| i8::try_from(value).unwrap_or(-1));
        let day =
            jiff::civil::Date::new(year, month, day).map_err(|_| bad("there is no such day", 0))?;
        let time = jiff::civil::Time::new(hour, minute, second, i32::from(ms) * 1_000_000)
            .map_err(|_| bad("there is no such time of day", PLACES[3].start))?;

        let unix_ms =
            day.to_datetime(time).duration_since(UNIX_EPOCH).as_millis() - self.offset_ms();
        let epoch_ms = self.layout.epoch_unix_ms();
        let unix_ms = u64::try_from(unix_ms)
            .map_err(|_| ValueError::new(Invalid::BeforeEpoch { unix_ms, epoch_ms }))?;
        let shape = &self.layout.shape;
        let tick = self.layout.shape.tick_at(unix_ms)?;
        if shape.start_ms(tick) != unix_ms {
            return Err(bad("no tick of the layout starts at this time", PLACES[3].start));
        }
        match text[DATE_LEN..].parse() {
            Ok(rest) if rest <= gather(u64::MAX, self.rest_mask()) => {
                Ok(Id::new(shape.time_bits(tick) | scatter(rest, self.rest_mask())))
            }
            _ => Err(ValueError::new(Invalid::Overflow { form: "dated", at: DATE_LEN })),
        }
    }

    const fn rest_mask(&self) -> u64 {
        self.layout.shape.mask() & !self.layout.shape.time_mask
    }

    fn offset_ms(&self) -> i128 {
        i128::from(self.offset.seconds()) * 1000
    }
}

fn write(digits: &mut [u8], mut value: u64) {
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
}
