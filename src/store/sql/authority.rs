//! Checking a server's certificate against a CA file alone.
//!
//! sqlx trusts the system's roots as well as such a file, and has no way to leave them out. So before
//! each connect there is a handshake of our own, which sends no password.

use std::{fs, io, path::Path};

use super::{dialect::refused, url::Tls};

/// A server, and how to ask it for TLS.
#[cfg_attr(not(any(feature = "postgres", feature = "mysql")), expect(dead_code))]
pub(super) struct Server<'a> {
    /// The name that its certificate should have.
    pub(super) name: &'a str,
    pub(super) address: (&'a str, u16),
    /// Whether it sends a packet first, as MySQL does.
    pub(super) greets: bool,
    pub(super) request: &'a [u8],
    /// What it answers if it agrees.
    pub(super) consent: &'a [u8],
}

/// Gives the mode for the driver's own handshake. It has the host's name checked too if the
/// certificate has that name, so that a public certificate for some other name cannot pass there.
///
/// With an `-own-tls` feature alone, the roots are the program's choice, and nothing is checked here.
pub(super) async fn check(ca: &Path, server: Server<'_>) -> sqlx::Result<Tls> {
    let pem =
        fs::read(ca).map_err(|error| refused(format_args!("cannot read the CA file: {error}")))?;
    let has_its_name = handshake(&pem, server).await.map_err(|error| {
        refused(format_args!("cannot check the server's certificate against the CA file: {error}"))
    })?;
    Ok(if has_its_name { Tls::VerifyHost } else { Tls::VerifyCa })
}

#[cfg(not(any(feature = "postgres", feature = "mysql")))]
async fn handshake(_: &[u8], _: Server<'_>) -> io::Result<bool> {
    Ok(false)
}

/// Fails unless the certificate comes from one of these CAs. Says whether it has the server's name.
#[cfg(any(feature = "postgres", feature = "mysql"))]
async fn handshake(pem: &[u8], server: Server<'_>) -> io::Result<bool> {
    use std::sync::Arc;

    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };
    use tokio_rustls::{
        TlsConnector,
        rustls::{
            CertificateError, ClientConfig, Error, RootCertStore,
            crypto::ring,
            pki_types::{CertificateDer, ServerName, pem::PemObject},
        },
    };

    let mut roots = RootCertStore::empty();
    if roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten()).0 == 0 {
        return Err(io::Error::other("the file holds no certificate in PEM form"));
    }
    #[allow(
        deprecated,
        reason = "sqlx uses this provider, and the two must accept the same servers"
    )]
    let config = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let unbracketed = |host: &'_ str| host.trim_matches(['[', ']']).to_owned();
    let name = ServerName::try_from(unbracketed(server.name)).map_err(io::Error::other)?;

    let mut stream = TcpStream::connect((unbracketed(server.address.0), server.address.1)).await?;
    if server.greets {
        // The lowest three bytes of a packet's header are its length.
        let len = stream.read_u32_le().await? & 0xff_ffff;
        tokio::io::copy(&mut (&mut stream).take(len.into()), &mut tokio::io::sink()).await?;
    }
    stream.write_all(server.request).await?;
    let mut answer = vec![0; server.consent.len()];
    stream.read_exact(&mut answer).await?;
    if answer != server.consent {
        return Err(io::Error::other("the server does not offer TLS"));
    }
    let Err(error) = TlsConnector::from(Arc::new(config)).connect(name, stream).await else {
        return Ok(true);
    };
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        // rustls looks at the name only when the certificate has passed.
        Some(Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. })) => {
            Ok(false)
        }
        // The server may want a client's certificate, which only the driver sends.
        Some(Error::AlertReceived(_)) => Ok(true),
        _ => Err(error),
    }
}
