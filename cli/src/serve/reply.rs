//! Making replies.

use http_body_util::Full;
use hyper::{
    Response,
    body::Bytes,
    header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue},
};
use serde::Serialize;

pub type Reply = Response<Full<Bytes>>;

pub const JSON: HeaderValue = HeaderValue::from_static("application/json");
pub const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");

/// No reply may be cached, since a cached ID is a repeat.
pub fn with_type(content_type: HeaderValue, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    reply.headers_mut().insert(CONTENT_TYPE, content_type);
    reply.headers_mut().insert(CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
    reply
}

/// For values whose `Serialize` cannot fail.
pub fn json(value: &impl Serialize) -> Reply {
    with_type(JSON, serde_json::to_vec(value).unwrap_or_default())
}
