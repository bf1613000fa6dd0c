//! A few connections of the store's own.
//!
//! sqlx's pool would report a refused connection as a time-out, and reuse a connection whose
//! statement was abandoned. Here any failure closes the connection, and its cause is kept.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use sqlx::Connection;
use tokio::{runtime::Builder, sync::Semaphore, time::timeout};

use super::dialect::{Dialect, Settings};
use crate::{
    error::Error,
    store::io::{Io, failed, problem},
    sys::thread::lock,
};

const MAX_CONNECTIONS: usize = 4;
/// A connection that was idle for longer is tested before use.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);
/// A firewall may have dropped an idle connection without a word. So the test gets at most this
/// long, and a quarter of the time-out, which leaves time to connect again.
const LONGEST_TEST: Duration = Duration::from_secs(1);

type Options<D> = <<D as Dialect>::Connection as Connection>::Options;

pub(super) struct Pool<D: Dialect> {
    idle: Mutex<Vec<(D, Instant)>>,
    permits: Semaphore,
    /// Asked at each connect, so that an application can rotate its credentials.
    options: Box<dyn Fn() -> Options<D> + Send + Sync>,
    settings: Settings,
    io: Io,
}

impl<D: Dialect> Pool<D> {
    pub(super) fn new(
        settings: Settings,
        options: impl Fn() -> Options<D> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Ok(Self {
            idle: Mutex::default(),
            permits: Semaphore::new(MAX_CONNECTIONS),
            options: Box::new(options),
            io: Io::new(Builder::new_current_thread(), settings.timeout)?,
            settings,
        })
    }

    pub(super) fn run<T: Send>(
        &self,
        work: impl AsyncFnOnce(&mut D) -> sqlx::Result<T> + Send,
    ) -> Result<T, Error> {
        let outcome = self.io.run(async || {
            let _permit = self.permits.acquire().await.map_err(failed)?;
            let mut session = self.session().await.map_err(describe)?;
            let value = work(&mut session).await.map_err(describe)?;
            lock(&self.idle).push((session, Instant::now()));
            Ok(value)
        });
        // Whatever broke this connection, such as a fail-over, has probably broken the others too.
        outcome.inspect_err(|_| lock(&self.idle).clear())
    }

    async fn session(&self) -> sqlx::Result<D> {
        let idle = lock(&self.idle).pop();
        if let Some((mut session, since)) = idle {
            let limit = LONGEST_TEST.min(self.io.timeout / 4);
            if since.elapsed() < TRUSTED_IDLE
                || matches!(timeout(limit, session.connection().ping()).await, Ok(Ok(())))
            {
                return Ok(session);
            }
            lock(&self.idle).clear();
        }
        D::connect((self.options)(), &self.settings).await
    }
}

impl<D: Dialect> Drop for Pool<D> {
    /// Closes each connection properly, so that the server logs no aborted connection. No reply is awaited.
    fn drop(&mut self) {
        let idle = std::mem::take(&mut *lock(&self.idle));
        self.io.timeout = Duration::from_millis(100);
        let _ = self.io.run(async move || {
            for (session, _) in idle {
                let _ = session.into_connection().close().await;
            }
            Ok(())
        });
    }
}

/// sqlx ends PostgreSQL's errors with a line number in the server's source, which helps nobody.
fn describe(error: sqlx::Error) -> Error {
    let text = error.to_string();
    let message = error.as_database_error().map_or("", |error| error.message());
    let shown = text.rfind(message).map_or(&*text, |at| &text[..at + message.len()]);
    problem(shown).with_source(error)
}
