//! A key's ceiling as it is stored, and its arithmetic.

use std::fmt;

use super::{
    address::{Address, Kind},
    era::Era,
    fence::LAG_MS,
};
use crate::store::{
    MAX_COUNTER, USUAL_SEGMENT_TABLE,
    codec::{Codec, Fields},
};

/// The room is meant to last for this long, which covers a far greater lag at a steady rate.
const ROOM_MS: u64 = 240_000;

/// How many values a key may give out before its first record has aged. If that record is lost, the
/// counter skips as many. So every process must work out the same number, from the key alone.
pub(crate) fn allowance(key: &str) -> u64 {
    if is_of_a_period(key) { 20_000 } else { 2_000_000 }
}

/// Whether the key ends in a year, a month or a day, as those of a periodic segment do.
pub(crate) fn is_of_a_period(key: &str) -> bool {
    let is_date =
        |it: &str| matches!(it.len(), 4 | 6 | 8) && it.bytes().all(|it| it.is_ascii_digit());
    key.rsplit_once(':').is_some_and(|(_, label)| is_date(label))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CeilingRecord {
    /// The ID of the era that it was written in.
    pub(crate) era: u64,
    /// In a new era, the counter is raised to this.
    pub(crate) ceiling: u64,
    /// The greatest ceiling that the replicas have. Only values below it are given out.
    pub(crate) aged: u64,
    /// A new ceiling is written when the counter comes this close, and lies twice as far ahead.
    pub(crate) room: u64,
    /// The store's time when the ceiling was first seen there, or 0 if that is yet to come. A time
    /// from before the write would not do, since a write can be held up for any length of time.
    seen_ms: u64,
}

impl CeilingRecord {
    /// The first record of a key whose counter is at `next`. If it is lost, the counter skips an allowance
    /// from `kept`, the least that it can then be at. So the values up to there need no wait.
    pub(crate) fn first(era: &Era, key: &str, next: u64, kept: u64, now_ms: u64) -> Self {
        let room = allowance(key) / 2;
        let [ceiling, aged] = [next, kept].map(|it| two_rooms_after(it, room));
        Self { era: era.id, ceiling, aged, room, seen_ms: if aged == ceiling { now_ms } else { 0 } }
    }

    /// The record for a counter that has just been raised to `next`, and holds no more than `most`.
    pub(crate) fn above(era: &Era, next: u64, room: u64, most: u64) -> Self {
        let room = within(room, next, most);
        Self { era: era.id, ceiling: two_rooms_after(next, room), aged: 0, room, seen_ms: 0 }
    }

    /// Whether a range that ends here can be used, and calls for no work on the ceiling.
    pub(crate) fn has_room_after(&self, end: u64) -> bool {
        let has_room = end.saturating_add(self.room).min(MAX_COUNTER) <= self.ceiling;
        has_room && end <= self.aged && self.seen_ms > 0
    }

    /// The record, given that it was in the store at this time.
    pub(crate) fn seen_at(self, now_ms: u64) -> Self {
        match self.seen_ms {
            // A later time is that of a clock that was ahead.
            seen_ms if seen_ms == 0 || seen_ms > now_ms => Self { seen_ms: now_ms, ..self },
            seen_ms if now_ms - seen_ms >= LAG_MS => Self { aged: self.ceiling, ..self },
            _ => self,
        }
    }

    pub(crate) fn ages_in_ms(&self, now_ms: u64) -> u64 {
        self.seen_ms.saturating_add(LAG_MS).saturating_sub(now_ms)
    }

    /// With a ceiling two rooms after `next`. The room follows the rate, and grows fourfold at most.
    pub(crate) fn extended(self, next: u64, least_room: u64, most: u64, now_ms: u64) -> Self {
        let used = next.saturating_sub(self.ceiling.saturating_sub(self.room.saturating_mul(2)));
        let wanted = used.saturating_mul(ROOM_MS) / now_ms.saturating_sub(self.seen_ms).max(1);
        let room = within(wanted.min(self.room.saturating_mul(4)).max(least_room), next, most);
        Self { ceiling: two_rooms_after(next, room).max(self.ceiling), room, seen_ms: 0, ..self }
    }

    /// Two tables can have the same key, so each has its own ceilings.
    pub(crate) fn namespace(table: &str) -> String {
        match table {
            USUAL_SEGMENT_TABLE => "_ceilings".to_owned(),
            table => format!("_ceilings-{table}"),
        }
    }

    pub(crate) fn at(table: &str, key: &str) -> Address<Self> {
        Address::new(&Self::namespace(table), key)
    }
}

impl Codec for CeilingRecord {
    const KIND: &str = "ceiling";

    fn body(&self) -> String {
        let Self { era, ceiling, aged, room, seen_ms: seen } = self;
        format!("era={era} ceiling={ceiling} aged={aged} room={room} seen={seen}")
    }

    fn from_body(mut body: Fields<'_>) -> Option<Self> {
        Some(Self {
            era: body.next("era")?,
            ceiling: body.next("ceiling")?,
            aged: body.next("aged")?,
            room: body.next("room")?,
            seen_ms: body.next("seen")?,
        })
    }
}

impl Kind for CeilingRecord {
    fn describe(_: &str, key: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the ceiling of {key:?}")
    }
}

/// Cuts a room down, so that a skip to the ceiling leaves most of the values that the counter has left.
fn within(room: u64, next: u64, most: u64) -> u64 {
    room.min(most.saturating_sub(next) / 16)
}

fn two_rooms_after(next: u64, room: u64) -> u64 {
    next.saturating_add(room.saturating_mul(2)).min(MAX_COUNTER)
}
