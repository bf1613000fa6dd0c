//! The claim that `build` waits for: how long it goes on, and what it says meanwhile.

use std::time::{Duration, Instant};

use super::{
    blocked::Blocked,
    holder::{Holder, Outcome},
    terms::Terms,
};
use crate::{
    generator::engine::Engine,
    value::{
        error::{Error, ErrorKind},
        event::Event,
    },
};

/// How often a store that fails quickly is tried, unless the user has set a claim time-out.
const TRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(2);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// A shorter wait is ordinary, and raises no event.
const NOTABLE_WAIT: Duration = Duration::from_secs(1);

const HOW_TO_SKIP: &str = "; where repeats do not matter, as in development, --no-fence, \
                           RIMEID_NO_FENCE=true or StoreOptions::fence(false) skips this wait";

/// What a claim is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Holder,
    QuietPeriod,
    Spares,
    Store,
}

/// Makes rounds until the claim works, fails or times out. `go_on` is called before each, and says
/// whether the claim is still wanted. Gives how far ahead the lease reaches.
pub(super) fn run(
    holder: &mut Holder,
    engine: &Engine,
    go_on: impl Fn() -> bool,
) -> Result<Duration, Error> {
    let terms = holder.terms().clone();
    let Terms { has_own_timeout, claim_timeout, .. } = terms;
    let start = Instant::now();
    let store_timeout = terms.store.timeout();
    let mut limit = claim_timeout;
    let mut slept = Duration::ZERO;
    let mut pause = FIRST_PAUSE;
    let mut failures = 0;
    let mut announced = None;
    while go_on() {
        let round = Instant::now();
        let outcome = holder.advance();
        holder.take_events().into_iter().for_each(|event| engine.observer().post(event));
        // On a manual clock, sleeping takes no real time.
        let waited = start.elapsed().max(slept);
        let (cause, error, expected) = match outcome {
            Ok(Outcome::Held(horizon)) if !engine.grant_left().is_zero() => return Ok(horizon),
            Ok(Outcome::Held(_) | Outcome::Conflict)
                if start.elapsed() < limit.max(store_timeout) =>
            {
                continue;
            }
            Ok(Outcome::Held(_) | Outcome::Conflict) => break,
            Ok(Outcome::Blocked(blocked))
                if matches!(blocked, Blocked::Owned(_) | Blocked::Reserved(_) | Blocked::Spare)
                    || blocked.needs_reset() && !has_own_timeout =>
            {
                return Err(Error::new(ErrorKind::NoFreeNode, blocked.describe(&terms)));
            }
            Ok(Outcome::Blocked(blocked)) => {
                let is_quiet = blocked.is_quiet_period();
                if (is_quiet || matches!(blocked, Blocked::ShortReach(_))) && !has_own_timeout {
                    // The usual wait for a node starts when the fence lets a claim through.
                    limit = claim_timeout.saturating_add(waited + blocked.left());
                }
                let advice =
                    if matches!(blocked, Blocked::MaybeEmptied(..)) { HOW_TO_SKIP } else { "" };
                let error = Error::new(ErrorKind::NoFreeNode, blocked.describe(&terms) + advice);
                let cause = match blocked {
                    Blocked::UntilSpares(_) => Cause::Spares,
                    _ if is_quiet => Cause::QuietPeriod,
                    _ => Cause::Holder,
                };
                (cause, error, Some(blocked.left()))
            }
            Err(error) if error.kind() == ErrorKind::Store => (Cause::Store, error, None),
            Err(error) => return Err(error),
        };

        failures = if cause == Cause::Store { failures + 1 } else { 0 };
        let left = limit.saturating_sub(waited);
        // A store that has failed over may fail again, so a quiet period is not given up for that.
        let waits_for_store =
            has_own_timeout || matches!(announced, Some(Cause::QuietPeriod | Cause::Spares));
        let may_try_again = failures < TRIES && round.elapsed() < store_timeout / 2;
        let goes_on = match cause {
            Cause::Store => may_try_again || (waits_for_store && !left.is_zero()),
            _ => !left.is_zero(),
        };
        if !goes_on {
            return Err(error);
        }
        let is_notable = waited.max(expected.unwrap_or_default()) >= NOTABLE_WAIT
            || matches!(cause, Cause::QuietPeriod | Cause::Spares);
        if is_notable && announced != Some(cause) && (cause != Cause::Store || has_own_timeout) {
            announced = Some(cause);
            engine.observer().post(Event::Waiting { reason: error.to_string(), limit: left });
        }
        // A wait of zero would spin, on a node that only another generator on the host keeps us from.
        let wait = expected.map_or(pause, |expected| {
            pause.min(left).min(if expected.is_zero() { pause } else { expected })
        });
        engine.source().sleep(wait);
        slept += wait;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    Err(stuck())
}

pub(super) fn stuck() -> Error {
    Error::new(
        ErrorKind::Store,
        "no write to the store gets through in time; a stopped process may hold a lock",
    )
}
