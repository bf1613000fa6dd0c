//! Taking from a segment's counter, and raising it, without a [`Segment`](crate::Segment).

use std::{ops::Range, thread};

use crate::{
    generator::observer::Observer,
    segment::{
        PERIOD_STEP,
        ceiling::{Ceiling, Taken},
    },
    store::{Counter, Reservation, Store, names, records::ceiling::is_of_a_period},
    value::{
        error::{Error, ErrorKind},
        event::Event,
    },
};

/// A counter cannot be lowered, so one that was raised much higher would soon be used up for good.
const HIGHEST_RAISE: u64 = 9_223_000_000_000_000_000;

impl Store {
    /// Reserves one range of a segment's values, and fetches nothing ahead. This suits a program that
    /// knows how many it needs. The range is as safe across a fail-over as a segment's, so this may
    /// wait for the store's replicas.
    ///
    /// # Errors
    ///
    /// As for [`SegmentBuilder::build`](crate::SegmentBuilder::build).
    ///
    /// ```
    /// use rimeid::{Store, store::{Counter, Reservation}};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = Store::open(&format!("file:{}", folder.path().display()))?;
    /// let three = Reservation::new(3..=3, Some(Counter { next: 1, step: 1000 }));
    /// assert_eq!(store.take_range("orders", &three)?, 1..4);
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn take_range(&self, key: &str, reservation: &Reservation) -> Result<Range<u64>, Error> {
        names::check("key", key)?;
        let mut ceiling = Ceiling::new(key, reservation.create);
        loop {
            let reservation = reservation.clone();
            let taken;
            (taken, ceiling) = self
                .with_timeout(4, move |store| Ok((ceiling.take(store, &reservation)?, ceiling)))?;
            ceiling.take_warning().into_iter().for_each(|message| self.add_warning(message));
            match taken {
                Taken::Range(range) => return Ok(range),
                Taken::Wait(limit) => {
                    let reason = Ceiling::why_it_waits(key);
                    Observer::new(None).raise(&Event::Waiting { reason, limit });
                    thread::sleep(limit);
                }
            }
        }
    }

    /// Raises a segment's counter so that its next value is at least `next`, and gives the next
    /// value afterwards. It never lowers a counter, and is safe while segments run.
    ///
    /// Segments that are running still use up the ranges that they have in hand. The counter of a
    /// day, a month or a year, such as `tickets:20260318`, is created if it is missing, with a warning.
    ///
    /// # Errors
    ///
    /// [`UnknownKey`](ErrorKind::UnknownKey) if there is no such counter,
    /// [`OutOfRange`](ErrorKind::OutOfRange) above 9,223,000,000,000,000,000, and those of the store.
    ///
    /// ```
    /// use rimeid::{Segment, Store};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = Store::open(&format!("file:{}", folder.path().display()))?;
    /// Segment::builder(&store, "orders").create(1).build()?;
    /// assert_eq!(store.raise_counter("orders", 5_000_000)?, 5_000_000);
    /// assert_eq!(store.raise_counter("orders", 7)?, 5_000_000);
    /// assert_eq!(store.counters()?[0].1.next, 5_000_000);
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn raise_counter(&self, key: &str, next: u64) -> Result<u64, Error> {
        names::check("key", key)?;
        if next > HIGHEST_RAISE {
            let message = format_args!(
                "{next} would leave {key:?} few values or none, and a counter cannot be lowered (at most {HIGHEST_RAISE})"
            );
            return Err(Error::new(ErrorKind::OutOfRange, message));
        }
        let key = key.to_owned();
        self.with_timeout(4, move |store| match store.raise(&key, next, None) {
            // A backup can lack the present period's counter, which a segment would start again at 1.
            Err(error) if error.kind() == ErrorKind::UnknownKey && is_of_a_period(&key) => {
                store.add_warning(format!(
                    "there was no key {key:?}, so it is new; check its spelling"
                ));
                store.raise(&key, next, Some(Counter { next: 1, step: PERIOD_STEP }))
            }
            raised => raised,
        })
    }
}
