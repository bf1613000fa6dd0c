//! `rimeid serve` under load on loopback, beside a bare hyper server, ferroid's server and Redis.

use std::{
    collections::HashMap,
    convert::Infallible,
    env, fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use http_body_util::Full;
use hyper::{
    Response,
    body::Bytes,
    header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use rimeid_benches::{
    command::{self, output},
    race::median,
    report,
};

const ROUNDS: usize = 15;
const BARE: &str = "bare hyper, a constant reply";
const BATCHES: &str = "`/v1/ids?count=1000`";
const CAP: f64 = 4_096_000.0;

/// Requests a second, and the 99th percentile of their times in µs.
type Figures = [f64; 2];
type Load<'a> = Box<dyn Fn() -> Figures + 'a>;

fn main() {
    if let Ok(address) = env::var("BARE_HYPER") {
        return bare_hyper(&address);
    }
    let program = command::build(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let rimeid = |flags: &str| {
        Server::start(|address| {
            let mut command = Command::new(&program);
            command.env_clear().env("RIMEID_STORE", format!("file:{}", folder.path().display()));
            command.env("RIMEID_NAMESPACE", if flags.is_empty() { "default" } else { "leaf" });
            command.args(["serve", "--listen", address]).args(flags.split_whitespace());
            command
        })
    };
    let starts = [(); 21].map(|()| time_to_first_id(|| rimeid("")));

    let ours = rimeid("--leaf --nodes 512-1023 --layout default --create-keys");
    let bare = Server::start(|address| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.env("BARE_HYPER", address);
        command
    });
    // Over TCP each of its replies waits 40 ms for an acknowledgement, so it gets a Unix socket.
    let socket = folder.path().join("ferroid").display().to_string();
    let mut command = Command::new("ferroid-tonic-server");
    command.args(["--uds", "--server-addr", &socket]).env("RUST_LOG", "error");
    let ferroid = Server {
        child: command.stdout(Stdio::null()).spawn().expect("ferroid's server"),
        address: socket,
    };
    let redis = Server::start(|address| {
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--save", "", "--port", port(address)]);
        command
    });

    let file = &folder.path().join("scratch");
    let loads: [(&str, f64, Load); 9] = [
        (BARE, 1.0, Box::new(|| wrk(&bare, "/v1/ids"))),
        ("`/v1/ids`", 1.0, Box::new(|| wrk(&ours, "/v1/ids"))),
        ("`/v1/segments/KEY`", 1.0, Box::new(|| wrk(&ours, "/v1/segments/orders"))),
        ("`/api/snowflake/get/KEY`", 1.0, Box::new(|| wrk(&ours, "/api/snowflake/get/orders"))),
        ("`/api/segment/get/KEY`", 1.0, Box::new(|| wrk(&ours, "/api/segment/get/orders"))),
        ("ferroid's gRPC server, 1 ID", 1.0, Box::new(|| grpc(&ferroid, &[1], file))),
        ("Redis `INCR`", 1.0, Box::new(|| incr(&redis))),
        (BATCHES, 1000.0, Box::new(|| wrk(&ours, "/v1/ids?count=1000"))),
        ("ferroid's gRPC server, 1,000 IDs", 1000.0, Box::new(|| grpc(&ferroid, &[0xe8, 7], file))),
    ];
    let mut rounds = HashMap::<_, Vec<Figures>>::new();
    for (name, _, load) in (0..ROUNDS).flat_map(|_| &loads) {
        rounds.entry(*name).or_default().push(load());
    }

    let figures = |name| [0, 1].map(|at| median(rounds[name].iter().map(|round| round[at])));
    let rows = loads.iter().map(|&(name, ids, _)| {
        let [rate, p99] = figures(name);
        let ratios = |at: usize| {
            rounds[name].iter().zip(&rounds[BARE]).map(move |(it, bare)| it[at] / bare[at])
        };
        let against = match ids {
            1.0 => format!(
                "{:.2}x of bare hyper's rate, {:.2}x of its p99",
                median(ratios(0)),
                median(ratios(1))
            ),
            _ => format!("{:.1}% of `default`'s cap", rate * ids / CAP * 100.0),
        };
        vec![name.to_owned(), format!("{rate:.0}"), format!("{p99:.0}"), against]
    });
    report::table(
        "serve",
        &["Work", "Requests a second", "p99, µs", "Against"],
        &rows.collect::<Vec<_>>(),
    );

    let peak = format!("{:.1} MB", command::peak_kb(&ours.child) as f64 * 1.024e-3);
    let start = format!(
        "{:.0} ms (the slowest of 21: {:.0} ms)",
        median(starts.into_iter()),
        starts.into_iter().fold(0.0, f64::max)
    );
    report::table(
        "serve-footprint",
        &["Peak memory under those loads", "From start to the first ID"],
        &[vec![peak, start]],
    );
    let flooded = |path| flood(&rimeid("--create-keys"), path);
    report::table(
        "serve-flood",
        &["Flooded route", "Batches a second", "Peak memory", "Probes: median", "p99", "Slowest"],
        &["/v1/ids?count=10000", "/v1/segments/orders?count=10000"].map(flooded),
    );
}

/// For 8 s, 700 connections ask for batches, and 100 more ask and never read.
fn flood(server: &Server, path: &str) -> Vec<String> {
    let send = |request: &str| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream
    };
    // This is answered once the service has its node.
    send("GET /v1/ids HTTP/1.0\r\n\r\n").read_to_end(&mut Vec::new()).unwrap();
    let _deaf = [(); 100].map(|()| send(&format!("GET {path} HTTP/1.1\r\n\r\n").repeat(20)));
    let mut wrk = Command::new("wrk");
    wrk.args(["-t1", "-c700", "-d8s", "--timeout=8s", &format!("http://{}{path}", server.address)]);
    let load = std::thread::spawn(move || output(&mut wrk));
    let mut times = Vec::new();
    while !load.is_finished() {
        let began = Instant::now();
        let mut reply = String::new();
        send("GET /readyz HTTP/1.0\r\n\r\n").read_to_string(&mut reply).unwrap();
        assert!(reply.ends_with("ok\n"), "{reply}");
        times.push(began.elapsed().as_secs_f64() * 1000.0);
        sleep(Duration::from_millis(10));
    }
    let report = load.join().unwrap();
    assert!(!report.contains("Non-2xx") && !report.contains("errors"), "{report}");
    times.sort_by(f64::total_cmp);
    let rate: f64 = after(&report, "Requests/sec:").parse().unwrap();
    let peak = command::peak_kb(&server.child) as f64 * 1.024e-3;
    let mut row = vec![format!("`{path}`"), format!("{rate:.0}"), format!("{peak:.0} MB")];
    row.extend(
        [50, 99, 100].map(|part| format!("{:.1} ms", times[(times.len() - 1) * part / 100])),
    );
    row
}

/// The service's runtime, HTTP library and reply, with no routing, limits, counting or generator.
fn bare_hyper(address: &str) {
    let reply = |_| async {
        let mut reply =
            Response::new(Full::new(Bytes::from_static(br#"{"ids":["738529527931269425"]}"#)));
        reply
            .headers_mut()
            .insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
        reply.headers_mut().insert(CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
        Ok::<_, Infallible>(reply)
    };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let listener = tokio::net::TcpListener::bind(address).await.unwrap();
        // As in the service, connections are accepted on one of the runtime's own threads.
        let accept = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let _ = stream.set_nodelay(true);
                tokio::spawn(
                    http1::Builder::new()
                        .writev(false)
                        .serve_connection(TokioIo::new(stream), service_fn(reply)),
                );
            }
        });
        accept.await.unwrap();
    });
}

struct Server {
    child: Child,
    address: String,
}

impl Server {
    /// Returns when the server takes connections.
    fn start(command: impl FnOnce(&str) -> Command) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut command = command(&address);
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let child =
            child.unwrap_or_else(|error| panic!("{command:?}: {error}; see docs/benchmarks.md"));
        let server = Self { child, address };
        let start = Instant::now();
        while TcpStream::connect(&server.address).is_err() {
            assert!(start.elapsed() < Duration::from_secs(10), "{command:?} did not start");
            sleep(Duration::from_micros(200));
        }
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn port(address: &str) -> &str {
    address.rsplit(':').next().unwrap()
}

/// In milliseconds.
fn time_to_first_id(start: impl Fn() -> Server) -> f64 {
    let began = Instant::now();
    let server = start();
    let mut reply = String::new();
    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.write_all(b"GET /v1/ids HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.contains(r#"{"ids":[""#), "{reply}");
    began.elapsed().as_secs_f64() * 1000.0
}

/// The word that follows `label`.
fn after<'a>(report: &'a str, label: &str) -> &'a str {
    let rest = report.split_once(label).unwrap_or_else(|| panic!("no {label:?} in {report}")).1;
    rest.split_whitespace().next().unwrap()
}

fn wrk(server: &Server, path: &str) -> Figures {
    let url = format!("http://{}{path}", server.address);
    let report = output(Command::new("wrk").args(["-t1", "-c32", "-d1s", "--latency", &url]));
    assert!(!report.contains("Non-2xx") && !report.contains("errors"), "{report}");
    let p99: jiff::SignedDuration = after(&report, " 99% ").parse().unwrap();
    [after(&report, "Requests/sec:").parse().unwrap(), p99.as_secs_f64() * 1e6]
}

/// `count` is a protobuf varint.
fn grpc(server: &Server, count: &[u8], file: &Path) -> Figures {
    fs::write(file, [&[0, 0, 0, 0, count.len() as u8 + 1, 8], count].concat()).unwrap();
    let log = file.with_extension("log");
    let url = "http://localhost/ferroid.IdGenerator/StreamIds";
    let mut h2load = Command::new("h2load");
    h2load.args(["-t1", "-c32", "-D1", "-Hcontent-type: application/grpc", "-Hte: trailers", url]);
    h2load.arg(format!("--base-uri=unix:{}", server.address));
    let report = output(h2load.arg("-d").arg(file).arg("--log-file").arg(&log));
    let lines = fs::read_to_string(&log).unwrap();
    fs::remove_file(log).unwrap();
    let mut times: Vec<f64> =
        lines.lines().map(|line| line.rsplit('\t').next().unwrap().parse().unwrap()).collect();
    times.sort_by(f64::total_cmp);
    // gRPC reports a failure with the status 200 too, but then sends no IDs.
    let data = report.rsplit_once(") data").unwrap().0.rsplit_once('(').unwrap().1;
    assert!(
        report.contains(" 0 failed") && data.parse::<usize>().unwrap() >= times.len() * 8,
        "{report}"
    );
    [times.len() as f64, times[times.len() * 99 / 100]]
}

fn incr(server: &Server) -> Figures {
    let args = [
        "-h",
        "127.0.0.1",
        "-p",
        port(&server.address),
        "-c",
        "32",
        "-n",
        "50000",
        "-t",
        "incr",
        "--csv",
    ];
    let report = output(Command::new("redis-benchmark").args(args)).replace('"', "");
    let rows: Vec<Vec<_>> = report.lines().map(|line| line.split(',').collect()).collect();
    let value = |name| {
        rows[1][rows[0].iter().position(|head| *head == name).unwrap()].parse::<f64>().unwrap()
    };
    [value("rps"), value("p99_latency_ms") * 1000.0]
}
