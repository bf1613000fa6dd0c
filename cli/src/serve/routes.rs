//! Which code answers which request.

use std::borrow::Cow;

use hyper::{Method, Request, StatusCode, body::Incoming, http::request::Parts};
use percent_encoding::percent_decode_str;

use super::{
    api, failure::Failure, leaf, page, probes, prometheus, reply::Reply, service::Service,
};
use crate::secret;

/// A route, with the part of the path that varies.
#[derive(Clone, Copy)]
enum Route<'a> {
    Ids,
    Segment(&'a str),
    Decode(&'a str),
    LeafSnowflake,
    LeafSegment(&'a str),
    LeafDecode,
    Health,
    Ready,
    Metrics,
    OpenApi,
    Page,
    Unknown,
}

/// If the request is still waiting when `give_up` ends, its work is dropped.
pub async fn answer(
    service: &Service,
    request: Request<Incoming>,
    give_up: impl Future<Output = Failure>,
) -> Reply {
    // No route reads a body.
    let (request, _) = request.into_parts();
    let route = Route::find(request.uri.path(), service.has_leaf_routes);
    let outcome = tokio::select! {
        biased;
        outcome = dispatch(service, route, &request) => outcome,
        failure = give_up, if !route.is_probe() => Err(failure),
    };
    let reply = match outcome {
        Ok(reply) => reply,
        Err(_) if has_secret(&request) => {
            Failure::bad_request(format_args!("the request {}", secret::NOT_SHOWN)).reply()
        }
        Err(failure) if route.is_leaf_route() => leaf::failure(failure, request.uri.path()),
        Err(failure) => failure.reply(),
    };
    service.metrics.count_request(route.label(), reply.status());
    reply
}

async fn dispatch(service: &Service, route: Route<'_>, request: &Parts) -> Result<Reply, Failure> {
    // An orchestrator's probes carry no token.
    if !route.is_probe() && !service.admits(request) {
        let message = "send the server's token as `Authorization: Bearer TOKEN`";
        return Err(Failure::new(StatusCode::UNAUTHORIZED, "unauthorized", message));
    }
    if !matches!(request.method, Method::GET | Method::HEAD | Method::POST) {
        return Err(Failure::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "method_not_allowed",
            "use GET or POST",
        ));
    }
    match route {
        Route::Ids => api::ids(service, request).await,
        Route::Segment(key) => api::segment(service, &unescape(key)?, request).await,
        Route::Decode(id) => api::decode(service, &unescape(id)?, request),
        Route::LeafSnowflake => leaf::snowflake(service, request).await,
        Route::LeafSegment(key) => leaf::segment(service, &unescape(key)?, request).await,
        Route::LeafDecode => leaf::decode(service, request),
        Route::Health => Ok(probes::health()),
        // The boxes keep the usual path's future small.
        Route::Ready => Box::pin(probes::ready(service, request)).await,
        Route::Page => Ok(Box::pin(page::show(service)).await),
        Route::Metrics => Ok(prometheus::show(service)),
        Route::OpenApi => Ok(api::document(service)),
        Route::Unknown => Err(Failure::not_found()),
    }
}

impl<'a> Route<'a> {
    fn find(path: &'a str, has_leaf_routes: bool) -> Self {
        let name_after =
            |start| path.strip_prefix(start).filter(|name| !name.is_empty() && !name.contains('/'));
        let find_leaf_route = || {
            let key_after = |start| path.strip_prefix(start).and_then(leaf::key);
            (key_after("/api/segment/get/").map(Self::LeafSegment))
                .or_else(|| key_after("/api/snowflake/get/").map(|_| Self::LeafSnowflake))
                .or_else(|| {
                    (path.trim_end_matches('/') == "/decodeSnowflakeId").then_some(Self::LeafDecode)
                })
        };
        match path {
            "/v1/ids" => Self::Ids,
            "/healthz" => Self::Health,
            "/readyz" => Self::Ready,
            "/metrics" => Self::Metrics,
            "/openapi.json" => Self::OpenApi,
            "/" | "/cache" | "/cache/" | "/db" | "/db/" => Self::Page,
            _ => (name_after("/v1/segments/").map(Self::Segment))
                .or_else(|| name_after("/v1/decode/").map(Self::Decode))
                .or_else(|| has_leaf_routes.then(find_leaf_route).flatten())
                .unwrap_or(Self::Unknown),
        }
    }

    fn is_probe(self) -> bool {
        matches!(self, Self::Health | Self::Ready)
    }

    fn is_leaf_route(self) -> bool {
        matches!(self, Self::LeafSnowflake | Self::LeafSegment(_) | Self::LeafDecode)
    }

    /// Nothing that a caller sends becomes part of a label.
    fn label(self) -> &'static str {
        match self {
            Self::Ids => "ids",
            Self::Segment(_) => "segments",
            Self::Decode(_) => "decode",
            Self::LeafSnowflake => "leaf_snowflake",
            Self::LeafSegment(_) => "leaf_segment",
            Self::LeafDecode => "leaf_decode",
            Self::Health | Self::Ready => "probes",
            Self::Metrics | Self::OpenApi | Self::Page => "status",
            Self::Unknown => "unknown",
        }
    }
}

/// Whether a failure's message, which may quote the path or the query, would show a password.
fn has_secret(request: &Parts) -> bool {
    let target = request.uri.path_and_query().map_or("", |target| target.as_str());
    secret::is_in(&percent_decode_str(target).decode_utf8_lossy())
}

fn unescape(text: &str) -> Result<Cow<'_, str>, Failure> {
    percent_decode_str(text)
        .decode_utf8()
        .map_err(|_| Failure::bad_request("the path is not UTF-8"))
}
