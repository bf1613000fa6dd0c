//! The example clients in other languages.

use std::{
    io::{Read, Write},
    net::TcpListener,
    process::Command,
    sync::atomic::Ordering::SeqCst,
    thread,
};

use super::server::Server;
use crate::support::{stores::Proxy, *};

/// An instance that sends these bytes to its first caller. Any later caller stays in the listener.
fn faulty(reply: &'static str) -> (String, thread::JoinHandle<TcpListener>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = move || {
        let (mut stream, _) = listener.accept().unwrap();
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        stream.write_all(reply.as_bytes()).unwrap();
        listener.set_nonblocking(true).unwrap();
        listener
    };
    (url, thread::spawn(answer))
}

#[test]
#[ignore = "needs python3, node and java"]
fn each_client_moves_past_instances_that_fail_and_keeps_its_connection() {
    let server = Server::start("--create-keys", &[("RIMEID_SERVE_TOKEN", "s3cret")]);
    let clients = [("python3", "client.py"), ("node", "client.mjs"), ("java", "IdClient.java")];
    let mut ids = Vec::new();
    for (value, (program, file)) in (1..).zip(clients) {
        let mut command = Command::new(program);
        command.arg(format!("{}/../examples/clients/{file}", env!("CARGO_MANIFEST_DIR")));
        command.env("IDS_URL", format!("http://{}", server.address)).env("no_proxy", "*");
        let refused = command.output().unwrap();
        assert!(String::from_utf8_lossy(&refused.stderr).contains("unauthorized"), "{refused:?}");

        let (busy, busy_end) =
            faulty("HTTP/1.1 503 Busy\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{}");
        let (dying, dying_end) = faulty("HTTP/1.1 200 OK\r\ncontent-length: 57\r\n\r\n1\n2\n3");
        let (proxy, good) = Proxy::start(&format!("http://{}/", server.address));
        command.env("IDS_URL", format!("{busy},{dying}, {good}")).env("IDS_TOKEN", "s3cret");
        let ran = command.output().unwrap();
        assert!(ran.status.success(), "{ran:?}");
        let out = String::from_utf8(ran.stdout).unwrap();
        let numbers: Vec<u64> = out.split_whitespace().map(|text| text.parse().unwrap()).collect();
        assert_eq!(numbers[3..], [value]);
        ids.extend(&numbers[..3]);
        assert_eq!(proxy.attempts.load(SeqCst), 1, "{program}");
        assert!([busy_end, dying_end].into_iter().all(|end| end.join().unwrap().accept().is_err()));
    }
    // IDs that were rounded would be equal.
    assert_increasing::<u64>(&ids);
}
