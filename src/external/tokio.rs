//! Async forms of the calls that may wait. They need a tokio runtime with its timer enabled.

use std::time::{Duration, Instant};

use tokio::{sync::oneshot, task::yield_now, time::sleep};

use crate::{
    generator::{Generator, Local, engine::wait::WaitBudget},
    segment::{Segment, SegmentBuilder, write},
    setup::{Builder, config::Config},
    value::{
        error::{Error, ErrorKind, GenerateError},
        id::Id,
    },
};

/// How often a task looks whether a segment's range has come.
const SEGMENT_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(250);

impl Generator {
    /// [`next_id`](Self::next_id), waiting on tokio's timer. It is safe to cancel.
    ///
    /// # Errors
    ///
    /// As for `next_id`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), rimeid::Error> {
    /// let ids = rimeid::Generator::builder(rimeid::Layout::DEFAULT).node(1).build_async().await?;
    /// assert!(ids.next_id_async().await? < ids.next_id_async().await?);
    /// ids.close_async().await
    /// # }
    /// ```
    pub async fn next_id_async(&self) -> Result<Id, GenerateError> {
        let mut budget = WaitBudget::default();
        loop {
            match self.try_next_id() {
                Ok(id) => return Ok(id),
                Err(error) => self.pause(&mut budget, error).await?,
            }
        }
    }

    /// [`fill`](Self::fill), waiting on tokio's timer.
    ///
    /// It is safe to cancel: the IDs written by then are not given out again.
    ///
    /// # Errors
    ///
    /// As for `fill`.
    pub async fn fill_async<T: From<Id>>(&self, buffer: &mut [T]) -> Result<(), GenerateError> {
        let mut written = 0;
        let mut budget = WaitBudget::default();
        while written < buffer.len() {
            match self.try_fill(&mut buffer[written..]) {
                Ok(len) => (written, budget) = (written + len, WaitBudget::default()),
                Err(error) => self
                    .pause(&mut budget, error)
                    .await
                    .map_err(|error| error.after_writing(written))?,
            }
        }
        Ok(())
    }

    /// [`close`](Self::close), without blocking. Once polled, it goes on even if it is cancelled.
    ///
    /// # Errors
    ///
    /// As for `close`.
    pub async fn close_async(&self) -> Result<(), Error> {
        let generator = self.clone();
        off_thread(move || generator.close()).await
    }

    async fn pause(
        &self,
        budget: &mut WaitBudget,
        error: GenerateError,
    ) -> Result<(), GenerateError> {
        let pause = budget.next_sleep(&self.engine, error)?;
        if self.engine.source().is_manual() {
            self.engine.source().sleep(pause);
            yield_now().await;
        } else {
            sleep(pause).await;
        }
        Ok(())
    }
}

impl Local {
    /// [`next_id`](Self::next_id), waiting on tokio's timer. It is safe to cancel.
    ///
    /// # Errors
    ///
    /// As for `next_id`.
    pub async fn next_id_async(&mut self) -> Result<Id, GenerateError> {
        let mut budget = WaitBudget::default();
        loop {
            match self.try_next_id() {
                Ok(id) => return Ok(id),
                Err(error) => self.generator.pause(&mut budget, error).await?,
            }
        }
    }
}

impl Builder {
    /// [`build`](Self::build), without blocking. If it is cancelled, a node that it goes on to
    /// claim is released.
    ///
    /// # Errors
    ///
    /// As for `build`.
    pub async fn build_async(self) -> Result<Generator, Error> {
        off_thread(|| self.build()).await
    }
}

impl Config {
    /// [`build`](Self::build), without blocking. If it is cancelled, a node that it goes on to
    /// claim is released.
    ///
    /// # Errors
    ///
    /// As for `build`.
    pub async fn build_async(&self) -> Result<Generator, Error> {
        let config = self.clone();
        off_thread(move || config.build()).await
    }
}

impl Segment {
    /// [`next_id`](Self::next_id), waiting on tokio's timer. It is safe to cancel.
    ///
    /// # Errors
    ///
    /// As for `next_id`.
    pub async fn next_id_async(&self) -> Result<u64, GenerateError> {
        let mut since = None;
        loop {
            match self.take_quickly().or_else(|_| self.take_for_waiter(1).map(|range| range.start))
            {
                Ok(value) => return Ok(value),
                Err(error) => self.pause(&mut since, error).await?,
            }
        }
    }

    /// [`fill`](Self::fill), waiting on tokio's timer.
    ///
    /// It is safe to cancel: the values written by then are not given out again.
    ///
    /// # Errors
    ///
    /// As for `fill`.
    pub async fn fill_async(&self, buffer: &mut [u64]) -> Result<(), GenerateError> {
        let mut written = 0;
        let mut since = None;
        while written < buffer.len() {
            let rest = &mut buffer[written..];
            match self.take_for_waiter(rest.len() as u64) {
                Ok(range) => (written, since) = (written + write(range, rest), None),
                Err(error) => self.pause(&mut since, error.after_writing(written)).await?,
            }
        }
        Ok(())
    }

    /// Waits until a range has come. It does not try for values meanwhile, since each try would
    /// count as more demand and lengthen the next range.
    async fn pause(
        &self,
        since: &mut Option<Instant>,
        error: GenerateError,
    ) -> Result<(), GenerateError> {
        let fetches = self.shared.fetches();
        loop {
            let left = self.time_left(since, error)?;
            if !self.shared.is_waiting_for_range() || self.shared.fetches() != fetches {
                return Ok(());
            }
            sleep(left.min(SEGMENT_POLL)).await;
        }
    }
}

impl SegmentBuilder {
    /// [`build`](Self::build), without blocking.
    ///
    /// # Errors
    ///
    /// As for `build`.
    pub async fn build_async(self) -> Result<Segment, Error> {
        // No thread waits, since thousands of keys may be held back at once after a fail-over.
        let segment = self.start()?;
        let start = Instant::now();
        while segment.shared.is_waiting_for_range() && start.elapsed() < segment.shared.max_wait() {
            sleep((start.elapsed() / 10).clamp(SEGMENT_POLL, LONGEST_POLL)).await;
        }
        if segment.shared.observer.has_undelivered() {
            let observer = segment.shared.observer.clone();
            off_thread(move || {
                observer.flush();
                Ok(())
            })
            .await?;
        }
        segment.shared.first_range().map(|()| segment)
    }
}

/// Runs `work` on a thread of its own. With `spawn_blocking`, a runtime that shuts down would wait for a claim to time out.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let (sender, outcome) = oneshot::channel();
    crate::sys::thread::spawn("rimeid-async", || drop(sender.send(DropElsewhere(Some(work())))))?;
    let outcome = outcome.await.ok().and_then(|mut sent| sent.0.take());
    outcome.unwrap_or_else(|| Err(Error::new(ErrorKind::System, "a background thread panicked")))
}

/// An outcome on its way to a task. If the task was cancelled, it is dropped on another thread,
/// since releasing a lease blocks.
struct DropElsewhere<T: Send + 'static>(Option<T>);

impl<T: Send + 'static> Drop for DropElsewhere<T> {
    fn drop(&mut self) {
        if let Some(unwanted) = self.0.take() {
            let _ = crate::sys::thread::spawn("rimeid-async", || drop(unwanted));
        }
    }
}
