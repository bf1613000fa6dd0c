//! Accepting connections, keeping their number within limits, and closing them at the end.
//!
//! A new caller is never turned away. Beyond the limit, the connection that has been idle for longest
//! is told to close, and there are spare places for the time that this takes.

use std::{collections::HashMap, io, sync::Arc, time::Duration};

use tokio::{
    net::{TcpListener, TcpStream},
    sync::oneshot,
    task::{self, JoinSet},
    time::{Instant, sleep, timeout},
};
use tracing::warn;

use super::{
    connection::{self, Activity, Closing},
    ids::LONGEST_BATCH,
    listener::BACKLOG,
    service::Service,
};
use crate::args::serve::Args;

/// How long the requests that are under way get at the end. None of them waits for as long.
const DRAIN: Duration = LONGEST_BATCH.saturating_add(Duration::from_secs(2));
/// This many descriptors are kept for the store's connections and files, and for the runtimes.
const RESERVED_FILES: usize = 96;
const WARN_EVERY: Duration = Duration::from_secs(60);

pub struct Limits {
    connections: usize,
    /// How many there may be, with those that are closing.
    places: usize,
    idle: Duration,
}

impl Limits {
    /// Raises the soft limit on open files as far as is needed, and fits the connections within it.
    pub fn new(args: &Args) -> io::Result<Self> {
        let wanted = usize::from(args.max_connections);
        let places = wanted + wanted / 8 + 4;
        let files = rlimit::increase_nofile_limit((places + RESERVED_FILES) as u64)?;
        let files = usize::try_from(files).unwrap_or(usize::MAX);
        let fitting = places.min(files.saturating_sub(RESERVED_FILES).max(files / 4));
        let connections = (wanted * fitting / places).max(1);
        if connections < wanted {
            warn!(
                files,
                connections, "the limit on open files allows fewer than --max-connections"
            );
        }
        Ok(Self { connections, places: fitting, idle: args.idle_timeout() })
    }
}

struct Connections {
    service: Arc<Service>,
    limits: Limits,
    tasks: JoinSet<()>,
    /// Those that have not been told to close.
    staying: HashMap<task::Id, Arc<Activity>>,
    began: Instant,
    next_warning: Instant,
}

/// Serves until it is told to stop, and then until each request that has come is answered.
pub async fn serve(
    listener: TcpListener,
    service: Arc<Service>,
    limits: Limits,
    mut stop: oneshot::Receiver<()>,
) {
    let (tasks, staying) = Default::default();
    let began = Instant::now();
    let mut all = Connections { service, limits, tasks, staying, began, next_warning: began };
    loop {
        tokio::select! {
            biased;
            _ = &mut stop => break,
            Some(ended) = all.tasks.join_next_with_id() => {
                all.staying.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            accepted = listener.accept(), if all.has_place() => match accepted {
                Ok((stream, _)) => all.admit(stream),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    // The system is most likely out of files, which only time can mend.
                    warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
    if timeout(DRAIN, all.drain(listener)).await.is_err() {
        warn!(connections = all.tasks.len(), "some clients were too slow to finish");
    }
}

impl Connections {
    fn has_place(&self) -> bool {
        self.tasks.len() < self.limits.places
    }

    fn admit(&mut self, stream: TcpStream) {
        let new = Arc::new(Activity::new(self.began));
        if self.staying.len() >= self.limits.connections {
            let oldest = self.staying.iter().filter_map(|(id, it)| Some((it.idle_since()?, *id)));
            // If all of the others are busy, the new one gets one quick answer.
            match oldest.min().and_then(|(_, id)| self.staying.remove(&id)) {
                Some(oldest) => oldest.close(Closing::ForRoom),
                None => new.close(Closing::ForRoom),
            }
            self.report_crowd();
        }
        self.spawn(stream, new);
    }

    fn spawn(&mut self, stream: TcpStream, activity: Arc<Activity>) {
        let serve =
            connection::serve(stream, self.service.clone(), activity.clone(), self.limits.idle);
        let id = self.tasks.spawn(serve).id();
        if !activity.is_closing() {
            self.staying.insert(id, activity);
        }
    }

    fn report_crowd(&mut self) {
        let closed = self.service.metrics.refused_connections.inc() + 1;
        if Instant::now() >= self.next_warning {
            self.next_warning = Instant::now() + WARN_EVERY;
            let limit = self.limits.connections;
            warn!(limit, closed, "there are too many connections, so the longest idle give way");
        }
    }

    async fn drain(&mut self, listener: TcpListener) {
        self.staying.drain().for_each(|(_, activity)| activity.close(Closing::ForStop));
        // The kernel has accepted more connections, which closing the listener would reset. It is
        // asked directly, since tokio may not have heard of them yet.
        if let Ok(listener) = listener.into_std() {
            for _ in 0..BACKLOG {
                if !self.has_place() {
                    self.tasks.join_next().await;
                }
                let Ok((stream, _)) = listener.accept() else { break };
                if let Ok(stream) =
                    stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream))
                {
                    let activity = Arc::new(Activity::new(self.began));
                    activity.close(Closing::ForStop);
                    self.spawn(stream, activity);
                }
            }
        }
        while self.tasks.join_next().await.is_some() {}
    }
}
