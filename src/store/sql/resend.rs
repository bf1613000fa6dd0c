//! Sends a write again when the server has rolled it back in favour of another.

use std::time::Duration;

use super::dialect::Dialect;
use crate::sys::random;

/// The pauses between this many tries add up to a second on average, and to about two at most.
const MAX_TRIES: u32 = 11;

/// Runs `write` until the server gives any other answer, or the tries are used up.
///
/// The rival may have been rolled back too, so the error does not show that a row is there, or that
/// a version has changed. A second write cannot repeat an ID even if the first was committed: a
/// record's write has a condition, and a counter's leaves a gap.
pub(super) async fn while_rolled_back<D: Dialect, T>(
    session: &mut D,
    write: impl AsyncFn(&mut D) -> sqlx::Result<T>,
) -> sqlx::Result<T> {
    for tries in 1..MAX_TRIES {
        match write(session).await {
            Err(error) if D::is_rolled_back(&error) => {}
            outcome => return outcome,
        }
        // Rivals that all came back at once would meet again.
        tokio::time::sleep(Duration::from_millis(random::below(1 << tries))).await;
    }
    write(session).await
}
