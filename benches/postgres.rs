//! `rimeid.next_id()` under pgbench, beside PostgreSQL's own keys and two well-known functions.
//!
//! On PostgreSQL 18, the peers are its two kinds of UUID.

use std::{env, fs, process::Command};

use rimeid_benches::{
    command::{self, output},
    race::median,
    report,
};

const ROUNDS: usize = 7;

/// The designs that Instagram and Mastodon have published, each in as few steps as PL/pgSQL allows.
const SET_UP: &str = "
    CREATE SEQUENCE counter;
    CREATE FUNCTION instagram() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
        RETURN (floor(date_part('epoch', clock_timestamp()) * 1000)::bigint - 1314220021721) << 23
            | (5 << 10) | (nextval('counter') & 1023);
    END $$;
    CREATE FUNCTION mastodon() RETURNS bigint LANGUAGE plpgsql AS $$
    DECLARE high bigint := (date_part('epoch', now()) * 1000)::bigint << 16;
    BEGIN
        RETURN high | ((('x' || left(md5('salt' || high), 4))::bit(16)::bigint + nextval('counter')) & 65535);
    END $$";

/// Each key's name, type and default.
const KEYS: [(&str, &str, &str); 5] = [
    ("`rimeid.next_id()`", "bigint", "rimeid.next_id()"),
    ("`gen_random_uuid()`", "uuid", "gen_random_uuid()"),
    ("`bigserial`", "bigint", "nextval('counter')"),
    ("Instagram's", "bigint", "instagram()"),
    ("Mastodon's", "bigint", "mastodon()"),
];

const UUID_V7: (&str, &str, &str) = ("`uuidv7()`", "uuid", "uuidv7()");

/// Each load's name, sessions, rows in a statement, and statement. Inserts pass over repeats, which
/// would otherwise end the run.
const LOADS: [(&str, u32, u32, &str); 6] = [
    ("10,000 in a query, 1 session", 1, 10_000, "SELECT count(KEY) FROM generate_series(1, 10000)"),
    ("The same, 8 sessions", 8, 10_000, "SELECT count(KEY) FROM generate_series(1, 10000)"),
    ("1 in a query, 1 session", 1, 1, "SELECT KEY"),
    ("Inserts of 1,000 rows, 1 session", 1, 1000, INSERT_MANY),
    ("The same, 8 sessions", 8, 1000, INSERT_MANY),
    (
        "Inserts of 1 row, 8 sessions",
        8,
        1,
        "INSERT INTO keyed (n) VALUES (1) ON CONFLICT DO NOTHING",
    ),
];
const INSERT_MANY: &str =
    "INSERT INTO keyed (n) SELECT generate_series(1, 1000) ON CONFLICT DO NOTHING";

fn main() {
    let url = env::var("RIMEID_TEST_POSTGRES").expect("a server; see scripts/benchmarks")
        + "?sslmode=disable";
    let psql = |sql: &str| output(Command::new("psql").args(["-XAtq", &url, "-c", sql]));
    let has_v7 = psql("SELECT current_setting('server_version_num')::int >= 180000").trim() == "t";
    let keys = if has_v7 { vec![KEYS[0], KEYS[1], UUID_V7] } else { KEYS.to_vec() };
    psql(&output(Command::new(command::beside()).env_clear().args(["sql", "--node", "1"])));
    psql(&format!(
        "{SET_UP}; ALTER ROLE rimeid SET default_transaction_isolation = 'read committed'"
    ));

    let file = tempfile::NamedTempFile::new().unwrap();
    let pgbench = |sessions: u32, length: &str, sql: &str| -> f64 {
        fs::write(&file, sql).unwrap();
        let mut command = Command::new("pgbench");
        command.args(["-n", "-Mprepared", length, &format!("-c{sessions}"), "-f"]);
        let report = output(command.arg(file.path()).arg(&url));
        report.split_once("tps = ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
    };

    let rates = LOADS.map(|(name, sessions, rows, sql)| {
        let rounds = [(); ROUNDS].map(|()| {
            Vec::from_iter(keys.iter().map(|(_, kind, key)| {
                psql(&format!("DROP TABLE IF EXISTS keyed; CREATE TABLE keyed (id {kind} PRIMARY KEY DEFAULT {key}, n int)"));
                pgbench(sessions, "-T1", &sql.replace("KEY", key)) * f64::from(rows)
            }))
        });
        let cell = |at: usize| {
            let thousands = median(rounds.iter().map(|round| round[at])) / 1000.0;
            match at {
                0 => format!("{thousands:.0}"),
                _ => format!("{thousands:.0} ({:.2}x)", median(rounds.iter().map(|it| it[0] / it[at]))),
            }
        };
        Vec::from_iter([name.to_owned()].into_iter().chain((0..keys.len()).map(cell)))
    });

    let repeats = keys.iter().map(|(_, kind, key)| {
        psql(&format!("DROP TABLE keyed; CREATE UNLOGGED TABLE keyed (id {kind})"));
        pgbench(
            8,
            "-t1",
            &format!("INSERT INTO keyed SELECT {key} FROM generate_series(1, 250000)"),
        );
        psql("SELECT count(*) - count(DISTINCT id) FROM keyed").trim().to_owned()
    });
    let repeats = Vec::from_iter(["Repeats in 2 million".to_owned()].into_iter().chain(repeats));
    let head = Vec::from_iter(
        ["Thousands of keys a second"].into_iter().chain(keys.iter().map(|key| key.0)),
    );
    report::table(
        if has_v7 { "postgres-18" } else { "postgres" },
        &head,
        &[&rates[..], &[repeats]].concat(),
    );
}
