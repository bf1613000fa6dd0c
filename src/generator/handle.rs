//! The public handle: a call tries the engine's fast path, and then its slow one.
#![cfg(feature = "std")]

use std::{fmt, sync::Arc};

use super::hold::Hold;
use crate::{
    generator::{
        backoff::Backoff,
        engine::{Engine, SharedState},
    },
    value::{
        batch,
        error::{Error, GenerateError, Refusal},
        id::Id,
        layout::Layout,
    },
};

/// Makes unique, time-ordered IDs without a lock.
///
/// Clones share their state. So do all generators in a process that have the same layout and
/// fixed node and a [real-time](crate::Clock::is_real_time) clock, unless just one of two is
/// [isolated](crate::Builder::isolated). So building a second one repeats nothing. A call that starts after another has returned gets a greater ID; with
/// [`per_thread`](crate::Builder::per_thread), that holds for one thread's calls to one generator.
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
    /// The engine's state, for the fast path.
    state: SharedState,
    /// `None` if nothing guards the node.
    pub(super) hold: Option<Arc<dyn Hold>>,
}

impl Generator {
    pub(crate) fn on(engine: Arc<Engine>, hold: Option<Arc<dyn Hold>>) -> Self {
        Self { state: engine.state().clone(), engine, hold }
    }

    /// The next ID. If the tick is full, or the policy is to wait for the clock, this sleeps. On a
    /// fixed node it also sleeps for a moment after the clock has jumped seconds ahead.
    ///
    /// # Errors
    ///
    /// Those of [`try_next_id`](Self::try_next_id) that are not waited out, and
    /// [`TimedOut`](crate::ErrorKind::TimedOut) if no new tick comes within a second, two ticks and
    /// the bound of [`Rollback::Wait`](crate::Rollback::Wait). If new ticks do come, but other
    /// callers use them up, the limit is 30 seconds, 60 ticks and that bound.
    #[inline]
    pub fn next_id(&self) -> Result<Id, GenerateError> {
        match self.engine.take_quickly(&self.state) {
            Ok(id) => Ok(id),
            Err(backoff) => self.next_id_slowly(backoff),
        }
    }

    #[cold]
    fn next_id_slowly(&self, mut backoff: Backoff) -> Result<Id, GenerateError> {
        self.engine.wait_for(|| self.engine.take_slowly(std::mem::take(&mut backoff)))
    }

    /// The next ID. This never waits for another thread, sleeps, allocates or does I/O.
    ///
    /// The one call that notices a rollback also runs your event handler, which may do any of those. A
    /// panic in it is caught. A call that is refused may wake a background thread, and so may the first
    /// one after the [ticker](crate::Builder::ticker) has been idle. That is one system call, which cannot block.
    ///
    /// # Errors
    ///
    /// | Kind | When |
    /// |---|---|
    /// | [`TickFull`](crate::ErrorKind::TickFull) | The tick has no ID left |
    /// | [`ClockBehind`](crate::ErrorKind::ClockBehind) | The clock went back; see [`Rollback`](crate::Rollback) |
    /// | [`ClockOutOfRange`](crate::ErrorKind::ClockOutOfRange) | The layout has no such time |
    /// | [`LeaseExpired`](crate::ErrorKind::LeaseExpired) | The lease could not be renewed in time. Or the node is fixed, and the clock has just jumped ahead |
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
        match self.engine.take_quickly(&self.state) {
            Ok(id) => Ok(id),
            Err(backoff) => self.engine.take_slowly(backoff),
        }
    }

    /// Fills the buffer with increasing IDs of any ID type, at one compare-and-swap for each tick.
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
    pub fn fill<T: From<Id>>(&self, buffer: &mut [T]) -> Result<(), GenerateError> {
        batch::fill(buffer, |rest| self.engine.wait_for(|| self.engine.take_into(rest)))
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
    pub fn try_fill<T: From<Id>>(&self, buffer: &mut [T]) -> Result<usize, GenerateError> {
        batch::try_fill(buffer, |rest| self.engine.take_into(rest))
    }

    /// The layout of this generator's IDs.
    pub fn layout(&self) -> Layout {
        *self.engine.layout()
    }

    /// Stops this generator, its clones and its `Local`s for good, and releases its node.
    ///
    /// Dropping the last handle releases the node too, but cannot report a failure. Both wait for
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
        if self.engine.source().is_inherited() {
            return Err(GenerateError::new(Refusal::Forked).into());
        }
        self.engine.close();
        let released = self.hold.as_ref().map_or(Ok(()), |hold| hold.release());
        self.engine.source().wait_for_windows_to_shut();
        released
    }

    pub(crate) fn is_leased(&self) -> bool {
        self.hold.as_ref().is_some_and(|hold| hold.is_lease())
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator")
            .field("layout", self.engine.layout())
            .field("status", &self.status())
            .finish()
    }
}
