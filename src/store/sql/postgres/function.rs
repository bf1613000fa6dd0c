//! Reading what `rimeid sql` has installed. It comes from the catalogue, which needs no right to the schema.

use super::session::Session;
use crate::store::sql::dialect::DatabaseRow;

/// The layout and the node of each counter. A node that has been replaced keeps its counter.
pub(super) async fn nodes(session: &mut Session) -> sqlx::Result<Vec<(String, String)>> {
    if session.row::<(bool,)>("SELECT to_regnamespace('rimeid') IS NULL").await?.0 {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT layout, substr(relname, 9) FROM pg_class, {} AS layout WHERE layout IS NOT NULL \
             AND relnamespace = to_regnamespace('rimeid') AND relkind = 'S' AND relname ~ '^counter_[0-9]+$'",
        literal("layout")
    );
    session.rows(&sql).await
}

pub(super) async fn database(session: &mut Session) -> sqlx::Result<DatabaseRow> {
    let sequence = |name| {
        format!(
            "(SELECT oid FROM pg_class WHERE relnamespace = to_regnamespace('rimeid') AND relname = '{name}_' || node)"
        )
    };
    let [counter, home] = ["counter", "home"].map(sequence);
    let sql = format!(
        "SELECT system_identifier || '-' || pg_database.oid, coalesce({}, ''), {}, node, \
             CASE WHEN has_sequence_privilege({home}, 'SELECT') THEN pg_sequence_last_value({home}) \
                 IS DISTINCT FROM hashtextextended(concat_ws(' ', system_identifier, pg_database.oid, {counter}), 0) END \
         FROM pg_control_system(), pg_database, substring({} FROM 'counter_([0-9]+)') AS node \
         WHERE datname = current_database()",
        literal("database"),
        literal("layout"),
        literal("next_id"),
    );
    session.row(&sql).await
}

/// The first text in quotes in one of the functions, or NULL if there is no such function.
fn literal(name: &str) -> String {
    format!(
        "split_part(pg_get_functiondef((SELECT min(oid) FROM pg_proc \
         WHERE pronamespace = to_regnamespace('rimeid') AND proname = '{name}')), chr(39), 2)"
    )
}
