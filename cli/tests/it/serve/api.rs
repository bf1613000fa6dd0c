//! The service's own routes.

use rimeid::{Dated, Id, Layout};
use serde_json::json;

use super::server::{Server, create_key};
use crate::support::{stores::Site, *};

#[test]
fn with_no_store_given_it_serves_ids_singly_and_in_batches_as_json_or_text() {
    let server = Server::start("", &[]);
    let one = server.get("/v1/ids").ids();
    let many = server.ask("POST /v1/ids?count=10000", "").ids();
    assert_eq!((one.len(), many.len()), (1, 10_000));
    let plain = server.ask("GET /v1/ids?count=2&_=17", "accept: text/plain\r\n");
    assert!(plain.body.ends_with('\n') && plain.headers["cache-control"] == "no-store");
    let two = plain.body.lines().map(|line| line.parse().unwrap()).collect();
    assert_increasing(&[one, many, two].concat());
    // This is what axios sends.
    assert_eq!(
        server.ask("GET /v1/ids", "accept: application/json, text/plain, */*\r\n").ids().len(),
        1
    );
}

#[test]
fn every_text_form_is_written_and_decoded() {
    let server =
        Server::start("--tz +08:00", &[("RIMEID_LAYOUT", "discord"), ("RIMEID_NODE", "33")]);
    let dated = Dated::new(Layout::DISCORD, jiff::tz::offset(8));
    for format in ["decimal", "base32", "base62", "hex", "dated"] {
        let text = server.get(&format!("/v1/ids?format={format}")).texts().remove(0);
        let id = match format {
            "decimal" => text.parse(),
            "base32" => Id::from_base32(&text),
            "base62" => Id::from_base62(&text),
            "hex" => Id::from_hex(&text),
            _ => dated.parse(&text),
        };
        let decoded = server.get(&format!("/v1/decode/{text}?format={format}")).json();
        assert_eq!(decoded["id"], id.unwrap().to_string());
        assert_eq!(decoded["fields"], json!({ "worker": 1, "process": 1 }));
    }
    assert_eq!(
        server.get("/v1/decode/ord_04W86BB0G4007").body,
        r#"{"id":"175928847299117063","unix_ms":1462015105796,"time":"2016-04-30T19:18:25.796+08:00","seq":7,"fields":{"worker":1,"process":0}}"#
    );
}

#[test]
fn a_request_can_set_the_layout_s_tags() {
    let text = "time:41,node:4,seq:10,line:4:tag,kind:4:tag,epoch=1577836800000";
    let server = Server::start(&format!("--layout {text}"), &[]);
    let layout = text.parse::<Layout>().unwrap();
    for tags in ["tag=line=3,kind=1", "tag=line%3D3&tag=kind=1"] {
        let ids = server.get(&format!("/v1/ids?count=3000&{tags}")).ids();
        assert_increasing(&ids);
        let mut parts = ids.into_iter().map(|id| layout.decode(Id::new(id)).unwrap());
        assert!(parts.all(|it| [it.field("line"), it.field("kind")] == [Some(3), Some(1)]));
    }
    for bad in ["line=16", "node=1", "line", "line=1,line=2", "lane=1", ""] {
        assert_eq!(server.get(&format!("/v1/ids?tag={bad}")).failure(), "400 bad_request", "{bad}");
    }
    assert_eq!(server.get("/v1/segments/a?tag=line=1").failure(), "400 bad_request");
}

#[test]
fn a_link_is_decoded_under_its_own_layout_and_a_counter_has_no_time() {
    let server = Server::start("--layout discord", &[]);
    let tweet = server.get("/v1/decode/x.com%2Fa%2Fstatus%2F1724551110457708544").json();
    assert_eq!((&tweet["layout"], &tweet["unix_ms"]), (&json!("twitter"), &json!(T0)));
    assert_eq!(
        server.get("/v1/decode/7").body,
        r#"{"id":"7","unix_ms":null,"time":null,"seq":null,"fields":{"worker":null,"process":null}}"#
    );
}

#[test]
fn a_time_in_the_future_is_refused_unless_the_server_was_given_a_layout() {
    let tomorrow_ms = now_ms() + 86_400_000;
    let path = format!("/v1/decode/{}", Layout::DEFAULT.compose(tomorrow_ms, 1, 1).unwrap());
    let refused = Server::start("", &[]).get(&path);
    assert_eq!(refused.failure(), "400 bad_request");
    assert!(refused.body.contains("twitter ("), "{refused:?}");
    assert_eq!(Server::start("--layout default", &[]).get(&path).json()["unix_ms"], tomorrow_ms);
}

#[test]
fn a_segment_key_is_served_once_it_exists_and_created_only_if_that_is_switched_on() {
    let site = Site::file();
    let server = Server::on(&site, "");
    assert_eq!(server.get("/v1/segments/a%2Fb%20c").failure(), "404 unknown_key");
    assert_eq!(site.open().counters(), Ok(vec![]));
    create_key(&site, "a/b c", 500);
    let ask = || {
        Some(server.get("/v1/segments/a%2Fb%20c?count=1000")).filter(|reply| reply.status == 200)
    };
    assert!(eventually("the new key", ask).ids().into_iter().eq(500..1500));

    let creating = Server::on(&site, "--create-keys");
    assert_distinct(on_threads(8, |_| creating.get("/v1/segments/new").ids()[0]));
    assert_eq!(creating.get("/v1/segments/new?format=hex").texts(), ["0000000000000009"]);
}

#[test]
fn bad_requests_get_json_with_a_kind() {
    let server = Server::start("--create-keys --tz Asia/Shanghai", &[]);
    let long_key = format!("/v1/segments/{}", "k".repeat(129));
    for path in [
        "/v1/ids?count=0",
        "/v1/ids?count=10001",
        "/v1/ids?count=99999999999999999999999",
        "/v1/ids?count=",
        "/v1/ids?format=octal",
        "/v1/ids?format=dated",
        "/v1/ids?cuont=5",
        "/v1/decode/12x",
        "/v1/decode/12?count=1",
        "/v1/decode/18446744073709551615",
        "/v1/segments/a%0Ab",
        "/v1/segments/%20a",
        "/v1/segments/%FF",
        "/v1/segments/a?format=dated",
        &long_key,
    ] {
        assert_eq!(server.get(path).failure(), "400 bad_request", "{path}");
    }
    for path in ["/v1/id", "/v1/segments/", "/v1/segments/a/b", "/api/snowflake/get/a"] {
        assert_eq!(server.get(path).failure(), "404 not_found", "{path}");
    }
    assert_eq!(server.ask("DELETE /v1/ids", "").failure(), "405 method_not_allowed");
    for path in ["/v1/ids", "/v1/segments/a", "/v1/decode/7"] {
        let mut client = server.connect();
        client.send(&format!("POST {path} HTTP/1.1\r\ncontent-length: 7\r\n\r\ncount=5")).unwrap();
        assert_eq!(client.reply(true).unwrap().failure(), "400 bad_request", "{path}");
    }
    assert_eq!(server.ask("POST /v1/ids", "content-length: 0\r\n").ids().len(), 1);
    let refused = Server::try_start("--no-store --node 1 --create-keys", &[]).err().unwrap();
    assert!(refused.contains("cannot be used with"), "{refused}");
    let storeless = Server::start("--no-store --node 1", &[]);
    assert_eq!(storeless.get("/v1/segments/a").failure(), "404 switched_off");
}

#[test]
fn the_openapi_document_describes_the_routes_and_their_replies() {
    let server = Server::start("--create-keys", &[]);
    let document = server.get("/openapi.json").json();
    let paths = document["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 5);
    for (path, item) in paths {
        // The reply for a mention has every member.
        let reply = server.get(&path.replace("{key}", "orders").replace("{id}", "%3C@7%3E"));
        let content = &item["get"]["responses"][reply.status.to_string()]["content"];
        let schema = &content[reply.headers["content-type"].split(';').next().unwrap()]["schema"];
        let Some(name) = schema["$ref"].as_str() else {
            assert_eq!(schema["type"], "string", "{path}");
            continue;
        };
        let described = document.pointer(&name[1..]).unwrap()["properties"].as_object().unwrap();
        assert!(reply.json().as_object().unwrap().keys().eq(described.keys()), "{path}");
    }
    let formats = document.pointer("/paths/~1v1~1ids/get/parameters/1/schema").unwrap().to_string();
    assert!(formats.contains(r#""base62""#), "{formats}");
}
