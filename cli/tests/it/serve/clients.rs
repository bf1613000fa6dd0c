//! The manual's clients in other languages.

use std::{fs, process::Command};

use super::server::Server;
use crate::support::*;

#[test]
#[ignore = "needs python3 and node"]
fn the_manual_s_python_and_node_clients_take_exact_ids_and_retry() {
    let server =
        Server::start("--create-keys --max-connections 4", &[("RIMEID_SERVE_TOKEN", "s3cret")]);
    let page = include_str!("../../../../docs/service.md");
    let mut ids = Vec::new();
    for (value, (program, file)) in (1..).zip([("python3", "client.py"), ("node", "client.mjs")]) {
        let path = format!("{}/../examples/clients/{file}", env!("CARGO_MANIFEST_DIR"));
        assert!(page.contains(&fs::read_to_string(&path).unwrap()), "the manual's {file} differs");
        let mut command = Command::new(program);
        command.arg(path).env("IDS_URL", format!("http://{}", server.address)).env("no_proxy", "*");
        let refused = command.output().unwrap();
        assert!(String::from_utf8_lossy(&refused.stderr).contains("unauthorized"), "{refused:?}");

        // With every connection taken, the client gets a 503 first.
        let refusals = |client: &mut super::server::Client| {
            let page = client.ask("GET /metrics", "authorization: Bearer s3cret\r\n").ok()?.body;
            page.lines().find(|line| line.starts_with("rimeid_http_refused")).map(str::to_owned)
        };
        let mut held = [(); 4].map(|()| {
            eventually("room", || {
                Some(server.connect()).and_then(|mut it| refusals(&mut it).map(|_| it))
            })
        });
        let before = refusals(&mut held[0]);
        let child = command.env("IDS_TOKEN", "s3cret").stdout(std::process::Stdio::piped()).spawn();
        eventually("a refusal", || (refusals(&mut held[0]) != before).then_some(()));
        drop(held);

        let out = String::from_utf8(child.unwrap().wait_with_output().unwrap().stdout).unwrap();
        let numbers: Vec<u64> = out.split_whitespace().map(|text| text.parse().unwrap()).collect();
        assert_eq!(numbers[3..], [value]);
        ids.extend(&numbers[..3]);
    }
    // IDs that were rounded would be equal.
    assert_increasing::<u64>(&ids);
}
