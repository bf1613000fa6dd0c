//! What `Store::check` tests on MySQL and MariaDB.

use super::session::Session;
use crate::store::{
    Finding,
    sql::{
        check::{Check, counters_table, durable, lossy_replication},
        dialect::Dialect,
    },
};

/// Semi-synchronous replication turns asynchronous after its time-out. One of at least a day, in
/// milliseconds, counts as never.
const NEVER_MS: u64 = 86_400_000;

impl Check for Session {
    async fn check(&mut self, is_fenced: bool) -> sqlx::Result<Vec<Finding>> {
        run(self, is_fenced).await
    }
}

async fn run(session: &mut Session, is_fenced: bool) -> sqlx::Result<Vec<Finding>> {
    let mut findings = settings(session, is_fenced).await?;
    let counters = session.settings.counters.clone();
    let ours = format!("table_name IN ('rimeid_records', '{counters}')");

    let sql = format!(
        "SELECT table_name, engine FROM information_schema.tables \
         WHERE table_schema = DATABASE() AND {ours} AND engine <> 'InnoDB'"
    );
    for (name, engine) in session.pairs(&sql).await? {
        let message = format_args!(
            "{name} uses {engine}, so a crash can lose writes; run ALTER TABLE {name} ENGINE = InnoDB"
        );
        findings.push(Finding::danger("durability", message));
    }
    let sql = format!(
        "SELECT table_name, MIN(table_schema) FROM information_schema.tables \
         WHERE table_schema <> DATABASE() AND {ours} GROUP BY table_name"
    );
    for (name, database) in session.pairs(&sql).await? {
        let message = format_args!(
            "there is another {name} in the database {database}, whose users can get the same values"
        );
        findings.push(Finding::warning("tables", message));
    }
    if let Some(max_id_type) = session.max_id_type().await? {
        findings.extend(counters_table(&counters, &max_id_type, session.has_unique_key().await?));
    }
    Ok(findings)
}

async fn settings(session: &mut Session, is_fenced: bool) -> sqlx::Result<Vec<Finding>> {
    let names = [
        "innodb_flush_log_at_trx_commit",
        "log_bin",
        "sync_binlog",
        "wsrep_on",
        "group_replication_group_name",
    ];
    let server = session.show("VARIABLES", &names).await?;
    let [flush, log_bin, sync_binlog, galera, group] = names.map(|name| server.get(name));
    // On MariaDB, 3 flushes more often than 1.
    let mut findings = vec![durable(names[0], flush, if flush == "3" { "3" } else { "1" })];
    if log_bin == "ON" {
        findings.push(durable("sync_binlog", sync_binlog, "1"));
    }

    if session.has_variable("aurora_server_id") {
        let what = "Aurora can lose writes in a fail-over between regions";
        findings.push(lossy_replication(
            is_fenced,
            what,
            "turn the fence on if you have a second region",
        ));
    } else if galera == "ON" || !group.is_empty() {
        let message = "a cluster certifies each write; after a full stop, start it from its most advanced member";
        findings.push(Finding::ok("replication", message));
    } else if log_bin != "ON" {
        findings.push(Finding::ok("replication", "there is no binary log, and so no replica"));
    } else {
        findings.extend(binary_log(session, is_fenced).await?);
    }
    Ok(findings)
}

/// Tests the replication of a server that has a binary log.
async fn binary_log(session: &mut Session, is_fenced: bool) -> sqlx::Result<Vec<Finding>> {
    let mut all = session.pairs("SHOW GLOBAL VARIABLES LIKE 'rpl_semi_sync_%'").await?;
    all.extend(session.pairs("SHOW GLOBAL STATUS LIKE 'rpl_semi_sync_%'").await?);
    // MySQL says "source" where MariaDB and its own older versions say "master".
    let semi_sync = |setting: &str| {
        let names = ["master", "source"].map(|word| format!("rpl_semi_sync_{word}_{setting}"));
        let found = all.iter().find(|(name, _)| names.contains(&name.to_lowercase()));
        found.map_or("", |(_, value)| value)
    };
    if semi_sync("enabled") != "ON" {
        let cure = "if you fail over, use semi-synchronous replication";
        return Ok(vec![lossy_replication(is_fenced, "any replica is asynchronous", cure)]);
    }

    let timeout_ms = semi_sync("timeout").parse().unwrap_or(0);
    let mut findings = Vec::new();
    if timeout_ms < NEVER_MS {
        let what = format!("semi-synchronous replication turns asynchronous after {timeout_ms} ms");
        findings.push(lossy_replication(is_fenced, &what, "raise its time-out to a day or more"));
    } else if semi_sync("wait_no_slave") == "OFF" || semi_sync("wait_no_replica") == "OFF" {
        let what = "semi-synchronous replication does not wait when no replica is connected";
        findings.push(lossy_replication(
            is_fenced,
            what,
            "turn its wait_no_slave or wait_no_replica on",
        ));
    }
    if semi_sync("clients") == "0" {
        // If nothing above lets writes through, they wait for ever.
        let finding = if findings.is_empty() { Finding::danger } else { Finding::warning };
        let message = "semi-synchronous replication is on, and no replica is connected; start one";
        findings.push(finding("replication", message));
    }
    if semi_sync("wait_point") == "AFTER_COMMIT" {
        let finding = if is_fenced { Finding::warning } else { Finding::danger };
        let message = "with AFTER_COMMIT, a write can be read before a replica has it; set the \
                       semi-synchronous wait point to AFTER_SYNC";
        findings.push(finding("replication", message));
    }
    if findings.is_empty() {
        findings.push(Finding::ok(
            "replication",
            "replication is semi-synchronous, and does not time out",
        ));
    }
    Ok(findings)
}
