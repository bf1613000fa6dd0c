//! The thread that drives a [`Holder`]: it claims, renews, and at the end releases.

use std::{
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        mpsc::{self, Sender},
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

use super::{
    holder::{Holder, Outcome},
    terms::Terms,
};
use crate::{
    engine::Engine,
    error::{Error, ErrorKind},
    random,
    thread::{lock, spawn},
};

/// The most store calls that one round makes.
const CALLS_PER_ROUND: u32 = 5;
/// How often a first claim tries a store that fails quickly.
const CLAIM_TRIES: u32 = 3;
/// How many conflicts in a row are ordinary, and not reported as a failure.
const QUIET_CONFLICTS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_CLAIM_PAUSE: Duration = Duration::from_millis(250);

/// Shared by a generator's handles. When the last of them goes, the lease is released.
pub(crate) struct Keeper {
    pub(crate) terms: Terms,
    engine: Arc<Engine>,
    board: Arc<Board>,
    thread: Thread,
}

#[derive(Default)]
struct Board {
    notes: Mutex<Notes>,
    changed: Condvar,
}

#[derive(Default)]
struct Notes {
    error: Option<Error>,
    /// When the renewal that is under way began.
    renewing_since: Option<Instant>,
    /// The last tick in use, once the word is sealed.
    sealed_at: Option<u64>,
    released: Option<Result<(), Error>>,
}

impl Keeper {
    /// Returns when a node is leased.
    pub(crate) fn start(terms: Terms, engine: Arc<Engine>) -> Result<Self, Error> {
        let mut holder =
            Holder::new(terms.clone(), engine.clone(), [random::next(), random::next()]);
        let (board, (progress, reports)) = (Arc::<Board>::default(), mpsc::channel());
        let theirs = board.clone();
        let thread = spawn("rimeid-lease", move || {
            let claimed = claim(&mut holder, &theirs, &progress);
            let held = claimed.is_ok();
            let _ = progress.send(Some(claimed));
            if held {
                renew(&mut holder, &theirs);
            }
            let released =
                theirs.wait_for_seal(Duration::MAX).map_or(Ok(()), |tick| holder.release(tick));
            drop(holder);
            theirs.post(|notes| notes.released = Some(released));
        })?;

        let keeper = Self { terms, engine, board, thread };
        // The built-in stores time out by themselves. This is for a disk or a back end that hangs.
        let limit = keeper.terms.store.timeout() * CALLS_PER_ROUND + LONGEST_CLAIM_PAUSE;
        let error = loop {
            match reports.recv_timeout(limit) {
                Ok(None) => {}
                Ok(Some(Ok(()))) => return Ok(keeper),
                Ok(Some(Err(error))) => break error,
                Err(_) => break keeper.terms.store.unresponsive(limit),
            }
        };
        // The thread tidies up what it can, and nobody waits for that.
        keeper.seal();
        keeper.board.post(|notes| notes.released = Some(Ok(())));
        Err(error)
    }

    /// The error of the latest round, if it failed or is overdue. A hung disk never ends one.
    pub(crate) fn error(&self) -> Option<Error> {
        let (notes, limit) = (lock(&self.board.notes), self.terms.store.timeout());
        notes.error.clone().or_else(|| {
            notes.renewing_since.filter(|since| since.elapsed() > limit)?;
            let message =
                format_args!("the renewal has been waiting for the store for over {limit:?}");
            Some(Error::new(ErrorKind::Store, message))
        })
    }

    /// Ends the word for good, and waits for the release.
    pub(crate) fn close(&self) -> Result<(), Error> {
        self.seal();
        if thread::current().id() == self.thread.id() {
            // An event handler is closing. The release comes when it has returned.
            return Ok(());
        }
        let limit = self.terms.store.timeout();
        let waited =
            self.board.changed.wait_timeout_while(lock(&self.board.notes), limit, |notes| {
                notes.released.is_none()
            });
        let mut notes = waited.unwrap_or_else(PoisonError::into_inner).0;
        notes.released.get_or_insert_with(|| Err(self.terms.store.unresponsive(limit))).clone()
    }

    fn seal(&self) {
        self.engine.close();
        self.board.post(|notes| {
            notes.sealed_at.get_or_insert_with(|| self.engine.word.seal(self.engine.shape()));
        });
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // In a forked child the lease is still the parent's.
        if self.engine.source.process.is_current() {
            let _ = self.close();
        }
    }
}

impl Board {
    fn post(&self, change: impl FnOnce(&mut Notes)) {
        change(&mut lock(&self.notes));
        self.changed.notify_all();
    }

    fn wait_for_seal(&self, limit: Duration) -> Option<u64> {
        let waited = self
            .changed
            .wait_timeout_while(lock(&self.notes), limit, |notes| notes.sealed_at.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.sealed_at
    }
}

/// The first claim. It reports `None` after each round, to show that it is alive.
fn claim(
    holder: &mut Holder,
    board: &Board,
    progress: &Sender<Option<Result<(), Error>>>,
) -> Result<(), Error> {
    let (start, mut slept, mut pause, mut failures) =
        (Instant::now(), Duration::ZERO, FIRST_PAUSE, 0);
    let Terms { store, claim_timeout, .. } = holder.terms.clone();
    while board.wait_for_seal(Duration::ZERO).is_none() {
        let round = Instant::now();
        let outcome = holder.advance();
        // On a manual clock, sleeping takes no real time.
        let waited = start.elapsed().max(slept);
        let wait = match outcome {
            Ok(Outcome::Held) if !holder.engine.grant_left().is_zero() => return Ok(()),
            Ok(Outcome::Busy(free_in)) if waited >= claim_timeout => {
                return Err(no_free_node(&holder.terms, free_in));
            }
            Ok(Outcome::Busy(free_in)) => free_in.min(pause).min(claim_timeout - waited),
            Ok(_) if start.elapsed() < claim_timeout.max(store.timeout()) => Duration::ZERO,
            Ok(_) => return Err(stuck()),
            Err(error) => {
                failures += 1;
                if error.kind() != ErrorKind::Store
                    || failures == CLAIM_TRIES
                    || round.elapsed() >= store.timeout() / 2
                {
                    return Err(error);
                }
                pause
            }
        };
        let _ = progress.send(None);
        holder.engine.source.clock.sleep(wait);
        (slept, pause) = (slept + wait, LONGEST_CLAIM_PAUSE.min(pause * 2));
    }
    Err(stuck())
}

/// Keeps the lease, or gets another, until the word is sealed.
fn renew(holder: &mut Holder, board: &Board) {
    // The clock is looked at this often, because it may jump towards the end of the lease.
    let interval = (holder.terms.horizon / 10).min(Duration::from_secs(1));
    let (mut pause, mut setbacks) = (interval, 0_u32);
    while board.wait_for_seal(pause).is_none() {
        pause = interval;
        if setbacks == 0 && !holder.is_due() {
            continue;
        }
        setbacks = setbacks.saturating_add(1);
        board.post(|notes| notes.renewing_since = Some(Instant::now()));
        let outcome = holder.advance();
        board.post(|notes| notes.renewing_since = None);
        let error = match outcome {
            Ok(Outcome::Held) => {
                setbacks = 0;
                board.post(|notes| notes.error = None);
                holder.report(None);
                continue;
            }
            Ok(Outcome::Conflict) if setbacks <= QUIET_CONFLICTS => {
                pause = Duration::ZERO;
                continue;
            }
            Ok(Outcome::Conflict) => stuck(),
            Ok(Outcome::Busy(free_in)) => no_free_node(&holder.terms, free_in),
            Err(error) => error,
        };
        board.post(|notes| notes.error = Some(error.clone()));
        holder.report(Some(error));
        pause = interval / 16 * (1 << setbacks.min(4));
    }
}

fn no_free_node(terms: &Terms, free_in: Duration) -> Error {
    let which = match terms.pinned {
        Some(node) => format!("node {node} is held"),
        None => format!("all of the nodes {:?} are held", terms.nodes),
    };
    let namespace = &terms.namespace;
    let message = format_args!(
        "{which} in namespace {namespace:?}; one may come free in {free_in:?}, unless its holder renews"
    );
    Error::new(ErrorKind::NoFreeNode, message)
}

fn stuck() -> Error {
    Error::new(
        ErrorKind::Store,
        "no write to the store gets through in time; a stopped process may hold a lock",
    )
}
