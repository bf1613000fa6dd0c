//! A segment's counter as a versioned record, for stores that have nothing better.

use std::{ops::Range, thread, time::Duration};

use super::{
    backend::{Backend, Counter, Reservation},
    envelope::{self, field},
};
use crate::{
    error::{Error, ErrorKind},
    sys::random,
};

const NAMESPACE: &str = "_segments";
const MAX_CONFLICTS: u64 = 50;
const MAX_IN_VAIN: u32 = 5;

pub(super) fn reserve(
    backend: &(impl Backend + ?Sized),
    key: &str,
    reservation: &Reservation,
) -> Result<Range<u64>, Error> {
    let (mut seen, mut in_vain) = (None, 0);
    for conflicts in 1..=MAX_CONFLICTS {
        let record = backend.get(NAMESPACE, key)?;
        // If our write failed and nobody else has written either, the record is locked.
        in_vain =
            if seen.replace(record.clone()).as_ref() == Some(&record) { in_vain + 1 } else { 0 };
        if in_vain == MAX_IN_VAIN {
            break;
        }
        let counter = match &record {
            Some(record) => decode(key, &record.value)?,
            None => reservation.initial(key)?,
        };
        let range = reservation.range(counter)?;
        let value =
            envelope::wrap("counter", format_args!("next={} step={}", range.end, counter.step));
        // An error gives the range up. A second look could not tell our write from another's.
        let version = record.map(|record| record.version);
        if backend.compare_and_set(NAMESPACE, key, version, &value)?.is_some() {
            return Ok(range);
        }
        thread::sleep(Duration::from_micros(random::below(1 << conflicts.min(16))));
    }
    let message = format_args!("the counter of {key:?} stays locked, or others keep changing it");
    Err(Error::new(ErrorKind::Store, message))
}

/// Every counter, with its key.
pub(super) fn list(backend: &(impl Backend + ?Sized)) -> Result<Vec<(String, Counter)>, Error> {
    let records = backend.list(NAMESPACE)?.into_iter();
    records.map(|(key, record)| decode(&key, &record.value).map(|counter| (key, counter))).collect()
}

fn decode(key: &str, value: &str) -> Result<Counter, Error> {
    envelope::open("counter", value, format_args!("the counter of {key:?}"), |mut body| {
        let counter = Counter { next: field(&mut body, "next")?, step: field(&mut body, "step")? };
        body.is_empty().then_some(counter)
    })
}
