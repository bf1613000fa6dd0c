//! A session with PostgreSQL through psql, since this package has no driver.

use std::{
    io::{self, BufRead, BufReader, PipeReader, Write},
    process::{Child, Command, Stdio},
};

use crate::{numbers, support::servers::Server};

pub struct Session {
    psql: Child,
    /// Rows and errors alike.
    output: BufReader<PipeReader>,
}

impl Session {
    pub fn open(server: &Server, database: &str) -> Self {
        let (reader, writer) = io::pipe().unwrap();
        let mut psql = Command::new("psql");
        psql.args(["-XAtq", "-h127.0.0.1", "-Urimeid", "-d", database, "-p"]);
        psql.arg(server.port.to_string()).stdin(Stdio::piped());
        let psql = psql.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        let mut session = Self { psql, output: BufReader::new(reader) };
        // The limit only keeps a test that fails from hanging.
        session.run("SET statement_timeout = '60s'; SET client_min_messages = warning");
        // The role has the name of the function's schema, where its tables would otherwise go.
        session.run("SET search_path = public");
        session
    }

    /// Starts statements, and does not wait for them.
    pub fn send(&mut self, sql: &str) {
        writeln!(self.psql.stdin.as_ref().unwrap(), "{sql};\n\\echo the end").unwrap();
    }

    /// The rows of what was sent, or its error.
    pub fn reply(&mut self) -> Result<String, String> {
        let lines = (&mut self.output).lines().map(Result::unwrap);
        let text = Vec::from_iter(lines.take_while(|line| line != "the end")).join("\n");
        if text.contains("ERROR:") { Err(text) } else { Ok(text) }
    }

    #[track_caller]
    pub fn run(&mut self, sql: &str) -> String {
        self.send(sql);
        self.reply().unwrap()
    }

    #[track_caller]
    pub fn fails(&mut self, sql: &str, why: &str) {
        self.send(sql);
        let error = self.reply().unwrap_err();
        assert!(error.contains(why), "{error}");
    }

    #[track_caller]
    pub fn ids(&mut self, count: u64) -> Vec<u64> {
        numbers(&self.run(&ids(count)))
    }
}

pub fn ids(count: u64) -> String {
    format!("SELECT rimeid.next_id() FROM generate_series(1, {count})")
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = (self.psql.kill(), self.psql.wait());
    }
}
