//! Standing in for a Leaf server.

use std::fs;

use rimeid::{Id, Layout};

use super::server::{Server, create_key};
use crate::support::stores::Site;

#[test]
fn the_routes_have_leaf_s_habits() {
    let site = Site::file();
    create_key(&site, "t", 100);
    create_key(&site, "a.b", 7000);
    let server = Server::on(&site, "--leaf --nodes 512-1023 --tz +08:00");

    let reply = server.get("/api/snowflake/get/any");
    assert!(reply.headers["content-type"].starts_with("text/plain"));
    assert_eq!(reply.headers["cache-control"], "no-store");
    assert!(Layout::TWITTER.decode(reply.body.parse::<Id>().unwrap()).unwrap().node() >= 512);

    for (request, body) in [
        ("GET /api/segment/get/t", "100"),
        ("POST /api/segment/get/t/", "101"),
        ("GET /api/segment/get/t.foo?x=1", "102"),
        ("HEAD /api/segment/get/t", ""),
        ("GET /api/segment/get/a.b/", "7000"),
        ("GET /api/segment/get/a.b.json", "7001"),
    ] {
        let reply = server.ask(request, "");
        assert_eq!((reply.status, &*reply.body), (200, body), "{request}");
    }
    let reply =
        server.ask("GET /api/segment/get/t", "accept: application/json, application/*+json\r\n");
    assert_eq!(reply.json(), 104);

    let unknown = server.get("/api/segment/get/T");
    assert_eq!(unknown.failure(), "500 unknown_key");
    assert_eq!(
        (&unknown.json()["status"], &unknown.json()["path"]),
        (&500.into(), &"/api/segment/get/T".into())
    );
    for path in [
        "/api/segment/get/",
        "/api/snowflake/get/",
        "/api/segment/get/t/x",
        "/api/segment/get/t.x/y",
    ] {
        assert_eq!(server.get(path).status, 404, "{path}");
    }

    assert_eq!(
        server.get("/decodeSnowflakeId?snowflakeId=1169785945873645944").body,
        r#"{"workerId":"176","sequenceId":"376","timestamp":"1567733677725(2019-09-06 09:34:37.725)"}"#
    );
    let bad = server.get("/decodeSnowflakeId?snowflakeId=x");
    assert!(bad.status == 200 && bad.json()["errorMsg"].is_string(), "{bad:?}");
    assert_eq!(server.get("/decodeSnowflakeId").status, 400);
}

#[test]
fn a_counter_and_a_time_in_the_future_are_errors_in_leaf_s_form() {
    let decode = |server: &Server, id| server.get(&format!("/decodeSnowflakeId?snowflakeId={id}"));
    let server = Server::start("--leaf --nodes 512-1023", &[]);
    let late = 1_u64 << 62;
    for (id, cause) in [(48_001, "holds no time"), (late, "in the future")] {
        let reply = decode(&server, id);
        assert!(reply.status == 200 && reply.json()["timestamp"].is_null(), "{reply:?}");
        assert!(reply.json()["errorMsg"].as_str().unwrap().contains(cause), "{reply:?}");
    }
    let told = Server::start("--leaf --nodes 512-1023 --layout twitter", &[]);
    assert!(decode(&told, late).body.contains("2388346602433(2045-"));
}

#[test]
fn the_operator_must_say_which_nodes_leaf_does_not_hold() {
    assert!(Server::try_start("--leaf", &[]).err().unwrap().contains("give --nodes"));
    assert_eq!(
        Server::start("--leaf", &[("RIMEID_NODES", "900-999")]).get("/api/snowflake/get/a").status,
        200
    );
}

#[test]
fn a_mode_that_leaf_s_file_switches_off_is_an_error_and_never_0() {
    let site = Site::file();
    create_key(&site, "t", 100);
    let path = site.folder.path().join("leaf.properties");
    let start = |bytes: &[u8], args| {
        fs::write(&path, bytes).unwrap();
        Server::on(&site, &format!("--leaf-properties {} {args}", path.display()))
    };
    // As Notepad saves it, in UTF-8 and in UTF-16.
    let text = "\u{feff}leaf.snowflake.enable = FALSE \r\n# 号段\r\nleaf.jdbc.url=\r\n";
    let utf_16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf_16] {
        let server = start(bytes, "");
        assert_eq!(server.get("/api/snowflake/get/t").failure(), "500 switched_off");
        assert_eq!(
            [server.get("/api/segment/get/t").status, server.get("/readyz").status],
            [200; 2]
        );
    }
    assert_eq!(site.open().namespaces(), Ok(vec![]));

    let server = start(b"leaf.segment.enable:false", "--nodes 512-1023");
    assert_eq!(server.get("/api/segment/get/t").failure(), "500 switched_off");
}
