//! What MySQL and MariaDB show of their replicas, and of the writes that they may have lost.

use std::str::FromStr;

use super::session::{Session, Variables};
use crate::store::{
    Incarnation,
    sql::dialect::{Dialect, refused},
};

/// The variables that tell servers apart. No server has them all.
pub(super) const IDENTITY: [&str; 7] = [
    "read_only",
    "innodb_read_only",
    "wsrep_on",
    "group_replication_group_name",
    "aurora_server_id",
    "server_uuid",
    "server_id",
];

/// A restore from a dump creates the table anew.
const CREATED: &str = "(SELECT UNIX_TIMESTAMP(create_time) FROM information_schema.tables \
    WHERE table_schema = DATABASE() AND table_name = 'rimeid_records')";

/// The cluster, if all of its members take writes, and otherwise the server.
pub(super) async fn incarnation(session: &mut Session) -> sqlx::Result<Incarnation> {
    let [read_only, is_reader, galera, group, aurora, uuid, id, created] =
        identity(session).await?;
    // A primary that was demoted must not pass for the incarnation that it once was.
    if is_on(&read_only) || is_on(&is_reader) {
        return Err(refused("the server is read-only; connect to the primary"));
    }
    let (name, sign) = if is_on(&galera) {
        // The number of the membership changes when a member that was cut off is made the primary.
        let names = ["wsrep_cluster_state_uuid", "wsrep_cluster_conf_id"];
        let status = session.show("STATUS", &names).await?;
        (format!("galera-{}", required::<String>(&status, names[0])?), required(&status, names[1])?)
    } else if !group.is_empty() {
        (format!("group-{group}"), String::new())
    } else if !aurora.is_empty() {
        // Its clusters can share one `server_uuid`.
        (format!("mysql-{uuid}"), aurora)
    } else {
        // MariaDB's `server_uid` comes from the network address, which a container's restart
        // changes. Replication makes sure that a replica has another `server_id`.
        let name = if uuid.is_empty() { format!("mariadb-{id}") } else { format!("mysql-{uuid}") };
        let signs = if created.is_empty() { created } else { created + "," };
        return Ok(Incarnation { signs, ..Incarnation::new(name) });
    };
    // A cluster keeps its name when it is started from a stale member, so every start counts. The
    // clock is read before the uptime, so that the result is never later than the true start.
    let now_s = session.now_ms().await?.unsigned_abs() / 1000;
    let uptime_s = required(&session.show("STATUS", &["Uptime"]).await?, "Uptime")?;
    let started_ms = now_s.saturating_sub(uptime_s) * 1000;
    Ok(Incarnation { signs: sign + ",", started_ms, ..Incarnation::new(name) })
}

/// Only a user with special rights can see the replicas, so a binary log counts as having one. That
/// holds for semi-synchronous replication too, where a wait that is killed ends in success.
pub(super) async fn has_lagging_replica(session: &mut Session) -> sqlx::Result<bool> {
    let [_, _, galera, group, aurora, ..] = identity(session).await?;
    let has_log = is_on(session.show("VARIABLES", &["log_bin"]).await?.get("log_bin"));
    Ok(!aurora.is_empty() || has_log && !is_on(&galera) && group.is_empty())
}

/// The values of [`IDENTITY`], and then when the table was created. One that is lacking is empty.
async fn identity(session: &mut Session) -> sqlx::Result<[String; 8]> {
    let column = |name| match session.has_variable(name) {
        true => format!("CAST(@@GLOBAL.{name} AS CHAR)"),
        false => "''".to_owned(),
    };
    let columns = IDENTITY.map(column).join(", ");
    let row = session.prepared_row(format!("(SELECT {columns}, CAST({CREATED} AS CHAR))")).await?;
    row.try_into().map_err(|_| sqlx::Error::RowNotFound)
}

/// A status value without which a loss of writes would go unseen.
fn required<T: FromStr>(status: &Variables, name: &str) -> sqlx::Result<T> {
    let value = Some(status.get(name)).filter(|value| !value.is_empty());
    value.and_then(|value| value.parse().ok()).ok_or_else(|| {
        refused(format_args!(
            "the server does not show {name}, so a fail-over could not be noticed; if it never loses a \
             write, use --no-fence, RIMEID_NO_FENCE=true or StoreOptions::fence(false)"
        ))
    })
}

fn is_on(value: &str) -> bool {
    !["", "0", "OFF"].contains(&value)
}
