//! A lease's hold on its node. It keeps fixed generators away, and the leases of other stores.
//!
//! The lock is shared, so that a process which is stopped blocks no successor. But a lease joins a
//! holder only if its own store has that holder's claim on record, since the store then decides
//! between the two.
//!
//! A lease uses whichever of the node's files it can. If there is none, it has its store alone.

use std::sync::{Arc, Mutex};

use super::{
    file::Lock,
    guard::Guard,
    lease_files::LeaseFiles,
    mark::{FIXED, Mark},
    marker,
    registry::Registry,
};
use crate::{
    sys::thread::lock,
    value::{
        error::{Error, ErrorKind},
        layout::shape::{NodeKey, Shape},
    },
};

/// Dropping this says that the lease has left the node.
pub(crate) struct LeasedNode {
    key: NodeKey,
    shape: Shape,
    /// The registry has them too.
    files: Arc<Mutex<LeaseFiles>>,
    claim: u64,
    has_warned: bool,
    /// The latest time in the marks that earlier holders have left.
    marked_ms: u64,
    /// The last tick that others on this host may have used, and that the store does not know of.
    pub(crate) floor: u64,
    /// Whether another generator on this host may come back to the node. A lease that has a choice
    /// takes another.
    pub(crate) is_busy: bool,
}

/// A claim that is about to be written.
pub(crate) struct Claimant {
    pub(crate) id: u64,
    /// The ID of the claim that its store has on record for the node.
    pub(crate) recorded: Option<u64>,
    /// Whether it could give way to a fixed generator.
    pub(crate) can_move: bool,
}

impl LeasedNode {
    /// Takes the node on this host. If something there stands in the way, says what.
    pub(crate) fn take(
        shape: &Shape,
        node: u64,
        claimant: &Claimant,
        clock: impl Fn() -> u64,
    ) -> Result<Result<Self, Error>, Error> {
        let key = shape.key(shape.node_bits(node));
        let mut table = Registry::lock();
        marker::start(&mut table)?;
        let entry = table.node(key);
        if entry.held.is_some() || entry.waiting > 0 {
            let message = format_args!("node {node} is in use in this process, as a fixed node");
            return Ok(Err(Error::new(ErrorKind::NoFreeNode, message)));
        }
        let mut guard = Guard::open(key, node)?;
        let is_shared = guard.lock(Lock::Alone).is_err();
        let marked_ms = match read_marks(&mut guard, is_shared, claimant) {
            Ok(marked_ms) => marked_ms,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let now_ms = clock();
        if shape.nearest_tick(marked_ms) > shape.nearest_tick(now_ms) {
            let message = format_args!(
                "node {node} may have been used on this host up to {} ms ahead of the clock; {}",
                marked_ms - now_ms,
                guard.advice_on_mark()
            );
            let ahead = Error::new(ErrorKind::NoFreeNode, message);
            return Ok(Err(if is_shared { guard.in_use() } else { ahead }));
        }
        // The lock is shared only when no file names an earlier holder, whose store's leases would
        // join us.
        let ours = Mark::stopped(claimant.id, marked_ms);
        let may_share = is_shared || guard.write(ours).is_ok() && guard.is_all_marked_with(ours);
        let kind = if may_share { Lock::Shared } else { Lock::Alone };
        if let Err(obstacle) = guard.lock(kind) {
            return Ok(Err(obstacle));
        }

        let fixed = entry.left.map(|left| left.word.tick(&shape.widest(shape.node_bits(node))));
        let floor = shape.nearest_tick(marked_ms).max(fixed.unwrap_or(0).min(shape.max_tick()));
        let is_busy = is_shared || fixed.is_some() || !entry.leases.is_empty();
        let files = Arc::new(Mutex::new(LeaseFiles::new(guard, kind, claimant.can_move)));
        entry.leases.push(files.clone());
        let claim = claimant.id;
        Ok(Ok(Self {
            key,
            shape: *shape,
            files,
            claim,
            has_warned: false,
            marked_ms,
            floor,
            is_busy,
        }))
    }

    /// Fails unless the node is still ours on this host.
    pub(crate) fn check(&self) -> Result<(), Error> {
        lock(&self.files).check()
    }

    /// Writes the mark for the claim with this ID. The generator may use no later time than that.
    /// Gives a warning the first time that no file takes it, and fails if the node is no longer ours.
    pub(crate) fn mark(&mut self, claim: u64, until_ms: u64) -> Result<Option<String>, Error> {
        let mut files = lock(&self.files);
        files.check()?;
        self.claim = claim;
        let failure = files.guard.write(Mark::running(claim, until_ms.max(self.marked_ms))).err();
        let news = failure.filter(|_| !std::mem::replace(&mut self.has_warned, true));
        Ok(news.map(|error| {
            format!("{error}; its lease keeps it apart only from the generators of the same store")
        }))
    }

    /// Whether a fixed generator in this process is waiting for the lease to move away.
    pub(crate) fn is_wanted(&self) -> bool {
        let can_move = lock(&self.files).can_move;
        can_move && Registry::lock().node(self.key).waiting > 0
    }

    /// Leaves a node on which ticks up to `last_tick` were used.
    pub(crate) fn leave(self, last_tick: u64) {
        let ours = Mark::stopped(self.claim, self.marked_ms.max(self.shape.start_ms(last_tick)));
        let mut files = lock(&self.files);
        // Only our own mark may be lowered. If this fails, it stays ahead, which is safe.
        let is_covered = |it: &Mark| it.holder() == ours.holder() || it.last_ms < ours.last_ms;
        if files.guard.read().is_ok_and(|reading| reading.marks.iter().all(is_covered)) {
            let _ = files.guard.write(ours);
        }
        drop(files);
        let mut table = Registry::lock();
        let node = table.node(self.key);
        node.leased_until = node.leased_until.max(last_tick);
    }
}

/// Gives the latest time in the marks that count for this claim. If another generator has the lock,
/// this takes a share in it, or fails.
fn read_marks(guard: &mut Guard, is_shared: bool, claimant: &Claimant) -> Result<u64, Error> {
    if is_shared {
        guard.lock(Lock::Shared)?;
    }
    let marks = guard.read()?.marks;
    // An operator who takes a node away inverts its claim's ID.
    let is_freed = |mark: &Mark| mark.claim != FIXED && claimant.recorded == Some(!mark.claim);
    let is_known = |mark: &Mark| {
        mark.claim != FIXED && claimant.recorded == Some(mark.claim) || is_freed(mark)
    };
    if is_shared && (marks.is_empty() || !marks.iter().all(is_known)) {
        return Err(guard.in_use());
    }
    let heeded = marks.iter().filter(|mark| !is_freed(mark));
    Ok(heeded.map(|mark| mark.last_ms).max().unwrap_or(0))
}

impl Drop for LeasedNode {
    fn drop(&mut self) {
        // If the lease's thread dies, the generator still uses the node until its grant ends.
        if std::thread::panicking() {
            return;
        }
        let mut table = Registry::lock();
        table.node(self.key).leases.retain(|files| !Arc::ptr_eq(files, &self.files));
        // The lock ends first, since a fixed generator that is woken below takes it at once.
        lock(&self.files).guard.close();
        Registry::get().lease_left.notify_all();
    }
}
