//! Runs two copies of the service against a real PostgreSQL.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
};

struct Service(Child, String);

impl Service {
    fn start(url: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_order-service"));
        let child = command
            .env_clear()
            .env("DATABASE_URL", url)
            .env("RIMEID_STORE", url)
            .env("RIMEID_ISOLATED", "true")
            .env("LISTEN", "127.0.0.1:0")
            .stdout(Stdio::piped())
            .spawn();
        let mut service = Self(child.unwrap(), String::new());
        let line =
            BufReader::new(service.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        service.1 = line.strip_prefix("listening on ").unwrap().to_owned();
        service
    }

    /// The status and the body.
    fn ask(&self, request: &str, body: &str) -> (String, String) {
        let mut stream = TcpStream::connect(&self.1).unwrap();
        let mut reply = String::new();
        let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        write!(stream, "{request} HTTP/1.0\r\n{headers}\r\n\r\n{body}").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        (reply[9..12].to_owned(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
#[ignore = "needs a server: scripts/servers run cargo test --workspace --all-features -- --ignored"]
fn two_copies_serve_orders_and_release_their_nodes() {
    let url = std::env::var("RIMEID_TEST_POSTGRES").unwrap();
    let mut services = [Service::start(&url), Service::start(&url)];
    assert_eq!(services[0].ask("GET /ready", "").0, "200");
    let (status, order) = services[0].ask("POST /orders", r#"{"item":"tea"}"#);
    let id = order.strip_prefix(r#"{"id":""#).unwrap().strip_suffix(r#"","item":"tea"}"#).unwrap();
    assert_eq!(
        (status, services[1].ask(&format!("GET /orders/{id}"), "")),
        ("201".into(), ("200".into(), order.clone()))
    );
    assert_eq!(
        ["ord_0000000000001", "usr_0000000000001", "1"]
            .map(|id| services[1].ask(&format!("GET /orders/{id}"), "").0),
        ["404", "400", "400"]
    );

    for Service(child, _) in &mut services {
        assert!(Command::new("kill").arg(child.id().to_string()).status().unwrap().success());
        assert!(child.wait().unwrap().success());
    }
    let leases = rimeid::Store::open(&url).unwrap().leases("default").unwrap();
    assert!(leases.len() == 2 && leases.iter().all(|lease| lease.released), "{leases:?}");
}
