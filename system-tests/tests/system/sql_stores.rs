//! What is particular to the SQL stores: tables, TLS, pools and Leaf.

use rimeid::{
    ErrorKind, Generator, Layout, Segment, Store,
    store::{Backend, Counter, Record, Reservation, StoreOptions},
};
use sqlx::{
    AssertSqlSafe, Connection, MySqlConnection, MySqlPool, PgConnection, PgPool, Row, raw_sql,
};
use tokio::runtime::{Builder, Runtime};

use crate::support::{stores::Site, *};

crate::on_servers!([postgres mysql]
    many_at_once_create_the_tables,
    a_renewal_takes_three_round_trips_and_a_claim_as_many_beside_any_namespaces,
    a_first_use_by_many_segments_is_not_taken_for_a_loss,
    without_create_the_documented_tables_are_needed_and_enough,
    a_wrong_password_is_named_but_not_shown,
    the_application_s_pool_works_even_when_full_on_one_thread,
    leaf_s_own_sql_runs_alongside_with_no_overlap,
    a_locked_row_is_an_error_in_time,
    ten_locked_rows_do_not_stall_the_other_keys,
    reading_creates_no_table,
    a_renewal_overwrites_nothing_after_the_table_was_emptied,
    a_narrow_max_id_stops_instead_of_repeating,
    a_trigger_does_not_break_segments,
    without_a_unique_index_a_key_is_still_created_once,
    all_who_race_to_create_a_key_get_a_range,
    a_write_that_the_server_rolls_back_is_sent_again,
    a_write_that_keeps_being_rolled_back_gives_the_server_s_reason,
);

/// A connection to a new, empty database.
pub struct Database {
    pub url: String,
    connection: Either,
    runtime: Runtime,
}

enum Either {
    Postgres(PgConnection),
    MySql(MySqlConnection),
}

impl Database {
    pub fn new(site: &Site) -> Self {
        Self::connect(&site.url).run(&format!("CREATE DATABASE {}", site.name));
        Self::connect(&format!("{}/{}", site.url.rsplit_once('/').unwrap().0, site.name))
    }

    pub fn connect(url: &str) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let connection = match url.starts_with("postgres") {
            true => Either::Postgres(runtime.block_on(PgConnection::connect(url)).unwrap()),
            false => Either::MySql(runtime.block_on(MySqlConnection::connect(url)).unwrap()),
        };
        Self { url: url.to_owned(), connection, runtime }
    }

    /// Gives the first value of the first row.
    pub fn run(&mut self, sql: &str) -> Option<i64> {
        let sql = raw_sql(AssertSqlSafe(sql));
        self.runtime.block_on(async {
            match &mut self.connection {
                Either::Postgres(c) => {
                    sql.fetch_all(c).await.unwrap().first().map(|row| row.get(0))
                }
                Either::MySql(c) => sql.fetch_all(c).await.unwrap().first().map(|row| row.get(0)),
            }
        })
    }
}

pub fn use_both(store: &Store) -> Result<(u64, u64), rimeid::Error> {
    let ids = unguarded(Layout::DEFAULT).store(store).build()?;
    Ok((ids.next_id()?.get(), Segment::builder(store, "key").create(1).build()?.next_id()?))
}

fn a_renewal_takes_three_round_trips_and_a_claim_as_many_beside_any_namespaces(site: &Site) {
    let url = &Database::new(site).url;
    assert_eq!(round_trips::of_a_renewal(url).open, 3);
    let [alone, crowded] = [0, 30].map(|namespaces| round_trips::of_a_claim(url, namespaces).open);
    assert_eq!(alone, crowded);
}

fn many_at_once_create_the_tables(site: &Site) {
    let url = Database::new(site).url;
    let (ids, values) =
        on_threads(24, |_| use_both(&Store::open(&url).unwrap()).unwrap()).into_iter().unzip();
    assert_distinct(ids);
    assert_distinct(values);
}

fn a_first_use_by_many_segments_is_not_taken_for_a_loss(site: &Site) {
    for _ in 0..5 {
        let url = Database::new(&Site::server(site.kind)).url;
        let build = |n| Segment::builder(&url, format!("key{n}")).create(1).build().unwrap();
        assert_eq!(on_threads(16, |n| build(n).next_id().unwrap()), [1; 16]);
    }
}

fn without_create_the_documented_tables_are_needed_and_enough(site: &Site) {
    let mut database = Database::new(site);
    let store = StoreOptions::new().set_up(false).open(&database.url).unwrap();
    for (file, table) in [("records", "rimeid_records"), ("counters", "leaf_alloc")] {
        let error = use_both(&store).unwrap_err().to_string();
        assert!(error.contains(table), "{error}");
        let root = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
        let ddl = std::fs::read_to_string(format!("{root}/src/store/sql/{}_{file}.sql", site.kind))
            .unwrap();
        assert!(std::fs::read_to_string(format!("{root}/docs/formats.md")).unwrap().contains(&ddl));
        // A key that is not to be created must not create its table either.
        if table == "leaf_alloc" {
            let error = Segment::new(Store::open(&database.url).unwrap(), "typo").unwrap_err();
            assert_eq!((error.kind(), use_both(&store).is_err()), (ErrorKind::UnknownKey, true));
        }
        database.run(&ddl);
    }
    assert_eq!(use_both(&store).unwrap().1, 1);
}

fn a_wrong_password_is_named_but_not_shown(site: &Site) {
    let error = use_both(&Store::open(&site.url.replace('@', "s3cret@")).unwrap()).unwrap_err();
    let shown = format!("{error} {error:?}");
    assert!(shown.contains("password") && !shown.contains("s3cret"), "{shown}");
    assert!(!shown.contains("at line"), "{shown}");

    let (before, place) = site.url.split_once('@').unwrap();
    let password = before.rsplit(':').next().unwrap();
    let as_in_jdbc = format!("{}://{place}?user=rimeid&password={password}", site.kind);
    assert!(Store::open(&as_in_jdbc).unwrap().now().is_ok());
}

fn the_application_s_pool_works_even_when_full_on_one_thread(site: &Site) {
    let Database { url, runtime, .. } = Database::new(site);
    macro_rules! with_pool {
        ($pool:ty) => {
            runtime.block_on(async {
                let pool = <$pool>::connect(&url).await.unwrap();
                let mut taken = Vec::new();
                for _ in 0..pool.options().get_max_connections() {
                    taken.push(pool.acquire().await.unwrap());
                }
                assert_eq!(use_both(&Store::try_from(&pool).unwrap()).unwrap().1, 1);
            })
        };
    }
    if site.kind == "postgres" {
        with_pool!(PgPool)
    } else {
        with_pool!(MySqlPool)
    }
    assert!(Store::open(&url).unwrap().leases("default").unwrap()[0].released);
}

/// A table as Leaf's operators make it, in the server's default character set and collation.
fn leaf_table(site: &Site) -> Database {
    let mut database = Database::new(site);
    database.run(
        "CREATE TABLE leaf_alloc (biz_tag varchar(128) NOT NULL DEFAULT '' PRIMARY KEY, \
         max_id bigint NOT NULL DEFAULT 1, step int NOT NULL, description varchar(256), \
         update_time timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP); \
         INSERT INTO leaf_alloc (biz_tag, max_id, step, description) \
         VALUES ('orders', 5000, 70, 'kept'), ('broken', -5, 10, NULL)",
    );
    database
}

fn leaf_s_own_sql_runs_alongside_with_no_overlap(site: &Site) {
    let mut database = leaf_table(site);
    let url = database.url.clone();
    let store = Store::open(&url).unwrap();
    let first = Segment::new(&store, "orders").unwrap();
    assert_eq!((first.next_id(), first.status().step), (Ok(5000), 70));

    let leaf = || {
        let mut leaf = Database::connect(&url);
        let fetch = |_| {
            leaf.run(if site.kind == "postgres" {
                "BEGIN ISOLATION LEVEL READ COMMITTED"
            } else {
                "BEGIN"
            });
            leaf.run("UPDATE leaf_alloc SET max_id = max_id + step WHERE biz_tag = 'orders'");
            let max_id =
                leaf.run("SELECT max_id FROM leaf_alloc WHERE biz_tag = 'orders'").unwrap();
            leaf.run("COMMIT");
            max_id.unsigned_abs() - 70..max_id.unsigned_abs()
        };
        (0..300).flat_map(fetch).collect::<Vec<_>>()
    };
    let ours = || {
        let segment =
            Segment::builder(Store::open(&url).unwrap(), "orders").max_step(100).build().unwrap();
        (0..30_000).map(|_| segment.next_id().unwrap()).collect::<Vec<_>>()
    };
    let values = on_threads(4, |n| if n % 2 == 0 { leaf() } else { ours() });
    assert!(
        values[0][0] < values[1][29_999] && values[1][0] < values[0][20_999],
        "they did not run side by side"
    );
    assert_distinct(values.concat());
    let untouched = "SELECT count(*) FROM leaf_alloc WHERE step = 70 AND description = 'kept'";
    assert_eq!(database.run(untouched), Some(1));

    assert_eq!(Segment::new(&store, "Orders").unwrap_err().kind(), ErrorKind::UnknownKey);
    assert_eq!(Segment::new(&store, "broken").unwrap_err().kind(), ErrorKind::BadRecord);
}

fn a_locked_row_is_an_error_in_time(site: &Site) {
    let mut database = leaf_table(site);
    let store = StoreOptions::new().timeout(ms(1000)).open(&database.url).unwrap();
    database.run("BEGIN; UPDATE leaf_alloc SET max_id = 6000 WHERE biz_tag = 'orders'");
    assert_eq!(Segment::new(&store, "orders").unwrap_err().kind(), ErrorKind::Store);
    database.run("COMMIT");
    assert!(
        eventually("the lock to go", || Segment::new(&store, "orders").ok()).next_id().unwrap()
            >= 6000
    );
}

fn ten_locked_rows_do_not_stall_the_other_keys(site: &Site) {
    let mut database = leaf_table(site);
    let store = StoreOptions::new().timeout(ms(600_000)).open(&database.url).unwrap();
    let build = |n| Segment::builder(&store, format!("locked{n}")).create(1).min_step(10).build();
    let locked: Vec<_> = (0..10).map(|n| build(n).unwrap()).collect();
    database.run("BEGIN");
    for (n, segment) in locked.iter().enumerate() {
        database.run(&format!("UPDATE leaf_alloc SET step = 9 WHERE biz_tag = 'locked{n}'"));
        assert_eq!(segment.try_fill(&mut [0; 100]), Ok(10));
    }
    let free = Segment::builder(&store, "free").create(1).max_step(10).max_wait(ms(20_000));
    free.build().unwrap().fill(&mut [0; 100]).unwrap();
    database.run("COMMIT");
    assert!(locked.iter().all(|segment| segment.next_id() == Ok(11)));
}

fn reading_creates_no_table(site: &Site) {
    let url = Database::new(site).url;
    let store = Store::open(&url).unwrap();
    assert_eq!(
        (store.leases("default"), store.namespaces(), store.counters()),
        (Ok(vec![]), Ok(vec![]), Ok(vec![]))
    );
    let findings = store.check().unwrap();
    assert_eq!(findings.iter().filter(|it| it.message.contains("does not exist")).count(), 2);
}

fn a_renewal_overwrites_nothing_after_the_table_was_emptied(site: &Site) {
    let mut database = Database::new(site);
    let events = Events::default();
    let store = Store::open(&database.url).unwrap();
    let clock = rimeid::ManualClock::new(now_ms());
    let builder =
        Generator::builder(Layout::JS).store(&store).node(0).isolated().max_skew(ms(60_000));
    let first = builder.clone().clock(clock.clone()).on_event(events.handler()).build().unwrap();
    database.run("DELETE FROM rimeid_records");
    let _second = builder.build().unwrap();
    let record = store.get("default", "0").unwrap();
    clock.advance(ms(21_000));
    eventually("the alarm", || events.texts().concat().contains("has lost a write").then_some(()));
    assert_eq!(
        (first.next_id().unwrap_err().kind(), store.get("default", "0").unwrap()),
        (ErrorKind::LeaseExpired, record)
    );
}

fn a_narrow_max_id_stops_instead_of_repeating(site: &Site) {
    let mut database = Database::new(site);
    database.run("CREATE TABLE leaf_alloc (biz_tag varchar(128) PRIMARY KEY, max_id smallint NOT NULL, step int NOT NULL); \
                  INSERT INTO leaf_alloc VALUES ('key', 32000, 500)");
    // The mode is the server's default for new connections, so it is put back at once.
    let set_mode = |database: &mut Database, mode| {
        (site.kind == "mysql").then(|| database.run(&format!("SET GLOBAL sql_mode = {mode}")))
    };
    set_mode(&mut database, "''");
    let first_value = || {
        Segment::new(Store::open(&database.url).unwrap(), "key").map(|segment| segment.next_id())
    };
    let found = [first_value(), first_value()];
    set_mode(&mut database, "DEFAULT");
    assert_eq!(found[0], Ok(Ok(32_000)));
    assert!(
        found[1].as_ref().unwrap_err().to_string().to_lowercase().contains("out of range"),
        "{found:?}"
    );
    assert!(
        Store::open(&database.url)
            .unwrap()
            .check()
            .unwrap()
            .iter()
            .any(|it| it.message.contains("is smallint"))
    );
}

fn a_trigger_does_not_break_segments(site: &Site) {
    let mut database = leaf_table(site);
    database.run(match site.kind {
        "postgres" => "CREATE TABLE audit (id serial, max_id bigint); \
            CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit (max_id) VALUES (NEW.max_id); RETURN NEW; END'; \
            CREATE TRIGGER noted AFTER UPDATE ON leaf_alloc FOR EACH ROW EXECUTE FUNCTION note()",
        _ => "CREATE TABLE audit (id int AUTO_INCREMENT PRIMARY KEY, max_id bigint); \
            CREATE TRIGGER noted AFTER UPDATE ON leaf_alloc FOR EACH ROW INSERT INTO audit (max_id) VALUES (NEW.max_id)",
    });
    let mut values = [0; 1000];
    Segment::new(Store::open(&database.url).unwrap(), "orders").unwrap().fill(&mut values).unwrap();
    assert!(
        values.into_iter().eq(5000..6000) && database.run("SELECT count(*) FROM audit") > Some(1)
    );
}

fn without_a_unique_index_a_key_is_still_created_once(site: &Site) {
    let mut database = Database::new(site);
    database.run(
        "CREATE TABLE leaf_alloc (biz_tag varchar(128), max_id bigint NOT NULL, step int NOT NULL)",
    );
    let url = database.url.clone();
    let stores = [(); 8].map(|()| Store::open(&url).unwrap());
    for key in (0..20).map(|n| format!("key{n}")) {
        assert_distinct(on_threads(8, |n| {
            Segment::builder(&stores[n], &key).create(1).build().unwrap().next_id().unwrap()
        }));
    }
    assert_eq!(database.run("SELECT count(*) FROM leaf_alloc"), Some(20));

    database.run("INSERT INTO leaf_alloc VALUES ('key0', 1, 10)");
    assert!(
        Segment::new(&stores[0], "key0")
            .unwrap_err()
            .to_string()
            .contains("has 2 rows for \"key0\"")
    );
    assert!(stores[0].check().unwrap().iter().any(|it| it.message.contains("add a unique index")));
}

/// On MySQL they would deadlock, if each locked the gap where the row belongs.
fn all_who_race_to_create_a_key_get_a_range(site: &Site) {
    let url = Database::new(site).url;
    let stores = [(); 48].map(|()| StoreOptions::new().timeout(ms(60_000)).open(&url).unwrap());
    for key in (0..60).map(|n| format!("key{n}")) {
        let mut starts = on_threads(48, |n| stores[n].reserve(&key, &ten()).unwrap().start);
        starts.sort_unstable();
        assert_eq!(starts, Vec::from_iter((0..480).step_by(10)));
    }
}

fn ten() -> Reservation {
    Reservation::new(10..=10, Some(Counter { next: 0, step: 10 }))
}

/// A store whose server rolls back this many writes in a row before it lets one through. It gives
/// each of its errors for a lost conflict in turn.
fn rolling_back(site: &Site, in_a_row: u32) -> Store {
    let mut database = Database::new(site);
    let store = Store::open(&database.url).unwrap();
    store.compare_and_set("first", "key", None, "").unwrap();
    store.reserve("first", &ten()).unwrap();

    // The count must outlive a rollback, so it is in a sequence or in a table without transactions.
    let period = in_a_row + 1;
    database.run(&match site.kind {
        "postgres" => format!(
            "CREATE SEQUENCE tries; CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN \
             IF nextval('tries') % {period} > 0 THEN RAISE 'a rival won' USING ERRCODE = \
             CASE currval('tries') % 2 WHEN 0 THEN '40P01' ELSE '40001' END; END IF; RETURN NEW; END $$"
        ),
        _ => format!(
            "CREATE TABLE tries (n int) ENGINE = MyISAM; INSERT INTO tries VALUES (0); \
             CREATE PROCEDURE lose() BEGIN DECLARE number int; UPDATE tries SET n = n + 1; \
             SET number = (SELECT IF(n % {period} = 0, 0, ELT(n % 4 + 1, 1, 1020, 1213, 3101)) FROM tries); \
             IF number = 1 THEN SIGNAL SQLSTATE '40001' SET MESSAGE_TEXT = 'a rival won'; \
             ELSEIF number > 0 THEN SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = number, MESSAGE_TEXT = 'a rival won'; END IF; END"
        ),
    });
    let call = if site.kind == "postgres" { "EXECUTE FUNCTION" } else { "CALL" };
    for table in ["rimeid_records", "leaf_alloc"] {
        for write in ["INSERT", "UPDATE"] {
            database.run(&format!(
                "CREATE TRIGGER {table}_{write} BEFORE {write} ON {table} FOR EACH ROW {call} lose()"
            ));
        }
    }
    StoreOptions::new().timeout(ms(60_000)).open(&database.url).unwrap()
}

fn a_write_that_the_server_rolls_back_is_sent_again(site: &Site) {
    let store = rolling_back(site, 5);
    let ranges = [(); 2].map(|()| store.reserve("orders", &ten()));
    let first = Record { version: 0, value: "c".to_owned() };
    let versions = [None, Some(&first)].map(|old| store.compare_and_set("a", "b", old, "c"));
    assert_eq!((ranges, versions), ([Ok(0..10), Ok(10..20)], [Ok(Some(0)), Ok(Some(1))]));
}

fn a_write_that_keeps_being_rolled_back_gives_the_server_s_reason(site: &Site) {
    let store = rolling_back(site, 21);
    let error = store.reserve("first", &ten()).unwrap_err();
    assert!(error.to_string().ends_with("a rival won"), "{error}");
    // That took eleven tries, so the last try of the next call is the one that gets through.
    assert_eq!(store.reserve("first", &ten()), Ok(10..20));
}

#[test]
#[ignore = "needs a server: scripts/servers run cargo test --workspace --all-features -- --ignored"]
fn two_schemas_of_one_postgres_database_are_two_stores_on_a_host() {
    let mut database = Database::new(&Site::server("postgres"));
    database.run("CREATE SCHEMA one; CREATE SCHEMA other");
    let layout = OwnEpoch::new("time:41,node:1,seq:4");
    let [one, other] = ["one", "other"].map(|schema| {
        let url = format!("{}?options=-csearch_path%3D{schema}", database.url);
        Generator::builder(*layout).store(url).node(0).claim_timeout(ms(0)).build()
    });
    let error = other.unwrap_err().to_string();
    assert!(one.is_ok() && error.contains("on this host, by a lease"), "{error}");
}

#[test]
#[ignore = "needs a server: scripts/servers run cargo test --workspace --all-features -- --ignored"]
fn a_postgres_function_whose_layout_cannot_be_read_stops_claims() {
    let mut database = Database::new(&Site::server("postgres"));
    database.run(
        "CREATE SCHEMA rimeid; CREATE SEQUENCE rimeid.counter_7; \
         CREATE FUNCTION rimeid.layout() RETURNS text LANGUAGE sql RETURN 'of a later kind'",
    );
    let error = Generator::builder(Layout::DEFAULT).store(&database.url).build().unwrap_err();
    assert!(error.to_string().contains("cannot keep off that node"), "{error}");
}
