//! `/healthz` and `/readyz`. They need no token, and never wait for long.

use std::time::Duration;

use hyper::http::request::Parts;
use tokio::time::timeout;

use super::{
    failure::Failure,
    reply::{self, Reply, TEXT},
    segments::Segments,
    service::Service,
};

/// Kubernetes gives a probe a second.
const STORE_WAIT: Duration = Duration::from_millis(500);

/// Whether the process answers
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK, description = "It does", body = String)))]
pub fn health() -> Reply {
    reply::with_type(TEXT, "ok\n")
}

/// Whether to send requests here. This turns false before IDs fail
#[utoipa::path(get, path = "/readyz", security(()), responses(
    (status = OK, description = "Ready", body = String),
    (status = SERVICE_UNAVAILABLE, description = "Not ready", body = Failure),
))]
pub async fn ready(service: &Service, request: &Parts) -> Result<Reply, Failure> {
    // A store's errors and a lease's holders name hosts, so only a caller who may ask for IDs sees them.
    let failing = "the store or the clock is failing; the log and the status page say how";
    let reason = match (service.generator(), &service.ids) {
        (Some(generator), _) if generator.status().ready => return Ok(health()),
        (None, None) if can_serve(service.segments()?).await => return Ok(health()),
        (None, Some(_)) if service.admits(request) => &service.why_no_node(),
        (None, Some(_)) => {
            "there is no node yet, as in the quiet period after a fail-over of the store; the log says why"
        }
        _ => failing,
    };
    Err(Failure::unavailable("not_ready", reason))
}

async fn can_serve(segments: &Segments) -> bool {
    if !segments.has_values() {
        // A store that is slow to answer is judged by its last answer.
        let _ = timeout(STORE_WAIT, segments.keys.refresh()).await;
        return segments.keys.could_be_read();
    }
    true
}
