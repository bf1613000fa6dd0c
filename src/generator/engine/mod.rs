//! Joins a [`State`] to a clock: the fast path, the loop around the slow path, and waiting.
//!
//! The engine knows a grant, never a store.
#![cfg(feature = "std")]

mod block;
mod per_thread;
mod refill;
mod report;
pub(crate) mod wait;

use std::{
    sync::{
        Arc,
        atomic::Ordering::{Acquire, Relaxed, Release},
    },
    thread::Thread,
};

use crossbeam_utils::CachePadded;

pub(crate) use self::{block::Block, per_thread::Slot};
use crate::{
    generator::{
        backoff::{BUSY, Backoff, FIRST_PAUSE, FIRST_PAUSE_ON_TICKER},
        clock::{
            counter::{Counter, CpuCounter},
            source::{Source, Window},
        },
        observer::{Count, Observer},
        state::{Attempt, Rules, Run, State, Time},
    },
    sys::sync::{AtomicBool, AtomicI64, AtomicU64},
    value::{
        batch,
        error::{GenerateError, Refusal},
        id::Id,
        layout::{Layout, shape::Shape},
    },
};

/// The padding keeps other data off the cache line that every call writes to.
pub(crate) type SharedState = Arc<CachePadded<State>>;

pub(crate) fn share(state: State) -> SharedState {
    Arc::new(CachePadded::new(state))
}

/// One generator: a state, which it may share with others, and its own clock and rules.
pub(crate) struct Engine<C = CpuCounter> {
    state: SharedState,
    /// While this [`Window`] is open, the word's tick is current.
    ///
    /// It is stored (Release) after the step that brought the word up to the window's reading, and
    /// loaded (Acquire) before the word. A thread that stores an old window does no harm: that
    /// window is shut, so the next caller reads the clock.
    window: AtomicU64,
    /// The rate of IDs in the last tick. It only guides the back-off, so it is `Relaxed`, and the
    /// loom models leave it out.
    ids_per_ms: std::sync::atomic::AtomicU64,
    /// Where each thread keeps its block, if this generator serves threads from blocks.
    slot: Option<Slot>,
    source: Source<C>,
    rules: Rules,
    layout: Layout,
    observer: Observer,
    /// The wall clock at the latest reading, to report each step back once.
    seen_ms: AtomicI64,
    closed: AtomicBool,
    /// On a fixed node, the thread that extends the grant. A call that finds it used up wakes that.
    renewer: Option<Thread>,
}

impl<C: Counter> Engine<C> {
    pub(crate) fn new(
        layout: Layout,
        rules: Rules,
        state: SharedState,
        source: Source<C>,
        slot: Option<Slot>,
        observer: Observer,
    ) -> Self {
        let reached_ms = rules.shape.start_us(state.reached()) / 1000;
        let seen_ms = AtomicI64::new(source.time().unix_ms().max(reached_ms));
        let window = AtomicU64::new(Window::SHUT.0);
        let closed = AtomicBool::new(false);
        Self {
            state,
            window,
            ids_per_ms: 0.into(),
            slot,
            source,
            rules,
            layout,
            observer,
            seen_ms,
            closed,
            renewer: None,
        }
    }

    pub(crate) fn renewed_by(self, thread: Thread) -> Self {
        Self { renewer: Some(thread), ..self }
    }

    /// The fast path: one attempt at an ID, without reading the clock. If it fails, pass the
    /// error on to [`take_slowly`](Self::take_slowly).
    ///
    /// `state` is this engine's own. A handle keeps a pointer to it, since every load on the way to
    /// the word has to wait for the compare-and-swap before it.
    #[inline]
    pub(crate) fn take_quickly(&self, state: &State) -> Result<Id, Backoff> {
        if let Some(slot) = &self.slot {
            return slot.take_quickly(&self.source).ok_or_else(Backoff::default);
        }
        match self.take_in_window(state, 1).0 {
            Attempt::Took { run, .. } => Ok(Id::new(run.first)),
            Attempt::Lost { by } => Err(Backoff::default().lost(by)),
            _ => Err(Backoff::default()),
        }
    }

    /// An ID, or the reason why there is none just now. This never waits.
    #[cold]
    pub(crate) fn take_slowly(&self, backoff: Backoff) -> Result<Id, GenerateError> {
        if let Some(slot) = &self.slot {
            return slot.with_block(|cell, owner| self.take_from_block(cell, owner));
        }
        // The window was open when this call began, so a retry at once need not test it again.
        if backoff.has_lost()
            && self.ids_per_ms.load(Relaxed) < BUSY
            && let Attempt::Took { run, .. } = self.state.take_in_tick(self.shape(), 1)
        {
            return Ok(Id::new(run.first));
        }
        self.take(1, backoff).map(|(run, _)| Id::new(run.first))
    }

    /// Fills the front of a buffer that is not empty, from one tick, and says how far it got.
    pub(crate) fn take_into<T: From<Id>>(&self, buffer: &mut [T]) -> Result<usize, GenerateError> {
        let (run, _) = self.take(buffer.len() as u64, Backoff::default())?;
        if let Some(slot) = &self.slot {
            // What is left of this thread's block is less than these IDs, and would break its order.
            slot.with_block(Block::discard);
        }
        let len = usize::try_from(run.len).unwrap_or(buffer.len());
        batch::count_up(&mut buffer[..len], run.first, self.shape().stride);
        Ok(len)
    }

    /// Takes 1 to `count` IDs from the word, and gives the window in which they are current.
    fn take(&self, count: u64, mut backoff: Backoff) -> Result<(Run, Window), GenerateError> {
        let first_pause =
            if self.source.has_ticker() { FIRST_PAUSE_ON_TICKER } else { FIRST_PAUSE };
        loop {
            backoff.pause(count, self.ids_per_ms.load(Relaxed), first_pause);
            let (attempt, window) = match self.take_in_window(&self.state, count) {
                (Attempt::NeedsClock, _) => self.take_by_clock(count),
                outcome => outcome,
            };
            match attempt {
                Attempt::Took { run, .. } => return Ok((run, window)),
                Attempt::Lost { by } => backoff = backoff.lost(by),
                Attempt::NeedsClock => {}
                Attempt::Refused(refusal) => return Err(self.refuse(refusal)),
            }
        }
    }

    #[inline]
    fn take_in_window(&self, state: &State, count: u64) -> (Attempt, Window) {
        let window = Window(self.window.load(Acquire));
        if !self.source.is_open(window) {
            return (Attempt::NeedsClock, window);
        }
        (state.take_in_tick(self.shape(), count), window)
    }

    #[cold]
    fn take_by_clock(&self, count: u64) -> (Attempt, Window) {
        let shape = self.shape();
        let mut window = Window::SHUT;
        let attempt = self.state.take_by_clock(&self.rules, count, || self.read_clock(&mut window));
        if let Attempt::Took { run, old } = attempt {
            self.window.store(window.0, Release);
            if run.last.tick(shape) != old.tick(shape) {
                // A tick that was full counts as busy, however few IDs it has.
                let least = if old.seq(shape) == shape.max_seq() { BUSY } else { 0 };
                self.ids_per_ms.store(least.max(old.seq(shape) / shape.tick_ms), Relaxed);
            }
        }
        (attempt, window)
    }

    /// A new window for an ID that is already taken, if it may still be given out.
    fn confirm(&self, id: u64) -> Option<Window> {
        let mut window = Window::SHUT;
        self.state.confirm(&self.rules, id, || self.read_clock(&mut window)).then_some(window)
    }

    /// Reads the clock and sets `window`, unless the generator is out of use. If the clock has gone
    /// back, this runs the user's event handler, which may itself ask for IDs.
    fn read_clock(&self, window: &mut Window) -> Result<Time, Refusal> {
        // In a forked child, the user's clock may be locked for ever.
        self.check_usable()?;
        // Acquire pairs with the Release below, so our reading is no older than the one seen.
        let seen_ms = self.seen_ms.load(Acquire);
        let time;
        (time, *window) = self.source.read();
        // `close` waits only for the windows that were read before it.
        self.check_usable()?;
        let now_ms = time.unix_ms();
        if now_ms != seen_ms
            && self.seen_ms.compare_exchange(seen_ms, now_ms, Release, Relaxed).is_ok()
            && now_ms < seen_ms
        {
            self.observer.note_rollback(seen_ms.abs_diff(now_ms));
        }
        Ok(time)
    }

    #[cold]
    fn refuse(&self, refusal: Refusal) -> GenerateError {
        // A step that raced with `close` may have been refused for a side effect of it.
        let mut refusal = self.check_usable().err().unwrap_or(refusal);
        if let (Refusal::NoGrant { node, .. }, Some(renewer)) = (refusal, &self.renewer) {
            // This takes no lock, and cannot block.
            renewer.unpark();
            refusal = Refusal::NoMark { node };
        }
        let is_full = matches!(refusal, Refusal::Full { .. });
        self.observer.add(if is_full { Count::FullTicks } else { Count::Refusals });
        GenerateError::new(refusal)
    }

    pub(crate) fn check_usable(&self) -> Result<(), Refusal> {
        // Relaxed: a lease is released only once the word itself is closed. This flag only makes
        // the error say why.
        if self.source.is_inherited() {
            Err(Refusal::Forked)
        } else if self.closed.load(Relaxed) {
            Err(Refusal::Closed)
        } else {
            Ok(())
        }
    }

    /// Makes every later reading of the clock an error. Windows that are open stay so until they
    /// end.
    pub(crate) fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    pub(crate) fn observer(&self) -> &Observer {
        &self.observer
    }

    pub(crate) fn state(&self) -> &SharedState {
        &self.state
    }

    pub(crate) fn source(&self) -> &Source<C> {
        &self.source
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    #[inline]
    pub(crate) fn shape(&self) -> &Shape {
        &self.rules.shape
    }
}
