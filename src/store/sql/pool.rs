//! A few connections of the store's own.
//!
//! sqlx's pool would report a refused connection as a time-out, and reuse a connection whose
//! statement was abandoned. Here any failure closes the connection, and its cause is kept.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use tokio::{runtime::Builder, sync::Semaphore};

use super::Dialect;
use crate::{
    error::Error,
    store::io::{Io, failed},
    sys::thread::lock,
};

const MAX_CONNECTIONS: usize = 4;
/// A connection that was idle for longer is tested before use.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);

pub(super) struct Pool<C: Dialect> {
    idle: Mutex<Vec<(C, Instant)>>,
    permits: Semaphore,
    /// Asked at each connect, so that an application can rotate its credentials.
    options: Box<dyn Fn() -> C::Options + Send + Sync>,
    io: Io,
}

impl<C: Dialect> Pool<C> {
    pub(super) fn new(
        timeout: Duration,
        options: impl Fn() -> C::Options + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let io = Io::new(Builder::new_current_thread(), timeout)?;
        Ok(Self {
            idle: Mutex::default(),
            permits: Semaphore::new(MAX_CONNECTIONS),
            options: Box::new(options),
            io,
        })
    }

    pub(super) fn run<T: Send>(
        &self,
        work: impl AsyncFnOnce(&mut C) -> sqlx::Result<T> + Send,
    ) -> Result<T, Error> {
        self.io.run(async || {
            let _permit = self.permits.acquire().await.map_err(failed)?;
            let mut connection = self.connection().await.map_err(failed)?;
            let value = work(&mut connection).await.map_err(failed)?;
            lock(&self.idle).push((connection, Instant::now()));
            Ok(value)
        })
    }

    async fn connection(&self) -> sqlx::Result<C> {
        let idle = lock(&self.idle).pop();
        if let Some((mut connection, since)) = idle
            && (since.elapsed() < TRUSTED_IDLE || connection.ping().await.is_ok())
        {
            return Ok(connection);
        }
        let mut connection = C::connect_with(&(self.options)()).await?;
        connection.set_up(self.io.timeout).await?;
        Ok(connection)
    }
}

impl<C: Dialect> Drop for Pool<C> {
    /// Says goodbye, so that the server logs no aborted connection. No reply is awaited.
    fn drop(&mut self) {
        let idle = std::mem::take(&mut *lock(&self.idle));
        self.io.timeout = Duration::from_millis(100);
        let _ = self.io.run(async move || {
            for (connection, _) in idle {
                let _ = connection.close().await;
            }
            Ok(())
        });
    }
}
