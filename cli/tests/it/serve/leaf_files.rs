//! Leaf's settings and tables, as its users have them.

use std::fs;

use super::server::Server;
use crate::{mysql::Session, support::stores::Site};

#[test]
fn a_bad_file_is_refused_without_its_password() {
    let site = Site::file();
    let path = site.folder.path().join("leaf.properties");
    for (text, args, message) in [
        ("server.port=8080", "", "no property that starts with `leaf.`"),
        ("leaf.segment.enable=yes", "", "must be true or false"),
        ("leaf.segment.enable=false\nleaf.snowflake.enable=false", "", "both false"),
        ("leaf.name=a", "", "give a --store: the database that has Leaf's table"),
        ("leaf.segment.enable=false", "", "give a --store, such as zk://"),
        ("leaf:\n  segment:\n    password: hunter2", "", "YAML, which is not read"),
        ("leaf.segment.tableName=t_leaf", "", "\"leaf.segment.tableName\" is not understood"),
        ("leaf.datasource.jdbc-url=hunter2", "", "is not understood"),
        ("leaf.snowflake.twepoch=1", "", "is not understood"),
        ("leaf.jdbc.url=jdbc:mysql://a/b\nleaf.segment.url=hunter2", "", "two different values"),
        (
            "leaf.jdbc.url=jdbc:mysql://a/b\nleaf.jdbc.password=${hunter2}",
            "",
            "leaf.jdbc.password has a ${..} with no default",
        ),
        ("leaf.jdbc.url=${a}\na=${b}${b}\nb=${a}", "", "lead to each other"),
        ("leaf.jdbc.url=jdbc:mysql:loadbalance://a,b/leaf?password=hunter2", "", "with one host"),
        (
            "leaf.jdbc.url=jdbc:mysql://127.0.0.1/leaf?password=hunter2",
            "--store file:/ids",
            "remove one",
        ),
        ("leaf.name=a\nleaf.jdbc.password=hunter2\\uZZZZ", "", "line 2 is not a Java property"),
    ] {
        fs::write(&path, text).unwrap();
        let log = Server::try_start(
            &format!("--nodes 1-2 --leaf-properties {} {args}", path.display()),
            &[],
        );
        let log = log.err().unwrap();
        assert!(log.contains(message) && !log.contains("hunter2"), "{log}");
    }
}

crate::on_servers!([mysql] each_file_leads_to_leaf_s_own_counter, a_renamed_table_is_named_and_then_served);

/// A database and a user for it, both with the site's name. Gives the server's port.
fn shop(site: &Site, table: &str) -> String {
    let name = &site.name;
    Session::open().run(&format!(
        "CREATE DATABASE {name}; USE {name};
         CREATE TABLE {table} (biz_tag VARCHAR(128) NOT NULL PRIMARY KEY, max_id BIGINT NOT NULL, step INT NOT NULL);
         INSERT INTO {table} VALUES ('tickets', 48001, 500);
         CREATE USER {name}@'127.0.0.1' IDENTIFIED BY 'throwaway';
         GRANT SELECT, INSERT, UPDATE, CREATE ON {name}.* TO {name}@'127.0.0.1'"
    ));
    site.url.rsplit([':', '/']).nth(1).unwrap().to_owned()
}

fn start(
    site: &Site,
    text: &str,
    args: &str,
    variables: &[(&str, &str)],
) -> Result<Server, String> {
    let path = site.folder.path().join("application.properties");
    fs::write(&path, text).unwrap();
    Server::try_start(
        &format!("--nodes 512-1023 --leaf-properties {} {args}", path.display()),
        variables,
    )
}

fn each_file_leads_to_leaf_s_own_counter(site: &Site) {
    let name = &site.name;
    let port = shop(site, "leaf_alloc");
    let url = format!("jdbc:mysql://127.0.0.1:{port}/{name}");
    let log_in = format!("leaf.jdbc.username={name}\nleaf.jdbc.password=throwaway\n");
    let files = [
        // This is the user's first log-in, so MySQL 8 has nothing cached, as after a restart.
        format!("{log_in}leaf.jdbc.url={url}?allowPublicKeyRetrieval=true&sslMode=DISABLED"),
        format!(
            "leaf.name=box-office\nleaf.segment.enable=true\nleaf.segment.url={url}\nleaf.segment.userName={name}\n\
             leaf.segment.password=throwaway\nleaf.snowflake.enable=false\nleaf.snowflake.address=\n\
             leaf.segment.driver-class-name=com.mysql.cj.jdbc.Driver\nserver.port=${{PORT}}"
        ),
        format!(
            "{log_in}leaf.segment.enable=${{USE_SEGMENTS:true}}\nleaf.jdbc.url=${{IDS_DB:{url}}}"
        ),
        format!(
            "{log_in}db.name={name}\nleaf.jdbc.url=jdbc:mysql://${{HOST:${{OTHER:127.0.0.1}}}}:${{db.port:1}}/${{db.name}}"
        ),
    ];
    for (file, value) in files.iter().zip((48_001..).step_by(500)) {
        let server =
            start(site, file, "", &[("DB_PORT", &port)]).unwrap_or_else(|log| panic!("{log}"));
        assert_eq!(server.get("/api/segment/get/tickets").body, value.to_string(), "{file}");
        assert!(!server.log().contains("has no effect"), "{}", server.log());
    }
}

fn a_renamed_table_is_named_and_then_served(site: &Site) {
    let name = &site.name;
    let port = shop(site, "t_leaf_alloc");
    let file = format!(
        "leaf.jdbc.url=jdbc:mysql://127.0.0.1:{port}/{name}?user={name}&password=throwaway"
    );
    let log = start(site, &file, "--create-keys", &[]).err().unwrap();
    assert!(log.contains("give --segment-table t_leaf_alloc"), "{log}");
    let first = |args, variables| {
        start(site, &file, args, variables).unwrap().get("/api/segment/get/tickets").body
    };
    assert_eq!(first("--segment-table t_leaf_alloc", &[]), "48001");
    assert_eq!(first("", &[("RIMEID_SEGMENT_TABLE", "t_leaf_alloc")]), "48501");

    let mut sql = Session::open();
    sql.run(&format!("USE {name}; CREATE TABLE leaf_alloc LIKE t_leaf_alloc"));
    start(site, &file, "", &[]).unwrap().wait_for_log("give --segment-table t_leaf_alloc");
    sql.run(&format!(
        "REVOKE ALL ON {name}.* FROM {name}@'127.0.0.1'; GRANT SELECT, UPDATE ON leaf_alloc TO {name}@'127.0.0.1'"
    ));
    let log = start(site, &format!("{file}\nleaf.snowflake.enable=false"), "", &[]).err().unwrap();
    assert!(log.contains("grant SELECT, INSERT and UPDATE on rimeid_records"), "{log}");
}
