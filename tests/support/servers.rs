//! Servers of a test's own, on loopback: a primary with a replica that can lag, and PgBouncer.
#![cfg(target_os = "linux")]

use std::{
    collections::BTreeSet,
    fs,
    net::TcpListener,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use super::eventually;

/// A server's process and data, which end when this is dropped.
pub struct Server {
    pub kind: &'static str,
    pub port: u16,
    /// Every start has these, and so do its replicas.
    pub options: Vec<String>,
    process: Option<Child>,
    folder: tempfile::TempDir,
}

/// PostgreSQL and PgBouncer refuse to run as root.
pub fn as_postgres(program: &str) -> Command {
    let versions = fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL; run .ci/install");
    let newest = versions.map(|version| version.unwrap().path()).max().unwrap();
    let newest = std::env::var_os("RIMEID_TEST_POSTGRES_HOME").map_or(newest, PathBuf::from);
    let program = [newest.join("bin"), "/usr/sbin".into()].map(|bin| bin.join(program));
    let program =
        program.into_iter().find(|path| path.exists()).expect("a program; run .ci/install");
    if fs::metadata("/proc/self").unwrap().uid() != 0 {
        return Command::new(program);
    }
    let mut command = Command::new("setpriv");
    command
        .args(["--reuid=postgres", "--regid=postgres", "--clear-groups"])
        .arg(program)
        .current_dir("/");
    command
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let ran = command.output().unwrap();
    assert!(ran.status.success(), "{command:?}: {}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap().trim().to_owned()
}

impl Server {
    fn new(kind: &'static str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        // A port looks free until its server has started, so none is given out twice.
        static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
        let is_free = |&port: &u16| {
            GIVEN.lock().unwrap().insert(port) && TcpListener::bind(("127.0.0.1", port)).is_ok()
        };
        // Below the range from which outgoing connections take their ports.
        let port = (0..1000).map(|_| fastrand::u16(10_000..20_000)).find(is_free).unwrap();
        Self { kind, port, options: Vec::new(), process: None, folder }
    }

    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// A new primary, `postgres`, `redis` or `mysql`. The last is MariaDB.
    pub fn primary(kind: &'static str) -> Self {
        let mut server = Self::new(kind);
        if kind == "postgres" {
            output(
                as_postgres("initdb")
                    .args(["--no-sync", "-U", "rimeid", "-A", "trust", "-E", "UTF8", "-D"])
                    .arg(server.data()),
            );
            server.start(&[]);
        } else if kind == "redis" {
            server.start(&[]);
        } else {
            server.install_mariadb();
            server.start(&[]);
            server.sql("CREATE DATABASE ids");
        }
        server
    }

    pub fn install_mariadb(&self) {
        let options = [
            "--no-defaults",
            "--skip-test-db",
            "--auth-root-authentication-method=normal",
            "--innodb-log-file-size=4M",
        ];
        output(
            Command::new("mariadb-install-db")
                .args(options)
                .arg(format!("--datadir={}", self.data().display()))
                .env("TMPDIR", self.folder.path()),
        );
    }

    /// A server with no data yet, for a test that sets it up in its own way.
    pub fn empty(kind: &'static str) -> Self {
        Self::new(kind)
    }

    /// Starts the server, and returns when it answers.
    pub fn start(&mut self, options: &[String]) {
        let port = self.port.to_string();
        let data = self.data();
        let mut command = if self.kind == "postgres" {
            let mut command = as_postgres("postgres");
            command.args(["-p", &port, "-h", "127.0.0.1", "-k", "", "-D"]).arg(&data);
            command
        } else if self.kind == "redis" {
            let program = std::env::var("RIMEID_TEST_REDIS_SERVER");
            let mut command = Command::new(program.as_deref().unwrap_or("redis-server"));
            // A Sentinel needs a file. There is no persistence, unless a test asks for a snapshot.
            let settings = format!("bind 127.0.0.1\nport {port}\n");
            fs::write(self.folder.path().join("redis.conf"), settings).unwrap();
            command.current_dir(self.folder.path()).arg("redis.conf");
            command.args(["--save", "", "--repl-diskless-sync-delay", "0"]);
            command
        } else {
            let mut command = Command::new("/usr/sbin/mariadbd");
            // At its start, it removes every temporary table that it finds there.
            command.env("TMPDIR", self.folder.path());
            command.args([
                "--no-defaults",
                "--bind-address=127.0.0.1",
                "--log-bin=log",
                "--sync-binlog=1",
            ]);
            command.args([
                format!("--port={port}"),
                format!("--server-id={port}"),
                format!("--datadir={}", data.display()),
            ]);
            command.args([
                "--socket=socket",
                "--innodb-log-file-size=4M",
                &format!("--user={}", output(Command::new("id").arg("-un"))),
            ]);
            command
        };
        self.spawn(command.args(&self.options).args(options));
    }

    fn spawn(&mut self, command: &mut Command) {
        let log = fs::File::create(self.folder.path().join("log")).unwrap();
        self.process =
            Some(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().unwrap());
        let probe = if self.kind == "redis" { "PING" } else { "SELECT 1" };
        let answers = || self.client(probe).output().unwrap().status.success().then_some(());
        eventually("the server to start", answers);
    }

    fn client(&self, sql: &str) -> Command {
        let program = match self.kind {
            "postgres" => "psql",
            "redis" => "redis-cli",
            _ => "mariadb",
        };
        let mut command = Command::new(program);
        let port = self.port.to_string();
        match self.kind {
            "redis" => command.args(["-e", "-h", "127.0.0.1", "-p", &port]).args(sql.split(' ')),
            "postgres" => command.args([
                "-XAtq",
                "-h127.0.0.1",
                "-Urimeid",
                "-dpostgres",
                "-p",
                &port,
                "-c",
                sql,
            ]),
            _ => command.args([
                "--no-defaults",
                "--connect-timeout=10",
                "-NB",
                "-h127.0.0.1",
                "-uroot",
                "-P",
                &port,
                "-e",
                sql,
            ]),
        };
        command
    }

    /// Runs SQL, or a Redis command, as the administrator, and gives what it prints.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        output(&mut self.client(sql))
    }

    pub fn url(&self) -> String {
        match self.kind {
            "postgres" => format!("postgres://rimeid@127.0.0.1:{}/postgres", self.port),
            "redis" => format!("redis://127.0.0.1:{}", self.port),
            _ => format!("mysql://root@127.0.0.1:{}/ids", self.port),
        }
    }

    /// Changes one of PostgreSQL's settings, and returns when it holds.
    pub fn set(&self, setting: &str, value: &str) {
        self.sql(&format!("ALTER SYSTEM SET {setting} = '{value}'"));
        self.sql("SELECT pg_reload_conf()");
        eventually("the setting", || (self.sql(&format!("SHOW {setting}")) == value).then_some(()));
    }

    /// A copy of this server's files, which is not started. Only PostgreSQL may be running.
    pub fn base_backup(&self) -> Self {
        let copy = Self::new(self.kind);
        let port = self.port.to_string();
        let options = ["-N", "-cfast", "-h127.0.0.1", "-Urimeid", "-p", &port, "-D"];
        match self.kind {
            "postgres" if self.process.is_some() => {
                output(as_postgres("pg_basebackup").args(options).arg(copy.data()))
            }
            _ => output(Command::new("cp").arg("-a").args([self.data(), copy.data()])),
        };
        copy
    }

    /// Dumps the database, and gives a function that restores the dump over it.
    pub fn dump(&self) -> impl Fn() {
        let path = self.folder.path().join("backup.sql");
        let port = self.port.to_string();
        let is_postgres = self.kind == "postgres";
        if is_postgres {
            let options = ["--clean", "-h127.0.0.1", "-Urimeid", "-dpostgres", "-p", &port, "-f"];
            output(as_postgres("pg_dump").args(options).arg(&path));
        } else {
            let options =
                ["--no-defaults", "-h127.0.0.1", "-uroot", "-P", &port, "-B", "ids", "-r"];
            output(Command::new("mariadb-dump").args(options).arg(&path));
        }
        move || {
            // MariaDB shows when a table was created, but only to the second.
            std::thread::sleep(super::ms(1100));
            self.sql(&format!("{} {}", if is_postgres { "\\i" } else { "source" }, path.display()));
        }
    }

    /// An asynchronous replica that has all that this server has now.
    pub fn replica(&self) -> Self {
        let mut replica = Self::new(self.kind);
        replica.options.clone_from(&self.options);
        let port = self.port.to_string();
        if self.kind == "postgres" {
            let options = ["-R", "-N", "-cfast", "-h127.0.0.1", "-Urimeid", "-p", &port, "-D"];
            output(as_postgres("pg_basebackup").args(options).arg(replica.data()));
            replica.start(&[]);
            let streaming =
                || self.sql("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'");
            eventually("the replica to stream", || (streaming() == "1").then_some(()));
            return replica;
        }
        if self.kind == "redis" {
            replica.start(&[]);
            replica.follow(self);
            return replica;
        }
        replica.install_mariadb();
        replica.start(&[]);
        let dump = replica.folder.path().join("dump.sql");
        let options = [
            "--no-defaults",
            "-h127.0.0.1",
            "-uroot",
            "-P",
            &port,
            "--single-transaction",
            "--master-data",
            "-B",
            "ids",
            "-r",
        ];
        output(Command::new("mariadb-dump").args(options).arg(&dump));
        replica.sql(&format!(
            "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}, MASTER_USER = 'root'"
        ));
        replica.sql(&format!("source {}", dump.display()));
        replica.sql("START SLAVE; SET GLOBAL read_only = ON");
        replica
    }

    /// Makes this Redis server a replica, and returns when it has the primary's data.
    pub fn follow(&self, primary: &Self) {
        self.sql(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
        eventually("the replica's data", || {
            self.sql("INFO").contains("master_link_status:up").then_some(())
        });
    }

    /// From now on this replica gets nothing more.
    pub fn lag(&self) {
        if self.kind == "postgres" {
            self.set("primary_conninfo", "");
            eventually("the receiver to end", || {
                (self.sql("SELECT count(*) FROM pg_stat_wal_receiver") == "0").then_some(())
            });
        } else if self.kind == "redis" {
            // With a wrong password it cannot connect again.
            self.sql("CONFIG SET masterauth wrong");
            self.sql("CLIENT KILL TYPE master");
        } else {
            self.sql("STOP SLAVE");
        }
    }

    pub fn promote(&self) {
        match self.kind {
            "postgres" => self.sql("SELECT pg_promote()"),
            "redis" => self.sql("REPLICAOF NO ONE"),
            _ => self.sql("STOP SLAVE; RESET SLAVE ALL; SET GLOBAL read_only = OFF"),
        };
    }

    /// Kills one of PostgreSQL's processes, and returns when the server has recovered.
    pub fn crash_a_backend(&self) {
        let reset = "SELECT stats_reset FROM pg_stat_archiver";
        let before = self.sql(reset);
        let pid = self.sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'");
        output(Command::new("kill").args(["-KILL", &pid]));
        eventually("the recovery", || {
            let ran = self.client(reset).output().unwrap();
            (ran.status.success() && ran.stdout.trim_ascii() != before.as_bytes()).then_some(())
        });
    }

    /// Stops a server in good order.
    pub fn shut_down(&mut self) {
        let mut process = self.process.take().unwrap();
        let signal = if self.kind == "postgres" { "-INT" } else { "-TERM" };
        output(Command::new("kill").args([signal, &process.id().to_string()]));
        eventually("the server to stop", || process.try_wait().unwrap());
    }

    /// Ends the server at once, as a crash does.
    pub fn kill(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        // On SIGQUIT, PostgreSQL ends its children too, and saves nothing. PgBouncer, which has no
        // data, would ignore that signal if the tests were started in a script's background.
        let is_postgres = self.kind == "postgres" && self.data().exists();
        let signal = if is_postgres { "-QUIT" } else { "-KILL" };
        let _ = (
            Command::new("kill").args([signal, &process.id().to_string()]).status(),
            process.wait(),
        );
    }

    /// PgBouncer in front of this server, with one connection to it for all clients in
    /// transaction mode, and its default settings otherwise.
    pub fn pgbouncer(&self, mode: &str) -> Self {
        let mut pooler = Self::new("postgres");
        let write = |name: &str, text: String| {
            let path = pooler.folder.path().join(name);
            fs::write(&path, text).unwrap();
            path
        };
        let users = write("users", "\"rimeid\" \"\"\n".to_owned());
        let users = Path::display(&users);
        let size = if mode == "transaction" { 1 } else { 20 };
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\n\
             unix_socket_dir =\nauth_type = trust\nauth_file = {users}\npool_mode = {mode}\ndefault_pool_size = {size}\n",
            self.port, pooler.port
        );
        let settings = write("pgbouncer.ini", settings);
        pooler.spawn(as_postgres("pgbouncer").arg(settings));
        pooler
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            log.lines()
                .skip(log.lines().count().saturating_sub(15))
                .for_each(|line| eprintln!("{line}"));
        }
        self.kill();
    }
}
