//! The lock-free core: the compare-and-swap loop around [`step`](step::step).
//!
//! It knows a grant, never a store. Nothing here sleeps, allocates or does I/O.

pub(crate) mod block;
pub(crate) mod pace;
pub(crate) mod patience;
pub(crate) mod rollback;
pub(crate) mod step;
pub(crate) mod word;

use std::{
    sync::atomic::Ordering::{Acquire, Relaxed, Release},
    time::Duration,
};

use self::{
    step::{Now, Policy, Refusal, Run, step, within_tick},
    word::SharedWord,
};
use crate::{
    batch,
    clock::{
        counter::{Counter, CpuCounter},
        source::{Reading, SHUT, Source},
        unix_ms,
    },
    error::{GenerateError, Reason},
    event::Event,
    id::Id,
    layout::{Layout, shape::Shape},
    observer::{Count, Observer},
    sync::{AtomicBool, AtomicI64, AtomicU64, Contention},
};

/// One generator: a word, which it may share, and its own clock and policy.
pub(crate) struct Engine<C = CpuCounter> {
    pub(crate) word: SharedWord,
    /// While this window is open, the word's tick is current.
    ///
    /// It is stored (Release) after the step that brought the word up to the window's reading, and
    /// loaded (Acquire) before the word. A thread that stores an old window only shuts it.
    window: AtomicU64,
    pub(crate) source: Source<C>,
    pub(crate) layout: Layout,
    pub(crate) policy: Policy,
    pub(crate) observer: Observer,
    /// The wall clock at the latest reading, to report each step back once.
    seen_ms: AtomicI64,
    closed: AtomicBool,
}

impl<C: Counter> Engine<C> {
    pub(crate) fn new(
        layout: Layout,
        word: SharedWord,
        source: Source<C>,
        policy: Policy,
        observer: Observer,
    ) -> Self {
        let reached_ms = pace::start_us(&layout.shape, word.pace.reached()) / 1000;
        let seen_ms = AtomicI64::new(source.read().unix_ms().max(reached_ms));
        let (window, closed) = (AtomicU64::new(SHUT), AtomicBool::new(false));
        Self { word, window, source, layout, policy, observer, seen_ms, closed }
    }

    #[inline]
    pub(crate) fn shape(&self) -> &Shape {
        &self.layout.shape
    }

    /// The fast path: one try at an ID in the current tick.
    #[inline]
    pub(crate) fn take_quickly(&self) -> Result<Id, Miss> {
        if !self.source.is_open(self.window.load(Acquire)) {
            return Err(Miss::Slow);
        }
        self.take_within_tick(1).map(|run| Id::new(run.first))
    }

    /// Takes 1 to `count` IDs, and gives the window in which they are current.
    pub(crate) fn take(&self, count: u64, mut miss: Miss) -> Result<(Run, u64), GenerateError> {
        let mut contention = Contention::default();
        loop {
            if let Miss::Lost { by } = miss {
                contention.pause(by, count);
            }
            let window = self.window.load(Acquire);
            let quick = match self.source.is_open(window) {
                true => self.take_within_tick(count),
                false => Err(Miss::Slow),
            };
            let tried = match quick {
                Err(Miss::Slow) => self.take_by_clock(count).map_err(|why| self.refuse(why))?,
                quick => quick.map(|run| (run, window)),
            };
            match tried {
                Ok(taken) => return Ok(taken),
                Err(lost) => miss = lost,
            }
        }
    }

    /// Fills the front of a buffer that is not empty, from one tick, and says how far it got.
    pub(crate) fn take_into(&self, buffer: &mut [Id]) -> Result<usize, GenerateError> {
        let (run, _) = self.take(buffer.len() as u64, Miss::Slow)?;
        let len = usize::try_from(run.len).unwrap_or(buffer.len());
        batch::count_up(&mut buffer[..len], run.first, self.shape().seq_bits(1));
        Ok(len)
    }

    #[inline]
    fn take_within_tick(&self, count: u64) -> Result<Run, Miss> {
        // Relaxed: the word is the only thing that this reads or publishes.
        let word = self.word.last.load(Relaxed);
        let run = within_tick(self.shape(), word, count).ok_or(Miss::Slow)?;
        match self.word.last.compare_exchange_weak(word, run.last, Relaxed, Relaxed) {
            Ok(_) => Ok(run),
            Err(newer) => Err(self.lost(word, newer)),
        }
    }

    #[inline]
    fn lost(&self, word: u64, newer: u64) -> Miss {
        // A new tick starts its seq again, and so mostly counts as 0.
        Miss::Lost { by: self.shape().seq(newer).saturating_sub(self.shape().seq(word)) }
    }

    /// The slow path: one try at a full step.
    #[cold]
    fn take_by_clock(&self, count: u64) -> Result<Result<(Run, u64), Miss>, Reason> {
        let shape = self.shape();
        // Acquire pairs with the Release below and in `seal`: the clock is read after the reading
        // that made this word, and `closed` after the word was sealed.
        let earlier = self.word.last.load(Acquire);
        let (now, reading) = self.now()?;
        // Reading the clock takes long. A step from `earlier` would lose every time to a caller
        // that is flat out on the fast path of another generator with this word.
        let word = self.word.last.load(Acquire);
        if shape.tick(word) != shape.tick(earlier) {
            // The reading may be older than this tick, and then says nothing about it.
            return Ok(Err(Miss::Slow));
        }
        let grant = self.word.grant();
        let run = step(shape, &self.policy, word, grant, now, count).or_else(|refusal| {
            // The grant may be that of a claim which ended after `close`.
            self.check_usable()?;
            Err(self.explain(refusal, word, grant, now, &reading))
        })?;
        if let Err(newer) = self.word.last.compare_exchange(word, run.last, Release, Relaxed) {
            return Ok(Err(self.lost(word, newer)));
        }
        self.word.pace.note(shape, shape.tick(word), shape.tick(run.last), now, &reading);
        self.window.store(reading.window, Release);
        Ok(Ok((run, reading.window)))
    }

    /// A new window for an ID that is already taken, if the clock is still in its tick.
    pub(crate) fn confirm(&self, id: u64) -> Option<u64> {
        let (now, reading) = self.now().ok()?;
        (now.behind_ms == 0 && now.wall == self.shape().tick(id)).then_some(reading.window)
    }

    /// Reads the clock, unless the generator is out of use, and reports a step back.
    fn now(&self) -> Result<(Now, Reading), Reason> {
        self.check_usable()?;
        let reached = self.word.pace.reached();
        // Acquire and Release, as for `reached`: our reading is no older than the one in `seen_ms`.
        let seen_ms = self.seen_ms.load(Acquire);
        let reading = self.source.read();
        // `close` outwaits only the windows that were read before it.
        self.check_usable()?;
        let now_ms = reading.unix_ms();
        if now_ms != seen_ms
            && self.seen_ms.compare_exchange(seen_ms, now_ms, Release, Relaxed).is_ok()
            && now_ms < seen_ms
        {
            self.observer.add(Count::Rollbacks);
            self.observer
                .raise(&Event::Rollback { by: Duration::from_millis(seen_ms.abs_diff(now_ms)) });
        }
        Ok((self.word.pace.now(self.shape(), reached, &reading)?, reading))
    }

    /// How long the grant lasts, from the later of the wall time and the last ID's.
    pub(crate) fn grant_left(&self) -> Duration {
        let shape = self.shape();
        // Relaxed: this is a report, and decides nothing about an ID.
        let used_ms = shape.start_ms(shape.tick(self.word.last.load(Relaxed)));
        let end_ms = shape.start_ms(shape.tick(self.word.grant()) + 1);
        Duration::from_millis(end_ms.saturating_sub(used_ms.max(unix_ms(self.source.clock.now()))))
    }

    pub(crate) fn check_usable(&self) -> Result<(), Reason> {
        // Relaxed: a lease is released on the strength of the sealed word, never of this flag.
        if !self.source.process.is_current() {
            Err(Reason::Forked)
        } else if self.closed.load(Relaxed) {
            Err(Reason::Closed)
        } else {
            Ok(())
        }
    }

    /// Sends every later reading of the clock to an error. Open windows still run out.
    pub(crate) fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    fn explain(
        &self,
        refusal: Refusal,
        word: u64,
        grant: u64,
        now: Now,
        reading: &Reading,
    ) -> Reason {
        let (shape, behind_ms) = (self.shape(), now.behind_ms);
        match refusal {
            Refusal::Behind { allowed_ms } => Reason::Behind { behind_ms, allowed_ms },
            Refusal::CatchingUp => Reason::CatchingUp { behind_ms },
            Refusal::Full => {
                let tick = shape.tick(word) + 1 - self.policy.borrow_ticks;
                Reason::Full { wait_us: self.word.pace.wait_us(shape, tick, now, reading) }
            }
            Refusal::PastEnd => Reason::PastEnd { unix_ms: shape.end_ms(), end_ms: shape.end_ms() },
            Refusal::NoGrant => Reason::NoGrant {
                node: shape.node(grant),
                end_ms: shape.start_ms(shape.tick(grant) + 1),
            },
        }
    }

    #[cold]
    fn refuse(&self, reason: Reason) -> GenerateError {
        let full = matches!(reason, Reason::Full { .. });
        self.observer.add(if full { Count::FullTicks } else { Count::Refusals });
        GenerateError::new(reason)
    }
}

/// Why a try gave no ID.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Miss {
    /// Other threads moved the word first, by this many IDs.
    Lost { by: u64 },
    /// The tick is over or full, or no try was made.
    Slow,
}
