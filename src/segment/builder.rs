use std::{fmt, sync::Arc, time::Duration};

use super::{Segment, ceiling::Ceiling, fetcher::Fetcher, job::FetchJob, shared::Shared};
use crate::{
    generator::observer::{Handler, Observer},
    store::{Counter, MAX_COUNTER, Store, names},
    value::{error::Error, event::Event},
};

/// The step that a new counter is stored with, unless `min_step` is given.
pub(crate) const NEW_STEP: u64 = 1000;
/// The same for the counter of a day, a month or a year, whose numbers people read.
pub(crate) const PERIOD_STEP: u64 = 10;
const DEFAULT_CAP: u64 = 100_000_000;

/// The options of a [`Segment`], from [`Segment::builder`].
///
/// ```
/// use rimeid::{Segment, Store};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = Store::open(&format!("file:{}", folder.path().display()))?;
/// let tickets = Segment::builder(&store, "tickets").create(50_001).min_step(10).max_step(500).build()?;
/// assert_eq!(tickets.next_id()?, 50_001);
/// assert_eq!(tickets.status().step, 10);
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "a builder does nothing until `build` is called"]
pub struct SegmentBuilder {
    store: Result<Store, Error>,
    key: String,
    start: Option<u64>,
    min_step: Option<u64>,
    max_step: Option<u64>,
    /// The least length of the first range, if that is to be longer than `min_step`.
    first_step: u64,
    /// No process can have used the key before this time.
    not_before_ms: u64,
    max_wait: Option<Duration>,
    handler: Option<Handler>,
}

impl Segment {
    /// A segment for a key that exists, with the default options.
    ///
    /// # Errors
    ///
    /// As for [`SegmentBuilder::build`].
    pub fn new(
        store: impl TryInto<Store, Error: Into<Error>>,
        key: impl Into<String>,
    ) -> Result<Self, Error> {
        Self::builder(store, key).build()
    }

    /// Starts on a segment in this [`Store`], or in the one at this URL. Segments of one `Store` share
    /// its connections. A key is 1 to 128 characters.
    pub fn builder(
        store: impl TryInto<Store, Error: Into<Error>>,
        key: impl Into<String>,
    ) -> SegmentBuilder {
        SegmentBuilder {
            store: store.try_into().map_err(Into::into),
            key: key.into(),
            start: None,
            min_step: None,
            max_step: None,
            first_step: 0,
            not_before_ms: 0,
            max_wait: None,
            handler: None,
        }
    }
}

impl SegmentBuilder {
    /// Creates the key if it does not exist, with `start` as its first value.
    ///
    /// To take over from an auto-increment column, start above its greatest value. If the key
    /// exists and is still below `start`, `build` fails.
    ///
    /// On a SQL store, a start above 2 million waits 10 s for the replicas. So does any new key once
    /// the store has failed over, and it then starts 2 million higher, since it may have been lost.
    pub fn create(mut self, start: u64) -> Self {
        self.start = Some(start);
        self
    }

    /// The least length of a range. The default is the counter's stored step.
    ///
    /// A new counter is stored with this step, or with 1,000 if none is given.
    pub fn min_step(mut self, step: u64) -> Self {
        self.min_step = Some(step);
        self
    }

    /// The greatest length of a range; the default is 100 million.
    ///
    /// Ranges grow only with demand. A crash leaves a gap of less than twice this.
    pub fn max_step(mut self, step: u64) -> Self {
        self.max_step = Some(step);
        self
    }

    /// How long a call, or `build`, waits for a range. The default is twice the store's time-out,
    /// and 20 s more once the segment has had to wait for a replica.
    pub fn max_wait(mut self, wait: Duration) -> Self {
        self.max_wait = Some(wait);
        self
    }

    /// Calls `handler` with each [`Event`], on a thread of its own.
    ///
    /// An outage of the store and its end are reported once, to the first segment that meets it.
    pub fn on_event(mut self, handler: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.handler = Some(Arc::new(handler));
        self
    }

    /// Builds the segment, and waits for its first range.
    ///
    /// # Errors
    ///
    /// [`UnknownKey`](crate::ErrorKind::UnknownKey) if the key does not exist and is not to be
    /// created; [`InvalidConfig`](crate::ErrorKind::InvalidConfig) for a bad key or option; and
    /// whatever the store fails with.
    pub fn build(self) -> Result<Segment, Error> {
        let segment = self.start()?;
        segment.wait_for_first_range()?;
        Ok(segment)
    }

    /// A segment whose first range is on its way.
    pub(crate) fn start(self) -> Result<Segment, Error> {
        let (segment, fetcher) = self.unstarted()?;
        segment.shared.slot.add(FetchJob::new(fetcher, &segment.shared));
        Ok(segment)
    }

    /// The segment of one period, which is created if need be. This does not wait.
    #[cfg(feature = "jiff")]
    pub(crate) fn start_period(
        &self,
        period: impl fmt::Display,
        not_before_ms: u64,
        first_step: u64,
    ) -> Result<Segment, Error> {
        names::check("key", &self.key)?;
        let key = format!("{}:{period}", self.key);
        let min_step = self.min_step.unwrap_or(self.max_step.unwrap_or(u64::MAX).min(PERIOD_STEP));
        let start = Some(self.start.unwrap_or(1));
        let min_step = Some(min_step);
        Self { key, start, min_step, first_step, not_before_ms, ..self.clone() }.start()
    }

    #[cfg(feature = "jiff")]
    pub(crate) fn store(&self) -> Result<&Store, Error> {
        self.store.as_ref().map_err(Error::clone)
    }

    /// An empty segment, and the fetcher that is to feed it.
    pub(crate) fn unstarted(self) -> Result<(Segment, Fetcher), Error> {
        names::check("key", &self.key)?;
        let least = self.min_step.unwrap_or(1);
        let cap = self.max_step.unwrap_or(DEFAULT_CAP.max(least));
        if least == 0 || least > cap || cap > MAX_COUNTER {
            let message = format_args!(
                "the steps are {least} to {cap}, and must be in order from 1 to {MAX_COUNTER}"
            );
            return Err(Error::config(message));
        }
        let create =
            self.start.map(|next| Counter { next, step: self.min_step.unwrap_or(NEW_STEP) });
        let shared =
            Shared::new(self.store?, self.key, self.max_wait, Observer::new(self.handler))?;
        let first_step = self.first_step.clamp(least, cap);
        let ceiling = Ceiling::new(&shared.key, create).not_before(self.not_before_ms);
        let fetcher = Fetcher::new(ceiling, self.min_step, first_step..=cap, create);
        Ok((Segment { shared: Arc::new(shared) }, fetcher))
    }
}

impl fmt::Debug for SegmentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SegmentBuilder")
            .field("store", &self.store)
            .field("key", &self.key)
            .finish_non_exhaustive()
    }
}
