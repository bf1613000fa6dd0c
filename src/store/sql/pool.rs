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

use super::dialect::{Dialect, Settings, is_refusal, refused};
use crate::{
    store::{
        Incarnation,
        io::{CONNECTION_LIFE, Io, failed, problem},
    },
    sys::thread::lock,
    value::error::Error,
};

/// So many are open only while many keys are being fetched, or are stuck on locked rows.
const MAX_CONNECTIONS: usize = 16;
const MAX_IDLE: usize = 4;
/// How long closing a connection may take. No reply is awaited.
const CLOSE_WITHIN: Duration = Duration::from_millis(100);

struct Open<D> {
    session: D,
    made: Instant,
}

/// Which server the newest connection has reached.
#[derive(Default)]
struct Server {
    incarnation: Option<Incarnation>,
    /// When it was first reached. No older connection is used again, so no call goes back to an
    /// old primary after another has gone to the new one. The fence's checks before and after a
    /// write rely on that.
    since: Option<Instant>,
}

pub(super) struct Pool<D: Dialect> {
    idle: Mutex<Vec<Open<D>>>,
    server: Mutex<Server>,
    permits: Semaphore,
    /// Asked at each connect, so that an application can rotate its credentials.
    options: Box<dyn Fn() -> D::Options + Send + Sync>,
    pub(super) settings: Settings,
    io: Io,
}

impl<D: Dialect> Pool<D> {
    pub(super) fn new(
        settings: Settings,
        options: impl Fn() -> D::Options + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        Ok(Self {
            idle: Mutex::default(),
            server: Mutex::default(),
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
            let mut open = self.take().await.map_err(describe)?;
            let value = work(&mut open.session).await.map_err(describe)?;
            close(self.put_back(open)).await;
            Ok(value)
        });
        // Whatever broke this connection, such as a fail-over, has probably broken the others too.
        outcome.inspect_err(|_| lock(&self.idle).clear())
    }

    async fn take(&self) -> sqlx::Result<Open<D>> {
        let is_outdated = |open: &mut Open<D>| {
            open.made.elapsed() >= CONNECTION_LIFE || Some(open.made) < lock(&self.server).since
        };
        let outdated: Vec<_> = lock(&self.idle).extract_if(.., is_outdated).collect();
        close(outdated).await;
        let idle = lock(&self.idle).pop_if(|open| !is_outdated(open));
        match idle {
            Some(open) => Ok(open),
            None => self.connect().await,
        }
    }

    /// Gives the connections that are not worth keeping.
    fn put_back(&self, open: Open<D>) -> Vec<Open<D>> {
        let mut idle = lock(&self.idle);
        idle.push(open);
        let surplus = idle.len().saturating_sub(MAX_IDLE);
        idle.drain(..surplus).collect()
    }

    async fn connect(&self) -> sqlx::Result<Open<D>> {
        let began = Instant::now();
        let mut session = D::connect((self.options)(), &self.settings).await?;
        let now = match self.settings.is_fenced {
            true => match session.incarnation().await {
                // A standby has no incarnation, and can still be read.
                Err(error) if is_refusal(&error) => None,
                now => Some(now?),
            },
            false => None,
        };
        let mut server = lock(&self.server);
        let made = Instant::now();
        let is_same = match (&server.incarnation, &now) {
            (Some(before), Some(now)) => now.continues(before),
            (before, now) => before == now,
        };
        if !is_same && Some(began) < server.since {
            return Err(refused("the address moved to another server while we were connecting"));
        }
        *server =
            Server { incarnation: now, since: if is_same { server.since } else { Some(made) } };
        Ok(Open { session, made })
    }
}

impl<D: Dialect> Drop for Pool<D> {
    fn drop(&mut self) {
        let idle = std::mem::take(&mut *lock(&self.idle));
        let _ = self.io.run(async move || {
            close(idle).await;
            Ok(())
        });
    }
}

/// Closes each connection properly, so that the server logs no aborted connection.
async fn close<D: Dialect>(all: Vec<Open<D>>) {
    for open in all {
        let _ = timeout(CLOSE_WITHIN, open.session.into_connection().close()).await;
    }
}

/// sqlx ends PostgreSQL's errors with a line number in the server's source, which helps nobody.
fn describe(error: sqlx::Error) -> Error {
    let text = error.to_string();
    let message = error.as_database_error().map_or("", |error| error.message());
    let shown = text.rfind(message).map_or(&*text, |at| &text[..at + message.len()]);
    problem(shown).with_source(error)
}
