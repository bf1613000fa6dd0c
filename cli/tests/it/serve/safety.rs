//! The token, the limits, and callers that must not hold up the others.

use std::{fs, io::Read};

use rimeid::{Id, Layout};

use super::{
    operations::StuckKey,
    server::{Server, create_key},
};
use crate::support::{stores::Site, *};

#[test]
fn beyond_loopback_it_refuses_to_start_without_a_token() {
    // These are refused before anything is bound.
    for address in ["0.0.0.0:0", "[::]:0"] {
        let log = Server::try_start(&format!("--listen {address}"), &[]).err().unwrap();
        assert!(log.contains("is beyond loopback") && log.contains("token"), "{log}");
    }
    for bad in ["", "two words"] {
        let log = Server::try_start("", &[("RIMEID_SERVE_TOKEN", bad)]).err().unwrap();
        assert!(
            log.contains("the token in RIMEID_SERVE_TOKEN must be") && !log.contains("words"),
            "{log}"
        );
    }
}

#[test]
fn it_refuses_to_start_with_an_empty_store() {
    let log = Server::try_start("", &[("RIMEID_STORE", "")]).err().unwrap();
    assert!(log.contains("RIMEID_STORE"), "{log}");
}

#[test]
fn a_url_in_a_request_does_not_come_back_with_its_password() {
    let server = Server::start("--leaf --nodes 1-2", &[]);
    let url = "mysql:%2F%2Fapp:s3cret@db%2Fshop";
    for route in ["/v1/decode/", "/v1/segments/", "/api/segment/get/", "/v1/ids?count=", "/"] {
        let reply = server.get(&format!("{route}{url}"));
        assert!(reply.status == 400 && !reply.body.contains("s3cret"), "{reply:?}");
    }
    assert!(!server.log().contains("s3cret"));
}

#[test]
fn a_token_guards_every_route_but_the_probes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("token");
    fs::write(&file, "\u{feff}s3cret\r\n").unwrap();
    for server in [
        Server::start("--leaf --nodes 1-2", &[("RIMEID_SERVE_TOKEN", "s3cret")]),
        Server::start(&format!("--leaf --nodes 1-2 --token-file {}", file.display()), &[]),
    ] {
        let with = |path, value| {
            server.ask(&format!("GET {path}"), &format!("authorization: {value}\r\n"))
        };
        for path in
            ["/v1/ids", "/v1/decode/7", "/api/snowflake/get/a", "/", "/metrics", "/openapi.json"]
        {
            let refusal = server.get(path);
            assert_eq!(
                (&*refusal.failure(), &*refusal.headers["connection"]),
                ("401 unauthorized", "close")
            );
            for wrong in
                ["Bearer s3cre", "Bearer s3crett", "Bearer S3cret", "Basic s3cret", "s3cret"]
            {
                assert_eq!(with(path, wrong).headers["www-authenticate"], "Bearer");
            }
            assert_eq!(with(path, "bearer s3cret").status, 200);
        }
        assert_eq!([server.get("/healthz").status, server.get("/readyz").status], [200; 2]);
        assert!(!server.log().contains("s3cret"));
    }
}

#[test]
fn large_headers_are_refused() {
    let server = Server::start("", &[]);
    let status = |len| server.ask("GET /v1/ids", &format!("a: {}\r\n", "x".repeat(len))).status;
    assert_eq!([15_000, 17_000].map(status), [200, 431]);
}

#[test]
fn a_client_that_is_silent_or_trickles_or_never_reads_is_closed() {
    let server = Server::start("--idle-timeout 300ms --layout wide", &[]);
    assert_eq!(server.connect().0.read(&mut [0]).unwrap(), 0);

    let mut trickling = server.connect();
    trickling.send("GET /v1/ids HTTP/1.1\r\na: ").unwrap();
    eventually("the end of a trickle", || trickling.send("x").err());

    let mut deaf = server.connect();
    deaf.send(&"GET /v1/ids?count=10000 HTTP/1.1\r\n\r\n".repeat(500)).unwrap();
    eventually("the end of a client that never reads", || deaf.send("\r\n").err());
    assert!(server.measure("VmHWM") < 60_000, "it held all the replies");
}

#[test]
fn a_flood_of_unknown_keys_leaves_nothing_behind_and_spares_the_store() {
    let site = Site::file();
    create_key(&site, "known", 100);
    let server = Server::on(&site, "");
    let mut client = server.connect();
    let mut flood = |keys: std::ops::Range<u32>| {
        for key in keys {
            assert_eq!(
                client.ask(&format!("GET /v1/segments/{key:0128}"), "").unwrap().status,
                404
            );
        }
        let lines =
            server.get("/metrics").body.lines().filter(|line| line.contains("segment")).count();
        let io = fs::read_to_string(format!("/proc/{}/io", server.child.id())).unwrap();
        let reads = io.lines().find_map(|line| line.strip_prefix("syscr: ")?.parse::<u64>().ok());
        (server.measure("RssAnon"), lines, reads.unwrap())
    };
    let before = flood(0..2000);
    let after = flood(2000..32_000);
    // Keeping the keys alone would take 4 MB, and each look into a file store reads a file.
    assert!(
        after.0 < before.0 + 2000 && after.1 == before.1 && after.2 < before.2 + 3000,
        "{before:?} {after:?}"
    );
    assert_eq!(server.get("/v1/segments/known").ids(), [100]);
}

#[test]
fn a_stuck_key_and_a_damaged_one_do_not_hold_up_the_others() {
    let site = Site::file();
    ["stuck", "damaged", "fine"].into_iter().for_each(|key| create_key(&site, key, 100));
    stores::overwrite(&site.open(), "_segments", "damaged", "?");
    let server = Server::on(&site, "");
    let lock = StuckKey::new(&site, "stuck");
    let mut waiting = [(); 3].map(|()| server.connect());
    waiting
        .iter_mut()
        .for_each(|client| client.send("GET /v1/segments/stuck HTTP/1.1\r\n\r\n").unwrap());

    assert_eq!(server.get("/v1/segments/damaged").failure(), "500 bad_record");
    assert_eq!(server.get("/v1/segments/fine").ids(), [100]);
    assert_eq!(server.get("/v1/ids").status, 200);
    drop(lock);
    assert_distinct(waiting.map(|mut client| client.reply(true).unwrap().ids()).concat());
}

#[test]
fn only_some_callers_of_a_stuck_key_keep_their_connections_waiting() {
    let site = Site::file();
    create_key(&site, "stuck", 100);
    let server = Server::on(&site, "--store-timeout 20s");
    let _lock = StuckKey::new(&site, "stuck");
    let mut waiting = [(); 100].map(|()| server.connect());
    waiting
        .iter_mut()
        .for_each(|client| client.send("GET /v1/segments/stuck HTTP/1.1\r\n\r\n").unwrap());
    let sent_away = r#"{route="segments",status="503"} 36"#;
    eventually("all but 64 to be sent away", || {
        server.get("/metrics").body.contains(sent_away).then_some(())
    });
}

/// The order of the IDs shows who was served first, whatever the machine's speed.
#[test]
fn single_ids_go_ahead_of_batches_that_fill_every_tick() {
    let text = "time:41,node:10,seq:8,tick=100ms,epoch=0";
    let server = Server::start(&format!("--layout {text}"), &[]);
    let layout = text.parse::<Layout>().unwrap();
    let mut batches = [(); 8].map(|()| server.connect());
    batches
        .iter_mut()
        .for_each(|client| client.send("GET /v1/ids?count=1000 HTTP/1.1\r\n\r\n").unwrap());
    let singles = [(); 5].map(|()| server.get("/v1/ids").ids()[0]);

    let batches = batches.map(|mut client| client.reply(true).unwrap().ids());
    let last_start = batches.iter().map(|batch| batch[0]).max().unwrap();
    assert!(singles[4] < last_start, "{:?}", layout.decode(Id::new(singles[4])));
    batches.iter().for_each(|batch| assert_increasing(batch));
    assert_distinct([batches.concat(), singles.to_vec()].concat());
}
