//! A segment's counter, and what is asked of it.

use std::ops::{Range, RangeInclusive};

use super::codec::{Codec, Fields};
use crate::value::error::{Error, ErrorKind};

pub(crate) const USUAL_SEGMENT_TABLE: &str = "leaf_alloc";

/// A segment's counter, as it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The least value that has not been reserved. In Leaf's table it is `max_id`.
    pub next: u64,
    /// The length of a process's first range. It never changes.
    pub step: u64,
}

/// Its form as a record, for stores that have no table of counters.
impl Codec for Counter {
    const KIND: &str = "counter";

    fn body(&self) -> String {
        format!("next={} step={}", self.next, self.step)
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        let counter = Self { next: body.next("next")?, step: body.next("step")? };
        body.0.is_empty().then_some(counter)
    }
}

/// What [`Backend::reserve`](super::Backend::reserve) is asked for.
///
/// ```
/// use rimeid::store::{Counter, Reservation};
///
/// let counter = Counter { next: 1, step: 2000 };
/// assert_eq!(Reservation::new(1..=10_000, None).range(counter)?, 1..2001);
/// assert_eq!(Reservation::new(50..=50, None).range(counter)?, 1..51);
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reservation {
    /// Bounds for the number of values. Within them it is the counter's step.
    pub len: RangeInclusive<u64>,
    /// The counter to start from if the key has none.
    pub create: Option<Counter>,
    /// If there is one, the counter is to be raised to this value, and left alone if it is past it.
    pub(crate) raise_to: Option<u64>,
    /// Whether the caller has had a range of this key before, so that its row has been checked.
    pub(crate) is_checked: bool,
}

/// Counters stay within a signed SQL `BIGINT`, on every store.
pub(crate) const MAX_COUNTER: u64 = i64::MAX.unsigned_abs();

impl Reservation {
    /// A reservation with these two fields.
    pub const fn new(len: RangeInclusive<u64>, create: Option<Counter>) -> Self {
        Self { len, create, raise_to: None, is_checked: false }
    }

    pub(crate) const fn raising_to(next: u64, create: Option<Counter>) -> Self {
        Self { raise_to: Some(next), ..Self::new(1..=1, create) }
    }

    /// The values to take from a counter. The end of the range is the counter's new `next`. The range
    /// is empty if rimeid only wants to read the counter, or to raise one that is high enough.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::OutOfRange`] if the counter would pass `i64::MAX`.
    pub fn range(&self, counter: Counter) -> Result<Range<u64>, Error> {
        let start = counter.next;
        let len = match self.raise_to {
            Some(next) => next.saturating_sub(start),
            None => counter.step.min(*self.len.end()).max(*self.len.start()).max(1),
        };
        match start.checked_add(len) {
            Some(end @ ..=MAX_COUNTER) => Ok(start..end),
            _ => Err(Error::new(
                ErrorKind::OutOfRange,
                format_args!("the counter is at {start}, and {len} more would pass {MAX_COUNTER}"),
            )),
        }
    }

    /// The counter for a key that has none.
    pub(super) fn initial(&self, key: &str) -> Result<Counter, Error> {
        self.create.ok_or_else(|| {
            let message = format_args!(
                "the store has no segment key {key:?}; check the spelling, or create it, as with \
                 `rimeid segment KEY --create --start VALUE --store URL`"
            );
            Error::new(ErrorKind::UnknownKey, message)
        })
    }
}
