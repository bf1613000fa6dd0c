//! What `Store::check` tests on MySQL and MariaDB.

use super::session::Session;
use crate::store::{
    Finding,
    sql::check::{Check, Usage, counters_table, durable},
};

/// Semi-synchronous replication turns asynchronous after its time-out. One of at least a day, in
/// milliseconds, counts as never.
const NEVER_MS: u64 = 86_400_000;
const OUR_TABLES: &str = "table_name IN ('rimeid_records', 'leaf_alloc')";

impl Check for Session {
    async fn check(&mut self, usage: Usage) -> sqlx::Result<Vec<Finding>> {
        run(self, usage).await
    }
}

async fn run(session: &mut Session, usage: Usage) -> sqlx::Result<Vec<Finding>> {
    let mut findings = settings(session, usage).await?;

    let sql = format!(
        "SELECT table_name, engine FROM information_schema.tables \
         WHERE table_schema = DATABASE() AND {OUR_TABLES} AND engine <> 'InnoDB'"
    );
    for (name, engine) in session.pairs(&sql).await? {
        let message = format_args!(
            "{name} uses {engine}, so a crash can lose writes; run ALTER TABLE {name} ENGINE = InnoDB"
        );
        findings.push(Finding::danger("durability", message));
    }
    let sql = format!(
        "SELECT table_name, MIN(table_schema) FROM information_schema.tables \
         WHERE table_schema <> DATABASE() AND {OUR_TABLES} GROUP BY table_name"
    );
    for (name, database) in session.pairs(&sql).await? {
        let message = format_args!(
            "there is another {name} in the database {database}, whose users can get the same values"
        );
        findings.push(Finding::warning("tables", message));
    }
    let sql = "SELECT column_name, data_type FROM information_schema.columns \
               WHERE table_schema = DATABASE() AND table_name = 'leaf_alloc' AND column_name = 'max_id'";
    for (_, max_id_type) in session.pairs(sql).await? {
        findings.extend(counters_table(&max_id_type, session.has_unique_key().await?));
    }
    Ok(findings)
}

async fn settings(session: &mut Session, usage: Usage) -> sqlx::Result<Vec<Finding>> {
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

    // MySQL says "source" where MariaDB and its own older versions say "master".
    let semi_sync = session.pairs("SHOW GLOBAL VARIABLES LIKE 'rpl_semi_sync_%'").await?;
    let semi_sync = |setting: &str| {
        let is_it = |name: &str| {
            ["master", "source"]
                .iter()
                .any(|word| name == format!("rpl_semi_sync_{word}_{setting}"))
        };
        semi_sync.iter().find(|(name, _)| is_it(name)).map_or("", |(_, value)| value)
    };
    let timeout_ms = semi_sync("timeout").parse().unwrap_or(0);
    findings.push(if galera == "ON" || !group.is_empty() {
        Finding::ok("replication", "a cluster certifies each write; after a full stop, start it from its most advanced member")
    } else if log_bin != "ON" {
        Finding::ok("replication", "there is no binary log, and so no replica")
    } else if semi_sync("enabled") != "ON" {
        usage.lossy_replication("any replica is asynchronous", "if you fail over, use semi-synchronous replication")
    } else if timeout_ms < NEVER_MS {
        let what = format!("semi-synchronous replication turns asynchronous after {timeout_ms} ms");
        usage.lossy_replication(&what, "raise its time-out to a day or more")
    } else if semi_sync("wait_no_slave") == "OFF" || semi_sync("wait_no_replica") == "OFF" {
        usage.lossy_replication("semi-synchronous replication does not wait when no replica is connected", "turn its wait_no_slave or wait_no_replica on")
    } else {
        Finding::ok("replication", "replication is semi-synchronous, and does not time out")
    });
    Ok(findings)
}
