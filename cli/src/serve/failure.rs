//! Why a request failed, as a status and a kind.

use std::{fmt, time::Duration};

use hyper::{
    StatusCode,
    header::{ALLOW, CONNECTION, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE},
};
use rimeid::{Error, ErrorKind, ValueError};
use serde::Serialize;

use super::reply::{self, Reply};

/// The longest that a request waits for IDs or for the store.
pub const MAX_WAIT: Duration = Duration::from_secs(10);

/// A failure. One that may pass has the status 503, and a `Retry-After` header.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Failure {
    /// A fixed name, for code to decide by. More may be added.
    #[schema(example = "unknown_key")]
    pub kind: &'static str,
    /// For people to read.
    pub message: String,
    #[serde(skip)]
    pub status: StatusCode,
    #[serde(skip)]
    retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(status: StatusCode, kind: &'static str, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), status, retry_after: None }
    }

    pub fn bad_request(message: impl fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", "there is no such route; see /openapi.json")
    }

    pub fn switched_off(what: &str) -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "switched_off",
            format_args!("this server does not serve {what}"),
        )
    }

    pub fn too_many_keys(message: impl fmt::Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, "too_many_keys", message)
    }

    pub fn unavailable(kind: &'static str, message: impl fmt::Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, kind, message)
    }

    pub fn timed_out() -> Self {
        let message = "no values came in time; they are held back for 10 s after a fail-over or a burst, \
                       or else the store is slow or the node is overloaded";
        Self::unavailable("timed_out", message)
    }

    pub fn reply(&self) -> Reply {
        self.reply_with(self)
    }

    /// A reply with this failure's status and headers, and another body.
    pub fn reply_with(&self, body: &impl Serialize) -> Reply {
        let mut reply = reply::json(body);
        *reply.status_mut() = self.status;
        let seconds = self.retry_after.map_or(1, |pause| pause.as_secs() + 1);
        let header = match self.status {
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, seconds.into())),
            StatusCode::UNAUTHORIZED => {
                Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            StatusCode::METHOD_NOT_ALLOWED => {
                Some((ALLOW, HeaderValue::from_static("GET, HEAD, POST")))
            }
            _ => None,
        };
        reply.headers_mut().extend(header);
        if self.status == StatusCode::UNAUTHORIZED {
            // A caller without the token must not keep one of the connections.
            reply.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        reply
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let unavailable = StatusCode::SERVICE_UNAVAILABLE;
        let broken = StatusCode::INTERNAL_SERVER_ERROR;
        let (status, kind) = match error.kind() {
            ErrorKind::UnknownKey => (StatusCode::NOT_FOUND, "unknown_key"),
            ErrorKind::Store => (unavailable, "store"),
            ErrorKind::LeaseExpired => (unavailable, "lease_expired"),
            ErrorKind::ClockBehind => (unavailable, "clock_behind"),
            ErrorKind::TimedOut | ErrorKind::TickFull | ErrorKind::SegmentEmpty => {
                (unavailable, "timed_out")
            }
            ErrorKind::Closed | ErrorKind::System => (unavailable, "unavailable"),
            ErrorKind::BadRecord => (broken, "bad_record"),
            ErrorKind::OutOfRange | ErrorKind::ClockOutOfRange => (broken, "out_of_range"),
            _ => (broken, "internal"),
        };
        Self { retry_after: error.retry_after(), ..Self::new(status, kind, error) }
    }
}

/// The text of an ID that a caller gave.
impl From<ValueError> for Failure {
    fn from(error: ValueError) -> Self {
        Self::bad_request(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
