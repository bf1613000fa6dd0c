//! What `Store::check` tests on PostgreSQL.

use super::{
    replication::IS_AURORA,
    session::{ONE_COPY, Session},
};
use crate::store::{
    Finding,
    sql::{
        check::{Check, counters_table, durable, lossy_replication},
        dialect::Table,
    },
};

/// The standbys that are connected. `pg_stat_replication` lists logical consumers too.
const STANDBYS: &str = "(SELECT * FROM pg_stat_replication WHERE NOT EXISTS \
    (SELECT FROM pg_replication_slots WHERE slot_type = 'logical' AND active_pid = pid)) AS standbys";

impl Check for Session {
    async fn check(&mut self, is_fenced: bool) -> sqlx::Result<Vec<Finding>> {
        run(self, is_fenced).await
    }
}

async fn run(session: &mut Session, is_fenced: bool) -> sqlx::Result<Vec<Finding>> {
    let sql = format!(
        "SELECT current_setting('fsync'), current_setting('synchronous_standby_names'), \
         (SELECT count(*) FROM {STANDBYS}), pg_has_role('pg_read_all_stats', 'usage'), {IS_AURORA}"
    );
    let (fsync, synchronous, replicas, sees_standbys, is_aurora): (
        String,
        String,
        i64,
        bool,
        bool,
    ) = session.row(&sql).await?;
    // A slot that nobody uses stands for a standby that is cut off.
    let sql = "SELECT FROM pg_replication_slots WHERE slot_type = 'physical' AND NOT active";
    let may_lag = !session.rows::<()>(sql).await?.is_empty();
    let mut findings = vec![durable("fsync", &fsync, "on")];
    findings.push(match (synchronous.trim(), replicas) {
        _ if is_aurora => lossy_replication(is_fenced, "Aurora can lose writes in a fail-over between regions", "turn the fence on if you have a second region"),
        ("", 0) if !may_lag => Finding::ok("replication", "no standby is connected"),
        ("", _) => lossy_replication(is_fenced, "replication is asynchronous", "set synchronous_standby_names"),
        (_, 0) => Finding::danger("replication", "writes wait for a synchronous standby, and none is connected; start it"),
        _ if sees_standbys => Finding::ok("replication", "replication is synchronous; promote only a synchronous standby"),
        _ => Finding::warning("replication", "replication is synchronous, but this role cannot confirm a commit; grant it pg_read_all_stats"),
    });

    let sql = "SELECT to_regclass('rimeid_records') IS NOT NULL \
               OR coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)";
    if !session.row::<(bool,)>(sql).await?.0 {
        let message = "this role neither finds rimeid_records nor can create it; grant it USAGE on \
                       the schema, and either CREATE or the rights on the table";
        findings.push(Finding::danger("privileges", message));
    }

    for table in [Table::Records, Table::Counters] {
        let name = session.settings.name(table).to_owned();
        let sql = format!(
            "SELECT FROM pg_class WHERE oid = to_regclass('\"{name}\"') AND relpersistence <> 'p'"
        );
        if !session.rows::<()>(&sql).await?.is_empty() {
            let message = format_args!(
                "{name} is unlogged, so a crash empties it; run ALTER TABLE {name} SET LOGGED"
            );
            findings.push(Finding::danger("durability", message));
        }
        let schemas = session.other_copies(table).await?.join(", ");
        if !schemas.is_empty() {
            let message = format!(
                "there is another {name} in {schemas}, whose users can get the same values"
            );
            findings.push(match session.has_chosen_schema().await? {
                true => Finding::warning("tables", message),
                false => Finding::danger("tables", format_args!("{message}; {ONE_COPY}")),
            });
        }
    }

    let name = session.settings.counters.clone();
    let sql = format!(
        "SELECT format_type(max_id.atttypid, NULL), EXISTS (SELECT FROM pg_index \
                   WHERE indrelid = tag.attrelid AND indisunique AND indnkeyatts = 1 AND indkey[0] = tag.attnum) \
               FROM pg_attribute max_id JOIN pg_attribute tag USING (attrelid) \
               WHERE attrelid = to_regclass('\"{name}\"') AND max_id.attname = 'max_id' AND tag.attname = 'biz_tag'"
    );
    for (max_id_type, has_unique_key) in session.rows::<(String, bool)>(&sql).await? {
        findings.extend(counters_table(&name, &max_id_type, has_unique_key));
    }
    Ok(findings)
}
