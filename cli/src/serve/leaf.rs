//! The routes of Leaf's HTTP server, with the habits that its callers may rely on.

use hyper::{
    StatusCode,
    header::{ACCEPT, HeaderValue},
    http::request::Parts,
};
use jiff::Timestamp;
use serde_json::json;

use super::{
    failure::Failure,
    reply::{self, Reply, TEXT},
    runs::Runs,
    service::Service,
};
use crate::{input::Decoders, json::InOrder, time};

/// The key in what follows `/get/`. Spring takes a last `.suffix` for a file's extension and drops
/// it, unless a slash follows.
pub fn key(rest: &str) -> Option<&str> {
    let (name, key) = match rest.strip_suffix('/') {
        Some(name) => (name, name),
        None => (rest, rest.rsplit_once('.').map_or(rest, |(key, _)| key)),
    };
    (!key.is_empty() && !name.contains('/')).then_some(key)
}

pub async fn snowflake(service: &Service, request: &Parts) -> Result<Reply, Failure> {
    Ok(number(service.ids().await?.take(1).await?, request))
}

pub async fn segment(service: &Service, key: &str, request: &Parts) -> Result<Reply, Failure> {
    Ok(number(service.segments()?.take(key, 1).await?, request))
}

/// The digits, as the first type that the caller names. A Java client that wants a `Long` asks for
/// JSON, and fails on any other type.
fn number(value: Runs, request: &Parts) -> Reply {
    let accept = request.headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or("");
    let mut types = accept.split(',').filter_map(|range| Some(range.split(';').next()?.trim()));
    let named = types.find(|name| name.contains('/') && !name.contains('*'));
    let content_type = named.and_then(|name| HeaderValue::from_str(name).ok()).unwrap_or(TEXT);
    let digits = value.map(|value| itoa::Buffer::new().format(value).to_owned());
    reply::with_type(content_type, digits.collect::<String>())
}

pub fn decode(service: &Service, request: &Parts) -> Result<Reply, Failure> {
    let mut parameters = url::form_urlencoded::parse(request.uri.query().unwrap_or("").as_bytes());
    let given = parameters.find(|(name, _)| name == "snowflakeId");
    let (_, text) =
        given.ok_or_else(|| Failure::bad_request("the parameter snowflakeId is missing"))?;
    let describe = || -> crate::Result<_> {
        let id = text.parse()?;
        let mut decoders = Decoders::new(service.layout, service.is_layout_given);
        let parts = decoders.choose(id, None, drop)?.parts(id);
        let parts =
            parts.ok_or_else(|| format!("{id} holds no time; it may be a segment's value"))?;
        let time = Timestamp::from_millisecond(parts.unix_ms().try_into()?)?;
        let time = service.zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S%.3f");
        Ok(InOrder([
            ("workerId", parts.node().to_string()),
            ("sequenceId", parts.seq().to_string()),
            ("timestamp", format!("{}({time})", parts.unix_ms())),
        ]))
    };
    // Leaf answers a bad number with 200 too.
    Ok(match describe() {
        Ok(description) => reply::json(&description),
        Err(error) => reply::json(&json!({ "errorMsg": error.to_string() })),
    })
}

/// A failure in the shape of Spring Boot's, with our kind added.
///
/// An unknown key is a 500, as in Leaf. So is a mode that is off, for which Leaf gives the ID 0.
pub fn failure(mut failure: Failure, path: &str) -> Reply {
    if failure.status == StatusCode::NOT_FOUND {
        failure.status = StatusCode::INTERNAL_SERVER_ERROR;
    }
    failure.reply_with(&json!({
        "timestamp": time::now_ms(),
        "status": failure.status.as_u16(),
        "error": failure.status.canonical_reason(),
        "message": failure.message,
        "path": path,
        "kind": failure.kind,
    }))
}
