//! What a server showed in an era, beyond what the era's own record has room for.

use super::address::{Address, Kind, STORE_WIDE};
use crate::store::codec::{Codec, Fields};

/// [`Incarnation`](crate::store::Incarnation) explains `view`, `table` and `run`.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Sighting {
    /// The ID of the era.
    pub(crate) era: u64,
    /// The store's time, at which the table of records existed.
    pub(crate) seen_ms: u64,
    pub(crate) view: String,
    pub(crate) table: String,
    pub(crate) run: String,
}

impl Sighting {
    pub(crate) fn at() -> Address<Self> {
        Address::new(STORE_WIDE, "sighting")
    }
}

impl Codec for Sighting {
    const KIND: &str = "sighting";

    fn body(&self) -> String {
        let Self { era, seen_ms: seen, view, table, run } = self;
        format!("era={era} seen={seen} view={view} table={table} run={run}")
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        Some(Self {
            era: body.next("era")?,
            seen_ms: body.next("seen")?,
            view: body.next("view")?,
            table: body.next("table")?,
            run: body.last("run")?.to_owned(),
        })
    }
}

impl Kind for Sighting {}
