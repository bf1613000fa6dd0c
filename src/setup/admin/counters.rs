//! Taking from a segment's counter, and raising it, without a [`Segment`](crate::Segment).

use std::{
    ops::Range,
    thread,
    time::{Duration, SystemTime},
};

use super::common::{both_clocks_ms, once};
use crate::{
    generator::observer::Observer,
    segment::{
        NEW_STEP, PERIOD_STEP,
        ceiling::{Ceiling, Taken},
        restore::Restores,
    },
    store::{
        Backend, Counter, Reservation, Store, names,
        records::{Era, ceiling::is_of_a_period},
    },
    value::{
        error::{Error, ErrorKind},
        event::Event,
        time::unix_ms,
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
        let ceiling = Ceiling::new(key, reservation.create);
        Ok(self.take_all(vec![(ceiling, reservation.clone())])?.remove(0))
    }

    /// Raises a segment's counter so that its next value is at least `next`, and gives the next
    /// value afterwards. It never lowers a counter, and is safe while segments run.
    ///
    /// It returns once a fail-over can no longer undo that, which may take 10 s. After a restore from a
    /// dump, it lets the key go on.
    ///
    /// Segments that are running still use up the ranges that they have in hand. A counter that is missing
    /// is created, with a warning, after such a restore. So is that of a day, a month or a year, such as
    /// `tickets:20260318`, at any time.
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
        check_height(next, &format!("{key:?}"))?;
        let name = key.to_owned();
        let restores = self.restores()?;
        // A backup can lack a counter, and a periodic segment would start that again at 1.
        let may_create = restores.is_pending() || is_of_a_period(key);
        let create = match self.with_timeout(2, move |store| store.raise(&name, 0, None)) {
            Err(error) if error.kind() == ErrorKind::UnknownKey && may_create => {
                self.add_warning(format!(
                    "there was no key {key:?}, so it is new; check its spelling"
                ));
                Some(Counter {
                    next: 1,
                    step: if is_of_a_period(key) { PERIOD_STEP } else { NEW_STEP },
                })
            }
            found => found.map(|_| None)?,
        };
        let reached = self.take_all(vec![raising(key, next, create)])?.remove(0).end;
        self.resume(restores, Some(key), 0).map(|()| reached)
    }

    /// Lets every key go on after a restore from a dump, at `next` or above. That must be **greater than any
    /// value that any of them has given out**. Keys that the dump lacks start there too, when they are created.
    ///
    /// It leaves out the keys that have been raised or trusted one by one since the restore.
    ///
    /// # Errors
    ///
    /// As for [`raise_counter`](Self::raise_counter).
    ///
    /// ```
    /// use rimeid::{Segment, Store};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = Store::open(&format!("file:{}", folder.path().display()))?;
    /// Segment::builder(&store, "orders").create(1).build()?;
    /// store.resume_counters(50_000)?;
    /// assert_eq!(Segment::new(&store, "orders")?.next_id()?, 50_000);
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn resume_counters(&self, next: u64) -> Result<(), Error> {
        check_height(next, "every key")?;
        let restores = self.restores()?;
        let mut raises = Vec::new();
        for (key, _) in self.with_timeout(2, <Store as Backend>::counters)? {
            let raise = raising(&key, next, None);
            if !self.with_timeout(2, move |store| restores.has_resumed(store, &key))? {
                raises.push(raise);
            }
        }
        self.take_all(raises)?;
        self.resume(restores, None, next)
    }

    /// Lets one key, or every key, go on after a restore from a dump. That is right only if **it has not been
    /// used since the dump was made**.
    ///
    /// # Errors
    ///
    /// Those of the store.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = rimeid::Store::open(&format!("file:{}", folder.path().display()))?;
    /// store.trust_counters(Some("orders"))?;
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn trust_counters(&self, key: Option<&str>) -> Result<(), Error> {
        key.map_or(Ok(()), |key| names::check("key", key))?;
        self.resume(self.restores()?, key, 0)
    }

    /// What the records say about restores, once any that is new has been noticed.
    fn restores(&self) -> Result<Restores, Error> {
        self.with_timeout(6, |store| {
            Era::enter(store, None, || unix_ms(SystemTime::now()))?;
            Restores::read_to_repair(store)
        })
    }

    fn resume(&self, restores: Restores, key: Option<&str>, next: u64) -> Result<(), Error> {
        let key = key.map(str::to_owned);
        self.with_timeout(4, move |store| {
            let [_, now_ms] = both_clocks_ms(store)?;
            once(restores.resume(store, key.as_deref(), next, now_ms)?)
        })
    }

    /// Takes a range under each ceiling. Those that have to wait for the replicas do so together.
    fn take_all(&self, mut left: Vec<(Ceiling, Reservation)>) -> Result<Vec<Range<u64>>, Error> {
        let mut ranges = Vec::new();
        while !left.is_empty() {
            let mut longest = Duration::ZERO;
            for (mut ceiling, reservation) in std::mem::take(&mut left) {
                let (taken, mut ceiling, reservation) = self.with_timeout(4, move |store| {
                    Ok((ceiling.take(store, &reservation)?, ceiling, reservation))
                })?;
                ceiling.take_warning().into_iter().for_each(|message| self.add_warning(message));
                match taken {
                    Taken::Range(range) => ranges.push(range),
                    Taken::Wait(wait) => {
                        longest = longest.max(wait);
                        left.push((ceiling, reservation));
                    }
                }
            }
            if let Some((ceiling, _)) = left.first() {
                let reason = ceiling.why_it_waits();
                Observer::new(None).raise(&Event::Waiting { reason, limit: longest });
                thread::sleep(longest);
            }
        }
        Ok(ranges)
    }
}

/// The work of raising a counter. It is done when the ceiling that covers the new value has aged.
fn raising(key: &str, next: u64, create: Option<Counter>) -> (Ceiling, Reservation) {
    (Ceiling::new(key, create).for_repair(), Reservation::raising_to(next, create))
}

fn check_height(next: u64, what: &str) -> Result<(), Error> {
    (next <= HIGHEST_RAISE).then_some(()).ok_or_else(|| {
        let message = format_args!(
            "{next} would leave {what} few values or none, and a counter cannot be lowered (at most {HIGHEST_RAISE})"
        );
        Error::new(ErrorKind::OutOfRange, message)
    })
}
