use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};

use crate::store::sql::{
    authority::{self, Server},
    dialect::Settings,
    url::Tls,
};

/// The options for one connect, which checks the server against the CA file as that is now.
pub(super) async fn with_fresh_tls(
    to: MySqlConnectOptions,
    settings: &Settings,
) -> sqlx::Result<MySqlConnectOptions> {
    let mut mode = to.get_ssl_mode();
    let address = (to.get_host(), to.get_port());
    if let Some(ca) = settings.ca.as_ref().filter(|_| to.get_socket().is_none()) {
        let name = settings.other_host.as_deref().unwrap_or(address.0);
        // An SSLRequest has a packet's header, the flags for protocol 4.1 and TLS, the greatest size
        // of a packet, the character set and 23 zeros.
        let request = &[&[32, 0, 0, 1, 0, 0x8a, 0, 0, 0, 0, 0, 1, 45][..], &[0; 23]].concat();
        let server = Server { name, address, greets: true, request, consent: b"" };
        if authority::check(ca, server).await? == Tls::VerifyHost {
            mode = MySqlSslMode::VerifyIdentity;
        }
    }
    // Setting the mode makes sqlx forget the certificates that it has read.
    Ok(to.ssl_mode(mode))
}
