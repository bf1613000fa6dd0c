//! Every pressure at once, for a minute. A caller that behaves well and the probes must see no failure.

use std::{
    net::TcpStream,
    sync::atomic::Ordering::SeqCst,
    thread::{self, sleep},
    time::Instant,
};

use super::{
    many_keys::{create_keys, lock_rows},
    server::{Client, Server, take_the_machine},
};
use crate::{
    mysql::Session,
    support::{stores::Site, *},
};

crate::on_servers!([mysql] a_good_caller_and_the_probes_see_no_failure);

fn a_good_caller_and_the_probes_see_no_failure(site: &Site) {
    let _turn = take_the_machine();
    create_keys(site, 300);
    let key = |n| format!("/v1/segments/{}{n}", site.name);
    let mut sql = Session::open();
    lock_rows(&mut sql, site, 10);
    let (proxy, url) = site.proxy();
    proxy.slow_down();
    let args = format!("--store {url} --namespace {} --layout js --create-keys", site.name);
    let mut server = Server::hampered("-n 1024", false, &args);
    // This gives the good caller's key a range that outlasts the outage.
    for _ in 0..3 {
        server.get(&format!("{}?count=10000", key(299))).ids();
    }

    let began = Instant::now();
    let rounds = |pause_ms| {
        let goes_on = move |_: &usize| began.elapsed() < ms(60_000);
        (0..).take_while(goes_on).inspect(move |_| sleep(ms(pause_ms)))
    };
    // Each crowd stays until the next has come. Nothing that the service does to it is a failure.
    let press = |size, pause_ms, request: &(dyn Fn(usize) -> String + Sync)| {
        let connect = |n| {
            let mut client = Client::new(&server.address).ok()?;
            client.send(&request(n)).ok().map(|()| client)
        };
        let mut _crowd = Vec::new();
        for round in rounds(pause_ms) {
            _crowd = (round * size..(round + 1) * size).filter_map(connect).collect();
        }
    };
    let get = |path: String| format!("GET {path} HTTP/1.1\r\n\r\n");
    let batch = get("/v1/ids?count=10000".into());

    let (slowest_probe, values) = thread::scope(|scope| {
        scope.spawn(|| press(450, 3000, &|_| get("/healthz".into())));
        scope.spawn(|| {
            for _ in rounds(5000) {
                let _silent = Vec::from_iter((0..300).map(|_| TcpStream::connect(&server.address)));
                sleep(ms(1000));
            }
        });
        scope.spawn(|| press(150, 11_000, &|_| batch.clone()));
        scope.spawn(|| press(100, 200, &|_| batch.clone()));
        scope.spawn(|| press(100, 7000, &|_| get(key(298) + "?count=10000").repeat(20)));
        scope.spawn(|| press(298, 4000, &|n| get(key(n % 298) + "?count=50")));
        scope.spawn(|| press(100, 2000, &|n| get(key(1000 + n))));
        scope.spawn(|| {
            for (pause_ms, is_cut) in [(25_000, true), (17_000, false)] {
                sleep(ms(pause_ms));
                proxy.cut.store(is_cut, SeqCst);
            }
        });
        let probes = scope.spawn(|| {
            let probe = |round: usize| {
                let asked = Instant::now();
                assert_eq!(server.get(["/healthz", "/readyz"][round % 2]).status, 200);
                asked.elapsed()
            };
            rounds(50).map(probe).max().unwrap()
        });

        let mut client = server.connect();
        let mut values = [Vec::new(), Vec::new()];
        for round in rounds(20) {
            let path = ["/v1/ids?count=10".to_owned(), key(299)];
            let reply = client.ask(&format!("GET {}", path[round % 2]), "").unwrap();
            values[round % 2].extend(reply.ids());
            if reply.headers.contains_key("connection") {
                client = server.connect();
            }
        }
        (probes.join().unwrap(), values)
    });
    values.iter().for_each(|values| assert_increasing(values));

    let [dropped, gave_way] =
        ["rimeid_log_lines_dropped_total", "rimeid_http_refused_connections_total"]
            .map(|name| server.metric(name));
    let memory_kb = server.measure("VmHWM");
    println!(
        "slowest probe {slowest_probe:?}, {memory_kb} kB, {dropped} lines dropped, {gave_way} gave way"
    );
    assert!(gave_way > 0 && server.replies("ids", 503) > 0, "the pressure was too light");
    assert!(memory_kb < 62_500, "{memory_kb}");
    server.terminate();
    assert!(server.child.wait().unwrap().success());
}
