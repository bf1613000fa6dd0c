//! Follows docs/backfill.md on a real PostgreSQL, while orders keep coming in.

use std::{
    env,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
    thread,
};

const BACKFILL: &str = env!("CARGO_BIN_EXE_backfill");

/// The rows' times are out of order, and a thousand of them are equal.
const OLD_ROWS: &str = "
    INSERT INTO orders (created_at)
        SELECT timestamptz '2021-01-01' + greatest(n * 7919 % 30000, 1000) * interval '1 min' FROM generate_series(1, 30000) n;
    INSERT INTO items (order_id, name) SELECT id, id FROM orders, generate_series(1, 2) WHERE id % 2 = 0";

const NEW_ORDER: &str = "
    BEGIN;
    INSERT INTO orders DEFAULT VALUES RETURNING id \\gset
    INSERT INTO items (order_id, name) VALUES (:id, 'live');
    UPDATE items SET name = name WHERE id = 1;
    COMMIT";

fn psql(url: &str, sql: &str) -> String {
    let mut psql = Command::new("psql");
    psql.args(["-XAtq", "-vON_ERROR_STOP=1", url]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut psql = psql.spawn().unwrap();
    psql.stdin.take().unwrap().write_all(sql.as_bytes()).unwrap();
    let ran = psql.wait_with_output().unwrap();
    assert!(ran.status.success(), "{sql}");
    String::from_utf8(ran.stdout).unwrap().trim().to_owned()
}

#[test]
#[ignore = "needs a server: scripts/servers run cargo test --workspace --all-features -- --ignored"]
fn a_live_table_goes_from_bigserial_to_ids_with_its_own_times() {
    let server = env::var("RIMEID_TEST_POSTGRES").unwrap();
    let database = format!("guide_{}", std::process::id());
    psql(&server, &format!("CREATE DATABASE {database}"));
    psql(
        &server,
        &format!("ALTER DATABASE {database} SET default_transaction_isolation = 'read committed'"),
    );
    let url = &*format!("{}/{database}", server.rsplit_once('/').unwrap().0);
    let program = |path: &Path, arg: &str| {
        let mut command = Command::new(path);
        command.arg(arg).env_clear().envs([("DATABASE_URL", url), ("RIMEID_STORE", url)]);
        command.stdout(Stdio::piped());
        command
    };
    let page = include_str!("../../../docs/backfill.md");
    let blocks = page.split("```sql\n").skip(1).map(|it| it.split_once("```").unwrap().0);
    let [tables, add_columns, find_bad_times, rest @ ..] = &Vec::from_iter(blocks)[..] else {
        panic!()
    };
    psql(url, &format!("{tables} {OLD_ROWS}"));

    let live = thread::scope(|scope| {
        let guide = scope.spawn(|| {
            let script = program(&Path::new(BACKFILL).with_file_name("rimeid"), "sql").output();
            psql(url, &String::from_utf8(script.unwrap().stdout).unwrap());
            psql(url, add_columns);
            assert_eq!(psql(url, find_bad_times), "");

            let mut stopped = program(BACKFILL.as_ref(), "orders").spawn().unwrap();
            let first = BufReader::new(stopped.stdout.as_mut().unwrap()).lines().next();
            assert_eq!(first.unwrap().unwrap(), "filled 5000 rows");
            stopped.kill().and_then(|()| stopped.wait()).unwrap();
            assert!(program(BACKFILL.as_ref(), "orders").output().unwrap().status.success());

            rest.iter().for_each(|step| drop(psql(url, step)));
        });
        let mut live = 0;
        let mut is_done = false;
        // The last order comes after the last step.
        while !is_done {
            is_done = guide.is_finished();
            psql(url, NEW_ORDER);
            live += 1;
        }
        live
    });

    let found = psql(
        url,
        "SELECT count(*), count(*) FILTER (WHERE rimeid.time_of(id) - created_at NOT BETWEEN '-1 ms' AND '1 min') FROM orders;
         SELECT max(rimeid.time_of(id) - created_at) FROM orders WHERE old_id <= 30000;
         SELECT count(*) FILTER (WHERE name = old_id::text), count(DISTINCT order_id) FILTER (WHERE name = 'live' AND old_id > 30000)
             FROM items JOIN orders ON orders.id = order_id;
         SELECT pg_get_constraintdef(oid), convalidated FROM pg_constraint WHERE conname ~ '^(orders|items_order|filled)' ORDER BY 1",
    );
    let constraints = "FOREIGN KEY (order_id) REFERENCES orders(id)|t\nPRIMARY KEY (id)|t";
    assert_eq!(found, format!("{}|0\n00:00:00.003\n30000|{live}\n{constraints}", 30_000 + live));
}
