//! A fixed generator's hold on its node.

use std::{
    sync::{
        PoisonError,
        atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use super::{
    guard::{Guard, in_use},
    mark::{FIXED, Mark, Running},
    registry::{FixedWord, Node, Registry},
};
use crate::{
    clock::{counter::CpuCounter, millis, source::Source},
    engine::{ClockWatcher, SharedState, share},
    error::{Error, ErrorKind, GenerateError, Refusal},
    layout::shape::{NodeKey, Shape},
    state::{Grant, Rules, State, Time, Word},
    sys::{HAS_OS, fork::Process, thread::spawn},
};

/// How long a fixed generator waits for a lease in this process to move off its node.
const MOVE_TIMEOUT: Duration = Duration::from_secs(10);
const MOVE_POLL: Duration = Duration::from_millis(50);
/// If the wall clock gains this much on the monotonic one, it has been stepped.
const STEP_US: i64 = 100_000;
/// How often a running mark is written again, and how late that may be on a busy host.
const REFRESH: Duration = Duration::from_secs(1);
const SPAN_MS: u64 = 5000;
/// After a crash, the next generator starts as far ahead as the last one could borrow.
const MAX_BORROW_MS: u64 = 86_400_000;

/// A fixed generator's share in its node.
pub(crate) struct Joined {
    pub(crate) state: SharedState,
    /// See `Rules::overflow_mask`.
    pub(crate) overflow_mask: u64,
    /// `None` if the generator is isolated.
    pub(crate) node: Option<FixedNode>,
}

/// While one of these exists, no other process on the host, and no lease, can take the node.
pub(crate) struct FixedNode {
    key: NodeKey,
    process: Process,
    has_left: AtomicBool,
}

impl FixedNode {
    /// Gives the word of a fixed node. It starts above the current tick, and above the node's mark.
    pub(crate) fn join(
        rules: &Rules,
        node_bits: u64,
        source: &Source<CpuCounter>,
        is_isolated: bool,
    ) -> Result<Joined, Error> {
        let (shape, key, process) = (&rules.shape, rules.shape.key(node_bits), Process::current()?);
        let (is_isolated, mut nodes) = (is_isolated || !HAS_OS, Registry::nodes());
        if !is_isolated {
            if rules.borrow_ms() > MAX_BORROW_MS {
                return Err(Error::config(
                    "a fixed node can borrow at most a day, since after a crash it starts that far ahead",
                ));
            }
            nodes.entry(key).or_default().waiting += 1;
            let (lease_left, start) = (&Registry::get().lease_left, source.monotonic());
            while nodes[&key].leases.contains(&true)
                && source.monotonic().saturating_sub(start) < MOVE_TIMEOUT
            {
                nodes = lease_left
                    .wait_timeout(nodes, MOVE_POLL)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0;
            }
            nodes.entry(key).or_default().waiting -= 1;
        }
        let (node, now_ms) = (nodes.entry(key).or_default(), source.unix_ms());
        let word = node.word.get_or_insert_with(|| FixedWord::new(shape, node_bits, now_ms));
        let overflow_mask = word.shape.time_mask & !shape.time_mask;
        let state = word.state.clone();
        if is_isolated {
            return Ok(Joined { state, overflow_mask, node: None });
        }

        if !node.leases.is_empty() {
            let holder =
                "a lease in this process that cannot move; keep fixed nodes out of its .nodes(..)";
            return Err(Error::new(ErrorKind::NoFreeNode, in_use(shape.node(node_bits), holder)));
        }
        if node.guard.is_none() {
            keep_marks_fresh()?;
            node.guard = Some(word.take_guard(rules, node_bits, source)?);
        }
        if let Some(tick) = node.leased_until.take() {
            state.skip_to(&word.shape, node_bits, tick, tick);
        }
        word.borrow_ms = word.borrow_ms.max(rules.borrow_ms());
        word.extend_ms = word.extend_ms.max(rules.rollback.max_lead_us().unsigned_abs() / 1000);
        node.fixed += 1;
        node.mark_as_running(source.unix_ms());
        let node = Self { key, process, has_left: AtomicBool::new(false) };
        Ok(Joined { state, overflow_mask, node: Some(node) })
    }

    /// Rewrites the mark when the clock has been stepped, and when it has caught up after that.
    ///
    /// Its atomics only say whether a write is due, so they are `Relaxed`.
    pub(crate) fn clock_watcher(&self, shape: Shape, state: SharedState, at: Time) -> ClockWatcher {
        let offset_us = |time: Time| time.unix_us.saturating_sub(time.monotonic_us);
        let is_behind = move |time: Time| shape.start_us(state.reached()) > time.unix_us;
        let (key, last_offset_us) = (self.key, AtomicI64::new(offset_us(at)));
        let was_behind = AtomicBool::new(is_behind(at));
        Box::new(move |time, went_back| {
            let gained_us = offset_us(time).saturating_sub(last_offset_us.load(Relaxed));
            let has_caught_up = was_behind.load(Relaxed) && !is_behind(time);
            if went_back || has_caught_up || gained_us.saturating_abs() > STEP_US {
                last_offset_us.store(offset_us(time), Relaxed);
                was_behind.store(is_behind(time), Relaxed);
                let now_ms = time.unix_ms().max(0).unsigned_abs();
                Registry::nodes().entry(key).or_default().mark_as_running(now_ms);
            }
        })
    }

    /// Leaves the node of a generator that was closed. A call that was under way just then can
    /// still start one tick more.
    pub(crate) fn close(&self) {
        self.leave(1);
    }

    fn leave(&self, ticks_to_come: u64) {
        // In a forked child the node is still the parent's.
        if !self.process.is_current() || self.has_left.swap(true, Relaxed) {
            return;
        }
        let mut nodes = Registry::nodes();
        let node = nodes.entry(self.key).or_default();
        node.fixed -= 1;
        if node.fixed == 0 {
            // Without a lead, that tick is one that the clock has reached, which the next
            // generator leaves out anyway.
            node.mark_as_stopped(if node.may_lead() { ticks_to_come } else { 0 });
            node.guard = None;
        }
    }
}

impl Drop for FixedNode {
    fn drop(&mut self) {
        self.leave(0);
    }
}

impl FixedWord {
    fn new(shape: &Shape, node_bits: u64, now_ms: u64) -> Self {
        let word = Word::used_up(shape, node_bits, shape.nearest_tick(now_ms));
        let state = share(State::new(shape, word, Grant::UNLIMITED));
        Self { state, shape: shape.widest(node_bits), borrow_ms: 0, extend_ms: 0, mark: None }
    }

    /// Locks the node, and moves the word above whatever others have used of it.
    fn take_guard(
        &self,
        rules: &Rules,
        node_bits: u64,
        source: &Source<CpuCounter>,
    ) -> Result<Guard, Error> {
        let (shape, node) = (&rules.shape, rules.shape.node(node_bits));
        let guard = Guard::open(shape.key(node_bits))?;
        let marks = guard.lock_alone(|| source.unix_ms());
        let (marks, now_ms) = (
            marks.ok_or_else(|| Error::new(ErrorKind::NoFreeNode, guard.refusal(node)))?,
            source.unix_ms(),
        );
        let of_others = marks.into_iter().filter(|&mark| Some(mark) != self.mark);
        let Some(last_ms) = of_others.map(|mark| mark.last_ms).max() else { return Ok(guard) };

        // What this generator could have borrowed itself is no rollback, and one tick more is
        // simply waited for.
        let (now, floor) = (shape.nearest_tick(now_ms), shape.nearest_tick(last_ms.max(now_ms)));
        let unborrowed = floor.saturating_sub(rules.borrow_ticks);
        let reached = if unborrowed > now + 1 { unborrowed } else { now };
        let behind_ms = shape.start_ms(reached).saturating_sub(now_ms);
        if let Err(refusal @ Refusal::Behind { allowed_ms, .. }) = rules.rollback.check(behind_ms) {
            let message = format_args!(
                "node {node} may have been used on this host up to {behind_ms} ms ahead of the clock \
                 (the rollback policy allows {allowed_ms} ms); {}",
                guard.advice_on_mark()
            );
            let retry_after = GenerateError::new(refusal).retry_after();
            return Err(Error::new(ErrorKind::ClockBehind, message).with_retry_after(retry_after));
        }
        self.state.skip_to(&self.shape, node_bits, floor, reached);
        Ok(guard)
    }

    /// When the word's tick starts, or the tick that is this many later.
    fn last_ms(&self, ticks_to_come: u64) -> u64 {
        let tick = self.state.word().tick(&self.shape).saturating_add(ticks_to_come);
        self.shape.start_us(tick).unsigned_abs() / 1000
    }
}

impl Node {
    fn mark_as_running(&mut self, now_ms: u64) {
        self.reading = Some((now_ms, Instant::now()));
        self.refresh_mark();
    }

    fn refresh_mark(&mut self) {
        let Some((read_ms, read_at)) = self.reading else { return };
        let now_ms = read_ms.saturating_add(millis(read_at.elapsed()));
        self.write_mark(|word| {
            let reached = word.state.reached();
            let start_ms = |tick| word.shape.start_us(tick).unsigned_abs() / 1000;
            // Under a rollback, a burst can start two more ticks at once.
            let ahead_ms =
                if start_ms(reached) > now_ms { start_ms(reached + 2) - now_ms } else { 0 };
            let lead_ms = ahead_ms.min(word.extend_ms).saturating_add(word.borrow_ms);
            Mark::new(FIXED, word.last_ms(0), Some(Running::new(now_ms, SPAN_MS, lead_ms)))
        });
    }

    fn mark_as_stopped(&mut self, ticks_to_come: u64) {
        self.write_mark(|word| Mark::new(FIXED, word.last_ms(ticks_to_come), None));
    }

    fn write_mark(&mut self, mark: impl FnOnce(&FixedWord) -> Mark) {
        if let (Some(word), Some(guard)) = (&mut self.word, &self.guard) {
            guard.write(word.mark.insert(mark(word)));
        }
    }

    /// Whether the word may run ahead of the clock.
    fn may_lead(&self) -> bool {
        let running = self.word.as_ref().and_then(|word| word.mark?.running);
        running.is_some_and(|running| running.lead_ms > 0)
    }
}

/// Starts the thread that rewrites the marks, unless it is running. A reboot leaves no other trace of
/// how long a killed holder ran, and a call for an ID must not wait for a disk.
///
/// Its flag changes only under the registry's lock, so it is `Relaxed`.
fn keep_marks_fresh() -> Result<(), Error> {
    let is_running = &Registry::get().is_refreshing;
    let refresh = || {
        loop {
            thread::sleep(REFRESH);
            let mut nodes = Registry::nodes();
            if nodes.values().all(|node| node.guard.is_none()) {
                return is_running.store(false, Relaxed);
            }
            nodes.values_mut().for_each(Node::refresh_mark);
        }
    };
    if !is_running.load(Relaxed) {
        spawn("rimeid-marks", refresh)?;
        is_running.store(true, Relaxed);
    }
    Ok(())
}
