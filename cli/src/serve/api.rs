//! The service's own routes, and the OpenAPI document that is made from them.

use clap::ValueEnum;
use hyper::{
    header::{ACCEPT, CONTENT_LENGTH},
    http::request::Parts,
};
use rimeid::Id;
use tokio::task::yield_now;
use utoipa::{
    IntoParams, OpenApi, ToSchema,
    openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
};

use super::{
    batch::{self, AS_JSON, AS_LINES},
    failure::Failure,
    probes,
    reply::{self, JSON, Reply, TEXT},
    runs::{MAX_COUNT, Runs, SMALL},
    service::Service,
};
use crate::{
    args::named_value,
    format::{Codec, Format},
    input::{self, Decoders},
    json::Decoded,
};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "rimeid",
        description = "Unique 64-bit IDs, and values of counters. POST works wherever GET does."
    ),
    paths(ids, segment, decode, probes::health, probes::ready)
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
    /// Values for the layout's tag fields, as in `line=3,kind=1`. For Snowflake IDs only.
    #[param(required = false, value_type = String)]
    tag: Vec<(String, u64)>,
}

impl Query {
    /// `names` are the parameters that the route has.
    fn read(request: &Parts, names: &[&str]) -> Result<Self, Failure> {
        if request.headers.get(CONTENT_LENGTH).is_some_and(|len| len != "0") {
            return Err(Failure::bad_request("send no body; put the parameters in the URL"));
        }
        let mut query = Self { count: 1, format: Format::Decimal, tag: Vec::new() };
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
                "tag" if names.contains(&"tag") => {
                    for tag in value.split(',') {
                        query
                            .tag
                            .push(named_value(tag).map_err(|_| bad("must be like line=3,kind=1"))?);
                    }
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
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `batch::Batch` writes")]
struct Batch {
    /// They are strings, since JavaScript rounds numbers above 2^53.
    #[schema(example = json!(["738529527931269425"]))]
    ids: Vec<String>,
}

/// JSON, or one a line for a caller that accepts plain text and does not name JSON.
async fn reply_with(
    service: &Service,
    (values, count): (Runs, usize),
    codec: Codec,
    request: &Parts,
) -> Result<Reply, Failure> {
    if count > SMALL {
        // The box keeps the usual path's future small.
        Box::pin(async {
            let _turn = service.formatting.lock().await;
            yield_now().await;
        })
        .await;
    }
    let accept = request.headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or("");
    let (content_type, marks) = match accept.contains("text/plain") && !accept.contains("json") {
        true => (TEXT, AS_LINES),
        false => (JSON, AS_JSON),
    };
    Ok(reply::batch(content_type, batch::Batch::new(values, codec, marks)?))
}

/// New Snowflake IDs
#[utoipa::path(get, path = "/v1/ids", params(Query), responses(
    (status = OK, description = "The IDs", content((Batch = "application/json"), (String = "text/plain"))),
    (status = "default", description = "A failure", body = Failure),
))]
pub async fn ids(service: &Service, request: &Parts) -> Result<Reply, Failure> {
    let query = Query::read(request, &["count", "format", "tag"])?;
    let layout = &service.layout;
    let tags: Vec<_> = query.tag.iter().map(|(name, value)| (name.as_str(), *value)).collect();
    let tags = (!tags.is_empty()).then(|| layout.tags(&tags)).transpose()?;
    let codec = query.codec(service)?;
    let mut ids = service.ids().await?.take(query.count).await?;
    if let Some(tags) = tags {
        ids = ids.try_map(|id| layout.apply_tags(tags, Id::new(id)).map(Id::get))?;
    }
    reply_with(service, (ids, query.count), codec, request).await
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
    let codec = query.codec(service)?;
    let values = service.segments()?.take(key, query.count).await?;
    reply_with(service, (values, query.count), codec, request).await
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
