//! URLs with several hosts, as libpq reads them, and finding the primary among those.

use std::time::Duration;

use sqlx::{Connection, Executor, PgConnection, Row, postgres::PgConnectOptions};
use tokio::{
    task::JoinSet,
    time::{Instant, timeout_at},
};

use crate::{
    store::{
        sql::dialect::{Settings, refused},
        warnings::Warnings,
    },
    value::error::Error,
};

/// Each connection asks them all.
const MAX_HOSTS: usize = 16;
/// Once a primary has answered, the other hosts have this long to show that they are primaries too.
const GRACE: Duration = Duration::from_millis(100);

/// A URL for each of the hosts in this one, without the parameters that choose among them.
pub(super) fn one_url_each(url: &str, warnings: &Warnings) -> Result<Vec<String>, Error> {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (scheme, rest) = base.split_once("://").unwrap_or_default();
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (log_in, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));

    // Each of these has one item for every host, or one for all.
    let mut lists = vec![(None, items(hosts))];
    let mut others = Vec::new();
    for parameter in query.split('&').filter(|it| !it.is_empty()) {
        match parameter.split_once('=').unwrap_or_default() {
            ("target_session_attrs", "any" | "read-write" | "primary") => {}
            ("target_session_attrs", _) => warnings.add(
                "the parameter target_session_attrs in the store's URL has no effect, since a store \
                 needs the primary",
            ),
            (name @ ("host" | "port"), value) => lists.push((Some(name), items(value))),
            _ => others.push(parameter.to_owned()),
        }
    }
    let count = lists.iter().map(|(_, items)| items.len()).max().unwrap_or(1);
    let problem = if count > MAX_HOSTS {
        format!("has {count} hosts (at most {MAX_HOSTS})")
    } else if lists.iter().any(|(_, items)| ![1, count].contains(&items.len())) {
        "has lists of hosts and ports that differ in length".to_owned()
    } else if lists.iter().any(|(_, items)| items.len() > 1 && items.contains(&String::new())) {
        "has an empty item in a list of hosts or ports".to_owned()
    } else if count > 1 && others.iter().any(|it| it.starts_with("hostaddr=")) {
        "has several hosts, so it cannot have hostaddr; give the addresses as the hosts".to_owned()
    } else {
        let url_of = |at: usize| {
            let item = |items: &[String]| items[at % items.len()].clone();
            let named = |(name, items): &(Option<&str>, Vec<_>)| {
                Some(format!("{}={}", (*name)?, item(items)))
            };
            let query =
                Vec::from_iter(lists.iter().filter_map(named).chain(others.iter().cloned()));
            format!("{scheme}://{log_in}{}{path}?{}", item(&lists[0].1), query.join("&"))
        };
        return Ok((0..count).map(url_of).collect());
    };
    Err(Error::config(format_args!("the store's URL {problem}")))
}

/// Tools that build a URL escape the commas in its parameters.
fn items(list: &str) -> Vec<String> {
    list.replace("%2C", ",").replace("%2c", ",").split(',').map(str::to_owned).collect()
}

pub(super) fn address(host: &PgConnectOptions) -> String {
    format!("{}:{}", host.get_host(), host.get_port())
}

/// Asks all hosts at once, so that one which is silent holds nothing up. If every one is a standby, it
/// gives one of those, which can still be read.
pub(super) async fn connect_to_primary(
    mut hosts: Vec<PgConnectOptions>,
    settings: &Settings,
) -> sqlx::Result<PgConnection> {
    if hosts.len() == 1 {
        return connect(hosts.remove(0), settings).await;
    }
    let mut asking = JoinSet::new();
    let mut silent: Vec<_> = hosts.iter().map(address).collect();
    for host in hosts {
        let settings = settings.clone();
        asking.spawn(async move { (address(&host), ask(host, &settings).await) });
    }

    // This ends before the store's time-out does, so that the error can say what each host did.
    let mut deadline = Instant::now() + settings.timeout * 4 / 5;
    let mut primaries = Vec::new();
    let mut standbys = Vec::new();
    let mut failures = Vec::new();
    while let Ok(Some(joined)) = timeout_at(deadline, asking.join_next()).await {
        let (address, answer) = joined.map_err(refused)?;
        silent.retain(|it| *it != address);
        match answer {
            Ok((connection, Some(name))) => {
                deadline = deadline.min(Instant::now() + GRACE);
                primaries.push((address, name, connection));
            }
            Ok((connection, None)) => standbys.push((address, connection)),
            Err(error) => failures.push(format!("{address}: {error}")),
        }
    }
    failures.extend(silent.iter().map(|address| format!("{address} does not answer")));

    // Two addresses may lead to one server.
    let chosen = match (primaries.pop(), primaries.first()) {
        (Some((one, name, _)), Some((other, ..))) if primaries.iter().any(|it| it.1 != name) => {
            Err(refused(format_args!(
                "both {one} and {other} take writes, and would give out the same IDs; stop the one that \
                 is no longer the primary"
            )))
        }
        (Some((.., connection)), _) => Ok(connection),
        (None, _) if failures.is_empty() => {
            standbys.pop().map(|(_, connection)| connection).ok_or(sqlx::Error::RowNotFound)
        }
        (None, _) => {
            failures.extend(standbys.iter().map(|(address, _)| format!("{address} is a standby")));
            Err(refused(format_args!("no host is the primary ({})", failures.join("; "))))
        }
    };
    let unused = primaries.into_iter().map(|it| it.2).chain(standbys.into_iter().map(|it| it.1));
    for connection in unused {
        // Otherwise the server logs an aborted connection. Nothing else depends on this.
        let _ = connection.close().await;
    }
    chosen
}

async fn ask(
    host: PgConnectOptions,
    settings: &Settings,
) -> sqlx::Result<(PgConnection, Option<String>)> {
    let mut connection = connect(host, settings).await?;
    let name = primary_name(&mut connection).await?;
    Ok((connection, name))
}

/// Something that tells this server from others, unless it refuses writes.
pub(super) async fn primary_name(connection: &mut PgConnection) -> sqlx::Result<Option<String>> {
    let sql = "SELECT CASE WHEN current_setting('transaction_read_only') = 'off' \
               THEN concat(extract(epoch FROM pg_postmaster_start_time())) END";
    // Plain text is not prepared, which a pooler would not allow.
    connection.fetch_all(sql).await?.pop().ok_or(sqlx::Error::RowNotFound)?.try_get(0)
}

async fn connect(host: PgConnectOptions, settings: &Settings) -> sqlx::Result<PgConnection> {
    let host = super::tls::with_fresh_tls(host, settings).await?;
    // PgBouncer refuses this start-up parameter, and we read no floats.
    let connected = PgConnection::connect_with(&host.extra_float_digits(None)).await;
    connected.map_err(|error| match error.to_string() {
        text if text.contains("unsupported startup parameter") => refused(format_args!(
            "{text}; this server is a pooler such as PgBouncer, so set that on the role instead"
        )),
        _ => error,
    })
}
