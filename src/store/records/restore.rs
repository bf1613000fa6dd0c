//! The latest restore from a dump, and what an operator has said about the counters since.

use super::address::{Address, Kind, STORE_WIDE};
use crate::{
    store::{
        Store,
        codec::{Codec, Fields, checksum},
    },
    value::error::Error,
};

#[derive(Clone, Copy)]
pub(crate) struct RestoreRecord {
    /// It differs from that of every other restore.
    pub(crate) id: u64,
    /// The store's time when the restore was noticed.
    pub(crate) noticed_ms: u64,
}

impl RestoreRecord {
    pub(crate) fn at() -> Address<Self> {
        Address::new(STORE_WIDE, "restore")
    }

    /// The record, if there has been a restore. A damaged one stands for a restore at any time.
    pub(crate) fn read(store: &Store) -> Result<Option<Self>, Error> {
        Ok(store.read_raw(&Self::at())?.map(|record| {
            let unknown = Self { id: checksum(&record.value), noticed_ms: u64::MAX };
            Self::at().open(&record).unwrap_or(unknown)
        }))
    }
}

impl Codec for RestoreRecord {
    const KIND: &str = "restore";

    fn body(&self) -> String {
        format!("id={} noticed={}", self.id, self.noticed_ms)
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        Some(Self { id: body.next("id")?, noticed_ms: body.next("noticed")? })
    }
}

impl Kind for RestoreRecord {}

/// Says that one key of a table of counters, or all of its keys, may go on after a restore.
#[derive(Clone, Copy, Default)]
pub(crate) struct ResumedRecord {
    /// The ID of the restore, or 0 if the server has shown none.
    pub(crate) restore: u64,
    /// An operator has said that no key had reached this value. One that the dump lacked starts there.
    pub(crate) next: u64,
    /// The store's time when that was last said.
    pub(crate) said_ms: u64,
}

impl ResumedRecord {
    pub(crate) fn at(table: &str, key: Option<&str>) -> Address<Self> {
        match key {
            Some(key) => Address::new(&format!("_resumed-{table}"), key),
            None => Address::new("_resumed", table),
        }
    }
}

impl Codec for ResumedRecord {
    const KIND: &str = "resumed";

    fn body(&self) -> String {
        let Self { restore, next, said_ms: said } = self;
        format!("restore={restore} next={next} said={said}")
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        Some(Self {
            restore: body.next("restore")?,
            next: body.next("next")?,
            said_ms: body.next("said")?,
        })
    }
}

impl Kind for ResumedRecord {}
