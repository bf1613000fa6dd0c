//! What is particular to the SQL stores: tables, TLS, pools and Leaf.

use rimeid::{
    ErrorKind, Generator, Layout, Segment, Store,
    store::{Backend, StoreOptions},
};
use sqlx::{
    AssertSqlSafe, Connection, MySqlConnection, MySqlPool, PgConnection, PgPool, Row, raw_sql,
};
use tokio::runtime::{Builder, Runtime};

use crate::support::{stores::Site, *};

crate::on_servers!([postgres mysql]
    many_at_once_create_the_tables,
    without_create_the_documented_tables_are_needed_and_enough,
    tls_is_used_and_checked,
    a_wrong_password_is_named_but_not_shown,
    the_application_s_pool_works_even_when_full_on_one_thread,
    leaf_s_own_sql_runs_alongside_with_no_overlap,
    a_locked_row_is_an_error_in_time,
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

    fn connect(url: &str) -> Self {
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

fn use_both(store: &Store) -> Result<(u64, u64), rimeid::Error> {
    let ids = Generator::builder(Layout::DEFAULT).store(store).build()?;
    Ok((ids.next_id()?.get(), Segment::builder(store, "key").create(1).build()?.next_id()?))
}

fn many_at_once_create_the_tables(site: &Site) {
    let url = Database::new(site).url;
    let (ids, values) =
        on_threads(24, |_| use_both(&Store::open(&url).unwrap()).unwrap()).into_iter().unzip();
    assert_distinct(ids);
    assert_distinct(values);
}

fn without_create_the_documented_tables_are_needed_and_enough(site: &Site) {
    let mut database = Database::new(site);
    let store = StoreOptions::new().set_up(false).open(&database.url).unwrap();
    assert_eq!(
        Segment::new(&Store::open(&database.url).unwrap(), "typo").unwrap_err().kind(),
        ErrorKind::UnknownKey
    );
    for (file, table) in [("records", "rimeid_records"), ("counters", "leaf_alloc")] {
        let error = use_both(&store).unwrap_err().to_string();
        assert!(error.contains(table), "{error}");
        let root = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
        let ddl = std::fs::read_to_string(format!("{root}/src/store/sql/{}_{file}.sql", site.kind))
            .unwrap();
        assert!(std::fs::read_to_string(format!("{root}/docs/stores.md")).unwrap().contains(&ddl));
        database.run(&ddl);
    }
    assert_eq!(use_both(&store).unwrap().1, 1);
}

fn tls_is_used_and_checked(site: &Site) {
    let (verify, root) = match site.kind {
        "postgres" => ("sslmode=verify-full", "sslrootcert"),
        _ => ("ssl-mode=verify_identity", "ssl-ca"),
    };
    let untrusted = format!("{}?{verify}", site.url);
    let error = Store::open(&untrusted).unwrap().now().unwrap_err().to_string();
    assert!(error.contains("certificate"), "{error}");
    let trusted =
        format!("{untrusted}&{root}={}/cert.pem", std::env::var("RIMEID_TEST_SERVERS").unwrap());
    assert!(Store::open(&trusted).unwrap().now().unwrap().is_some());
}

fn a_wrong_password_is_named_but_not_shown(site: &Site) {
    let error = use_both(&Store::open(&site.url.replace('@', "s3cret@")).unwrap()).unwrap_err();
    let shown = format!("{error} {error:?}");
    assert!(shown.contains("password") && !shown.contains("s3cret"), "{shown}");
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
            Segment::builder(&Store::open(&url).unwrap(), "orders").max_step(100).build().unwrap();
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
