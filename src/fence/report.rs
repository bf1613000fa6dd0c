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

/// When the latest reported quiet period ends, or 0.
pub(crate) fn quiet_until_ms(store: &Store) -> Result<u64, Error> {
    if !store.is_fence_on() {
        return Ok(0);
    }
    let read = store.get(NAMESPACE, KEY).and_then(|record| decode(record.as_ref()));
    Ok(store.unless_damaged(read)?.unwrap_or(0))
}

/// Moves the end of the quiet period. `false` means that another writer came first.
pub(crate) fn change(store: &Store, new_end: impl FnOnce(u64) -> u64) -> Result<bool, Error> {
    // One that cannot even be read is left for the operator.
    let Some(old) = store.unless_damaged(store.get(NAMESPACE, KEY))? else { return Ok(true) };
    let old_ms = decode(old.as_ref()).ok();
    let until_ms = new_end(old_ms.unwrap_or(0));
    let value = envelope::wrap("quiet", format_args!("until={until_ms}"));
    Ok(old_ms == Some(until_ms)
        || store.compare_and_set(NAMESPACE, KEY, old.as_ref(), &value)?.is_some())
}

fn decode(record: Option<&Record>) -> Result<u64, Error> {
    let place = format_args!("the record {KEY:?} in {NAMESPACE:?}");
    record.map_or(Ok(0), |record| {
        envelope::open("quiet", &record.value, place, |mut body| field(&mut body, "until"))
    })
}
