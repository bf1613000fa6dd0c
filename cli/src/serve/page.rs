//! The status page. Every cell goes through [`table`], which escapes it.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use html_escape::encode_safe;
use hyper::header::{CONTENT_SECURITY_POLICY, HeaderValue};
use rimeid::{Error, Generator, Segment, store::Counter};
use tokio::time::timeout;

use super::{
    reply::{self, Reply},
    segments::{MAX_SHOWN, Segments},
    service::Service,
};
use crate::layout::title;

const HEAD: &str = r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>rimeid</title>
<style>
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
body { margin: 2em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3em 1.5em .3em 0; border-bottom: 1px solid #8885; text-align: left; vertical-align: top }
td { max-width: 30em; overflow-wrap: break-word }
</style>
<h1>rimeid</h1>
"#;
const FOOT: &str =
    "<p><a href=\"metrics\">Metrics</a> · <a href=\"openapi.json\">OpenAPI</a></html>\n";
/// The page is wanted most when the store hangs, so it does not wait for long.
const STORE_WAIT: Duration = Duration::from_secs(1);

pub async fn show(service: &Service) -> Reply {
    let off = || "<p>Switched off.".to_owned();
    let ids = match (service.generator(), &service.ids) {
        (Some(ids), _) => generator(ids),
        (None, Some(_)) => format!("<p>Not ready, since {}\n", encode_safe(&service.why_no_node())),
        (None, None) => off(),
    };
    let keys = match &service.segments {
        Some(segments) => keys(segments).await,
        None => off(),
    };
    let page = format!("{HEAD}<h2>Snowflake IDs</h2>\n{ids}<h2>Segments</h2>\n{keys}{FOOT}");
    let mut reply = reply::with_type(HeaderValue::from_static("text/html; charset=utf-8"), page);
    let policy = HeaderValue::from_static("default-src 'none'; style-src 'unsafe-inline'");
    reply.headers_mut().insert(CONTENT_SECURITY_POLICY, policy);
    reply
}

fn generator(ids: &Generator) -> String {
    let status = ids.status();
    let lease =
        status.lease_left.map_or("None".to_owned(), |left| format!("{} s left", left.as_secs()));
    let row = [
        (if status.ready { "Yes" } else { "No" }).to_owned(),
        title(&ids.layout()).to_string(),
        status.node.to_string(),
        lease,
        status.rollbacks.to_string(),
        status.store_error.map_or(String::new(), |error| error.to_string()),
    ];
    table(["Ready", "Layout", "Node", "Lease", "Clock rollbacks", "Store's error"], [row])
}

async fn keys(segments: &Segments) -> String {
    let problem = match timeout(STORE_WAIT, segments.keys.refresh()).await {
        Ok(read) => read.err().map(|error| error.to_string()),
        Err(_) => Some("it is slow to answer".to_owned()),
    };
    let note = problem.map_or(String::new(), |problem| {
        format!("<p>The store's columns may be old or missing: {}\n", encode_safe(&problem))
    });

    let known = segments.keys.known();
    let open = segments.open();
    let mut all: BTreeMap<_, _> = known.keys().map(|key| (key, None)).collect();
    all.extend(open.iter().map(|(key, segment)| (key, Some(segment))));
    if all.is_empty() {
        return note
            + "<p>There are no keys. <code>rimeid segment KEY --create</code> makes one.\n";
    }
    let head = [
        "Key",
        "Range in use",
        "Spare range",
        "Latest step",
        "Store's next value",
        "Store's step",
        "Store's error",
    ];
    let more = match all.len().saturating_sub(MAX_SHOWN) {
        0 => String::new(),
        more => {
            format!("<p>There are {more} more keys. <code>rimeid store</code> lists them all.\n")
        }
    };
    let shown = all.into_iter().take(MAX_SHOWN);
    note + &table(head, shown.map(|(key, segment)| key_row(key, segment, known.get(key)))) + &more
}

fn key_row(
    key: &str,
    segment: Option<&Segment>,
    stored: Option<&Result<Counter, Error>>,
) -> [String; 7] {
    let damage = stored.and_then(|it| it.clone().err());
    let stored = stored.and_then(|it| it.as_ref().ok());

    let ranges = segment.map(Segment::ranges).unwrap_or_default();
    let status = segment.map(Segment::status);
    let shown = |range: &Range<u64>| format!("{} to {}", range.start, range.end - 1);
    [
        Some(key.to_owned()),
        ranges
            .first()
            .map(shown)
            .or_else(|| segment.is_none().then(|| "Not asked for yet".to_owned())),
        ranges.get(1).map(shown),
        status.as_ref().map(|status| status.step.to_string()),
        stored.map(|counter| counter.next.to_string()),
        stored.map(|counter| counter.step.to_string()),
        status.and_then(|status| status.store_error).or(damage).map(|error| error.to_string()),
    ]
    .map(Option::unwrap_or_default)
}

fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let head = head.map(|name| format!("<th>{name}</th>")).concat();
    let row = |cells: [String; N]| {
        format!(
            "<tr>{}</tr>\n",
            cells.map(|cell| format!("<td>{}</td>", encode_safe(&cell))).concat()
        )
    };
    format!("<table>\n<tr>{head}</tr>\n{}</table>\n", rows.into_iter().map(row).collect::<String>())
}
