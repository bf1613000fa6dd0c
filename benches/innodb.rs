//! The same rows under several primary keys, in a table many times the size of InnoDB's buffer pool.

use std::time::{Duration, Instant};

use rimeid::{Generator, Layout, ManualClock};
use rimeid_benches::{chart, race::median, report};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, Row, raw_sql};
use uuid::{ContextV7, Timestamp, Uuid};

const ROWS: u64 = 500_000;
const STAGES: u64 = 10;
const ROWS_PER_INSERT: usize = 1000;
/// Few enough that the secondary index does not flood the pool, and hide the primary key.
const USERS: u64 = 100;
/// The pool has this many MiB for each million rows, which is a quarter of a compact table.
const POOL_MIB_PER_MILLION: u64 = 32;
/// Keys carry the times of rows that arrive at this rate, however fast the server takes them.
const ROWS_PER_MS: u64 = 100;
const START_MS: u64 = 1_700_000_000_000;

const HOSTS: usize = 16;
/// With delays, the hosts' clocks are up to this far apart, and a row takes this long on average
/// from its host to the server.
const CLOCK_SPREAD_US: u64 = 1000;
const MEAN_DELAY_US: f64 = 500.0;

/// One host's keys. It is given the host's time since 1970, and gives a key as SQL.
type Host = Box<dyn FnMut(Duration) -> String>;

fn rimeid(layout: Layout) -> impl Fn(u64) -> Host {
    move |node| {
        let clock = ManualClock::new(START_MS);
        let ids = Generator::builder(layout).node(node).clock(clock.clone()).build().unwrap();
        Box::new(move |time| {
            clock.set(time.as_millis() as u64);
            ids.next_id().unwrap().to_string()
        })
    }
}

/// With a counter, which is UUIDv7 at its best: strictly increasing on each host.
fn uuid_v7(_host: u64) -> Host {
    let context = ContextV7::new();
    Box::new(move |time| {
        let time = Timestamp::from_unix(&context, time.as_secs(), time.subsec_nanos());
        format!("x'{}'", Uuid::new_v7(time).simple())
    })
}

/// The keys of all rows, in the order in which they reach the server. Each row is made by one of
/// the hosts, chosen at random.
fn keys(host: impl Fn(u64) -> Host, count: usize, with_delays: bool, rows: u64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut ahead_us = || if with_delays { random.u64(..CLOCK_SPREAD_US) } else { 0 };
    let mut hosts: Vec<_> = (0..count as u64).map(|n| (host(n), ahead_us())).collect();
    let row = |n| {
        let made_us = n * 1000 / ROWS_PER_MS;
        let (host, ahead_us) = &mut hosts[random.usize(..count)];
        let delay_us = if with_delays { -MEAN_DELAY_US * (1.0 - random.f64()).ln() } else { 0.0 };
        let key = host(Duration::from_micros(START_MS * 1000 + made_us + *ahead_us));
        (made_us + delay_us as u64, key)
    };
    let mut rows: Vec<_> = (0..rows).map(row).collect();
    rows.sort_by_key(|&(arrives_us, _)| arrives_us);
    rows.into_iter().map(|(_, key)| key).collect()
}

/// Runs statements, and gives the first value of the last row.
async fn run(server: &mut MySqlConnection, sql: &str) -> f64 {
    let rows = raw_sql(AssertSqlSafe(sql)).fetch_all(server).await.unwrap();
    rows.last()
        .map_or(f64::NAN, |row| row.get_unchecked::<String, _>(0).parse().unwrap_or(f64::NAN))
}

/// Makes a new table, and a pool in proportion to it. With no `users` there is no secondary index.
async fn create(server: &mut MySqlConnection, key: &str, rows: u64, users: Option<u64>) {
    let index = if users.is_some() { ", KEY (user_id)" } else { "" };
    let columns = format!("id {key} PRIMARY KEY, user_id INT NOT NULL, note VARCHAR(100) NOT NULL");
    let pool = (rows * POOL_MIB_PER_MILLION / 1_000_000) << 20;
    run(server, &format!("DROP TABLE IF EXISTS t; SET GLOBAL innodb_buffer_pool_size = {pool}"))
        .await;
    assert_eq!(run(server, "SELECT @@innodb_buffer_pool_size").await, pool as f64);
    run(server, &format!("CREATE TABLE t ({columns}{index}) ENGINE = InnoDB")).await;
}

/// The count of pages that the server has read from its files.
async fn pages_read(server: &mut MySqlConnection) -> f64 {
    let sql = "SELECT variable_value FROM information_schema.global_status \
               WHERE variable_name = 'innodb_pages_read'";
    run(server, sql).await
}

/// For each stage, the thousands of rows a second, and the pages read for each thousand rows. Only the
/// server's time counts.
async fn load(server: &mut MySqlConnection, keys: &[String], users: u64) -> (Vec<f64>, Vec<f64>) {
    let mut random = fastrand::Rng::with_seed(2);
    let (mut rates, mut reads) = (Vec::new(), Vec::new());
    for stage in keys.chunks(keys.len() / STAGES as usize) {
        let (mut spent, read_before) = (Duration::ZERO, pages_read(server).await);
        for keys in stage.chunks(ROWS_PER_INSERT) {
            let row = |key| format!("({key},{},'{:0100}')", random.u64(..users), 0);
            let values: Vec<_> = keys.iter().map(row).collect();
            let insert = format!("INSERT INTO t VALUES {}", values.join(","));
            let start = Instant::now();
            run(server, &insert).await;
            spent += start.elapsed();
        }
        let thousands = stage.len() as f64 / 1000.0;
        rates.push(thousands / spent.as_secs_f64());
        reads.push((pages_read(server).await - read_before) / thousands);
    }
    (rates, reads)
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let url = std::env::var("RIMEID_TEST_MYSQL").expect("run this with scripts/benchmarks innodb");
    let server = &mut MySqlConnection::connect(&format!("{url}?ssl-mode=disabled")).await.unwrap();
    secondary_indexes(server).await;
    primary_keys(server).await;
}

/// `clustered` beside the default layout, by the size of the pool and the kind of secondary index.
async fn secondary_indexes(server: &mut MySqlConnection) {
    let mut table = Vec::new();
    for (rows, users) in [
        (ROWS, None),
        (ROWS, Some(USERS)),
        (4 * ROWS, None),
        (4 * ROWS, Some(USERS)),
        (4 * ROWS, Some(4 * USERS)),
    ] {
        let mut row = vec![
            format!("{} million", rows as f64 / 1e6),
            (rows * POOL_MIB_PER_MILLION / 1_000_000).to_string(),
            users.map_or("None".to_owned(), |users| format!("{users} values")),
        ];
        for layout in [Layout::DEFAULT, Layout::CLUSTERED] {
            create(server, "BIGINT", rows, users).await;
            let keys = keys(rimeid(layout), HOSTS, false, rows);
            let (rates, reads) = load(server, &keys, users.unwrap_or(USERS)).await;
            let [rate, reads] = [rates, reads].map(|it| median(it[it.len() - 3..].iter().copied()));
            row.extend([format!("{rate:.0},000"), format!("{reads:.0}")]);
        }
        eprintln!("{}", row.join(" | "));
        table.push(row);
    }
    let head = [
        "Rows",
        "Pool, MiB",
        "Secondary index",
        "`default`: inserts a second",
        "Pages read",
        "`clustered`: inserts a second",
        "Pages read",
    ];
    report::table("innodb-indexes", &head, &table);
}

async fn primary_keys(server: &mut MySqlConnection) {
    const SPLITS: &str =
        "SELECT count FROM information_schema.innodb_metrics WHERE name = 'index_page_splits'";
    const LEAF_BYTES: &str = "SELECT stat_value * @@innodb_page_size FROM mysql.innodb_index_stats \
                              WHERE table_name = 't' AND stat_name = 'n_leaf_pages' AND index_name";
    run(server, "SET GLOBAL innodb_monitor_enable = 'index_page_splits'").await;

    let default = &rimeid(Layout::DEFAULT);
    let clustered = &rimeid(Layout::CLUSTERED);
    let uuid_v4 = (0..ROWS).map(|_| format!("x'{}'", Uuid::new_v4().simple())).collect();
    // The first is the one that the others are compared with.
    let contenders = [
        ("auto-increment", "BIGINT AUTO_INCREMENT", vec!["NULL".to_owned(); ROWS as usize]),
        ("default, 1 node", "BIGINT", keys(default, 1, false, ROWS)),
        ("default, 16 nodes", "BIGINT", keys(default, HOSTS, false, ROWS)),
        ("clustered, 16 nodes", "BIGINT", keys(clustered, HOSTS, false, ROWS)),
        ("UUIDv7, 1 host", "BINARY(16)", keys(uuid_v7, 1, false, ROWS)),
        ("UUIDv7, 16 hosts", "BINARY(16)", keys(uuid_v7, HOSTS, false, ROWS)),
        ("UUIDv4", "BINARY(16)", uuid_v4),
        ("default, 16 nodes, delayed", "BIGINT", keys(default, HOSTS, true, ROWS)),
        ("clustered, 16 nodes, delayed", "BIGINT", keys(clustered, HOSTS, true, ROWS)),
        ("UUIDv7, 16 hosts, delayed", "BINARY(16)", keys(uuid_v7, HOSTS, true, ROWS)),
    ];
    let mut rows = Vec::new();
    let mut series = Vec::new();
    let mut first_table = None;
    for (name, column, keys) in contenders {
        create(server, column, ROWS, Some(USERS)).await;
        let splits_before = run(server, SPLITS).await;
        let (rates, _) = load(server, &keys, USERS).await;
        let splits = run(server, SPLITS).await - splits_before;
        assert_eq!(run(server, "ANALYZE TABLE t; SELECT count(*) FROM t").await, ROWS as f64);

        let mut row = vec![
            name.to_owned(),
            format!("{:.0},000", rates[0]),
            format!("{:.0},000", rates[rates.len() - 1]),
            splits.to_string(),
        ];
        let mut sizes = Vec::new();
        for bytes in [
            // These count the leaf pages in use. The space reserved grows in steps of 4 MiB.
            &format!("{LEAF_BYTES} = 'PRIMARY'"),
            &format!("{LEAF_BYTES} <> 'PRIMARY'"),
            "SELECT file_size FROM information_schema.innodb_sys_tablespaces WHERE name LIKE '%/t'",
        ] {
            sizes.push(run(server, bytes).await / 1_048_576.0);
        }
        row.extend(sizes.iter().map(|mib| format!("{mib:.0}")));
        row.push(format!("{:.2}", sizes[0] / *first_table.get_or_insert(sizes[0])));
        eprintln!("{}", row.join(" | "));
        rows.push(row);
        series.extend((!name.ends_with("delayed")).then_some((name, rates)));
    }
    let head = [
        "Primary key",
        "Inserts a second, first tenth",
        "Last tenth",
        "Page splits",
        "Table, MiB",
        "Index, MiB",
        "File, MiB",
        "Table, against auto-increment",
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
