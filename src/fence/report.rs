//! The quiet period that a holder starts for the whole store when it finds its own record lost.
//!
//! This works on any store, also one that shows no sign of the loss itself.

use crate::{
    error::Error,
    store::{
        Backend, Record, Store,
        envelope::{self, field},
    },
};

const NAMESPACE: &str = "_store";
const KEY: &str = "quiet";

/// When the latest reported quiet period ends, or 0. If its record is damaged, one may be on.
pub(crate) fn quiet_until_ms(store: &Store) -> Result<u64, Error> {
    if store.is_fence_on() { decode(store.get(NAMESPACE, KEY)?.as_ref()) } else { Ok(0) }
}

/// Makes the quiet period last until at least this time. `false` means that another writer came first.
pub(crate) fn extend(store: &Store, until_ms: u64) -> Result<bool, Error> {
    let read = store.get(NAMESPACE, KEY).and_then(|old| Ok((decode(old.as_ref())?, old)));
    match store.unless_damaged(read)? {
        Some((old_ms, old)) if old_ms < until_ms => put(store, old.as_ref(), until_ms),
        // A damaged record stops every claim until it is repaired.
        _ => Ok(true),
    }
}

/// Makes the quiet period end by this time. In place of a damaged record, it lasts until then.
pub(crate) fn cut(store: &Store, until_ms: u64) -> Result<bool, Error> {
    let old = store.get(NAMESPACE, KEY)?;
    match decode(old.as_ref()) {
        Ok(old_ms) if old_ms <= until_ms => Ok(true),
        _ => put(store, old.as_ref(), until_ms),
    }
}

fn put(store: &Store, old: Option<&Record>, until_ms: u64) -> Result<bool, Error> {
    let value = envelope::wrap("quiet", format_args!("until={until_ms}"));
    Ok(store.compare_and_set(NAMESPACE, KEY, old, &value)?.is_some())
}

fn decode(record: Option<&Record>) -> Result<u64, Error> {
    let place = format_args!("the record {KEY:?} in {NAMESPACE:?}");
    record.map_or(Ok(0), |record| {
        envelope::open("quiet", &record.value, place, |mut body| field(&mut body, "until"))
    })
}
