//! What MySQL and MariaDB show of the writes that they may have lost.

use std::str::FromStr;

use sqlx::{Row, mysql::MySqlRow};

use super::session::{Session, Variables, show, texts};
use crate::store::{
    Incarnation,
    incarnation::Origin,
    sql::dialect::{STANDBY, refused},
};

pub(super) const NOW_MS: &str =
    "(SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)";
/// The status values of a cluster that show a loss of writes.
const STATUS: [&str; 3] = ["wsrep_cluster_state_uuid", "wsrep_cluster_conf_id", "Uptime"];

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

/// In Group Replication, this changes with the members. So it does when a minority is forced to go on.
const VIEW: &str = "(SELECT view_id FROM performance_schema.replication_group_member_stats \
    WHERE member_id = @@GLOBAL.server_uuid)";

/// The statements that [`read`] has the rows of. The clock is read before the uptime, so that the
/// server's start is never taken for later than it was.
pub(super) fn query(session: &Session) -> String {
    let column = |name| match session.has_variable(name) {
        true => format!("CAST(@@GLOBAL.{name} AS CHAR)"),
        false => "''".to_owned(),
    };
    let columns = IDENTITY.map(column).join(", ");
    let status =
        if is_cluster(session) { format!("; {}", show("STATUS", &STATUS)) } else { String::new() };
    let view = if is_group(session) { VIEW } else { "''" };
    format!("(SELECT {columns}, CAST({CREATED} AS CHAR), {view}); {NOW_MS}{status}")
}

/// Says what to do if [`query`] has failed for want of a privilege.
pub(super) fn explain(error: sqlx::Error) -> sqlx::Error {
    let table = "replication_group_member_stats";
    match error.as_database_error().filter(|it| it.message().contains(table)) {
        Some(_) => refused(format_args!(
            "a forced quorum could not be noticed; grant SELECT on performance_schema.{table} ({error})"
        )),
        None => error,
    }
}

/// Takes the rows of [`query`] off the end. Gives the server's time, and its incarnation, which is the
/// cluster if all of its members take writes, and otherwise the server.
pub(super) fn read(rows: &mut Vec<MySqlRow>) -> sqlx::Result<(Incarnation, i64)> {
    let mut status = Variables::default();
    while let Some(row) = rows.pop_if(|row| row.len() == 2) {
        status.0.insert(row.try_get_unchecked(0)?, row.try_get_unchecked(1)?);
    }
    let mut last = || rows.pop().ok_or(sqlx::Error::RowNotFound);
    let now_ms: i64 = last()?.try_get(0)?;
    let identity = texts(&last()?)?.try_into().map_err(|_| sqlx::Error::RowNotFound)?;
    Ok((incarnation(identity, &status, now_ms)?, now_ms))
}

/// `identity` has the values of [`IDENTITY`], then when the table was created, and the group's view.
/// One that is lacking is empty.
fn incarnation(
    identity: [String; 9],
    status: &Variables,
    now_ms: i64,
) -> sqlx::Result<Incarnation> {
    let [read_only, is_reader, galera, group, aurora, uuid, id, created, view] = identity;
    // A primary that was demoted must not pass for the incarnation that it once was.
    if is_on(&read_only) || is_on(&is_reader) {
        return Err(refused(STANDBY));
    }
    let (name, sign) = if is_on(&galera) {
        // The number of the membership changes when a member that was cut off is made the primary.
        (format!("galera-{}", required::<String>(status, STATUS[0])?), required(status, STATUS[1])?)
    } else if !group.is_empty() {
        if view.is_empty() {
            return Err(refused("the server is not a member of its group; connect to the primary"));
        }
        (format!("group-{group}"), String::new())
    } else if !aurora.is_empty() {
        // Its clusters can share one `server_uuid`.
        (format!("mysql-{uuid}"), aurora)
    } else {
        // MariaDB's `server_uid` comes from the network address, which a container's restart
        // changes. Replication makes sure that a replica has another `server_id`.
        let name = if uuid.is_empty() { format!("mariadb-{id}") } else { format!("mysql-{uuid}") };
        let signs = if created.is_empty() { created } else { created + "," };
        let origin = Origin { is_loaded: true, ..Origin::default() };
        return Ok(Incarnation { signs, origin, ..Incarnation::new(name) });
    };
    // A cluster keeps its name when it is started from a stale member, so every start counts.
    let now_s = now_ms.unsigned_abs() / 1000;
    let uptime_s = required(status, "Uptime")?;
    let started_ms = now_s.saturating_sub(uptime_s) * 1000;
    // There is no time while there is no table.
    let created_ms = created.parse::<u64>().map_or(0, |seconds| seconds * 1000);
    let origin = Origin { created_ms, ..Origin::default() };
    Ok(Incarnation { signs: sign + ",", started_ms, view, origin, ..Incarnation::new(name) })
}

pub(super) fn is_read_only(session: &Session) -> bool {
    IDENTITY[..2].iter().any(|name| is_on(session.variables.get(name)))
}

/// As the server said when the connection was made, which is at most a second ago.
fn is_cluster(session: &Session) -> bool {
    let variables = &session.variables;
    is_on(variables.get("wsrep_on"))
        || is_group(session)
        || !variables.get("aurora_server_id").is_empty()
}

fn is_group(session: &Session) -> bool {
    !session.variables.get("group_replication_group_name").is_empty()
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
