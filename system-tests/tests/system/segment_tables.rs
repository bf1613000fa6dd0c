//! A table of counters that is not named `leaf_alloc`.

use rimeid::{
    ErrorKind, Segment, Store,
    store::{Backend, StoreOptions},
};

use crate::{
    sql_stores::Database,
    support::{on_threads, stores::Site},
};

crate::on_servers!([postgres mysql]
    a_renamed_table_is_named_and_never_gets_a_twin,
    a_table_s_name_stays_a_name,
    two_tables_have_their_own_ceilings,
    a_key_is_created_in_only_one_of_two_tables,
);

fn with_table(url: &str, name: &str) -> Result<Store, rimeid::Error> {
    StoreOptions::new().segment_table(name).open(url)
}

fn create(database: &mut Database, name: &str, next: u64) {
    database.run(&format!(
        "CREATE TABLE {name} (biz_tag varchar(128) PRIMARY KEY, max_id bigint NOT NULL, step int NOT NULL); \
         INSERT INTO {name} VALUES ('tickets', {next}, 500)"
    ));
}

fn a_renamed_table_is_named_and_never_gets_a_twin(site: &Site) {
    let mut database = Database::new(site);
    create(&mut database, "t_leaf_alloc", 48_001);
    for store in [Store::open(&database.url), with_table(&database.url, "t_leaf_aloc")] {
        let store = store.unwrap();
        let builder = Segment::builder(&store, "tickets");
        for error in [builder.clone().build(), builder.create(1).build()].map(Result::unwrap_err) {
            assert_eq!(error.kind(), ErrorKind::InvalidConfig);
            assert!(error.to_string().contains("--segment-table t_leaf_alloc"), "{error}");
        }
        assert!(format!("{:?}", store.check().unwrap()).contains("--segment-table t_leaf_alloc"));
        assert_eq!(store.counters(), Ok(vec![]));
    }
    let store = with_table(&database.url, "t_leaf_alloc").unwrap();
    assert_eq!(Segment::new(&store, "tickets").unwrap().next_id(), Ok(48_001));
    assert!(!format!("{:?}", store.check().unwrap()).contains("--segment-table"));
}

fn a_table_s_name_stays_a_name(site: &Site) {
    let url = Database::new(site).url;
    for bad in ["", "a.b", "a\"; DROP TABLE b; --", "a`b", "a'b", "$$", &"a".repeat(64)] {
        assert_eq!(with_table(&url, bad).unwrap_err().kind(), ErrorKind::InvalidConfig, "{bad}");
    }
    for (number, name) in ["order", "Leaf-Alloc", "号段"].into_iter().enumerate() {
        let site = Site { name: format!("{}_{number}", site.name), ..Site::server(site.kind) };
        let store = with_table(&Database::new(&site).url, name).unwrap();
        let mut values = [0; 30];
        let builder = Segment::builder(&store, "tickets").create(7).max_step(10);
        builder.build().unwrap().fill(&mut values).unwrap();
        assert!(values.into_iter().eq(7..37));
        assert_eq!(store.raise_counter("tickets", 900), Ok(900));
        let findings = format!("{:?}", store.check().unwrap());
        assert!(findings.contains(&format!("{name} can be read and written")), "{findings}");
    }
}

/// With one ceiling for both, only the first to notice a fail-over would skip ahead.
fn two_tables_have_their_own_ceilings(site: &Site) {
    let mut database = Database::new(site);
    for (table, namespace) in [("leaf_alloc", "_ceilings"), ("Leaf_alloc", "_ceilings-Leaf_alloc")]
    {
        let quote = if site.kind == "postgres" { '"' } else { '`' };
        create(&mut database, &format!("{quote}{table}{quote}"), 5);
        let store = with_table(&database.url, table).unwrap();
        assert_eq!(Segment::new(&store, "tickets").unwrap().next_id(), Ok(5));
        assert_eq!(store.list(namespace).unwrap().len(), 1);
    }
}

fn a_key_is_created_in_only_one_of_two_tables(site: &Site) {
    let mut database = Database::new(site);
    let tables = ["leaf_alloc", "t_alloc"];
    tables.iter().for_each(|table| create(&mut database, table, 5));
    let stores = tables.map(|table| with_table(&database.url, table).unwrap());
    for key in ["a", "b", "c", "d", "e", "f"] {
        let built = on_threads(2, |at| Segment::builder(&stores[at], key).create(1).build());
        let errors = Vec::from_iter(built.into_iter().filter_map(Result::err));
        assert!(
            matches!(&errors[..], [only] if only.to_string().contains("--segment-table")),
            "{errors:?}"
        );
    }
}
