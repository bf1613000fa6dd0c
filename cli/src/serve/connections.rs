//! Accepting connections, keeping them within limits, and closing them at the end.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{self, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{Semaphore, watch},
    time::{Instant, sleep, timeout},
};
use tracing::{info, warn};

use super::{failure::MAX_WAIT, routes, service::Service};
use crate::args::serve::Args;

/// The most that a request's line and headers may take.
const MAX_HEADER_BYTES: usize = 16 * 1024;
/// A new connection has this long to send its first request, or the idle time-out if that is less.
const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// How long the requests that are under way get at the end. None of them waits for as long.
const DRAIN: Duration = MAX_WAIT.saturating_add(Duration::from_secs(2));
/// How many connections beyond the limit are told so at once. Any more are just closed.
const MAX_REFUSING: usize = 32;
const REFUSAL: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\
    cache-control: no-store\r\ncontent-type: application/json\r\ncontent-length: 78\r\n\r\n\
    {\"kind\":\"too_many_connections\",\"message\":\"the server is at --max-connections\"}";

pub struct Limits {
    connections: u16,
    idle: Duration,
}

impl Limits {
    pub fn new(args: &Args) -> Self {
        let idle = args.idle_timeout.clamp(Duration::from_millis(100), Duration::from_secs(86_400));
        Self { connections: args.max_connections, idle }
    }
}

/// Serves until `stop` is done, and then until the requests that are under way have ended.
pub async fn serve(
    listener: TcpListener,
    service: Arc<Service>,
    limits: Limits,
    stop: impl Future<Output = ()>,
) {
    let room = Arc::new(Semaphore::new(limits.connections.into()));
    let refusing = Arc::new(Semaphore::new(MAX_REFUSING));
    let (stopping, mut stop) = (watch::Sender::new(()), pin!(stop));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut stop => break,
        };
        match (accepted, room.clone().try_acquire_owned()) {
            (Ok((stream, _)), Ok(place)) => {
                let (service, stopping) = (service.clone(), stopping.subscribe());
                tokio::spawn(async move {
                    serve_connection(stream, &service, limits.idle, stopping).await;
                    drop(place);
                });
            }
            (Ok((stream, _)), Err(_)) => {
                service.metrics.refused_connections.inc();
                if let Ok(place) = refusing.clone().try_acquire_owned() {
                    tokio::spawn(async move {
                        let _ = timeout(Duration::from_millis(250), refuse(stream)).await;
                        drop(place);
                    });
                }
            }
            (Err(error), _) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            (Err(error), _) => {
                // The process is most likely out of files, which only time can mend.
                warn!(%error, "cannot accept a connection");
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
    info!("stopping");
    drop(listener);
    stopping.send_replace(());
    if timeout(DRAIN, stopping.closed()).await.is_err() {
        warn!(connections = stopping.receiver_count(), "some clients were too slow to finish");
    }
}

/// Answers one connection's requests.
///
/// One rule covers every kind of slow client: a connection on which no request begins or ends for
/// too long is closed. It is checked a few times in each time-out, which is cheaper than a timer
/// for each request.
async fn serve_connection(
    stream: TcpStream,
    service: &Service,
    idle: Duration,
    mut stopping: watch::Receiver<()>,
) {
    let _ = stream.set_nodelay(true);
    // It is odd while a request waits for its reply.
    let progress = AtomicU64::new(0);
    let answer = service_fn(|request| async {
        progress.fetch_add(1, Relaxed);
        let reply = routes::answer(service, request).await;
        progress.fetch_add(1, Relaxed);
        Ok::<_, Infallible>(reply)
    });
    let mut options = http1::Builder::new();
    // With `half_close`, a client that has sent its request and shut its side still gets the reply.
    options.max_header_size(MAX_HEADER_BYTES).max_buf_size(4 * MAX_HEADER_BYTES).half_close(true);
    // Copying a reply into one buffer is cheaper than a vectored write.
    options.writev(false);
    let mut connection = pin!(options.serve_connection(TokioIo::new(stream), answer));

    let mut stalled = pin!(async {
        let (mut seen, mut since, mut limit) = (0, Instant::now(), idle.min(FIRST_REQUEST));
        while since.elapsed() < limit {
            sleep(limit / 4).await;
            let now = progress.load(Relaxed);
            if now != seen || now % 2 == 1 {
                (seen, since, limit) = (now, Instant::now(), idle);
            }
        }
    });
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = &mut stalled => return,
        _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
    }
    tokio::select! {
        _ = connection => {}
        () = stalled => {}
    }
}

/// The request is read to its end, since closing on unread bytes could discard our reply.
async fn refuse(mut stream: TcpStream) -> io::Result<u64> {
    stream.write_all(REFUSAL).await?;
    stream.shutdown().await?;
    io::copy(&mut stream, &mut io::sink()).await
}
