//! From a `redis://` URL to a client. No message here repeats a value from the URL.

use std::fs;

use redis::{Client, ClientTlsConfig, TlsCertificates};
use url::Url;

use crate::value::error::Error;

/// Where a server is, and how to log in. It holds the password, so it has no `Debug`.
pub(super) struct Address {
    url: Url,
    /// The paths in `ssl-ca`, `ssl-cert` and `ssl-key`.
    files: [Option<String>; 3],
}

const FILES: [&str; 3] = ["ssl-ca", "ssl-cert", "ssl-key"];

/// The address, and what to call the store in messages.
pub(super) fn read(url: &str) -> Result<(Address, String), Error> {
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

    let is_tls = url.scheme() == "rediss";
    let mut files = [None, None, None];
    let unsupported = || {
        Error::config(
            "a Redis URL takes no #, and no parameters but ssl-ca, ssl-cert and ssl-key after rediss://",
        )
    };
    for (name, path) in url.query_pairs() {
        let at = FILES.iter().position(|known| is_tls && *known == name);
        files[at.ok_or_else(unsupported)?] = Some(path.into_owned());
    }
    if url.fragment().is_some() {
        return Err(unsupported());
    }
    url.set_query(None);
    let address = Address { url, files };
    address.client().map_err(|error| Error::config(format_args!("{label}: {error}")))?;
    Ok((address, label))
}

impl Address {
    /// A client with the certificates as they are now, since they may have been rotated.
    pub(super) fn client(&self) -> Result<Client, String> {
        let read = |at: usize| {
            let bytes = self.files[at].as_ref().map(fs::read).transpose();
            bytes.map_err(|error| format!("cannot read the file in {}: {error}", FILES[at]))
        };
        let url = self.url.as_str();
        let root_cert = read(0)?;
        let client_tls = match (read(1)?, read(2)?) {
            (Some(client_cert), Some(client_key)) => {
                Some(ClientTlsConfig { client_cert, client_key })
            }
            (None, None) => None,
            _ => return Err("ssl-cert and ssl-key must be given together".to_owned()),
        };
        let client = match self.url.scheme() {
            "rediss" => Client::build_with_tls(url, TlsCertificates { client_tls, root_cert }),
            _ => Client::open(url),
        };
        client.map_err(|error| error.to_string())
    }
}
