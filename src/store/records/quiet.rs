//! The quiet period that a holder starts for the whole store when it finds its own record lost.
//!
//! This works on any store, also one that shows no sign of the loss itself.

use super::address::{Address, Kind, STORE_WIDE};
use crate::store::codec::{Codec, Fields};

#[derive(Clone, Copy)]
pub(crate) struct QuietRecord {
    pub(crate) until_ms: u64,
}

impl QuietRecord {
    pub(crate) fn at() -> Address<Self> {
        Address::new(STORE_WIDE, "quiet")
    }
}

impl Codec for QuietRecord {
    const KIND: &str = "quiet";

    fn body(&self) -> String {
        format!("until={}", self.until_ms)
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        Some(Self { until_ms: body.next("until")? })
    }
}

impl Kind for QuietRecord {}
