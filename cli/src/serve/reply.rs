//! Making replies.

use http_body_util::{Either, Full};
use hyper::{
    Response,
    body::Bytes,
    header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue},
};
use serde::Serialize;

use super::batch::Batch;

/// The box keeps a reply small, since it is moved many times.
pub type Body = Either<Full<Bytes>, Box<Batch>>;
pub type Reply = Response<Body>;

pub const JSON: HeaderValue = HeaderValue::from_static("application/json");
pub const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");

pub fn with_type(content_type: HeaderValue, body: impl Into<Bytes>) -> Reply {
    with_body(content_type, Either::Left(Full::new(body.into())))
}

pub fn batch(content_type: HeaderValue, batch: Batch) -> Reply {
    with_body(content_type, Either::Right(Box::new(batch)))
}

/// No reply may be cached, since a cached ID is a repeat.
fn with_body(content_type: HeaderValue, body: Body) -> Reply {
    let mut reply = Response::new(body);
    reply.headers_mut().insert(CONTENT_TYPE, content_type);
    reply.headers_mut().insert(CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
    reply
}

/// For values whose `Serialize` cannot fail.
pub fn json(value: &impl Serialize) -> Reply {
    with_type(JSON, serde_json::to_vec(value).unwrap_or_default())
}
