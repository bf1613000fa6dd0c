//! Many callers at once: idle ones, greedy ones, deaf ones, and those that hang up.

use std::{fs, io::Read, net::Shutdown, thread};

use rimeid::{
    Id, Layout,
    store::{Backend, Counter, Reservation},
};

use super::{
    many_keys::quick_site,
    operations::StuckKey,
    server::{Client, Server, create_key, take_the_machine},
};
use crate::support::{stores::Site, *};

/// A connection that has had one answer, and stays open.
fn idler(server: &Server) -> Client {
    let mut client = server.connect();
    assert_eq!(client.ask("GET /healthz", "").unwrap().status, 200);
    client
}

/// Returns when the lease has been renewed twice.
pub fn wait_for_renewals(site: &Site) {
    let until = || site.open().leases(&site.name).unwrap()[0].until_unix_ms;
    for _ in 0..2 {
        let before = until();
        eventually("a renewal", || (until() > before).then_some(()));
    }
}

#[test]
fn the_longest_idle_connection_gives_way_to_a_new_caller() {
    let _turn = take_the_machine();
    let server = Server::start("", &[("RIMEID_SERVE_TOKEN", "s3cret")]);
    let mut idle: Vec<_> = (0..1100).map(|_| idler(&server)).collect();
    assert_eq!(server.get("/readyz").status, 200);
    assert_eq!(server.ask("GET /v1/ids", "authorization: Bearer s3cret\r\n").status, 200);
    assert!(idle[..200].iter_mut().all(|client| client.0.read(&mut [0]).unwrap() == 0));
    assert!(idle[210..].iter_mut().all(|client| client.ask("GET /healthz", "").is_ok()));
    assert_eq!(server.wait_for_log("give way").matches("give way").count(), 1);
}

#[test]
fn when_every_connection_is_busy_a_new_caller_gets_what_needs_no_wait() {
    let site = Site::file();
    create_key(&site, "stuck", 100);
    let server = Server::on(&site, "--max-connections 3");
    let _lock = StuckKey::new(&site, "stuck");
    let mut busy = Vec::new();
    eventually("three requests that wait", || {
        busy.extend(server.crowd(1, |_| "/v1/segments/stuck".into()));
        server.get("/healthz").headers.contains_key("connection").then_some(())
    });
    assert_eq!(server.get("/v1/ids").status, 200);
    assert_eq!(server.get("/v1/segments/stuck").status, 503);
}

#[test]
fn descriptors_are_kept_for_the_store_and_a_soft_limit_is_raised() {
    let _turn = take_the_machine();
    for (ulimit, do_all_stay) in [("-n 256", false), ("-Sn 256", true)] {
        let site = quick_site();
        let args = format!("--store {} --namespace {} --horizon 1s", site.url, site.name);
        let server = Server::hampered(ulimit, true, &args);
        let mut idle: Vec<_> = (0..300).map(|_| idler(&server)).collect();
        wait_for_renewals(&site);
        assert_eq!(server.get("/v1/ids").status, 200);
        assert!(!server.log().contains("renewal_failed"), "{}", server.log());
        assert_eq!(idle[0].ask("GET /healthz", "").is_ok(), do_all_stay);
    }
}

#[test]
fn the_work_of_callers_that_hang_up_is_dropped() {
    let _turn = take_the_machine();
    let server = Server::start("--layout js", &[]);
    drop(server.crowd(900, |_| "/v1/ids?count=10000".into()));
    let made_ms = |id| Layout::JS.decode(Id::new(id)).unwrap().unix_ms();
    let began_ms = made_ms(server.get("/v1/ids").ids()[0]);
    let ask = || Some(server.get("/v1/ids?count=10000")).filter(|reply| reply.status == 200);
    // Their batches would have taken the node's next 10 s.
    assert!(made_ms(eventually("room", ask).ids()[0]) < began_ms + 6000);

    let mut half_closed = server.crowd(1, |_| "/v1/ids".into()).remove(0);
    half_closed.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(half_closed.reply(true).unwrap().status, 200);
}

#[test]
#[ignore = "takes 10 s"]
fn the_batches_that_fit_are_served_and_the_others_are_refused_at_once() {
    let _turn = take_the_machine();
    let server = Server::start("--layout js", &[]);
    let crowd = server.crowd(150, |_| "/v1/ids?count=10000".into());
    eventually("a refusal", || (server.replies("ids", 503) > 0).then_some(()));
    assert!(server.replies("ids", 200) < 64);
    // They may be served in any order, and a reply that is left unread for 10 s is cut off.
    let read = |mut client: Client| thread::spawn(move || client.reply(true).unwrap());
    let readers = Vec::from_iter(crowd.into_iter().map(read));
    let replies = readers.into_iter().map(|reader| reader.join().unwrap());
    let (served, refused): (Vec<_>, Vec<_>) = replies.partition(|reply| reply.status == 200);
    assert!(served.len() >= 128, "{}", served.len());
    assert!(refused.iter().all(|reply| reply.failure() == "503 overloaded"));
    assert_distinct(served.iter().flat_map(|reply| reply.ids()).collect());
}

/// The bytes that the kernel holds for the server's clients.
fn unsent_bytes(server: &Server) -> u64 {
    let port: u16 = server.address.rsplit(':').next().unwrap().parse().unwrap();
    let sockets = fs::read_to_string("/proc/net/tcp").unwrap();
    let rows = sockets.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let ours = rows.filter(|row| row[1].ends_with(&format!(":{port:04X}")));
    ours.map(|row| u64::from_str_radix(&row[4][..8], 16).unwrap()).sum()
}

#[test]
#[ignore = "takes 15 s"]
fn batches_take_little_memory_and_a_client_that_never_reads_is_cut_off() {
    let _turn = take_the_machine();
    // One range serves every batch, so that none waits for the disk and is sent away.
    let site = Site::file();
    let counter = Counter { next: 1, step: 100_000_000 };
    site.open().reserve("a", &Reservation::new(1..=1, Some(counter))).unwrap();
    let server = Server::on(&site, "");
    let path = |n| format!("/v1/{}?count=10000", if n % 2 == 0 { "ids" } else { "segments/a" });
    server.get("/v1/segments/a?count=10000");
    let mut deaf = server.crowd(100, path);
    let more = format!("GET {} HTTP/1.1\r\n\r\n", path(0)).repeat(30);
    deaf.iter_mut().for_each(|client| client.send(&more).unwrap());
    for mut client in server.crowd(700, path) {
        assert_eq!(client.reply(true).unwrap().status, 200);
    }
    let memory_kb = server.measure("VmHWM");
    let unsent = unsent_bytes(&server);
    assert!(memory_kb < 62_500 && (1..16_000_000).contains(&unsent), "{memory_kb}, {unsent}");
    // This comes well before the idle time-out.
    eventually("the deaf to be cut off", || (unsent_bytes(&server) == 0).then_some(()));
    assert!(deaf.iter_mut().all(|client| client.0.read_to_end(&mut Vec::new()).is_err()));
}
