//! Leaf's own `leaf.properties`, or the `application.properties` of its Spring Boot starter.
//!
//! No message here shows anything of the database's URL or log-in.

use std::{collections::HashMap, fs::File, io::Read, path::Path};

use encoding_rs_io::DecodeReaderBytesBuilder;
use tracing::warn;
use url::Url;

use super::placeholders;
use crate::output::Result;

const MAX_BYTES: u64 = 1 << 20;

/// Each setting's names: in Leaf's server, and in its starter.
const URL: &[&str] = &["leaf.jdbc.url", "leaf.segment.url"];
const USER: &[&str] = &["leaf.jdbc.username", "leaf.segment.username"];
const PASSWORD: &[&str] = &["leaf.jdbc.password", "leaf.segment.password"];
const SEGMENT: &[&str] = &["leaf.segment.enable"];
const SNOWFLAKE: &[&str] = &["leaf.snowflake.enable"];
/// These concern Leaf's workers in ZooKeeper, which rimeid does not use.
const UNUSED: &[&str] =
    &["leaf.name", "leaf.snowflake.zk.address", "leaf.snowflake.address", "leaf.snowflake.port"];

/// Parts of the names of properties that bear on where the counters are, or on the IDs' bits.
#[rustfmt::skip]
const WEIGHTY: [&str; 15] = [
    "jdbc", "segment", "url", "datasource", "database", ".db", "schema", "table", "host", "user", "pass",
    "alloc", "epoch", "bits", "sql",
];
/// Parts of the names of those that only tune Java's driver or its pool.
const TUNING: [&str; 10] = [
    "driver",
    "pool",
    "initialsize",
    "idle",
    "active",
    "wait",
    "timeout",
    "validation",
    "teston",
    "evict",
];

pub struct Properties {
    pub segment: bool,
    pub snowflake: bool,
    /// The JDBC URL with its log-in, as a store's URL.
    pub store_url: Option<String>,
}

impl Default for Properties {
    fn default() -> Self {
        Self { segment: true, snowflake: true, store_url: None }
    }
}

impl Properties {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path).map_err(|error| format!("{}: {error}", path.display()).into())
    }

    fn parse(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut decoder = DecodeReaderBytesBuilder::new();
        let file = decoder.utf8_passthru(true).strip_bom(true).build(File::open(path)?);
        if file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
            return Err("it is longer than 1 MiB".into());
        }
        let all = java_properties::read(&bytes[..]).map_err(|error| {
            format!("line {} is not a Java property", error.line_number().unwrap_or(1))
        })?;
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        // As a property, YAML's line `leaf:` is the name `leaf` with no value.
        if extension == "yml" || extension == "yaml" || all.contains_key("leaf") {
            return Err(
                "it is YAML, which is not read; write its `leaf` settings in a .properties \
                        file, or give --leaf and Leaf's database as --store"
                    .into(),
            );
        }
        if !all.keys().any(|name| plain(name).starts_with("leaf.")) {
            return Err("it has no property that starts with `leaf.`".into());
        }
        check_names(&all)?;
        let segment = is_enabled(&all, SEGMENT)?;
        let snowflake = is_enabled(&all, SNOWFLAKE)?;
        if !segment && !snowflake {
            return Err("leaf.segment.enable and leaf.snowflake.enable are both false".into());
        }
        let jdbc_url = get(&all, URL)?.filter(|url| !url.trim().is_empty());
        let store_url = jdbc_url.map(|url| store_url(url.trim(), &all)).transpose()?;
        Ok(Self { segment, snowflake, store_url })
    }
}

/// Spring takes `user-name`, `userName` and `username` for one name.
fn plain(name: &str) -> String {
    name.to_lowercase().replace(['-', '_'], "")
}

fn check_names(all: &HashMap<String, String>) -> Result {
    let known = [URL, USER, PASSWORD, SEGMENT, SNOWFLAKE, UNUSED].concat();
    for name in all.keys() {
        let plain = plain(name);
        let has_any = |parts: &[&str]| parts.iter().any(|part| plain.contains(part));
        if plain == "spring.profiles.active" || plain == "spring.config.import" {
            warn!("Leaf's file has {name}, and the files that this brings in are not read");
        } else if !plain.starts_with("leaf.") || known.contains(&&*plain) || has_any(&TUNING) {
            continue;
        } else if has_any(&WEIGHTY) {
            return Err(format!(
                "{name:?} is not understood, and may change where Leaf keeps its counters or how it \
                 makes IDs; take it out of a copy of the file, and give its effect with \
                 leaf.jdbc.url, --segment-table, --epoch or --layout"
            )
            .into());
        } else {
            warn!("{name:?} in Leaf's file is not known, and has no effect");
        }
    }
    Ok(())
}

/// The value that is given under any of these names, with its placeholders filled in.
fn get(all: &HashMap<String, String>, names: &[&str]) -> Result<Option<String>> {
    let mut values = Vec::new();
    for (name, value) in all.iter().filter(|(name, _)| names.contains(&&*plain(name))) {
        values.push(placeholders::expand(value, all).map_err(|error| format!("{name} {error}"))?);
    }
    values.sort();
    // A template may have left the other name there, with no value.
    let value = values.pop();
    if values.iter().any(|other| !other.is_empty() && Some(other) != value.as_ref()) {
        return Err(format!("{} has two different values; keep one", names.join(" or ")).into());
    }
    Ok(value)
}

fn is_enabled(all: &HashMap<String, String>, names: &[&str]) -> Result<bool> {
    match get(all, names)?.map(|value| value.trim().to_lowercase()).as_deref() {
        None | Some("true") => Ok(true),
        Some("false" | "") => Ok(false),
        Some(other) => Err(format!("{} is {other:?}, and must be true or false", names[0]).into()),
    }
}

fn store_url(jdbc_url: &str, all: &HashMap<String, String>) -> Result<String> {
    let bad = "the database's URL must be like jdbc:mysql://HOST:PORT/DATABASE, with one host";
    let url = jdbc_url.strip_prefix("jdbc:").and_then(|url| Url::parse(url).ok());
    let mut url =
        url.filter(|url| url.host_str().is_some_and(|host| !host.contains(','))).ok_or(bad)?;
    // The setters escape all that they must, except a `%`.
    let escaped = |text: String| Some(text.replace('%', "%25")).filter(|it| !it.is_empty());
    if let Some(user) = get(all, USER)?.and_then(escaped) {
        url.set_username(user.trim()).or(Err(bad))?;
    }
    if let Some(password) = get(all, PASSWORD)?.and_then(escaped) {
        url.set_password(Some(&password)).or(Err(bad))?;
    }
    Ok(url.into())
}
