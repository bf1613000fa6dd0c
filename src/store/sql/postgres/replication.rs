//! What PostgreSQL shows of its replicas, and of the writes that it may have lost.

use sqlx::postgres::types::Oid;

use super::session::Session;
use crate::store::{
    Incarnation,
    sql::dialect::{has_code, refused},
};

/// The standbys that are connected. `pg_stat_replication` lists logical consumers too.
pub(super) const STANDBYS: &str = "(SELECT * FROM pg_stat_replication WHERE NOT EXISTS \
    (SELECT FROM pg_replication_slots WHERE slot_type = 'logical' AND active_pid = pid)) AS standbys";

pub(super) const IS_AURORA: &str = "to_regproc('aurora_version') IS NOT NULL";

/// The cluster and its timeline, which changes at a promotion and not at a restart.
const TIMELINE: &str = "concat('postgres-', (pg_control_system()).system_identifier, '-', \
    left(pg_walfile_name(pg_current_wal_lsn()), 8))";

/// Aurora shows no timeline. Each of its instances has a start time of its own.
const START_TIME: &str = "concat('aurora-', extract(epoch FROM pg_postmaster_start_time()))";

/// The name, unless the server is a standby; when its statistics began; and the table's OID and file.
type Signs = (Option<String>, String, Option<Oid>, Option<Oid>);

/// Whether a function is missing, not supported, not allowed or not set up.
pub(super) fn is_unavailable(error: &sqlx::Error) -> bool {
    ["42883", "0A000", "42501", "55000"].iter().any(|code| has_code(error, code))
}

pub(super) async fn incarnation(session: &mut Session) -> sqlx::Result<Incarnation> {
    match session.row_without_locks(&query(session)).await {
        Err(error) if is_unavailable(&error) => {
            if session.row::<(bool,)>(&format!("SELECT {IS_AURORA}")).await?.0 {
                session.is_aurora = true;
                return read(session.row_without_locks(&query(session)).await?);
            }
            Err(refused(format_args!(
                "the server does not show its timeline, so a fail-over could not be noticed; if it \
                 never loses a write, use --no-fence, RIMEID_NO_FENCE=true or \
                 StoreOptions::fence(false) ({error})"
            )))
        }
        signs => read(signs?),
    }
}

/// A copy that is simply started keeps its timeline, but its statistics begin anew, as they do after
/// a crash. `TRUNCATE` and a restore from a dump give the table another file.
pub(super) fn query(session: &Session) -> String {
    let name = if session.is_aurora { START_TIME } else { TIMELINE };
    // A segment asks this for each range, so it has no subquery or join for the server to plan.
    format!(
        "SELECT CASE WHEN NOT pg_is_in_recovery() THEN {name} END, \
                concat(extract(epoch FROM (pg_stat_get_archiver()).stats_reset)), \
                to_regclass('rimeid_records')::oid, pg_relation_filenode(to_regclass('rimeid_records'))"
    )
}

pub(super) fn read((name, reset, table, file): Signs) -> sqlx::Result<Incarnation> {
    let signs = file.map_or(format!("{reset},"), |Oid(file)| format!("{reset},{file},"));
    let name = name.ok_or_else(|| refused("the server is a standby; connect to the primary"))?;
    Ok(Incarnation {
        signs,
        was_emptied: file.is_some() && file != table,
        ..Incarnation::new(name)
    })
}

/// A slot that nobody uses stands for a standby that is cut off. A role that cannot see whether a
/// standby is synchronous must assume that it is not.
pub(super) async fn has_lagging_replica(session: &mut Session) -> sqlx::Result<bool> {
    let sql = format!(
        "SELECT {IS_AURORA} \
             OR EXISTS (SELECT FROM {STANDBYS} WHERE coalesce(sync_state, '') NOT IN ('sync', 'quorum')) \
             OR EXISTS (SELECT FROM pg_replication_slots WHERE slot_type = 'physical' AND NOT active)"
    );
    Ok(session.row::<(bool,)>(&sql).await?.0)
}
