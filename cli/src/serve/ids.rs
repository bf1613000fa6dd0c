//! Taking IDs for requests, so that large batches do not hold up small ones.

use std::sync::Arc;

use rimeid::{Error, ErrorKind, Generator, Id};
use tokio::{sync::Mutex, task::spawn_blocking, time::timeout};

use super::failure::{Failure, MAX_WAIT};

/// A request for up to this many IDs goes ahead of the batches.
const SMALL: usize = 16;

pub struct Ids {
    pub generator: Generator,
    /// When ticks run full, requests take turns in the order in which they came.
    turn: Arc<Mutex<()>>,
    /// Batches queue here first, so a small request waits for one turn of one batch at most.
    batches: Mutex<()>,
    /// The most IDs in one turn: a quarter of a tick's.
    turn_len: usize,
}

impl Ids {
    pub fn new(generator: Generator) -> Self {
        let turn_len = usize::try_from(generator.layout().max_seq() / 4 + 1).unwrap_or(usize::MAX);
        Self { generator, turn: Arc::default(), batches: Mutex::default(), turn_len }
    }

    /// Fills the buffer with increasing IDs.
    pub async fn fill(&self, buffer: &mut [Id]) -> Result<(), Failure> {
        let is_small = buffer.len() <= SMALL;
        let written = if is_small { self.generator.try_fill(buffer).unwrap_or(0) } else { 0 };
        if written == buffer.len() {
            return Ok(());
        }
        let in_turns = async {
            for part in buffer[written..].chunks_mut(self.turn_len) {
                let _place = if is_small { None } else { Some(self.batches.lock().await) };
                self.take_turn(part).await?;
            }
            Ok(())
        };
        // The box keeps the usual path's future small.
        Box::pin(timeout(MAX_WAIT, in_turns)).await.unwrap_or_else(|_| Err(Failure::timed_out()))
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
        let (generator, mut rest) = (self.generator.clone(), buffer[written..].to_vec());
        let filled = spawn_blocking(move || {
            let _turn = turn;
            generator.fill(&mut rest).map(|()| rest)
        });
        let rest = filled.await.map_err(|error| Error::new(ErrorKind::System, error))??;
        buffer[written..].copy_from_slice(&rest);
        Ok(())
    }
}
