use crate::value::error::Error;

/// A segment's state at one moment, from [`Segment::status`](crate::Segment::status).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SegmentStatus {
    /// How many values are in hand. A crash now would leave a gap of this many.
    pub left: u64,
    /// The length of the latest range.
    pub step: u64,
    /// How many ranges were fetched.
    pub fetches: u64,
    /// How often a try found nothing in hand.
    pub shortages: u64,
    /// Why the latest fetch failed, if it did.
    pub store_error: Option<Error>,
}
