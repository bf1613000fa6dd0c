//! Leaf's own `leaf.properties`. No message here shows anything of the database's URL or log-in.

use std::{collections::HashMap, fs::File, io::Read, path::Path};

use encoding_rs_io::DecodeReaderBytesBuilder;
use url::Url;

use crate::output::Result;

const MAX_BYTES: u64 = 1 << 20;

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
        if !all.keys().any(|name| name.starts_with("leaf.")) {
            return Err("it has no property that starts with `leaf.`".into());
        }
        let segment = is_enabled(&all, "leaf.segment.enable")?;
        let snowflake = is_enabled(&all, "leaf.snowflake.enable")?;
        if !segment && !snowflake {
            return Err("leaf.segment.enable and leaf.snowflake.enable are both false".into());
        }
        let jdbc_url = all.get("leaf.jdbc.url").map(|url| url.trim()).filter(|url| !url.is_empty());
        let store_url = jdbc_url.map(|url| store_url(url, &all)).transpose()?;
        Ok(Self { segment, snowflake, store_url })
    }
}

fn is_enabled(all: &HashMap<String, String>, name: &str) -> Result<bool> {
    match all.get(name).map(|value| value.trim().to_lowercase()).as_deref() {
        None | Some("true") => Ok(true),
        Some("false" | "") => Ok(false),
        Some(other) => Err(format!("{name} is {other:?}, and must be true or false").into()),
    }
}

fn store_url(jdbc_url: &str, all: &HashMap<String, String>) -> Result<String> {
    let bad = "leaf.jdbc.url must be like jdbc:mysql://HOST:PORT/DATABASE, with one host";
    let url = jdbc_url.strip_prefix("jdbc:").and_then(|url| Url::parse(url).ok());
    let mut url =
        url.filter(|url| url.host_str().is_some_and(|host| !host.contains(','))).ok_or(bad)?;
    // The setters escape all that they must, except a `%`.
    let given = |name| all.get(name).filter(|it| !it.is_empty()).map(|it| it.replace('%', "%25"));
    if let Some(user) = given("leaf.jdbc.username") {
        url.set_username(user.trim()).or(Err(bad))?;
    }
    if let Some(password) = given("leaf.jdbc.password") {
        url.set_password(Some(&password)).or(Err(bad))?;
    }
    Ok(url.into())
}
