//! The thread that drives a [`Holder`]: it claims, renews, and at the end releases.

use std::{
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        mpsc::{self, Sender},
    },
    time::{Duration, Instant},
};

use super::{
    choice::Chooser,
    first_claim::{self, LONGEST_PAUSE},
    holder::{Holder, Outcome},
    terms::Terms,
};
use crate::{
    generator::{Hold, engine::Engine},
    store::Told,
    sys::{
        random,
        thread::{lock, spawn},
    },
    value::{
        error::{Error, ErrorKind},
        event::Event,
    },
};

/// The thread's name. A repair tells a running holder by it.
pub(crate) const THREAD: &str = "rimeid-lease";
/// How many slow store calls one round may make before it counts as hung.
const CALLS_PER_ROUND: u32 = 8;
/// How many conflicts in a row are ordinary, and not reported as a failure.
const QUIET_CONFLICTS: u32 = 8;

/// Shared by a generator's handles. When the last of them goes, the lease is released.
pub(crate) struct Keeper {
    terms: Terms,
    engine: Arc<Engine>,
    shared: Arc<Shared>,
}

/// What the handles share with the thread.
#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Why the latest round failed, if it did.
    error: Option<Error>,
    /// The horizon that the lease was last written with.
    horizon: Duration,
    /// When the renewal that is under way began.
    renewing_since: Option<Instant>,
    /// The last tick in use, once the word is closed.
    closed_at: Option<u64>,
    released: Option<Result<(), Error>>,
}

/// What the thread tells `build` about the first claim.
enum Progress {
    /// A round has ended, so the store is not hung.
    StillTrying,
    Done(Result<(), Error>),
}

impl Keeper {
    /// Returns when a node is leased.
    pub(crate) fn start(terms: Terms, engine: Arc<Engine>) -> Result<Self, Error> {
        let holder = Holder::new(terms.clone(), engine.clone(), Chooser::new(random::fresh));
        let shared = Arc::<Shared>::default();
        let (progress, reports) = mpsc::channel();
        spawn(THREAD, {
            let engine = engine.clone();
            let shared = shared.clone();
            move || run(holder, &engine, &shared, &progress)
        })?;

        let keeper = Self { terms, engine, shared };
        // The built-in stores time out by themselves. This is for a disk or a back end that hangs.
        let limit = keeper.terms.store.timeout() * CALLS_PER_ROUND + LONGEST_PAUSE;
        let claimed = loop {
            match reports.recv_timeout(limit) {
                Ok(Progress::StillTrying) => {}
                Ok(Progress::Done(claimed)) => break claimed,
                Err(_) => break Err(keeper.terms.store.unresponsive(limit)),
            }
        };
        keeper.engine.observer().flush();
        let Err(error) = claimed else { return Ok(keeper) };
        // The thread releases whatever it may have claimed. Dropping `keeper` must not wait for it.
        keeper.close_word();
        keeper.shared.update(|state| state.released = Some(Ok(())));
        Err(error)
    }

    fn close_word(&self) {
        self.engine.close();
        self.shared.update(|state| {
            let shape = self.engine.shape();
            state.closed_at.get_or_insert_with(|| self.engine.state().close(shape).tick(shape));
        });
    }
}

impl Hold for Keeper {
    fn is_lease(&self) -> bool {
        true
    }

    fn horizon(&self) -> Option<Duration> {
        Some(lock(&self.shared.state).horizon)
    }

    /// The error of the latest round, if it failed or is overdue. On a hung disk a round never ends.
    fn error(&self) -> Option<Error> {
        let state = lock(&self.shared.state);
        let limit = self.terms.store.timeout();
        state.error.clone().or_else(|| {
            state.renewing_since.filter(|since| since.elapsed() > limit)?;
            let message =
                format_args!("the renewal has been waiting for the store for over {limit:?}");
            Some(Error::new(ErrorKind::Store, message))
        })
    }

    /// Stops the generator, and waits for the release.
    fn release(&self) -> Result<(), Error> {
        self.close_word();
        let limit = self.terms.store.timeout();
        let waited =
            self.shared.changed.wait_timeout_while(lock(&self.shared.state), limit, |state| {
                state.released.is_none()
            });
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        let late = || Err(self.terms.store.unresponsive(limit));
        let released = state.released.get_or_insert_with(late).clone();
        drop(state);
        self.engine.observer().flush();
        released
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // In a forked child the lease is still the parent's.
        if !self.engine.source().is_inherited() {
            let _ = self.release();
        }
    }
}

impl Shared {
    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    /// Gives the last tick in use, if the word is closed within `limit`.
    fn wait_for_close(&self, limit: Duration) -> Option<u64> {
        let waited = self
            .changed
            .wait_timeout_while(lock(&self.state), limit, |state| state.closed_at.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.closed_at
    }
}

/// The thread's whole life.
fn run(mut holder: Holder, engine: &Engine, shared: &Shared, progress: &Sender<Progress>) {
    let go_on = || {
        let _ = progress.send(Progress::StillTrying);
        shared.wait_for_close(Duration::ZERO).is_none()
    };
    let claimed = first_claim::run(&mut holder, engine, go_on);
    let is_held = claimed.is_ok();
    let mut told = Told::default();
    if let Ok(&horizon) = claimed.as_ref()
        && go_on()
    {
        shared.update(|state| state.horizon = horizon);
        told.news(&holder.terms().store).for_each(|event| engine.observer().post(event));
    }
    let _ = progress.send(Progress::Done(claimed.map(drop)));
    if is_held {
        stock_spares(&mut holder);
        renew(&mut holder, engine, shared, &mut told);
    }
    let released = shared.wait_for_close(Duration::MAX).map_or(Ok(()), |tick| holder.release(tick));
    holder.take_events().into_iter().for_each(|event| engine.observer().post(event));
    engine.observer().post_rollbacks();
    drop(holder);
    shared.update(|state| state.released = Some(released));
}

/// A failure here does not concern the lease, and the next renewal tries again.
fn stock_spares(holder: &mut Holder) {
    let _ = holder.stock_spares();
}

/// Keeps the lease, or gets another, until the word is closed.
fn renew(holder: &mut Holder, engine: &Engine, shared: &Shared, told: &mut Told) {
    // The clock is looked at this often, because it may jump towards the end of the lease.
    let interval = (holder.terms().horizon / 10).min(Duration::from_secs(1));
    let mut pause = interval;
    let mut failed_rounds = 0_u32;
    let mut conflicts_in_a_row = 0_u32;
    // Whether a failure or a loss has been reported, and no recovery since.
    let mut is_troubled = false;
    while shared.wait_for_close(pause).is_none() {
        pause = interval;
        engine.observer().post_rollbacks();
        told.news(&holder.terms().store).for_each(|event| engine.observer().post(event));
        if failed_rounds == 0 && !holder.is_due() {
            continue;
        }
        failed_rounds = failed_rounds.saturating_add(1);
        shared.update(|state| state.renewing_since = Some(Instant::now()));
        let outcome = holder.advance();
        shared.update(|state| state.renewing_since = None);
        let is_conflict = matches!(outcome, Ok(Outcome::Conflict));
        conflicts_in_a_row = if is_conflict { conflicts_in_a_row.saturating_add(1) } else { 0 };
        for event in holder.take_events() {
            if let Event::Lost { .. } = event {
                // The store works, so the claim of another node starts afresh.
                is_troubled = true;
                failed_rounds = 1;
                conflicts_in_a_row = 0;
            }
            engine.observer().post(event);
        }
        let mut longest_pause = interval;
        let error = match outcome {
            Ok(Outcome::Held(horizon)) => {
                failed_rounds = 0;
                shared.update(|state| (state.error, state.horizon) = (None, horizon));
                if std::mem::take(&mut is_troubled) {
                    engine.observer().post(Event::Recovered);
                }
                stock_spares(holder);
                continue;
            }
            Ok(Outcome::Conflict) if conflicts_in_a_row <= QUIET_CONFLICTS => {
                pause = Duration::ZERO;
                continue;
            }
            Ok(Outcome::Conflict) => first_claim::stuck(),
            Ok(Outcome::Blocked(blocked)) => {
                if blocked.is_quiet_period() {
                    longest_pause = blocked.left();
                }
                Error::new(ErrorKind::NoFreeNode, blocked.describe(holder.terms()))
            }
            Err(error) => error,
        };
        shared.update(|state| state.error = Some(error.clone()));
        engine.observer().post(Event::RenewalFailed { error });
        is_troubled = true;
        pause = longest_pause.min(interval / 16 * (1 << failed_rounds.min(4)));
    }
}
