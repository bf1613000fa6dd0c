//! How a fixed generator takes its node, and leaves it.

use std::{
    sync::{Arc, MutexGuard, PoisonError},
    time::Duration,
};

use super::{
    file::Lock,
    guard::{Guard, in_use_by},
    held::{Held, Left},
    mark::{FIXED, Mark},
    marker,
    registry::{Node, Registry, Table},
};
use crate::{generator::Hold, sys::thread::lock};
use crate::{
    generator::{
        clock::{counter::CpuCounter, source::Source},
        engine::{Engine, SharedState, share},
        state::{Grant, Rules, State, Word},
    },
    value::{
        error::{Error, ErrorKind, Refusal},
        layout::shape::{NodeKey, Shape},
    },
};

/// How long a fixed generator waits for a lease in this process to move off its node.
const MOVE_TIMEOUT: Duration = Duration::from_secs(10);
const MOVE_POLL: Duration = Duration::from_millis(50);
/// How long it waits for the clock to pass the mark of a holder that was killed. That covers a fixed
/// node's mark in any release, and a lease on a folder.
const LONGEST_WAIT_MS: u64 = 5000;
/// After a crash, the next generator starts as far ahead as the last one could borrow.
const MAX_BORROW_MS: u64 = 86_400_000;

/// While one of these exists, no other process on the host, and no lease, can take the node.
pub(crate) struct FixedNode {
    key: NodeKey,
    pub(crate) engine: Arc<Engine>,
}

/// What came of a try at a node that nobody in this process holds.
enum Taken {
    Node(Box<Held>),
    /// The last holder was killed, and the clock needs this long to pass its mark.
    Wait(Duration),
}

impl FixedNode {
    /// Builds an engine on the node's word, which starts above the current tick and the node's mark.
    pub(crate) fn join(
        rules: &Rules,
        node_bits: u64,
        source: Source<CpuCounter>,
        on_wait: impl Fn(Duration),
        make_engine: impl FnOnce(SharedState, Source<CpuCounter>) -> Engine,
    ) -> Result<Self, Error> {
        if rules.borrow_ms() > MAX_BORROW_MS {
            return Err(Error::config(
                "a fixed node can borrow at most a day, since after a crash it starts that far ahead",
            ));
        }
        let key = rules.shape.key(node_bits);
        let mut may_wait = true;
        let (mut table, thread, held) = loop {
            let mut table = lock_without_leases(&rules.shape, node_bits, &source)?;
            let thread = marker::start(&mut table)?;
            let node = table.node(key);
            let taken = match node.held.take() {
                Some(held) => Taken::Node(held),
                None => take(node, rules, node_bits, &source, may_wait)?,
            };
            match taken {
                Taken::Node(held) => break (table, thread, held),
                Taken::Wait(wait) => {
                    drop(table);
                    on_wait(wait);
                    source.sleep(wait);
                    may_wait = false;
                }
            }
        };
        let held = table.node(key).held.insert(held);
        let engine = Arc::new(make_engine(held.state.clone(), source).renewed_by(thread));
        held.engines.push(engine.clone());
        let renewed = held.renew();
        drop(table);
        // If the mark could not be written, dropping this leaves the node again.
        let joined = Self { key, engine };
        renewed.map(|()| joined)
    }
}

impl Hold for FixedNode {
    fn is_lease(&self) -> bool {
        false
    }

    fn horizon(&self) -> Option<Duration> {
        None
    }

    fn error(&self) -> Option<Error> {
        Registry::lock().node(self.key).held.as_ref()?.error.clone()
    }

    fn release(&self) -> Result<(), Error> {
        let mut table = Registry::lock();
        let node = table.node(self.key);
        if let Some(held) = &mut node.held {
            held.engines.retain(|other| !Arc::ptr_eq(other, &self.engine));
        }
        if let Some(held) = node.held.take_if(|held| held.engines.is_empty()) {
            node.left = Some(held.leave(self.engine.shape()));
        }
        drop(table);
        self.engine.observer().post_rollbacks();
        self.engine.observer().flush();
        Ok(())
    }
}

impl Drop for FixedNode {
    fn drop(&mut self) {
        // In a forked child the node is still the parent's.
        if !self.engine.source().is_inherited() {
            let _ = self.release();
        }
    }
}

/// The word that this process's isolated generators on a node share. It needs no grant.
pub(crate) fn isolated_word(shape: &Shape, node_bits: u64, tick: u64) -> SharedState {
    let fresh =
        || share(State::new(shape, Word::used_up(shape, node_bits, tick), Grant::UNLIMITED));
    Registry::lock().node(shape.key(node_bits)).isolated.get_or_insert_with(fresh).clone()
}

/// Locks the registry at a moment when no lease of this process has the node.
fn lock_without_leases(
    shape: &Shape,
    node_bits: u64,
    source: &Source<CpuCounter>,
) -> Result<MutexGuard<'static, Table>, Error> {
    let key = shape.key(node_bits);
    let start = source.monotonic();
    let mut table = Registry::lock();
    table.node(key).waiting += 1;
    while table.node(key).leases.iter().any(|files| lock(files).can_move)
        && source.monotonic().saturating_sub(start) < MOVE_TIMEOUT
    {
        let waited = Registry::get().lease_left.wait_timeout(table, MOVE_POLL);
        table = waited.unwrap_or_else(PoisonError::into_inner).0;
    }
    table.node(key).waiting -= 1;
    if table.node(key).leases.is_empty() {
        return Ok(table);
    }
    let holder = "a lease in this process that cannot move; keep fixed nodes out of its .nodes(..)";
    Err(in_use_by(shape.node(node_bits), holder))
}

/// Locks the node, and makes a word that is above whatever has been used of it.
fn take(
    node: &Node,
    rules: &Rules,
    node_bits: u64,
    source: &Source<CpuCounter>,
    may_wait: bool,
) -> Result<Taken, Error> {
    let shape = &rules.shape;
    let widest = rules.shape.widest(node_bits);
    let mut guard = Guard::open(shape.key(node_bits), shape.node(node_bits))?;
    guard.lock(Lock::Alone)?;
    guard.check_all_are_locked()?;
    let reading = guard.read()?;
    let now_ms = source.unix_ms();

    let our_last_tick = node.left.map_or(0, |left| left.word.tick(&widest));
    // If nobody has come after us, the rest of our last tick is still ours.
    let ours = Mark::stopped(FIXED, widest.saturating_start_ms(our_last_tick));
    if let Some(left) = node.left
        && reading.marks.contains(&ours)
        && reading.last_ms() == ours.last_ms
        && node.leased_until < our_last_tick
    {
        return Ok(Taken::Node(Box::new(Held::new(widest, node_bits, guard, left))));
    }
    let now = shape.nearest_tick(now_ms);
    let marked = shape.nearest_tick(reading.last_ms());
    let floor = now.max(marked).max(our_last_tick).max(node.leased_until);
    // What this generator could have borrowed itself is no rollback, and one tick more is simply
    // waited for.
    let unborrowed = floor.saturating_sub(rules.borrow_ticks).min(shape.max_tick());
    let reached = if unborrowed > now + 1 { unborrowed } else { now };
    let behind_ms = shape.start_ms(reached).saturating_sub(now_ms);
    let allowed_ms = match rules.rollback.check(behind_ms) {
        Err(Refusal::Behind { allowed_ms, .. }) => Some(allowed_ms),
        _ => None,
    };
    let excess_ms = allowed_ms.map_or(0, |allowed_ms| behind_ms - allowed_ms);

    let was_killed = reading.marks.iter().any(|mark| !mark.is_final);
    let wait_ms = if behind_ms <= LONGEST_WAIT_MS { behind_ms } else { excess_ms };
    if was_killed && may_wait && (1..=LONGEST_WAIT_MS).contains(&wait_ms) {
        return Ok(Taken::Wait(Duration::from_millis(wait_ms)));
    }
    if let Some(allowed_ms) = allowed_ms {
        let message = format_args!(
            "node {} may have been used on this host up to {behind_ms} ms ahead of the clock (the \
             rollback policy allows {allowed_ms} ms); {}",
            shape.node(node_bits),
            guard.advice_on_mark()
        );
        let error = Error::new(ErrorKind::ClockBehind, message);
        return Err(error.with_retry_after(Some(Duration::from_millis(excess_ms))));
    }
    let left = Left { word: Word::used_up(&widest, node_bits, floor), reached };
    Ok(Taken::Node(Box::new(Held::new(widest, node_bits, guard, left))))
}
