//! What `Store::check` tests on both kinds of SQL server.

use super::{
    dialect::{Dialect, STANDBY, Table, has_code},
    records::Sql,
};
use crate::{store::Finding, value::error::Error};

/// The part of the check that differs between the servers.
pub(super) trait Check: Dialect {
    /// Tests the server's settings and the tables' definitions.
    async fn check(&mut self, is_fenced: bool) -> sqlx::Result<Vec<Finding>>;
}

/// Statements that need each privilege, and touch no row.
fn probes(table: Table, name: &str) -> [String; 2] {
    match table {
        Table::Records => [
            format!(
                "INSERT INTO {name} (namespace, name, version, value) SELECT namespace, name, version, value FROM {name} WHERE 1 = 0"
            ),
            format!("UPDATE {name} SET version = version, value = value WHERE 1 = 0"),
        ],
        Table::Counters => [
            format!("SELECT max_id FROM {name} WHERE 1 = 0"),
            format!("UPDATE {name} SET max_id = max_id WHERE 1 = 0"),
        ],
    }
}

pub(super) fn run<D: Check>(sql: &Sql<D>, is_fenced: bool) -> Result<Vec<Finding>, Error> {
    let has_counters = sql.counter_rows(None).is_ok_and(|rows| !rows.is_empty());
    let settings = &sql.pool.settings;
    sql.pool.run(async |session| {
        if session.is_standby().await? {
            // With the fence on, the caller has found that out. No other test would mean anything here.
            let finding = Finding::danger("replication", STANDBY);
            return Ok(Vec::from_iter((!settings.is_fenced).then_some(finding)));
        }
        let mut findings = session.check(is_fenced).await?;
        let name = &settings.counters;
        let others = session.other_counter_tables().await?.into_iter().map(|it| it.name);
        for other in others.filter(|other| other != name) {
            findings.push(Finding::warning("tables", format_args!("{other:?} has the columns of {name}; if your counters are there, give --segment-table {other}")));
        }
        for table in [Table::Records, Table::Counters] {
            let name = settings.name(table);
            let [first, second] = probes(table, &settings.quoted::<D>(table));
            let tried = match session.execute(&first).await {
                Ok(()) => session.execute(&second).await,
                failed => failed,
            };
            findings.push(match tried {
                Ok(()) => Finding::ok("privileges", format_args!("{name} can be read and written")),
                Err(error) if has_code(&error, D::NO_TABLE) => match (table, sql.create) {
                    (Table::Records, false) => Finding::danger("tables", format_args!("{name} does not exist, and may not be created; create it as the manual shows")),
                    (Table::Counters, false) => Finding::warning("tables", format_args!("{name} does not exist, and may not be created; segments need it")),
                    (_, true) => Finding::ok("tables", format_args!("{name} does not exist here yet; its first use needs the right to create it")),
                },
                Err(sqlx::Error::Database(error)) => {
                    let message =
                        format!("grant SELECT, INSERT and UPDATE on {name}: {}", error.message());
                    // A deployment with leases alone needs no right to the counters.
                    match table {
                        Table::Counters if !has_counters => Finding::warning("privileges", message),
                        _ => Finding::danger("privileges", message),
                    }
                }
                Err(error) => return Err(error),
            });
        }
        Ok(findings)
    })
}

/// The finding for replication that can lose writes. `what` says how, and `cure` what to do.
pub(super) fn lossy_replication(is_fenced: bool, what: &str, cure: &str) -> Finding {
    match is_fenced {
        true => {
            Finding::ok("replication", format_args!("{what}; the fence covers a lag of up to 10 s"))
        }
        false => Finding::danger(
            "replication",
            format_args!(
                "{what}, and there is no fence, so IDs can repeat after a fail-over; {cure}"
            ),
        ),
    }
}

/// The finding for a setting that must have a certain value.
pub(super) fn durable(setting: &str, value: &str, wanted: &str) -> Finding {
    match value == wanted {
        true => Finding::ok("durability", format_args!("{setting} is {value}")),
        false => Finding::danger(
            "durability",
            format_args!("{setting} is {value}, so a crash can lose writes; set it to {wanted}"),
        ),
    }
}

/// The findings for a table of counters that exists.
pub(super) fn counters_table(name: &str, max_id_type: &str, has_unique_key: bool) -> Vec<Finding> {
    let narrow = (!max_id_type.starts_with("bigint")).then(|| {
        Finding::warning(
            "tables",
            format_args!("{name}.max_id is {max_id_type}, so segments stop early; make it BIGINT"),
        )
    });
    let unkeyed = (!has_unique_key).then(|| {
        Finding::danger(
            "tables",
            format_args!("{name} can hold two rows for one key; add a unique index on biz_tag"),
        )
    });
    narrow.into_iter().chain(unkeyed).collect()
}
