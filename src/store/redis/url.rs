//! From a `redis://` URL to a client. No message here repeats a value from the URL.

use std::fs;

use redis::{Client, ClientTlsConfig, TlsCertificates};
use url::Url;

use crate::error::Error;

/// The client, and what to call the store in messages.
pub(super) fn read(url: &str) -> Result<(Client, String), Error> {
    let expected = || {
        Error::config(
            "expected redis://[USER:PASSWORD@]HOST[:PORT][/NUMBER], with one host; Sentinel and \
             Cluster are not supported",
        )
    };
    let mut url = Url::parse(url).map_err(|_| expected())?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-[]:".contains(c);
    let host = url.host_str().filter(|host| host.chars().all(is_plain)).ok_or_else(expected)?;
    let database: u32 = match url.path().trim_matches('/') {
        "" => 0,
        number => number.parse().map_err(|_| expected())?,
    };
    let label = format!("{}://{host}:{}/{database}", url.scheme(), url.port().unwrap_or(6379));

    let (is_tls, mut files) = (url.scheme() == "rediss", [None, None, None]);
    let unsupported = || {
        Error::config(
            "a Redis URL takes no #, and no parameters but ssl-ca, ssl-cert and ssl-key after rediss://",
        )
    };
    for (name, path) in url.query_pairs() {
        let at =
            ["ssl-ca", "ssl-cert", "ssl-key"].iter().position(|known| is_tls && *known == name);
        let file = &mut files[at.ok_or_else(unsupported)?];
        let unreadable =
            |error| Error::config(format_args!("cannot read the file in {name}: {error}"));
        *file = Some(fs::read(&*path).map_err(unreadable)?);
    }
    if url.fragment().is_some() {
        return Err(unsupported());
    }
    url.set_query(None);

    let [root_cert, client_cert, client_key] = files;
    let client_tls = match (client_cert, client_key) {
        (Some(client_cert), Some(client_key)) => Some(ClientTlsConfig { client_cert, client_key }),
        (None, None) => None,
        _ => return Err(Error::config("ssl-cert and ssl-key must be given together")),
    };
    let client = match is_tls {
        true => Client::build_with_tls(url.as_str(), TlsCertificates { client_tls, root_cert }),
        false => Client::open(url.as_str()),
    };
    Ok((client.map_err(|error| Error::config(format_args!("{label}: {error}")))?, label))
}
