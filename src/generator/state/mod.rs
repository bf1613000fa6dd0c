//! The lock-free algorithm. The caller gives the time, so nothing here needs `std`.
//!
//! docs/design.md explains it, and its terms.
#![cfg(any(feature = "std", target_has_atomic = "64"))]
// Leases and blocks, which need `std`, are the only users of some of these items.
#![cfg_attr(not(feature = "std"), allow(dead_code, unused_imports))]

mod pace;
mod rules;
mod step;
mod word;

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

#[cfg(all(test, feature = "std"))]
pub(crate) use self::pace::Now;
use self::pace::Pace;
pub(crate) use self::{
    pace::Time,
    rules::Rules,
    step::{mix, step},
    word::{Grant, Run, Word},
};
use crate::{
    sys::sync::AtomicU64,
    value::{error::Refusal, layout::shape::Shape},
};

/// What all callers on one node share: the last ID, and the grant that bounds it.
///
/// An ID goes to the thread whose compare-and-swap moved the word past it, and the word's tick and
/// seq never go down. That is the whole argument for uniqueness and order on one word, and it
/// needs no memory ordering beyond that of a single atomic.
///
/// Between words, uniqueness rests on grants that do not overlap. The word enters a tick only by a
/// step that checked the tick against the grant, or with all of the tick's seqs marked as used. So
/// a caller that stays in the word's tick need not look at the grant.
pub(crate) struct State {
    word: AtomicU64,
    grant: AtomicU64,
    pace: Pace,
}

/// How one attempt at taking IDs ended. Only `Took` has changed anything.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Attempt {
    /// These IDs are ours. `old` is the word that they replaced.
    Took {
        run: Run,
        old: Word,
    },
    /// Other threads moved the word first, by this many IDs.
    Lost {
        by: u64,
    },
    /// The attempt must be made with a fresh reading of the clock.
    NeedsClock,
    Refused(Refusal),
}

impl State {
    pub(crate) const fn new(shape: &Shape, word: Word, grant: Grant) -> Self {
        Self::resume(word, word.tick(shape), grant)
    }

    /// The same for a word whose ticks after `reached` were borrowed.
    pub(crate) const fn resume(word: Word, reached: u64, grant: Grant) -> Self {
        let pace = Pace::new(reached);
        Self { word: AtomicU64::new(word.0), grant: AtomicU64::new(grant.0), pace }
    }

    /// The state of a lease before its first claim. Tick 0 is used up, and no later one is granted.
    pub(crate) const fn unclaimed(shape: &Shape) -> Self {
        Self::new(shape, Word::used_up(shape, 0, 0), Grant::new(shape, 0, 0))
    }

    /// The fast path: takes 1 to `count` IDs, for a caller that knows the word's tick is current.
    #[inline]
    pub(crate) fn take_in_tick(&self, shape: &Shape, count: u64) -> Attempt {
        // Relaxed: the word is the only thing that this reads or publishes.
        let word = self.word();
        let Some(run) = word.next_in_tick(shape, count) else { return Attempt::NeedsClock };
        match self.word.compare_exchange_weak(word.0, run.last.0, Relaxed, Relaxed) {
            Ok(_) => Attempt::Took { run, old: word },
            Err(newer) => lost(shape, word, Word(newer)),
        }
    }

    /// The slow path: reads the clock, and takes 1 to `count` IDs by a full [`step`].
    pub(crate) fn take_by_clock(
        &self,
        rules: &Rules,
        count: u64,
        read_clock: impl FnOnce() -> Result<Time, Refusal>,
    ) -> Attempt {
        let shape = &rules.shape;
        // Acquire pairs with the Release below and in `close`. So the clock is read after the
        // reading that started this tick, and `read_clock` sees a generator that was closed.
        let tick = Word(self.word.load(Acquire)).tick(shape);
        let now = match self.pace.now(rules, read_clock) {
            Ok(now) => now,
            Err(refusal) => return Attempt::Refused(refusal),
        };
        // Reading the clock takes long, so the word is loaded again. A step from the first load
        // would lose every time to a thread that is calling flat out on the fast path.
        let word = self.word();
        if word.tick(shape) != tick {
            // Our reading may be older than this tick, and then says nothing about it.
            return Attempt::NeedsClock;
        }
        let run = match step(rules, word, self.grant_under(rules), now, count) {
            Ok(run) => run,
            Err(refusal) => return Attempt::Refused(refusal),
        };
        if let Err(newer) = self.word.compare_exchange(word.0, run.last.0, Release, Relaxed) {
            return lost(shape, word, Word(newer));
        }
        self.pace.record(shape, tick, run.last.tick(shape), now);
        Attempt::Took { run, old: word }
    }

    /// Whether an ID that was taken earlier may be given out now: the rollback policy allows
    /// calls, the wall clock has not passed the ID's tick, and the lease has neither been
    /// revoked nor moved to another node.
    pub(crate) fn confirm(
        &self,
        rules: &Rules,
        id: u64,
        read_clock: impl FnOnce() -> Result<Time, Refusal>,
    ) -> bool {
        let shape = &rules.shape;
        let id = Word(id);
        let grant = self.grant_under(rules);
        self.pace.now(rules, read_clock).is_ok_and(|now| {
            rules.rollback.check(now.behind_ms).is_ok() && now.wall_tick <= id.tick(shape)
        }) && grant.covers(shape, self.word().tick(shape))
            && !grant.is_for_another_node(shape, id.node_bits(shape))
    }

    /// Whether a step would work now. This takes nothing.
    pub(crate) fn peek(
        &self,
        rules: &Rules,
        read_clock: impl FnOnce() -> Result<Time, Refusal>,
    ) -> Result<(), Refusal> {
        let word = self.word();
        let grant = self.grant_under(rules);
        step(rules, word, grant, self.pace.now(rules, read_clock)?, 1).map(drop)
    }

    /// The time that IDs are being made for, which a lease has to stay ahead of. It is the wall
    /// time, unless the generator has borrowed or is extending through a rollback.
    pub(crate) fn time_in_use_ms(&self, rules: &Rules, time: Time) -> u64 {
        let shape = &rules.shape;
        let tick = self.word().tick(&rules.shape);
        let mut unix_us = time.unix_us;
        // A closed word is in the last tick there is, which must not make a lease reach so far.
        if tick < shape.max_tick() {
            let paced_us = self.pace.now(rules, || Ok(time)).map_or(0, |now| now.paced_us);
            // After an idle time the paced time is set back to the next tick, as soon as that is
            // used. So a burst can reach the tick after it, and no later one.
            unix_us = unix_us.max(paced_us.clamp(shape.start_us(tick), shape.start_us(tick + 2)));
        }
        unix_us.max(0).unsigned_abs() / 1000
    }

    #[inline]
    pub(crate) fn word(&self) -> Word {
        Word(self.word.load(Relaxed))
    }

    /// Acquire pairs with `extend`. Whoever sees a new claim's grant also sees that `start_claim`
    /// has changed the word, so a step from a word of the old claim fails its compare-and-swap.
    pub(crate) fn grant(&self) -> Grant {
        Grant(self.grant.load(Acquire))
    }

    /// The grant as one generator reads it. One that reaches past its layout's end covers every tick.
    fn grant_under(&self, rules: &Rules) -> Grant {
        let grant = self.grant();
        if grant.0 & rules.overflow_mask == 0 { grant } else { Grant::UNLIMITED }
    }

    /// The latest tick that was used without borrowing it.
    pub(crate) fn reached(&self) -> u64 {
        self.pace.reached()
    }

    /// Moves to a newly claimed node, whose ticks up to `floor` belong to earlier holders. Gives the
    /// last tick that was used before the move.
    pub(crate) fn start_claim(&self, shape: &Shape, node_bits: u64, floor: u64, last: u64) -> u64 {
        let used = self.skip_to(shape, node_bits, floor, floor);
        self.extend(Grant::new(shape, node_bits, last));
        used
    }

    /// Marks every tick up to `floor`, and the word's own, as used. Gives the word's own. The
    /// ticks after `reached` count as borrowed.
    pub(crate) fn skip_to(&self, shape: &Shape, node_bits: u64, floor: u64, reached: u64) -> u64 {
        let mut word = self.word();
        loop {
            let used_up = Word::used_up(shape, node_bits, word.tick(shape).max(floor));
            // Relaxed: the grant that follows publishes this.
            match self.word.compare_exchange(word.0, used_up.0, Relaxed, Relaxed) {
                Ok(_) => break,
                Err(newer) => word = Word(newer),
            }
        }
        self.pace.record_jump(reached);
        word.tick(shape)
    }

    /// Publishes a grant. Only one thread at a time may call this.
    pub(crate) fn extend(&self, grant: Grant) {
        self.grant.store(grant.0, Release);
    }

    /// Takes back the grant, so that every step fails until the next claim. Callers in a window
    /// that is open can still use the word's tick.
    pub(crate) fn revoke(&self, shape: &Shape) {
        let word = self.word();
        let last_granted = shape.tick(self.grant.load(Relaxed));
        let last_tick = last_granted.min(word.tick(shape).saturating_sub(1));
        self.extend(Grant::new(shape, word.node_bits(shape), last_tick));
    }

    /// Replaces the grant with a shorter one. Gives the last tick that the old one was used for.
    pub(crate) fn shorten(&self, shape: &Shape, grant: Grant) -> u64 {
        self.extend(grant);
        // A step that has loaded the old grant must fail its compare-and-swap. So the word has to
        // change, even if its tick is full, and it moves on by one tick. Release pairs with the
        // first load in `take_by_clock`: whoever sees that tick sees the new grant too.
        let mut word = self.word();
        loop {
            let tick = (word.tick(shape) + 1).min(shape.max_tick());
            let used_up = Word::used_up(shape, word.node_bits(shape), tick);
            match self.word.compare_exchange(word.0, used_up.0, Release, Relaxed) {
                Ok(_) => return word.tick(shape),
                Err(newer) => word = Word(newer),
            }
        }
    }

    /// Sets the word to its greatest value, so that every later step fails. Gives the last ID
    /// that was used.
    pub(crate) fn close(&self, shape: &Shape) -> Word {
        // Release: a caller that finds this value also finds that its generator is closed.
        Word(self.word.fetch_or(shape.time_mask | shape.seq_mask, Release))
    }
}

#[inline]
fn lost(shape: &Shape, word: Word, newer: Word) -> Attempt {
    // If the others started a new tick, their seq is usually lower than ours, and this gives 0.
    Attempt::Lost { by: newer.seq(shape).saturating_sub(word.seq(shape)) }
}
