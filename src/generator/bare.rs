//! A generator for targets with no operating system.
#![cfg(any(feature = "std", target_has_atomic = "64"))]

use core::fmt;

use crate::{
    generator::state::{Attempt, Grant, Rules, State, Time, Word},
    value::{
        error::{GenerateError, Refusal, ValueError},
        id::Id,
        layout::Layout,
        rollback::Rollback,
    },
};

/// Makes IDs from times that the caller gives. It needs neither `std` nor an allocator, and never
/// waits.
///
/// It runs the same lock-free algorithm as `Generator`, and repeats no ID whatever times it is
/// given. But it shares its state with nothing, and remembers nothing across a restart. So:
///
/// - Use one for each node, such as a `static`.
/// - After a restart, the time must be later than the tick of the last ID that was made before it.
///
/// It exists on targets that have 64-bit atomics, which include `wasm32-unknown-unknown`.
///
/// ```
/// use rimeid::{BareGenerator, Layout};
///
/// static IDS: BareGenerator = BareGenerator::constant(Layout::DEFAULT, 7);
///
/// let id = IDS.try_next_id(1_700_000_000_000)?;
/// assert_eq!(id, Layout::DEFAULT.compose(1_700_000_000_000, 7, 0)?);
/// // The time has gone back by a second, and the IDs stay in order.
/// assert!(IDS.try_next_id(1_699_999_999_000)? > id);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct BareGenerator {
    state: State,
    rules: Rules,
}

impl BareGenerator {
    /// A generator on this node, with the default [`Rollback`] policy.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::ErrorKind::OutOfRange) if the node does not fit the layout, and
    /// [`InvalidLayout`](crate::ErrorKind::InvalidLayout) if its epoch is in seconds.
    ///
    /// ```
    /// assert!(rimeid::BareGenerator::new(rimeid::Layout::DEFAULT, 1024).is_err());
    /// ```
    pub const fn new(layout: Layout, node: u64) -> Result<Self, ValueError> {
        match (layout.node_bits(node), layout.check_epoch()) {
            (Ok(node_bits), Ok(())) => Ok(Self {
                state: State::new(&layout.shape, Word(node_bits), Grant::UNLIMITED),
                rules: Rules::new(layout.shape),
            }),
            (Err(error), _) | (_, Err(error)) => Err(error),
        }
    }

    /// [`new`](Self::new) for a `static`.
    ///
    /// # Panics
    ///
    /// If `new` would fail. In a `static`, that is an error at compile time.
    ///
    /// ```compile_fail
    /// use rimeid::{BareGenerator, Layout};
    ///
    /// static IDS: BareGenerator = BareGenerator::constant(Layout::DEFAULT, 1024);
    /// ```
    pub const fn constant(layout: Layout, node: u64) -> Self {
        match Self::new(layout, node) {
            Ok(generator) => generator,
            Err(_) => panic!("the node does not fit the layout, or the epoch is in seconds"),
        }
    }

    /// Says what to do when a time is earlier than the last ID's.
    ///
    /// Under [`Rollback::Extend`], a full tick gives way to the next as the given times move on.
    /// Nothing here can sleep, so [`Rollback::Wait`] gives an error that says how long to wait.
    ///
    /// ```
    /// use rimeid::{BareGenerator, ErrorKind, Layout, Rollback};
    ///
    /// static IDS: BareGenerator = BareGenerator::constant(Layout::JS, 1).rollback(Rollback::Reject);
    ///
    /// assert!(IDS.try_next_id(1_700_000_000_005).is_ok());
    /// assert_eq!(IDS.try_next_id(1_700_000_000_004).unwrap_err().kind(), ErrorKind::ClockBehind);
    /// ```
    #[must_use]
    pub const fn rollback(mut self, rollback: Rollback) -> Self {
        self.rules.rollback = rollback;
        self
    }

    /// The next ID, given the time in Unix milliseconds.
    ///
    /// If several threads call, one may read the time and then be overtaken by another with a
    /// later time. That counts as a small rollback, which the default policy absorbs. Only while
    /// ticks are full can it add to the lead, by a tick or two for each delay of over 20 ms.
    ///
    /// # Errors
    ///
    /// | Kind | When |
    /// |---|---|
    /// | [`TickFull`](crate::ErrorKind::TickFull) | The tick has no ID left |
    /// | [`ClockBehind`](crate::ErrorKind::ClockBehind) | The time went back further than the policy allows |
    /// | [`ClockOutOfRange`](crate::ErrorKind::ClockOutOfRange) | The layout has no such time |
    pub fn try_next_id(&self, unix_ms: u64) -> Result<Id, GenerateError> {
        // Times are counted in microseconds, which ends in the year 294,247 whatever the layout.
        const END_MS: u64 = i64::MAX.unsigned_abs() / 1000;
        if unix_ms >= END_MS {
            let end_ms = END_MS.min(self.rules.shape.end_ms());
            return Err(GenerateError::new(Refusal::PastEnd { unix_ms, end_ms }));
        }
        let unix_us = (unix_ms * 1000).cast_signed();
        let time = Time { unix_us, monotonic_us: unix_us };
        loop {
            match self.state.take_by_clock(&self.rules, 1, || Ok(time)) {
                Attempt::Took { run, .. } => return Ok(Id::new(run.first)),
                Attempt::Refused(refusal) => return Err(GenerateError::new(refusal)),
                Attempt::Lost { .. } | Attempt::NeedsClock => core::hint::spin_loop(),
            }
        }
    }
}

impl fmt::Debug for BareGenerator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BareGenerator")
            .field("node", &self.rules.shape.node(self.state.word().0))
            .field("rollback", &self.rules.rollback)
            .finish_non_exhaustive()
    }
}
