//! Probes, metrics, logs, the status page, outages and shutting down.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

use super::server::{Server, create_key};
use crate::support::{stores::Site, *};

/// While this lives, a write to the key's counter on a file store hangs.
pub struct StuckKey(PathBuf);

impl StuckKey {
    /// The store gives up on a lock that is held. So the lock becomes a pipe, which cannot be opened
    /// until it has a reader.
    pub fn new(site: &Site, key: &str) -> Self {
        let folder = Path::new(site.url.strip_prefix("file:").unwrap()).join("ns-_segments");
        let pipe = site.folder.path().join("pipe");
        let lock = folder.join(format!("lock-{key}"));
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        fs::rename(pipe, &lock).unwrap();
        Self(lock)
    }
}

impl Drop for StuckKey {
    fn drop(&mut self) {
        let _reader = File::options().read(true).write(true).open(&self.0).unwrap();
        fs::remove_file(&self.0).unwrap();
    }
}

#[test]
fn a_key_stays_text_on_the_page_and_in_the_metrics_and_the_log() {
    let site = Site::file();
    let key = r#"<b a="1">\"#;
    create_key(&site, key, 100);
    create_key(&site, "idle", 5000);
    let server = Server::on(&site, "");
    assert_eq!(server.get("/v1/segments/%3Cb%20a=%221%22%3E%5C").ids(), [100]);
    assert_eq!([server.get("/healthz").status, server.get("/readyz").status], [200; 2]);

    for path in ["/", "/cache", "/db"] {
        let page = server.get(path).body;
        assert!(page.contains("&lt;b a=&quot;1&quot;&gt;") && !page.contains("<b "), "{page}");
        assert!(
            ["101 to 199", "idle", "5000", " s left"].iter().all(|part| page.contains(part)),
            "{page}"
        );
    }
    let metrics = server.get("/metrics").body;
    for line in [
        r#"rimeid_segment_values_left{key="<b a=\"1\">\\"} 99"#,
        r#"rimeid_http_requests_total{route="segments",status="200"} 1"#,
        r#"rimeid_events_total{kind="claimed"} 1"#,
        r#"rimeid_events_total{kind="lost_write"} 0"#,
        "rimeid_ready 1",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} in {metrics}");
    }
    let log: Vec<Value> = server
        .wait_for_log("serving a key")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(log.iter().any(|line| line["key"] == key) && log[0]["kind"] == "claimed", "{log:?}");
}

#[test]
fn settings_are_checked_before_it_listens() {
    let log = Server::try_start("", &[("RIMEID_HORIZEN", "5s")]).err().unwrap();
    assert!(log.contains("did you mean RIMEID_HORIZON?"), "{log}");
    let running = Server::start("", &[]);
    let log = Server::try_start(&format!("--listen {}", running.address), &[]).err().unwrap();
    assert!(log.contains(&format!("cannot listen on {}", running.address)), "{log}");
}

crate::on_servers!([postgres] with_the_store_down_it_serves_what_it_holds_then_fails_then_recovers);

fn with_the_store_down_it_serves_what_it_holds_then_fails_then_recovers(site: &Site) {
    use std::sync::atomic::Ordering::SeqCst;

    create_key(site, &site.name, 100);
    let (proxy, url) = site.proxy();
    let server =
        Server::start(&format!("--store {url} --namespace {} --horizon 6s", site.name), &[]);
    let values = |count| server.get(&format!("/v1/segments/{}?count={count}", site.name));
    assert_eq!(values(1).ids(), [100]);
    proxy.cut.store(true, SeqCst);

    assert_eq!(values(99).ids().last(), Some(&199));
    assert_eq!(values(1).failure(), "503 store");
    eventually("readiness to end", || (server.get("/readyz").status == 503).then_some(()));
    let before = server.get("/v1/ids").ids()[0];
    let refusal = eventually("the lease to end", || {
        Some(server.get("/v1/ids")).filter(|it| it.status != 200)
    });
    assert_eq!(refusal.failure(), "503 lease_expired");
    assert_eq!(server.get("/v1/segments/other").failure(), "503 store");
    assert_eq!([server.get("/healthz").status, server.get("/").status], [200; 2]);

    proxy.cut.store(false, SeqCst);
    eventually("readiness", || (server.get("/readyz").status == 200).then_some(()));
    assert!(server.get("/v1/ids").ids()[0] > before);
    assert!(eventually("values", || Some(values(1)).filter(|it| it.status == 200)).ids()[0] >= 200);
}

mod on_redis {
    use super::*;

    crate::on_servers!([redis] it_serves_ids_and_no_segments);

    fn it_serves_ids_and_no_segments(site: &Site) {
        let server = Server::on(site, "--horizon 2s --max-skew 1s --rollback reject --create-keys");
        assert_increasing(&server.get("/v1/ids?count=2").ids());
        assert_eq!(server.get("/v1/segments/a").failure(), "404 switched_off");
    }
}
