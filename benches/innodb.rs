//! The same rows under five primary keys, in a table many times the size of InnoDB's buffer pool.

use std::time::{Duration, Instant};

use rimeid::{Generator, Layout, ManualClock};
use rimeid_benches::{chart, report};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, Row, raw_sql};
use uuid::{ContextV7, Timestamp, Uuid};

const ROWS: u64 = 500_000;
const STAGES: u64 = 10;
const ROWS_PER_INSERT: u64 = 1000;
/// Few enough that the secondary index does not flood the pool, and hide the primary key.
const USERS: u64 = 100;
/// Keys carry the times of rows that arrive at this rate, however fast the server takes them.
const ROWS_PER_MS: u64 = 100;
const START_MS: u64 = 1_700_000_000_000;

/// The key of a row that arrives at this Unix ms, as SQL.
type Keys = Box<dyn FnMut(u64) -> String>;

fn rimeid(nodes: u64) -> Keys {
    let (clock, mut random) = (ManualClock::new(START_MS), fastrand::Rng::with_seed(1));
    let build =
        |node| Generator::builder(Layout::DEFAULT).node(node).clock(clock.clone()).build().unwrap();
    let generators: Vec<_> = (0..nodes).map(build).collect();
    Box::new(move |unix_ms| {
        clock.set(unix_ms);
        random.choice(&generators).unwrap().next_id().unwrap().to_string()
    })
}

/// One generator with a counter, which is UUIDv7 at its best: strictly increasing.
fn uuid_v7() -> Keys {
    let context = ContextV7::new();
    Box::new(move |unix_ms| {
        let time = Duration::from_millis(unix_ms);
        format!(
            "x'{}'",
            Uuid::new_v7(Timestamp::from_unix(&context, time.as_secs(), time.subsec_nanos()))
                .simple()
        )
    })
}

/// Runs statements, and gives the first value of the last row.
async fn run(server: &mut MySqlConnection, sql: &str) -> f64 {
    let rows = raw_sql(AssertSqlSafe(sql)).fetch_all(server).await.unwrap();
    rows.last()
        .map_or(f64::NAN, |row| row.get_unchecked::<String, _>(0).parse().unwrap_or(f64::NAN))
}

/// Thousands of rows a second in each stage. Only the server's time counts.
async fn load(server: &mut MySqlConnection, mut keys: Keys) -> Vec<f64> {
    let (mut random, mut rates) = (fastrand::Rng::with_seed(2), Vec::new());
    for stage in 0..STAGES {
        let mut spent = Duration::ZERO;
        for first in
            (stage * ROWS / STAGES..(stage + 1) * ROWS / STAGES).step_by(ROWS_PER_INSERT as usize)
        {
            let row = |n| {
                format!("({},{},'{n:0100}')", keys(START_MS + n / ROWS_PER_MS), random.u64(..USERS))
            };
            let values: Vec<_> = (first..first + ROWS_PER_INSERT).map(row).collect();
            let insert = format!("INSERT INTO t VALUES {}", values.join(","));
            let start = Instant::now();
            run(server, &insert).await;
            spent += start.elapsed();
        }
        rates.push((ROWS / STAGES) as f64 / spent.as_secs_f64() / 1000.0);
    }
    rates
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    const SPLITS: &str =
        "SELECT count FROM information_schema.innodb_metrics WHERE name = 'index_page_splits'";
    let url = std::env::var("RIMEID_TEST_MYSQL").expect("run this with scripts/benchmarks innodb");
    let server = &mut MySqlConnection::connect(&format!("{url}?ssl-mode=disabled")).await.unwrap();
    run(server, "SET GLOBAL innodb_monitor_enable = 'index_page_splits'").await;
    let pool_mib = run(server, "SELECT @@innodb_buffer_pool_size / 1048576").await;

    let contenders: [(_, _, Keys); 5] = [
        ("rimeid, 1 node", "BIGINT", rimeid(1)),
        ("rimeid, 16 nodes", "BIGINT", rimeid(16)),
        ("UUIDv4", "BINARY(16)", Box::new(|_| format!("x'{}'", Uuid::new_v4().simple()))),
        ("UUIDv7", "BINARY(16)", uuid_v7()),
        ("auto-increment", "BIGINT AUTO_INCREMENT", Box::new(|_| "NULL".to_owned())),
    ];
    let (mut rows, mut series) = (Vec::new(), Vec::new());
    for (name, column, keys) in contenders {
        let columns = format!(
            "id {column} PRIMARY KEY, user_id INT NOT NULL, note VARCHAR(100) NOT NULL, KEY (user_id)"
        );
        run(server, &format!("DROP TABLE IF EXISTS t; CREATE TABLE t ({columns}) ENGINE = InnoDB"))
            .await;
        let splits_before = run(server, SPLITS).await;
        let rates = load(server, keys).await;
        let splits = run(server, SPLITS).await - splits_before;
        assert_eq!(run(server, "ANALYZE TABLE t; SELECT count(*) FROM t").await, ROWS as f64);

        let mut row = vec![
            name.to_owned(),
            format!("{:.0},000", rates[0]),
            format!("{:.0},000", rates[rates.len() - 1]),
            splits.to_string(),
        ];
        for bytes in [
            "SELECT clustered_index_size * @@innodb_page_size FROM mysql.innodb_table_stats WHERE table_name = 't'",
            "SELECT sum_of_other_index_sizes * @@innodb_page_size FROM mysql.innodb_table_stats WHERE table_name = 't'",
            "SELECT file_size FROM information_schema.innodb_sys_tablespaces WHERE name LIKE '%/t'",
        ] {
            row.push(format!("{:.0}", run(server, bytes).await / 1_048_576.0));
        }
        assert!(
            row[6].parse::<f64>().unwrap() > 4.0 * pool_mib,
            "the table must outgrow the buffer pool"
        );
        eprintln!("{}", row.join(" | "));
        rows.push(row);
        series.push((name, rates));
    }
    let head = [
        "Primary key",
        "Inserts a second, first tenth",
        "Last tenth",
        "Page splits",
        "Table, MiB",
        "Index, MiB",
        "File, MiB",
    ];
    report::table("innodb", &head, &rows);
    let steps: Vec<_> =
        (1..=STAGES).map(|stage| format!("{}", stage * ROWS / STAGES / 1000)).collect();
    chart::lines(
        "innodb",
        ["Inserts into InnoDB as the table grows", "thousand rows", "thousand rows a second"],
        &steps,
        &series,
        false,
    );
}
