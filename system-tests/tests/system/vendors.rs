//! Servers that cannot be run here, scripted after their vendors' documents.

use rimeid::{Segment, Store, store::StoreOptions};

use crate::support::{cluster::Cluster, stores::assert_quiet, *};

crate::on_own_servers!([postgres] a_server_that_hides_its_timeline_is_refused_unless_it_is_aurora);
crate::on_own_servers!([mariadb]
    aurora_is_told_apart_by_its_instance,
    a_group_s_new_view_is_a_fail_over,
    no_statement_needs_the_last_one_s_session_or_a_mode_that_vitess_refuses,
);

fn replication(store: &Store) -> String {
    let findings = store.check().unwrap().into_iter().filter(|it| it.topic == "replication");
    findings.map(|it| it.message).collect()
}

fn a_server_that_hides_its_timeline_is_refused_unless_it_is_aurora(cluster: &mut Cluster) {
    cluster.primary.sql(
        "CREATE ROLE plain LOGIN; GRANT ALL ON SCHEMA public TO plain; \
         REVOKE ALL ON FUNCTION pg_current_wal_lsn FROM PUBLIC",
    );
    let url = cluster.url.replace("rimeid@", "plain@");
    let builder = cluster.builder(60_000).store(&url);
    let errors = [
        builder.clone().build().unwrap_err(),
        Segment::builder(&url, "key").create(1).build().unwrap_err(),
    ];
    assert!(errors.iter().all(|it| it.to_string().contains("--no-fence")), "{errors:?}");
    builder.clone().store(StoreOptions::new().fence(false).open(&url).unwrap()).build().unwrap();

    cluster.primary.sql("CREATE FUNCTION aurora_version() RETURNS text RETURN '15.4'");
    builder.clone().claim_timeout(ms(0)).build().unwrap();
    assert!(replication(&Store::open(&url).unwrap()).contains("between regions"));
    // Another instance has another start time.
    cluster.primary.shut_down();
    cluster.primary.start(&[]);
    assert_quiet(&cluster.builder(60_000).store(&url));
}

/// The position of some text in a message.
fn find(message: &[u8], text: &str) -> Option<usize> {
    message.windows(text.len()).position(|part| part == text.as_bytes())
}

/// Gives a name of the vendor's that of a stand-in on the way to the server, and back in a reply.
fn rename(message: &mut [u8], is_reply: bool, theirs: &str, ours: &str) {
    let (from, to) = if is_reply { (ours, theirs) } else { (theirs, ours) };
    while let Some(at) = find(message, from) {
        message[at..at + to.len()].copy_from_slice(to.as_bytes());
    }
}

fn a_group_s_new_view_is_a_fail_over(cluster: &mut Cluster) {
    let script = |message: &mut [u8], is_reply| {
        rename(message, is_reply, "group_replication_group_name", "innodb_adaptive_flushing_lwm");
        rename(message, is_reply, "performance_schema.", "performance_copied.");
        rename(message, is_reply, "= @@GLOBAL.server_uuid", "= 'this member is me!'");
        true
    };
    cluster.proxy.script.set(script).unwrap();
    let builder = cluster.builder(60_000).claim_timeout(ms(0));
    let error = builder.clone().build().unwrap_err().to_string();
    assert!(error.contains("grant SELECT on performance_schema"), "{error}");

    let table = "performance_copied.replication_group_member_stats";
    cluster.primary.sql(&format!(
        "CREATE DATABASE performance_copied; \
         CREATE TABLE {table} AS SELECT 'this member is me!' AS member_id, '17:3' AS view_id"
    ));
    drop([builder.clone().build().unwrap(), builder.clone().build().unwrap()]);
    cluster.primary.sql(&format!("UPDATE {table} SET view_id = '17:4'"));
    assert_quiet(&builder);
}

fn aurora_is_told_apart_by_its_instance(cluster: &mut Cluster) {
    // A variable whose name has the same length stands in for Aurora's own.
    let script = |message: &mut [u8], is_reply| {
        rename(message, is_reply, "aurora_server_id", "net_read_timeout");
        true
    };
    cluster.proxy.script.set(script).unwrap();
    cluster.primary.shut_down();
    cluster.primary.start(&["--skip-log-bin".to_owned()]);
    let store = cluster.store();
    assert!(replication(&store).contains("between regions"));
    cluster.builder(60_000).claim_timeout(ms(0)).build().unwrap();
    cluster.primary.sql("SET GLOBAL net_read_timeout = 31");
    assert_quiet(&cluster.builder(60_000));
}

fn no_statement_needs_the_last_one_s_session_or_a_mode_that_vitess_refuses(cluster: &mut Cluster) {
    // ProxySQL's usual rule sends a statement that starts with SELECT to a replica. Its text
    // starts after a packet's four bytes of header and one of command.
    let script = |message: &mut [u8], is_reply: bool| {
        is_reply || find(message, "SELECT") != Some(5) && find(message, "PIPES_AS_CONCAT").is_none()
    };
    cluster.proxy.script.set(script).unwrap();
    cluster.builder(60_000).build().unwrap().next_id().unwrap();
    let segment = Segment::builder(&cluster.url, "key").create(1).build();
    let mut values = [0; 5000];
    segment.unwrap().fill(&mut values).unwrap();
    assert!(values.into_iter().eq(1..=5000));
}

#[test]
#[cfg(feature = "heavy")]
fn the_check_warns_of_k3s() {
    use std::io::{BufRead, BufReader, Write};

    use rimeid::store::Severity;

    for (version, severity) in [("v1.34.1+k3s1", Severity::Warning), ("v1.34.1", Severity::Ok)] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let folder = tempfile::tempdir().unwrap();
        let address = listener.local_addr().unwrap();
        // One reply does for the version, a review of rights and an empty list.
        let body = format!(
            r#"{{"gitVersion":"{version}","status":{{"allowed":true}},"items":[],"metadata":{{}}}}"#
        );
        let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let reply = reply.clone();
                std::thread::spawn(move || {
                    for _ in BufReader::new(&stream)
                        .lines()
                        .map_while(Result::ok)
                        .filter(String::is_empty)
                    {
                        (&stream).write_all(reply.as_bytes()).unwrap();
                    }
                });
            }
        });
        let path = folder.path().join("kubeconfig");
        let kubeconfig = format!(
            "current-context: it\ncontexts: [{{ name: it, context: {{ cluster: it, user: it }} }}]\n\
             clusters: [{{ name: it, cluster: {{ server: 'http://{address}' }} }}]\nusers: [{{ name: it, user: {{}} }}]"
        );
        std::fs::write(&path, kubeconfig).unwrap();
        let store = Store::open(&format!("k8s://ids?kubeconfig={}", path.display())).unwrap();
        let mut findings = store.check().unwrap().into_iter();
        assert_eq!(findings.find(|it| it.topic == "durability").unwrap().severity, severity);
    }
}
