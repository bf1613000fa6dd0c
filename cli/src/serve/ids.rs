//! Taking IDs for requests, so that batches do not hold up small ones.
//!
//! Batches are served whole, in the order in which they came. One that could not be served in time is
//! refused at once.

use std::{sync::Arc, time::Duration};

use rimeid::{Error, ErrorKind, Generator, Id};
use tokio::{
    sync::{Mutex, Semaphore},
    task::spawn_blocking,
    time::timeout,
};

use super::{
    failure::{Failure, MAX_WAIT},
    runs::{MAX_COUNT, Runs, SMALL},
};

/// A batch that was let in gets this long, since small requests and a busy machine slow it down.
pub const LONGEST_BATCH: Duration = MAX_WAIT.saturating_mul(2);

pub struct Ids {
    pub generator: Generator,
    /// When ticks run full, requests take turns in the order in which they came.
    turn: Arc<Mutex<()>>,
    /// Batches queue here first, so a small request waits for one turn of one batch at most.
    batches: Mutex<()>,
    /// A permit for each ID that the node can make in [`MAX_WAIT`].
    room: Semaphore,
    /// The most IDs in one turn: a quarter of a tick's.
    turn_len: usize,
}

impl Ids {
    pub fn new(generator: Generator) -> Self {
        let layout = generator.layout();
        let per_tick = usize::try_from(layout.max_seq() + 1).unwrap_or(usize::MAX);
        let ticks = usize::try_from(MAX_WAIT.as_millis() / layout.tick().as_millis()).unwrap_or(0);
        let room = per_tick.saturating_mul(ticks.max(1)).clamp(MAX_COUNT, Semaphore::MAX_PERMITS);
        let (turn, batches) = Default::default();
        Self {
            generator,
            turn,
            batches,
            room: Semaphore::new(room),
            turn_len: per_tick.div_ceil(4),
        }
    }

    pub async fn take(&self, count: usize) -> Result<Runs, Failure> {
        let mut ids = Runs::default();
        let left =
            count - ids.take_if_small(count, |buffer: &mut [Id]| self.generator.try_fill(buffer));
        // The boxes keep the usual path's future small.
        let taken = match left {
            0 => return Ok(ids),
            1..=SMALL => Box::pin(timeout(MAX_WAIT, self.take_in_turns(left, &mut ids))).await,
            _ => Box::pin(timeout(LONGEST_BATCH, self.take_batch(left, &mut ids))).await,
        };
        taken.unwrap_or_else(|_| Err(Failure::timed_out())).map(|()| ids)
    }

    async fn take_batch(&self, count: usize, ids: &mut Runs) -> Result<(), Failure> {
        let _room =
            self.room.try_acquire_many(count.try_into().unwrap_or(u32::MAX)).map_err(|_| {
                let message =
                    "the batches that are waiting need all of this node's IDs for the next 10 s";
                Failure::unavailable("overloaded", message)
            })?;
        let _place = self.batches.lock().await;
        self.take_in_turns(count, ids).await
    }

    async fn take_in_turns(&self, count: usize, ids: &mut Runs) -> Result<(), Failure> {
        let mut buffer = vec![Id::default(); count];
        for part in buffer.chunks_mut(self.turn_len) {
            self.take_turn(part).await?;
        }
        ids.extend(buffer);
        Ok(())
    }

    async fn take_turn(&self, buffer: &mut [Id]) -> Result<(), Error> {
        let turn = self.turn.clone().lock_owned().await;
        let written = match self.generator.try_fill(buffer) {
            Ok(written) if written == buffer.len() => return Ok(()),
            Ok(written) => written,
            Err(error) if matches!(error.kind(), ErrorKind::TickFull | ErrorKind::ClockBehind) => 0,
            Err(error) => {
                let cause = self
                    .generator
                    .status()
                    .store_error
                    .filter(|_| error.kind() == ErrorKind::LeaseExpired);
                let explained =
                    |cause| Error::new(error.kind(), format_args!("the lease has ended: {cause}"));
                return Err(cause.map_or(error.into(), explained));
            }
        };
        // tokio's timer rounds up to a millisecond, and would sleep through whole ticks. The thread
        // keeps the turn even if the request is dropped, so there is never more than one.
        let generator = self.generator.clone();
        let mut rest = buffer[written..].to_vec();
        let filled = spawn_blocking(move || {
            let _turn = turn;
            generator.fill(&mut rest).map(|()| rest)
        });
        let rest = filled.await.map_err(|error| Error::new(ErrorKind::System, error))??;
        buffer[written..].copy_from_slice(&rest);
        Ok(())
    }
}
