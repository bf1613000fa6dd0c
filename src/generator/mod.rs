//! The public face of the engine: building, waiting and reporting.

mod builder;
mod leasing;
mod local;
mod registry;
mod status;

use std::{
    fmt,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

pub use self::{builder::Builder, local::Local, status::Status};
use crate::{
    batch,
    clock::{millis, unix_ms},
    engine::{Engine, Miss, patience::Patience, rollback::Rollback},
    error::{Error, GenerateError, Reason},
    id::Id,
    layout::Layout,
    lease::keeper::Keeper,
    observer::Count,
};

/// Makes unique, time-ordered IDs without a lock.
///
/// Clones share their state. So do all generators in a process that have the same layout and
/// fixed node, so building a second one repeats nothing. A call that starts after another has
/// returned gets a greater ID.
///
/// ```
/// use rimeid::{Generator, Layout};
///
/// let ids = Generator::new(Layout::DEFAULT, 7)?;
/// let (first, second) = (ids.next_id()?, ids.next_id()?);
/// assert!(first < second);
/// assert_eq!(Layout::DEFAULT.decode(first)?.node(), 7);
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone)]
pub struct Generator {
    pub(crate) engine: Arc<Engine>,
    keeper: Option<Arc<Keeper>>,
    /// Whether an async wait advances the clock instead of sleeping.
    #[cfg_attr(not(feature = "tokio"), expect(dead_code))]
    pub(crate) on_manual_clock: bool,
}

impl Generator {
    /// A generator on a fixed node, with the default options. No other process may use that node.
    ///
    /// # Errors
    ///
    /// If the node does not fit the layout, or the clock is before its epoch or past its end.
    pub fn new(layout: Layout, node: u64) -> Result<Self, Error> {
        Self::builder(layout).node(node).build()
    }

    /// The next ID. If the tick is full, or the policy is to wait for the clock, this sleeps.
    ///
    /// # Errors
    ///
    /// Those of [`try_next_id`](Self::try_next_id) that are not waited out, and
    /// [`TimedOut`](crate::ErrorKind::TimedOut) if no new tick comes within a second, two ticks and
    /// the bound of [`Rollback::Wait`]. While new ticks do come, but other callers use them up,
    /// the second and the two ticks count 30 times.
    #[inline]
    pub fn next_id(&self) -> Result<Id, GenerateError> {
        match self.engine.take_quickly() {
            Ok(id) => Ok(id),
            Err(miss) => self.next_id_slowly(miss),
        }
    }

    #[cold]
    fn next_id_slowly(&self, mut miss: Miss) -> Result<Id, GenerateError> {
        self.patiently(|_| self.try_next_id_slowly(std::mem::replace(&mut miss, Miss::Slow)))
    }

    /// The next ID. This never waits for another thread, sleeps, allocates or does I/O.
    ///
    /// # Errors
    ///
    /// | Kind | When |
    /// |---|---|
    /// | [`TickFull`](crate::ErrorKind::TickFull) | The tick has no ID left |
    /// | [`ClockBehind`](crate::ErrorKind::ClockBehind) | The clock went back; see [`Rollback`] |
    /// | [`ClockOutOfRange`](crate::ErrorKind::ClockOutOfRange) | The layout has no such time |
    /// | [`LeaseExpired`](crate::ErrorKind::LeaseExpired) | The lease could not be renewed in time |
    /// | [`Closed`](crate::ErrorKind::Closed), [`Forked`](crate::ErrorKind::Forked) | The generator is out of use |
    ///
    /// ```
    /// use rimeid::{ErrorKind, Generator, Layout};
    ///
    /// let ids = Generator::new(Layout::DEFAULT, 2)?;
    /// match ids.try_next_id() {
    ///     Ok(id) => assert_eq!(Layout::DEFAULT.decode(id)?.node(), 2),
    ///     Err(error) => assert_eq!(error.kind(), ErrorKind::TickFull),
    /// }
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    #[inline]
    pub fn try_next_id(&self) -> Result<Id, GenerateError> {
        match self.engine.take_quickly() {
            Ok(id) => Ok(id),
            Err(miss) => self.try_next_id_slowly(miss),
        }
    }

    #[cold]
    fn try_next_id_slowly(&self, miss: Miss) -> Result<Id, GenerateError> {
        self.engine.take(1, miss).map(|(run, _)| Id::new(run.first))
    }

    /// Fills the buffer with increasing IDs, at one compare-and-swap for each tick.
    ///
    /// # Errors
    ///
    /// As for [`next_id`](Self::next_id). [`GenerateError::written`] tells how far it got.
    ///
    /// ```
    /// use rimeid::{Generator, Id, Layout};
    ///
    /// let mut batch = vec![Id::default(); 10_000];
    /// Generator::new(Layout::DEFAULT, 3)?.fill(&mut batch)?;
    /// assert!(batch.is_sorted_by(|a, b| a < b));
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn fill(&self, buffer: &mut [Id]) -> Result<(), GenerateError> {
        batch::fill(buffer, |rest| self.patiently(|engine| engine.take_into(rest)))
    }

    /// Fills as much of the buffer as it can without waiting, and says how much that was.
    ///
    /// # Errors
    ///
    /// As for [`try_next_id`](Self::try_next_id), if not one ID could be had.
    ///
    /// ```
    /// use rimeid::{Generator, Id, Layout, ManualClock};
    ///
    /// let clock = ManualClock::new(1_700_000_000_000);
    /// let ids = Generator::builder(Layout::DEFAULT).node(1).clock(clock).build()?;
    /// assert_eq!(ids.try_fill(&mut [Id::default(); 5000])?, 4096);
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn try_fill(&self, buffer: &mut [Id]) -> Result<usize, GenerateError> {
        batch::try_fill(buffer, |rest| self.engine.take_into(rest))
    }

    /// The layout of this generator's IDs.
    pub fn layout(&self) -> Layout {
        self.engine.layout
    }

    /// The node, the lead over the clock, the counts and the state of the lease.
    pub fn status(&self) -> Status {
        let Engine { word, observer, policy, source, .. } = &*self.engine;
        let shape = self.engine.shape();
        let usable = self.engine.check_usable().is_ok();
        // Relaxed: this is a report, and decides nothing.
        let (last, reached) = (word.last.load(Relaxed), word.pace.reached());
        let now_ms = unix_ms(source.clock.now());
        let lead_ms =
            if usable { shape.start_ms(shape.tick(last)).saturating_sub(now_ms) } else { 0 };
        let allowed_ms = match policy.rollback {
            Rollback::Extend(max) | Rollback::Wait(max) => millis(max),
            Rollback::Reject => 0,
        };
        let on_time = shape.tick_at(now_ms).is_ok()
            && shape.start_ms(reached).saturating_sub(now_ms) <= allowed_ms;
        let lease_left = self
            .keeper
            .as_ref()
            .map(|_| if usable { self.engine.grant_left() } else { Duration::ZERO });
        // A forked child must not touch the keeper's lock.
        let keeper = self.keeper.as_ref().filter(|_| usable);
        Status {
            node: shape.node(last),
            ready: usable
                && on_time
                && keeper.is_none_or(|keeper| lease_left >= Some(keeper.terms.horizon / 3)),
            lead: Duration::from_millis(lead_ms),
            rollbacks: observer.get(Count::Rollbacks),
            full_ticks: observer.get(Count::FullTicks),
            refusals: observer.get(Count::Refusals),
            lease_left,
            store_error: keeper.and_then(|keeper| keeper.error()),
        }
    }

    /// Stops this generator, its clones and its `Local`s for good, and releases its lease.
    ///
    /// Dropping the last handle releases the lease too, but cannot report a failure. Both wait for
    /// at most the store's time-out.
    ///
    /// # Errors
    ///
    /// If the store fails. The generator is closed all the same, and the lease runs out by itself.
    ///
    /// ```
    /// let ids = rimeid::Generator::new(rimeid::Layout::DEFAULT, 4)?;
    /// ids.close()?;
    /// assert_eq!(ids.next_id().unwrap_err().kind(), rimeid::ErrorKind::Closed);
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn close(&self) -> Result<(), Error> {
        if !self.engine.source.process.is_current() {
            return Err(GenerateError::new(Reason::Forked).into());
        }
        self.engine.close();
        let released = self.keeper.as_ref().map_or(Ok(()), |keeper| keeper.close());
        self.engine.source.outwait_windows();
        released
    }

    /// Repeats a try, sleeping in between, until it works or patience runs out.
    #[inline]
    fn patiently<T>(
        &self,
        mut attempt: impl FnMut(&Engine) -> Result<T, GenerateError>,
    ) -> Result<T, GenerateError> {
        let mut patience = Patience::default();
        loop {
            match attempt(&self.engine) {
                Ok(value) => return Ok(value),
                Err(error) => self.engine.source.clock.sleep(patience.pause(&self.engine, error)?),
            }
        }
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator")
            .field("layout", &self.engine.layout)
            .field("status", &self.status())
            .finish()
    }
}
