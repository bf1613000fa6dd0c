//! What PostgreSQL shows of the writes that it may have lost.

use sqlx::postgres::types::Oid;

use super::session::Session;
use crate::store::{
    Incarnation,
    incarnation::Origin,
    sql::dialect::{STANDBY, has_code, refused},
};

pub(super) const IS_AURORA: &str = "to_regproc('aurora_version') IS NOT NULL";

/// The cluster and its timeline, which changes at a promotion and not at a restart.
const TIMELINE: &str = "concat('postgres-', (pg_control_system()).system_identifier, '-', \
    left(pg_walfile_name(pg_current_wal_lsn()), 8))";

/// When the server started. A crash of one of its processes leaves this as it is, and loses no commit.
const STARTED: &str = "extract(epoch FROM pg_postmaster_start_time())";

/// Whether the era's row is older than its table's file, as it is after `VACUUM FULL` and is not after
/// `TRUNCATE` and `COPY`. The age of a very old row is negative.
const IS_REWRITTEN: &str = "SELECT coalesce(bool_and(age(era.xmin) NOT BETWEEN 0 AND age(pg_class.xmin)), true) \
    FROM rimeid_records AS era JOIN pg_class ON pg_class.oid = era.tableoid \
    WHERE namespace = '_store' AND name = 'era'";

/// The name, unless the server is a standby; when its statistics began; the table's OID and file; when
/// the server started; and that time in milliseconds if it has replayed its log since, or else 0.
type Signs = (Option<String>, String, Option<Oid>, Option<Oid>, String, i64);

/// Whether a function is missing, not supported, not allowed or not set up.
pub(super) fn is_unavailable(error: &sqlx::Error) -> bool {
    ["42883", "0A000", "42501", "55000"].iter().any(|code| has_code(error, code))
}

pub(super) async fn incarnation(session: &mut Session) -> sqlx::Result<Incarnation> {
    let mut now = without_origin(session).await?;
    // Few stores have had their table rewritten, so the others are spared this query.
    if now.was_emptied {
        now.origin.is_loaded = !session.row::<(bool,)>(IS_REWRITTEN).await?.0;
    }
    Ok(now)
}

async fn without_origin(session: &mut Session) -> sqlx::Result<Incarnation> {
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

/// A copy that is simply started keeps its timeline. But it replays its log, and most copies begin their
/// statistics anew, as after a crash. `TRUNCATE` and a restore from a dump give the table another file.
pub(super) fn query(session: &Session) -> String {
    let (name, replayed_ms) = match session.is_aurora {
        // Aurora shows no timeline. Each of its instances has a start time of its own.
        true => (format!("concat('aurora-', {STARTED})"), "0".to_owned()),
        false => (
            TIMELINE.to_owned(),
            format!(
                "CASE WHEN pg_last_wal_replay_lsn() IS NULL THEN 0 ELSE floor({STARTED} * 1000) END"
            ),
        ),
    };
    // A segment asks this for each range, so it has no subquery or join for the server to plan.
    format!(
        "SELECT CASE WHEN NOT pg_is_in_recovery() THEN {name} END, \
                concat(extract(epoch FROM (pg_stat_get_archiver()).stats_reset)), \
                to_regclass('rimeid_records')::oid, pg_relation_filenode(to_regclass('rimeid_records')), \
                concat({STARTED}), ({replayed_ms})::bigint"
    )
}

/// This cannot tell whether a table that has another file than its first was filled afresh.
pub(super) fn read(
    (name, reset, table, file, run, started_ms): Signs,
) -> sqlx::Result<Incarnation> {
    let signs = file.map_or(format!("{reset},"), |Oid(file)| format!("{reset},{file},"));
    let name = name.ok_or_else(|| refused(STANDBY))?;
    // What follows the last dash is the timeline, or Aurora's start.
    let lineage = name.rfind('-').map(|at| name[..=at].to_owned());
    Ok(Incarnation {
        signs,
        run,
        started_ms: started_ms.unsigned_abs(),
        was_emptied: file.is_some() && file != table,
        origin: Origin {
            lineage,
            table: table.map(|Oid(it)| it.to_string()).unwrap_or_default(),
            is_loaded: file.is_some() && file == table,
            created_ms: 0,
        },
        ..Incarnation::new(name)
    })
}
