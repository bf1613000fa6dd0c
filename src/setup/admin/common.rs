//! What the repairs and the check have in common.

use std::time::SystemTime;

use crate::{
    store::{
        Backend, Store, Tried,
        records::{Stored, TermsRecord},
    },
    value::{
        error::{Error, ErrorKind},
        time::unix_ms,
    },
};

/// This host's time and the store's, the earlier first. A repair goes by whichever is safer.
pub(super) fn both_clocks_ms(store: &Store) -> Result<[u64; 2], Error> {
    let theirs = store.peek_now()?;
    let ours = SystemTime::now();
    let theirs = theirs.unwrap_or(ours);
    Ok([ours.min(theirs), ours.max(theirs)].map(unix_ms))
}

/// A repair does not try again by itself, since the operator should first see what has changed.
pub(super) fn once<T>(tried: Tried<T>) -> Result<(), Error> {
    if tried.is_again() { Err(changed_meanwhile()) } else { Ok(()) }
}

pub(super) fn changed_meanwhile() -> Error {
    Error::new(ErrorKind::Store, "another process changed a record meanwhile; try again")
}

pub(super) fn terms_of(store: &Store, name: &str) -> Result<Stored<TermsRecord>, Error> {
    let terms = store.read(&TermsRecord::at(name))?;
    terms.ok_or_else(|| Error::config(format_args!("the store has no namespace {name:?}")))
}
