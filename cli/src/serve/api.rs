//! The service's own routes, and the OpenAPI document that is made from them.

use clap::ValueEnum;
use hyper::{
    StatusCode,
    header::{ACCEPT, CONTENT_LENGTH},
    http::request::Parts,
};
use rimeid::Id;
use serde::{
    Serialize, Serializer,
    ser::{Error, SerializeSeq},
};
use utoipa::{
    IntoParams, OpenApi, ToSchema,
    openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
};

use super::{
    failure::Failure,
    reply::{self, JSON, Reply, TEXT},
    service::Service,
};
use crate::{
    format::{Codec, Format},
    input::{self, Decoders},
    json::Decoded,
};

const MAX_COUNT: usize = 10_000;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "rimeid",
        description = "Unique 64-bit IDs, and values of counters. POST works wherever GET does."
    ),
    paths(ids, segment, decode, health, ready)
)]
struct Document;

pub fn document(service: &Service) -> Reply {
    let mut document = Document::openapi();
    if service.token.is_some() {
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        document.components.get_or_insert_default().add_security_scheme("token", bearer);
        document.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    }
    reply::json(&document)
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
struct Query {
    /// How many.
    #[param(required = false, minimum = 1, maximum = 10_000, default = 1)]
    count: usize,
    /// The text form; the default is decimal. `dated` is for Snowflake IDs only.
    #[param(required = false, inline)]
    format: Format,
}

impl Query {
    /// `names` are the parameters that the route has.
    fn read(request: &Parts, names: &[&str]) -> Result<Self, Failure> {
        if request.headers.get(CONTENT_LENGTH).is_some_and(|len| len != "0") {
            return Err(Failure::bad_request("send no body; put the parameters in the URL"));
        }
        let mut query = Self { count: 1, format: Format::Decimal };
        for (name, value) in
            url::form_urlencoded::parse(request.uri.query().unwrap_or("").as_bytes())
        {
            let bad = |rule: &str| Failure::bad_request(format_args!("{name:?} {rule}"));
            match &*name {
                "count" if names.contains(&"count") => {
                    let count = value.parse().ok().filter(|count| (1..=MAX_COUNT).contains(count));
                    query.count = count.ok_or_else(|| bad("must be from 1 to 10000"))?;
                }
                "format" => {
                    let format = Format::from_str(&value, true);
                    query.format =
                        format.map_err(|_| bad("must be decimal, base32, base62, hex or dated"))?;
                }
                // Some clients add this one to get past caches.
                "_" => {}
                _ => return Err(bad(&format!("is no parameter; use {}", names.join(" or ")))),
            }
        }
        Ok(query)
    }

    fn codec(&self, service: &Service) -> Result<Codec, Failure> {
        Codec::new(self.format, service.layout, &service.zone).map_err(|_| {
            Failure::bad_request("format=dated needs the server to have an offset as its --tz")
        })
    }
}

/// IDs or values, in increasing order.
#[derive(Serialize, ToSchema)]
struct Batch<'a> {
    /// They are strings, since JavaScript rounds numbers above 2^53.
    #[schema(value_type = Vec<String>, example = json!(["738529527931269425"]))]
    ids: Texts<'a>,
}

struct Texts<'a>(&'a [Id], &'a Codec);

impl Serialize for Texts<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (Self(ids, codec), mut list) = (self, to.serialize_seq(Some(self.0.len()))?);
        for &id in *ids {
            codec
                .with_text(id, |text| list.serialize_element(text))
                .map_err(S::Error::custom)??;
        }
        list.end()
    }
}

/// JSON, or one a line for a caller that accepts plain text and does not name JSON.
fn batch(ids: &[Id], codec: &Codec, request: &Parts) -> Result<Reply, Failure> {
    let accept = request.headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or("");
    let mut body = Vec::with_capacity(ids.len() * 23 + 10);
    if accept.contains("text/plain") && !accept.contains("json") {
        for &id in ids {
            codec.with_text(id, |text| body.extend(text.bytes().chain([b'\n'])))?;
        }
        return Ok(reply::with_type(TEXT, body));
    }
    serde_json::to_writer(&mut body, &Batch { ids: Texts(ids, codec) })
        .map_err(Failure::bad_request)?;
    Ok(reply::with_type(JSON, body))
}

/// New Snowflake IDs
#[utoipa::path(get, path = "/v1/ids", params(Query), responses(
    (status = OK, description = "The IDs", content((Batch = "application/json"), (String = "text/plain"))),
    (status = "default", description = "A failure", body = Failure),
))]
pub async fn ids(service: &Service, request: &Parts) -> Result<Reply, Failure> {
    let query = Query::read(request, &["count", "format"])?;
    let (codec, mut ids) = (query.codec(service)?, vec![Id::default(); query.count]);
    service.ids()?.fill(&mut ids).await?;
    batch(&ids, &codec, request)
}

/// The next values of a segment key
#[utoipa::path(get, path = "/v1/segments/{key}",
    params(("key" = String, Path, min_length = 1, max_length = 128), Query),
    responses(
        (status = OK, description = "The values", content((Batch = "application/json"), (String = "text/plain"))),
        (status = "default", description = "A failure", body = Failure),
    )
)]
pub async fn segment(service: &Service, key: &str, request: &Parts) -> Result<Reply, Failure> {
    let query = Query::read(request, &["count", "format"])?;
    if query.format == Format::Dated {
        return Err(Failure::bad_request("a segment's values have no date"));
    }
    let (codec, mut values) = (query.codec(service)?, vec![0; query.count]);
    service.segments()?.fill(key, &mut values).await?;
    batch(&values.into_iter().map(Id::new).collect::<Vec<_>>(), &codec, request)
}

/// An ID's time, seq and fields, under the server's layout, or under its service's for a link
#[utoipa::path(get, path = "/v1/decode/{id}",
    params(("id" = String, Path), ("format" = inline(Option<Format>), Query, description = "How the ID is written")),
    responses(
        (status = OK, description = "The ID's parts", body = Decoded),
        (status = "default", description = "A failure", body = Failure),
    )
)]
pub fn decode(service: &Service, text: &str, request: &Parts) -> Result<Reply, Failure> {
    let codec = Query::read(request, &["format"])?.codec(service)?;
    let found = input::read_one(text, &codec).map_err(Failure::bad_request)?;
    let mut decoders = Decoders::new(service.layout, service.is_layout_given);
    let decoder = decoders.choose(found.id, found.service, drop).map_err(Failure::bad_request)?;
    Ok(reply::json(&Decoded::new(found.id, decoder, &service.zone)))
}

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
pub async fn ready(service: &Service) -> Result<Reply, Failure> {
    let is_ready = match &service.ids {
        Some(ids) => ids.generator.status().ready,
        None => service.segments()?.keys.refresh().await.is_ok(),
    };
    // This route needs no token, so it does not show the store's error.
    let message = "the store or the clock is failing; the log and the status page say how";
    is_ready
        .then(health)
        .ok_or_else(|| Failure::new(StatusCode::SERVICE_UNAVAILABLE, "not_ready", message))
}
