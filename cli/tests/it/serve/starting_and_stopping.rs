//! A start that has to wait, and the end.

use std::{
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    thread,
};

use super::{
    operations::StuckKey,
    server::{Client, Server, create_key},
};
use crate::support::{stores::Site, *};

#[test]
fn sigterm_finishes_a_request_that_is_under_way_and_releases_the_node() {
    let site = Site::file();
    create_key(&site, "slow", 100);
    let mut server = Server::on(&site, "");
    let mut idle = server.connect();
    let mut waiting = server.connect();
    idle.ask("GET /healthz", "").unwrap();
    waiting.ask("GET /v1/segments/slow", "").unwrap();
    let lock = StuckKey::new(&site, "slow");
    waiting.send("GET /v1/segments/slow?count=200 HTTP/1.1\r\n\r\n").unwrap();
    let has_begun = || server.get("/metrics").body.contains("left{key=\"slow\"} 0").then_some(());
    eventually("the request", has_begun);

    server.terminate();
    eventually("the port to close", || Client::new(&server.address).err());
    drop(lock);
    assert_eq!(waiting.reply(true).unwrap().ids().len(), 200);
    assert!(server.child.wait().unwrap().success());
    assert!(site.open().leases(&site.name).unwrap()[0].released);
}

#[test]
fn at_sigterm_every_busy_connection_gets_a_last_reply_that_says_so() {
    let mut server = Server::start("", &[]);
    let replies = AtomicU64::new(0);
    let call = |mut client: Client| {
        for _ in 0..1_000_000 {
            let reply = client.ask("GET /v1/ids", "").unwrap();
            assert_eq!(reply.ids().len(), 1);
            replies.fetch_add(1, SeqCst);
            if reply.headers.get("connection").is_some_and(|value| value == "close") {
                return;
            }
        }
        panic!("it never stopped");
    };
    thread::scope(|scope| {
        for client in [(); 16].map(|()| server.connect()) {
            scope.spawn(move || call(client));
        }
        eventually("load", || (replies.load(SeqCst) > 1000).then_some(()));
        server.terminate();
    });
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn at_sigterm_connections_that_only_the_kernel_has_accepted_are_answered() {
    let mut server = Server::start("", &[]);
    let signal = |name: &str| {
        let id = server.child.id().to_string();
        assert!(std::process::Command::new("kill").args([name, &id]).status().unwrap().success());
    };
    signal("-STOP");
    let crowd = server.crowd(100, |_| "/v1/ids".into());
    signal("-TERM");
    signal("-CONT");
    assert_distinct(crowd.into_iter().flat_map(|mut it| it.reply(true).unwrap().ids()).collect());
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn a_second_signal_ends_it_without_waiting() {
    let mut server = Server::start("", &[]);
    let mut waiting = server.connect();
    waiting.ask("GET /healthz", "").unwrap();
    waiting.send(&"GET /v1/ids?count=10000 HTTP/1.1\r\n\r\n".repeat(100)).unwrap();
    eventually("a reply that is stuck", || (server.replies("ids", 200) > 0).then_some(()));
    server.terminate();
    server.wait_for_log("stopping");
    server.terminate();
    assert_eq!(server.child.wait().unwrap().code(), Some(1));
}

#[cfg(feature = "postgres")]
mod on_postgres {
    use super::{super::server::segments_only, *};

    #[test]
    #[ignore = "needs PostgreSQL's programs"]
    fn in_a_quiet_period_it_is_alive_and_says_why_it_is_not_ready_and_serves_segments() {
        let database = servers::Server::primary("postgres");
        let site = Site { url: database.url(), ..Site::file() };
        create_key(&site, "orders", 100);
        drop(Server::on(&site, ""));
        database.sql("TRUNCATE rimeid_records");

        let token = "authorization: Bearer s3cret\r\n";
        let args = format!("--store {}", site.url);
        let server = Server::start(&args, &[("RIMEID_SERVE_TOKEN", "s3cret")]);
        assert_eq!(server.get("/healthz").status, 200);
        assert!(server.get("/readyz").body.contains("quiet period"));
        let ask =
            || Some(server.ask("GET /v1/segments/orders", token)).filter(|it| it.status == 200);
        assert!(eventually("values", ask).ids()[0] >= 100);
        for refusal in ["GET /readyz", "GET /v1/ids"].map(|request| server.ask(request, token)) {
            assert_eq!(refusal.failure(), "503 not_ready");
            assert!(refusal.body.contains("is given out for another"), "{refusal:?}");
        }
    }

    crate::on_servers!([postgres] with_segments_only_it_is_ready_while_it_can_serve);

    fn with_segments_only_it_is_ready_while_it_can_serve(site: &Site) {
        create_key(site, &site.name, 100);
        let (proxy, url) = site.proxy();
        let args = segments_only(site, &url);
        proxy.cut.store(true, SeqCst);
        assert!(Server::try_start(&args, &[]).is_err());
        let server = Server::start(&format!("{args} --claim-timeout 5m"), &[]);
        let probes = || ["/healthz", "/readyz"].map(|path| server.get(path).status);
        assert_eq!(probes(), [200, 503]);
        proxy.cut.store(false, SeqCst);
        eventually("readiness", || (probes() == [200, 200]).then_some(()));

        let values = |count| server.get(&format!("/v1/segments/{}?count={count}", site.name));
        assert_eq!(values(1).ids(), [100]);
        proxy.cut.store(true, SeqCst);
        eventually("the outage", || server.get("/").body.contains("may be old").then_some(()));
        assert_eq!(probes(), [200, 200]);
        assert_eq!(values(99).ids().last(), Some(&199));
        assert_eq!(probes(), [200, 503]);
    }
}
