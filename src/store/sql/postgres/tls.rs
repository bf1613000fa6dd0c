use sqlx::postgres::{PgConnectOptions, PgSslMode};

use crate::store::sql::{
    authority::{self, Server},
    dialect::Settings,
    url::Tls,
};

/// The options for one connect, which checks the server against the CA file as that is now.
pub(super) async fn with_fresh_tls(
    to: PgConnectOptions,
    settings: &Settings,
) -> sqlx::Result<PgConnectOptions> {
    let mut mode = to.get_ssl_mode();
    let name = to.get_host();
    if let Some(ca) = settings.ca.as_ref().filter(|_| to.get_socket().is_none()) {
        let address = (settings.other_host.as_deref().unwrap_or(name), to.get_port());
        // An SSLRequest is its length and the number 80877103.
        let request = &[0, 0, 0, 8, 4, 210, 22, 47];
        let server = Server { name, address, greets: false, request, consent: b"S" };
        if authority::check(ca, server).await? == Tls::VerifyHost {
            mode = PgSslMode::VerifyFull;
        }
    }
    // Setting the mode makes sqlx forget the certificates that it has read.
    Ok(to.ssl_mode(mode))
}
