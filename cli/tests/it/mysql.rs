//! A session with the test server through its own client, since this package has no driver.

use std::{
    env,
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
};

pub struct Session(Child);

impl Session {
    pub fn open() -> Self {
        let url = env::var("RIMEID_TEST_MYSQL").unwrap();
        let home = env::var("RIMEID_TEST_MYSQL_HOME");
        let [user, password, host, port, _] =
            url["mysql://".len()..].split([':', '@', '/']).collect::<Vec<_>>()[..]
        else {
            panic!("RIMEID_TEST_MYSQL has another form")
        };
        let mut client =
            Command::new(home.map_or("mariadb".to_owned(), |home| home + "/bin/mysql"));
        client.args([
            "--no-defaults",
            "--skip-column-names",
            "--unbuffered",
            "-u",
            user,
            "-h",
            host,
            "-P",
            port,
        ]);
        Self(
            client
                .env("MYSQL_PWD", password)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    /// Runs statements, and gives their rows as lines.
    pub fn run(&mut self, sql: &str) -> String {
        writeln!(self.0.stdin.as_ref().unwrap(), "{sql}; SELECT 'end';").unwrap();
        let mut lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines();
        let mut next = || lines.next().expect("the statement failed").unwrap();
        std::iter::from_fn(|| Some(next()).filter(|line| line != "end"))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
