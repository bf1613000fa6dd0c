//! `rimeid serve` under load on loopback, beside a bare hyper server, ferroid's server and Redis.

use std::{
    collections::HashMap,
    convert::Infallible,
    env,
    ffi::OsStr,
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use http_body_util::Full;
use hyper::{Response, body::Bytes, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rimeid_benches::{
    command::{self, output},
    race::median,
    report,
};

const ROUNDS: usize = 21;
const BARE: &str = "bare hyper, a fixed text";
const BATCHES: &str = "`/v1/ids?count=1000`";
const CAP: f64 = 4_096_000.0;
const LEAF: &str = "--leaf --nodes 512-1023 --layout default --create-keys";
/// The cores of a server, and those of its load.
type Cores = [&'static str; 2];
const APART: Cores = ["0", "1"];
const SHARED: Cores = ["0,1", "0,1"];

/// Requests a second, the 99th percentile of their times in µs, and how many there were.
type Figures = [f64; 3];
/// Its name, the IDs in a reply, and the server with what drives it.
type Load<'a> = (&'a str, f64, &'a Server, &'a dyn Fn(&Server) -> Figures);

fn main() {
    if let Ok(address) = env::var("BARE_HYPER") {
        return bare_hyper(&address);
    }
    let program = command::build(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let rimeid = |cores: Cores, flags: &str| {
        Server::start(cores, |address| {
            let mut command = on_cores(cores[0], &program);
            command.env_clear().env("RIMEID_STORE", format!("file:{}", folder.path().display()));
            command.env("RIMEID_NAMESPACE", if flags.is_empty() { "default" } else { "leaf" });
            command.args(["serve", "--listen", address]).args(flags.split_whitespace());
            command
        })
    };
    let starts = [(); 21].map(|()| time_to_first_id(|| rimeid(APART, "")));

    let start_bare = |cores: Cores| {
        Server::start(cores, |address| {
            let mut command = on_cores(cores[0], env::current_exe().unwrap());
            command.env("BARE_HYPER", address);
            command
        })
    };
    let (bare, ours) = (start_bare(SHARED), rimeid(SHARED, LEAF));
    compare("serve-shared", &single_ids(&bare, &ours));
    drop((bare, ours));

    let (bare, ours) = (start_bare(APART), rimeid(APART, LEAF));
    compare("serve", &single_ids(&bare, &ours));
    // Over TCP each of its replies waits 40 ms for an acknowledgement, so it gets a Unix socket.
    let socket = folder.path().join("ferroid").display().to_string();
    let mut command = on_cores(APART[0], "ferroid-tonic-server");
    command.args(["--uds", "--server-addr", &socket]).env("RUST_LOG", "error");
    let ferroid = Server {
        child: command.stdout(Stdio::null()).spawn().expect("ferroid's server"),
        address: socket,
        cores: APART,
    };
    let redis = Server::start(APART, |address| {
        let mut command = on_cores(APART[0], "redis-server");
        command.args(["--bind", "127.0.0.1", "--save", "", "--port", port(address)]);
        command
    });

    let file = &folder.path().join("scratch");
    let loads: [Load; 5] = [
        (BARE, 1.0, &bare, &|it| wrk(it, "/api/snowflake/get/x")),
        ("ferroid's gRPC server, 1 ID", 1.0, &ferroid, &|it| grpc(it, &[1], file)),
        ("Redis `INCR`", 1.0, &redis, &incr),
        (BATCHES, 1000.0, &ours, &|it| wrk(it, "/v1/ids?count=1000")),
        ("ferroid's gRPC server, 1,000 IDs", 1000.0, &ferroid, &|it| grpc(it, &[0xe8, 7], file)),
    ];
    compare("serve-peers", &loads);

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
    let flooded = |path| flood(&rimeid(APART, LEAF), path);
    report::table(
        "serve-flood",
        &["Flooded route", "Batches a second", "Peak memory", "Probes: median", "p99", "Slowest"],
        &["/v1/ids?count=10000", "/v1/segments/orders?count=10000"].map(flooded),
    );
}

fn single_ids<'a>(bare: &'a Server, ours: &'a Server) -> [Load<'a>; 5] {
    [
        (BARE, 1.0, bare, &|it| wrk(it, "/api/snowflake/get/x")),
        ("`/api/snowflake/get/KEY`", 1.0, ours, &|it| wrk(it, "/api/snowflake/get/x")),
        ("`/api/segment/get/KEY`", 1.0, ours, &|it| wrk(it, "/api/segment/get/orders")),
        ("`/v1/ids`", 1.0, ours, &|it| wrk(it, "/v1/ids")),
        ("`/v1/segments/KEY`", 1.0, ours, &|it| wrk(it, "/v1/segments/orders")),
    ]
}

/// Runs the loads in turns. One of them is the bare server's.
fn compare(table: &str, loads: &[Load]) {
    let mut rounds = HashMap::<_, Vec<_>>::new();
    for &(name, _, server, load) in (0..ROUNDS).flat_map(|_| loads) {
        let before = server.cpu_us();
        let [rate, p99, requests] = load(server);
        rounds.entry(name).or_default().push([rate, p99, (server.cpu_us() - before) / requests]);
    }

    let figures = |name| [0, 1, 2].map(|at| median(rounds[name].iter().map(|round| round[at])));
    let rows = loads.iter().map(|&(name, ids, ..)| {
        let [rate, p99, cpu] = figures(name);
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
        vec![
            name.to_owned(),
            format!("{rate:.0}"),
            format!("{p99:.0}"),
            format!("{cpu:.2}"),
            against,
        ]
    });
    report::table(
        table,
        &["Work", "Requests a second", "p99, µs", "Server's CPU, µs", "Against"],
        &rows.collect::<Vec<_>>(),
    );
}

fn on_cores(cores: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("taskset");
    command.args(["--cpu-list", cores]).arg(program);
    command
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
    let mut wrk = on_cores(server.cores[1], "wrk");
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

/// The service's runtime and HTTP library, with no headers, routing, limits, counting or generator.
fn bare_hyper(address: &str) {
    let reply = |_| async {
        Ok::<_, Infallible>(Response::new(Full::new(Bytes::from_static(b"738529527931269425"))))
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
    cores: Cores,
}

impl Server {
    /// Returns when the server takes connections.
    fn start(cores: Cores, command: impl FnOnce(&str) -> Command) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let mut command = command(&address);
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let child =
            child.unwrap_or_else(|error| panic!("{command:?}: {error}; see docs/benchmarks.md"));
        let server = Self { child, address, cores };
        let start = Instant::now();
        while TcpStream::connect(&server.address).is_err() {
            assert!(start.elapsed() < Duration::from_secs(10), "{command:?} did not start");
            sleep(Duration::from_micros(200));
        }
        server
    }

    /// The CPU time of its threads so far, in the kernel too.
    fn cpu_us(&self) -> f64 {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        let stats = threads.flat_map(|it| fs::read_to_string(it?.path().join("schedstat")));
        stats.map(|stats| after(&stats, "").parse::<f64>().unwrap() / 1000.0).sum()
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
    let report =
        output(on_cores(server.cores[1], "wrk").args(["-t1", "-c32", "-d1s", "--latency", &url]));
    assert!(!report.contains("Non-2xx") && !report.contains("errors"), "{report}");
    let p99: jiff::SignedDuration = after(&report, " 99% ").parse().unwrap();
    let total = report.lines().find(|line| line.contains(" requests in ")).unwrap();
    let [rate, total] =
        [after(&report, "Requests/sec:"), after(total, "")].map(|it| it.parse().unwrap());
    [rate, p99.as_secs_f64() * 1e6, total]
}

/// `count` is a protobuf varint.
fn grpc(server: &Server, count: &[u8], file: &Path) -> Figures {
    fs::write(file, [&[0, 0, 0, 0, count.len() as u8 + 1, 8], count].concat()).unwrap();
    let log = file.with_extension("log");
    let url = "http://localhost/ferroid.IdGenerator/StreamIds";
    let mut h2load = on_cores(server.cores[1], "h2load");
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
    [times.len() as f64, times[times.len() * 99 / 100], times.len() as f64]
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
    let report = output(on_cores(server.cores[1], "redis-benchmark").args(args)).replace('"', "");
    let rows: Vec<Vec<_>> = report.lines().map(|line| line.split(',').collect()).collect();
    let value = |name| {
        rows[1][rows[0].iter().position(|head| *head == name).unwrap()].parse::<f64>().unwrap()
    };
    [value("rps"), value("p99_latency_ms") * 1000.0, 50_000.0]
}
