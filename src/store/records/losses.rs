//! The times at which a lease that the store has lost may have been in use, on any node.

use std::ops::RangeInclusive;

use super::address::{Address, Kind, STORE_WIDE};
use crate::store::codec::{Codec, Fields};

/// With more spans than this, the oldest two are joined. That keeps the record within a value's limit.
const MAX_SPANS: usize = 24;
/// 2026-12-01. No version of rimeid is older, and so neither is any lease.
const FIRST_LEASE_MS: u64 = 1_796_083_200_000;

/// The spans are in Unix milliseconds, in order, and do not overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Losses(Vec<RangeInclusive<u64>>);

impl Losses {
    pub(crate) fn at() -> Address<Self> {
        Address::new(STORE_WIDE, "losses")
    }

    pub(crate) fn spans(&self) -> &[RangeInclusive<u64>] {
        &self.0
    }

    pub(crate) fn add(&mut self, span: RangeInclusive<u64>) {
        let mut all = std::mem::take(&mut self.0);
        all.push(span);
        all.retain(|span| !span.is_empty());
        all.sort_by_key(|span| *span.start());
        let surplus = all.len().saturating_sub(MAX_SPANS);
        for (number, span) in all.into_iter().enumerate() {
            match self.0.last_mut() {
                Some(last) if span.start() <= last.end() || number <= surplus => {
                    *last = *last.start()..=*last.end().max(span.end());
                }
                _ => self.0.push(span),
            }
        }
    }

    /// Adds a loss of which only the end is known, and which came after every loss on record.
    pub(crate) fn add_later(&mut self, end_ms: u64) {
        match self.0.last() {
            Some(last) => self.add(*last.end()..=end_ms),
            None => self.add_any_before(end_ms),
        }
    }

    /// Adds a loss of which only the end is known. An end of 0 stands for no loss.
    pub(crate) fn add_any_before(&mut self, end_ms: u64) {
        match end_ms {
            0 => {}
            // The store's clock is not a real one.
            1..FIRST_LEASE_MS => self.add(0..=end_ms),
            _ => self.add(FIRST_LEASE_MS..=end_ms),
        }
    }
}

impl Codec for Losses {
    const KIND: &str = "losses";

    fn body(&self) -> String {
        let spans: Vec<_> =
            self.0.iter().map(|it| format!("{}-{}", it.start(), it.end())).collect();
        format!("spans={}", spans.join(","))
    }

    fn from_body(body: Fields<'_>) -> Option<Self> {
        let span = |text: &str| {
            let (first, last) = text.split_once('-')?;
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        body.last("spans")?.split_terminator(',').map(span).collect::<Option<_>>().map(Self)
    }
}

impl Kind for Losses {}
