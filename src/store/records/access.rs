//! Reading and writing a record of any kind.

use super::address::{Address, Kind, Stored};
use crate::{
    store::{Backend, Record, Store, Tried},
    value::error::Error,
};

impl Store {
    /// The record as it stands, even if it cannot be decoded.
    pub(crate) fn read_raw<T: Kind>(&self, at: &Address<T>) -> Result<Option<Record>, Error> {
        self.get(&at.namespace, &at.key)
    }

    pub(crate) fn read<T: Kind>(&self, at: &Address<T>) -> Result<Option<Stored<T>>, Error> {
        self.read_raw(at)?.map(|record| at.stored(record)).transpose()
    }

    /// Replaces exactly the `old` record, and gives the new one.
    pub(crate) fn write<T: Kind>(
        &self,
        at: &Address<T>,
        old: Option<&Record>,
        value: &T,
    ) -> Result<Tried<Record>, Error> {
        let value = value.encode();
        Ok(match self.compare_and_set(&at.namespace, &at.key, old, &value)? {
            Some(version) => Tried::Done(Record { version, value }),
            None => Tried::Again,
        })
    }
}
