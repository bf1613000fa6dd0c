//! One connection: its requests, and when it ends.

use std::{
    convert::Infallible,
    future::{pending, poll_fn},
    io,
    pin::{Pin, pin},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use hyper::{
    header::{CONNECTION, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::SetOnce,
    time::{Instant, sleep},
};

use super::{failure::Failure, routes, service::Service};

/// The most that a request's line and headers may take.
const MAX_HEADER_BYTES: usize = 16 * 1024;
/// A new connection has this long to send its first request, or the idle time-out if that is less.
const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// A connection that gives way may be idle for this long.
const GIVE_WAY: Duration = Duration::from_millis(100);
/// Its last request may wait this long. In a flood, new connections queue behind such requests.
const LAST_WAIT: Duration = Duration::from_millis(20);
/// At the end, a request that is on its way has this long to arrive.
const LAST_REQUEST: Duration = Duration::from_millis(500);
/// A caller that has hung up looks the same as one that has only shut its sending side, as `nc` does.
/// So its request is dropped only when it has waited for this long.
const HALF_CLOSED: Duration = Duration::from_millis(250);
const BUSY: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Closing {
    ForRoom,
    ForStop,
}

/// What a connection shares with the loop that accepts connections.
pub struct Activity {
    /// The same for all connections.
    began: Instant,
    /// The microseconds from `began` to when it opened or last got on with a reply, or [`BUSY`]. So a
    /// client that has stopped reading counts as idle.
    idle_since: AtomicU64,
    closing: SetOnce<Closing>,
}

impl Activity {
    pub fn new(began: Instant) -> Self {
        Self { began, idle_since: micros_since(began).into(), closing: SetOnce::new() }
    }

    /// `None` while a request waits for its reply.
    pub fn idle_since(&self) -> Option<u64> {
        Some(self.idle_since.load(Relaxed)).filter(|&since| since != BUSY)
    }

    /// The next reply will be the last.
    pub fn close(&self, why: Closing) {
        let _ = self.closing.set(why);
    }

    pub fn is_closing(&self) -> bool {
        self.closing.initialized()
    }

    /// This needs one timer in each `limit`, which is cheaper than one for each request.
    async fn has_been_idle_for(&self, limit: Duration) {
        let idle = || self.idle_since().map_or(0, |since| micros_since(self.began) - since);
        while let Some(left) = limit.checked_sub(Duration::from_micros(idle())) {
            sleep(left).await;
        }
    }
}

fn micros_since(began: Instant) -> u64 {
    began.elapsed().as_micros().try_into().unwrap_or(BUSY - 1)
}

/// Answers one connection's requests.
pub async fn serve(
    stream: TcpStream,
    service: Arc<Service>,
    activity: Arc<Activity>,
    idle: Duration,
) {
    let _ = stream.set_nodelay(true);
    let stream = SharedStream(Mutex::new(stream), activity.clone());
    let opened = activity.idle_since();
    let answer = service_fn(|request| async {
        activity.idle_since.store(BUSY, Relaxed);
        // The box keeps the usual path's future small.
        let give_up = async { Box::pin(reason_to_give_up(&stream, &activity)).await };
        let mut reply = routes::answer(&service, request, give_up).await;
        activity.idle_since.store(micros_since(activity.began), Relaxed);
        if activity.is_closing() {
            reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(reply)
    });
    let mut options = http1::Builder::new();
    // With `half_close`, a client that has sent its request and shut its side still gets the reply.
    options.max_header_size(MAX_HEADER_BYTES).max_buf_size(MAX_HEADER_BYTES).half_close(true);
    // Copying a reply into one buffer is cheaper than a vectored write.
    options.writev(false);
    let mut connection = pin!(options.serve_connection(TokioIo::new(&stream), answer));

    let is_silent = async {
        sleep(idle.min(FIRST_REQUEST)).await;
        if activity.idle_since() != opened {
            activity.has_been_idle_for(idle).await;
        }
    };
    let why = tokio::select! {
        biased;
        _ = &mut connection => return,
        () = is_silent => return,
        why = activity.closing.wait() => *why,
    };
    tokio::select! {
        biased;
        _ = &mut connection => {}
        () = activity.has_been_idle_for(GIVE_WAY), if why == Closing::ForRoom => {}
        () = sleep(LAST_REQUEST), if why == Closing::ForStop => {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}

/// Ends when a request that is waiting should be dropped.
async fn reason_to_give_up(stream: &SharedStream, activity: &Activity) -> Failure {
    let has_hung_up = async {
        sleep(HALF_CLOSED).await;
        let peek = |context: &mut Context<'_>| {
            stream.with(|stream| stream.poll_peek(context, &mut ReadBuf::new(&mut [0])))
        };
        if let Ok(1..) = poll_fn(peek).await {
            pending::<()>().await;
        }
    };
    let must_give_way = async {
        match activity.closing.wait().await {
            Closing::ForRoom => sleep(LAST_WAIT).await,
            Closing::ForStop => pending().await,
        }
    };
    tokio::select! {
        () = has_hung_up => Failure::unavailable("timed_out", "the request had to wait, and its caller has shut its side of the connection"),
        () = must_give_way => Failure::unavailable("too_many_connections", "the request had to wait, and the server is at --max-connections"),
    }
}

/// A stream that can be peeked at while hyper has it. One task does both, so the lock is always free.
struct SharedStream(Mutex<TcpStream>, Arc<Activity>);

impl SharedStream {
    fn with<T>(&self, call: impl FnOnce(Pin<&mut TcpStream>) -> T) -> T {
        call(Pin::new(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

impl AsyncRead for &SharedStream {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.with(|stream| stream.poll_read(context, buffer))
    }
}

impl AsyncWrite for &SharedStream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        // The time is read first, so that whatever the client does next counts as later.
        let now = micros_since(self.1.began);
        let written = self.with(|stream| stream.poll_write(context, bytes));
        if written.is_ready() && self.1.idle_since().is_some() {
            self.1.idle_since.store(now, Relaxed);
        }
        written
    }

    /// A TCP stream has no buffer to flush, so this spares the lock.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.with(|stream| stream.poll_shutdown(context))
    }
}
