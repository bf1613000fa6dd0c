//! How long the next range should be.

use std::time::Duration;

/// A range that lasts this long or less is too short, and the next is twice its length.
const TOO_SHORT: Duration = Duration::from_secs(10);
/// A range that lasts longer than this is too long, and the next is cut to last half as long.
const TOO_LONG: Duration = Duration::from_secs(60);

/// `lasted` is the time since the last fetch, and `missed` how many values callers could not have.
pub(crate) fn next_step(step: u64, lasted: Duration, missed: u64) -> u64 {
    let by_time = if lasted <= TOO_SHORT {
        step.saturating_mul(if missed > 0 { 4 } else { 2 })
    } else if lasted > TOO_LONG {
        u64::try_from(u128::from(step) * (TOO_LONG / 2).as_millis() / lasted.as_millis())
            .unwrap_or(step)
    } else {
        step
    };
    if missed > 0 {
        by_time.max(step.saturating_mul(2)).max(missed.saturating_mul(2))
    } else {
        by_time
    }
}
