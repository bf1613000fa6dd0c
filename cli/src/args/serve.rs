//! The flags of `rimeid serve`.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use jiff::tz::TimeZone;

use crate::{settings::GeneratorArgs, time};

const SHORTEST_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// The address and port. Any address but loopback needs a token or --no-auth
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    pub listen: SocketAddr,
    /// Ask callers for the bearer token in this file [env: RIMEID_SERVE_TOKEN, the token itself]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Serve beyond loopback without a token
    #[arg(long, conflicts_with = "token_file")]
    pub no_auth: bool,
    /// Create a segment key when a caller first asks for it. Its values start at 1, or at 2,000,001 once the store has failed over
    #[arg(long, conflicts_with = "no_store")]
    pub create_keys: bool,
    /// Add Leaf's routes, and make `twitter` the default layout. Give --nodes that no Leaf worker has
    #[arg(long)]
    pub leaf: bool,
    /// The same, with the database and the two modes from Leaf's own file
    #[arg(long, value_name = "FILE")]
    pub leaf_properties: Option<PathBuf>,
    /// Beyond this many connections, the one that has been idle for longest gives way
    #[arg(long, value_name = "COUNT", default_value_t = 900, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_connections: u16,
    /// Close a connection that has begun no request for this long
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = rimeid::Config::parse_duration)]
    idle_timeout: Duration,
    /// Drop a segment key, and its unused values, when nobody has asked for it for this long
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = rimeid::Config::parse_duration)]
    key_timeout: Duration,
    /// The zone for times: an offset, a name or "local" [default: UTC, or local with --leaf]
    #[arg(long, allow_hyphen_values = true, value_parser = time::zone)]
    pub tz: Option<TimeZone>,
    #[command(flatten)]
    pub generator: GeneratorArgs,
}

impl Args {
    pub fn has_leaf_routes(&self) -> bool {
        self.leaf || self.leaf_properties.is_some()
    }

    pub fn idle_timeout(&self) -> Duration {
        self.idle_timeout.clamp(SHORTEST_TIMEOUT, Duration::from_secs(86_400))
    }

    pub fn key_timeout(&self) -> Duration {
        self.key_timeout.max(SHORTEST_TIMEOUT)
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let parsed = text.replacen("localhost:", "127.0.0.1:", 1).parse();
    parsed.or(Err("expected an IP address and a port, such as 127.0.0.1:8080 or [::]:8080"))
}
