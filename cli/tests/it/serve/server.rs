//! A running server, and a client that shows exactly what comes back.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
};

use rimeid::store::{Backend, Counter, Reservation};
use serde_json::Value;

use crate::support::{stores::Site, *};

pub struct Server {
    pub child: Child,
    pub address: String,
    folder: tempfile::TempDir,
}

impl Server {
    /// A server on this site's store and namespace.
    pub fn on(site: &Site, args: &str) -> Self {
        Self::start(&format!("--store {} --namespace {} {args}", site.url, site.name), &[])
    }

    #[track_caller]
    pub fn start(args: &str, variables: &[(&str, &str)]) -> Self {
        Self::try_start(args, variables).unwrap_or_else(|log| panic!("{log}"))
    }

    /// The server once it listens, or what it wrote before it gave up.
    pub fn try_start(args: &str, variables: &[(&str, &str)]) -> Result<Self, String> {
        Self::try_run(Command::new(env!("CARGO_BIN_EXE_rimeid")), args, variables)
    }

    /// The same, with a command that ends by running `rimeid`.
    pub fn try_run(
        command: Command,
        args: &str,
        variables: &[(&str, &str)],
    ) -> Result<Self, String> {
        Self::spawn(command, args, variables, true)
    }

    /// A server that is started after this `ulimit` command, and whose log may be a pipe that nobody reads.
    pub fn hampered(ulimit: &str, is_log_read: bool, args: &str) -> Self {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &format!("ulimit {ulimit} && exec \"$@\""), "sh"]);
        command.arg(env!("CARGO_BIN_EXE_rimeid"));
        Self::spawn(command, args, &[], is_log_read).unwrap_or_else(|log| panic!("{log}"))
    }

    fn spawn(
        mut command: Command,
        args: &str,
        variables: &[(&str, &str)],
        is_log_read: bool,
    ) -> Result<Self, String> {
        let folder = tempfile::tempdir().unwrap();
        command.arg("serve").args(args.split_whitespace());
        if !args.contains("--listen") {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        // Parallel tests use the same nodes, and share the servers.
        command
            .env_clear()
            .env("RIMEID_ISOLATED", "true")
            .env("XDG_STATE_HOME", folder.path())
            .envs(variables.to_vec());
        let has_store = ["--store", "--no-store", "--leaf-properties"]
            .iter()
            .any(|it| args.split(' ').any(|arg| arg == *it));
        if !has_store && variables.iter().all(|(name, _)| *name != "RIMEID_STORE") {
            command.arg("--store").arg(format!("file:{}/rimeid", folder.path().display()));
        }
        let log = File::create(folder.path().join("log")).unwrap();
        command.stdout(Stdio::piped()).stderr(if is_log_read {
            log.into()
        } else {
            Stdio::piped()
        });
        let mut server = Self { child: command.spawn().unwrap(), address: String::new(), folder };
        let Some(line) = BufReader::new(server.child.stdout.take().unwrap()).lines().next() else {
            assert!(!server.child.wait().unwrap().success());
            return Err(server.log());
        };
        server.address = line.unwrap().strip_prefix("listening on http://").unwrap().to_owned();
        Ok(server)
    }

    pub fn connect(&self) -> Client {
        Client::new(&self.address).unwrap()
    }

    pub fn get(&self, path: &str) -> Reply {
        self.ask(&format!("GET {path}"), "")
    }

    /// `headers` are whole lines.
    pub fn ask(&self, request: &str, headers: &str) -> Reply {
        self.connect().ask(request, headers).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// The log is written in the background.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        eventually(text, || Some(self.log()).filter(|log| log.contains(text)))
    }

    /// The value of a series, which is 0 until it appears.
    pub fn metric(&self, series: &str) -> u64 {
        let page = self.get("/metrics").body;
        let value = |line: &str| line.strip_prefix(series)?.trim().parse().ok();
        page.lines().find_map(value).unwrap_or(0)
    }

    pub fn replies(&self, route: &str, status: u16) -> u64 {
        self.metric(&format!(r#"rimeid_http_requests_total{{route="{route}",status="{status}"}}"#))
    }

    /// Connections that have each sent this request, and read nothing yet.
    pub fn crowd(&self, count: usize, path: impl Fn(usize) -> String) -> Vec<Client> {
        let ask = |number| {
            let mut client = self.connect();
            client.send(&format!("GET {} HTTP/1.1\r\n\r\n", path(number))).unwrap();
            client
        };
        (0..count).map(ask).collect()
    }

    pub fn terminate(&self) {
        assert!(Command::new("kill").arg(self.child.id().to_string()).status().unwrap().success());
    }

    /// A number from `/proc/PID/status`, such as `VmRSS`.
    pub fn measure(&self, name: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(name)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }
}

impl Drop for Server {
    /// `kill -9`.
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// Tests that put the service under load take turns, and need many descriptors.
pub fn take_the_machine() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    assert!(rlimit::increase_nofile_limit(8192).unwrap() >= 4096, "too few descriptors");
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The flags for a server that serves only the segments of this store.
pub fn segments_only(site: &Site, url: &str) -> String {
    let path = site.folder.path().join("leaf.properties");
    fs::write(&path, "leaf.snowflake.enable=false").unwrap();
    format!("--leaf-properties {} --store {url}", path.display())
}

pub struct Client(pub BufReader<TcpStream>);

impl Client {
    pub fn new(address: &str) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(ms(30_000)))?;
        Ok(Self(BufReader::new(stream)))
    }

    pub fn ask(&mut self, request: &str, headers: &str) -> io::Result<Reply> {
        self.send(&format!("{request} HTTP/1.1\r\nhost: test\r\n{headers}\r\n"))?;
        self.reply(!request.starts_with("HEAD"))
    }

    pub fn send(&mut self, text: &str) -> io::Result<()> {
        self.0.get_mut().write_all(text.as_bytes())
    }

    pub fn reply(&mut self, has_body: bool) -> io::Result<Reply> {
        let mut lines = self.0.by_ref().lines();
        let mut next_line = || lines.next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()));
        let status = next_line()?[9..12].parse().unwrap();
        let mut headers = HashMap::new();
        while let Some((name, value)) = next_line()?.split_once(": ") {
            headers.insert(name.to_owned(), value.to_owned());
        }
        let mut body =
            vec![0; if has_body { headers["content-length"].parse().unwrap() } else { 0 }];
        self.0.read_exact(&mut body)?;
        Ok(Reply { status, headers, body: String::from_utf8(body).unwrap() })
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.headers["content-type"], "application/json");
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn texts(&self) -> Vec<String> {
        assert_eq!((self.status, &*self.headers["cache-control"]), (200, "no-store"), "{self:?}");
        serde_json::from_value(self.json()["ids"].take()).unwrap()
    }

    #[track_caller]
    pub fn ids(&self) -> Vec<u64> {
        self.texts().iter().map(|text| text.parse().unwrap()).collect()
    }

    /// The status and the kind, as in `404 unknown_key`.
    #[track_caller]
    pub fn failure(&self) -> String {
        assert_eq!(self.headers.contains_key("retry-after"), self.status == 503, "{self:?}");
        format!("{} {}", self.status, self.json()["kind"].as_str().unwrap_or("with no kind"))
    }
}

/// Creates a key whose first value for others is `first`, with a step of 100.
pub fn create_key(site: &Site, key: &str, first: u64) {
    let counter = Counter { next: first - 1, step: 100 };
    site.open().reserve(key, &Reservation::new(1..=1, Some(counter))).unwrap();
}
