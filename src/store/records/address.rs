//! Where a record is kept, with the kind of value that it holds.

use std::{fmt, marker::PhantomData};

use crate::{
    store::{
        backend::Record,
        codec::{Codec, damaged},
    },
    value::error::Error,
};

/// The namespace of the records that a store has one of.
pub(super) const STORE_WIDE: &str = "_store";

/// A kind of record.
pub(crate) trait Kind: Codec {
    /// What to call the record in a message.
    fn describe(namespace: &str, key: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the record {key:?} in {namespace:?}")
    }

    /// Whether the value can have been written under this key, as this text.
    fn is_written_as(&self, _key: &str, _text: &str) -> bool {
        true
    }
}

pub(crate) struct Address<T> {
    pub(crate) namespace: String,
    pub(crate) key: String,
    kind: PhantomData<T>,
}

/// A value, with the record that it was read from. A write replaces exactly that.
#[derive(Clone)]
pub(crate) struct Stored<T> {
    pub(crate) value: T,
    pub(crate) record: Record,
}

impl<T: Kind> Address<T> {
    pub(crate) fn new(namespace: &str, key: impl fmt::Display) -> Self {
        Self { namespace: namespace.to_owned(), key: key.to_string(), kind: PhantomData }
    }

    pub(crate) fn names(&self) -> (&str, &str) {
        (&self.namespace, &self.key)
    }

    /// Decodes the record that was found here.
    pub(crate) fn open(&self, record: &Record) -> Result<T, Error> {
        let value = T::decode(&record.value, self)?;
        if value.is_written_as(&self.key, &record.value) { Ok(value) } else { Err(damaged(self)) }
    }

    /// The same, keeping the record.
    pub(crate) fn stored(&self, record: Record) -> Result<Stored<T>, Error> {
        Ok(Stored { value: self.open(&record)?, record })
    }
}

impl<T: Kind> fmt::Display for Address<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::describe(&self.namespace, &self.key, f)
    }
}
