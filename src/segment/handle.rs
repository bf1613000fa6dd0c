//! The public handle of a segment.

use std::{
    fmt,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    shared::{Caller, Shared},
    status::SegmentStatus,
};
use crate::{
    generator::backoff::Backoff,
    value::{
        batch,
        error::{Error, ErrorKind, GenerateError, Refusal},
        time::millis,
    },
};

/// Unique, increasing numbers for one key, from ranges reserved in a [`Store`](crate::Store).
///
/// The values are plain `u64`s, below `i64::MAX`, that hold no time. They are unique across
/// processes and restarts, and increase within a segment and its clones. Values that a process has
/// reserved and not used are skipped.
///
/// Taking a value and switching to the next range are lock-free. Each next range is fetched in the
/// background before the current one ends. On SQL stores the counter is
/// a row of Leaf's table, and Leaf servers can use it at the same time.
///
/// ```
/// use rimeid::{Segment, Store};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let url = format!("file:{}", folder.path().display());
/// let store = Store::open(&url)?;
/// let orders = Segment::builder(&store, "orders").create(1).build()?;
/// assert_eq!((orders.next_id()?, orders.next_id()?), (1, 2));
///
/// let mut batch = [0; 3];
/// Segment::new(&store, "orders")?.fill(&mut batch)?;
/// assert_eq!(batch, [1001, 1002, 1003]);
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone)]
pub struct Segment {
    pub(crate) shared: Arc<Shared>,
}

impl Segment {
    /// The next value. If none is in hand, this waits for the store, for a bounded time.
    ///
    /// # Errors
    ///
    /// [`TimedOut`](ErrorKind::TimedOut) after [`max_wait`](crate::SegmentBuilder::max_wait), and those
    /// of [`try_next_id`](Self::try_next_id) other than `SegmentEmpty`.
    #[inline]
    pub fn next_id(&self) -> Result<u64, GenerateError> {
        self.take_quickly().or_else(|backoff| self.next_id_slowly(backoff))
    }

    #[cold]
    fn next_id_slowly(&self, backoff: Backoff) -> Result<u64, GenerateError> {
        self.take_or_wait(1, backoff).map(|range| range.start)
    }

    /// The next value, without waiting.
    ///
    /// # Errors
    ///
    /// If none is in hand: [`SegmentEmpty`](ErrorKind::SegmentEmpty) while a range is on its way,
    /// or the kind that fetching keeps failing with. [`Forked`](ErrorKind::Forked) in a child.
    ///
    /// A segment recovers from a failing store by itself. One whose counter has gone back drops
    /// what it has in hand, stays at [`BadRecord`](ErrorKind::BadRecord), and must be built again.
    #[inline]
    pub fn try_next_id(&self) -> Result<u64, GenerateError> {
        self.take_quickly()
            .or_else(|backoff| self.shared.take(1, backoff, Caller::Polls).map(|range| range.start))
    }

    /// Fills the buffer with increasing values, at one compare-and-swap for each range.
    ///
    /// # Errors
    ///
    /// As for [`next_id`](Self::next_id). [`GenerateError::written`] tells how far it got.
    pub fn fill(&self, buffer: &mut [u64]) -> Result<(), GenerateError> {
        batch::fill(buffer, |rest| {
            Ok(write(self.take_or_wait(rest.len() as u64, Backoff::default())?, rest))
        })
    }

    /// Fills as much of the buffer as it can without waiting, and says how much that was.
    ///
    /// # Errors
    ///
    /// As for [`try_next_id`](Self::try_next_id), if not one value could be had.
    pub fn try_fill(&self, buffer: &mut [u64]) -> Result<usize, GenerateError> {
        batch::try_fill(buffer, |rest| {
            Ok(write(self.shared.take(rest.len() as u64, Backoff::default(), Caller::Polls)?, rest))
        })
    }

    /// What is in hand, the counts and the store's last error.
    pub fn status(&self) -> SegmentStatus {
        self.shared.status()
    }

    /// The values that are in hand, for a status page. While other threads are taking values, it
    /// is an estimate.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        self.shared.ranges()
    }

    pub(crate) fn wait_for_first_range(&self) -> Result<(), Error> {
        let first = self.shared.wait_for_first_range();
        self.shared.observer.flush();
        first
    }

    #[inline]
    pub(crate) fn take_quickly(&self) -> Result<u64, Backoff> {
        self.shared.take_quickly()
    }

    /// One attempt by a caller that will wait if it fails.
    #[cfg(feature = "tokio")]
    pub(crate) fn take_for_waiter(&self, count: u64) -> Result<Range<u64>, GenerateError> {
        self.shared.take(count, Backoff::default(), Caller::Waits)
    }

    /// How much longer a call may wait after `error`, or the error to give up with.
    pub(crate) fn time_left(
        &self,
        since: &mut Option<Instant>,
        error: GenerateError,
    ) -> Result<Duration, GenerateError> {
        if error.kind() != ErrorKind::SegmentEmpty {
            return Err(error);
        }
        let limit = self.shared.max_wait();
        let left = limit.checked_sub(since.get_or_insert_with(Instant::now).elapsed());
        let late = Refusal::SegmentLate { limit_ms: millis(limit) };
        left.ok_or_else(|| GenerateError::new(late).after_writing(error.written()))
    }

    fn take_or_wait(&self, count: u64, mut backoff: Backoff) -> Result<Range<u64>, GenerateError> {
        let mut since = None;
        loop {
            // If others take all of the next range first, this asks again, and so counts as demand
            // for the range after it.
            match self.shared.take(count, std::mem::take(&mut backoff), Caller::Waits) {
                Ok(range) => return Ok(range),
                Err(error) => self.shared.wait_for_fetch(self.time_left(&mut since, error)?),
            }
        }
    }
}

/// Writes the values to the front of the buffer, and says how many there were.
pub(crate) fn write(range: Range<u64>, buffer: &mut [u64]) -> usize {
    let len = usize::try_from(range.end - range.start).unwrap_or(buffer.len());
    batch::count_up(&mut buffer[..len], range.start, 1);
    len
}

impl fmt::Debug for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Segment")
            .field("key", &self.shared.key)
            .field("status", &self.status())
            .finish()
    }
}
