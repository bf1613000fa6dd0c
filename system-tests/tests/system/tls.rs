//! Which certificates the SQL stores trust.

use std::{env, fmt, fs, path::PathBuf, process::Command};

use rimeid::{Store, store::Backend};

use crate::support::{stores::Site, *};

crate::on_servers!([postgres mysql]
    tls_is_used_and_checked,
    a_ca_file_is_checked_in_every_mode_and_read_at_each_connect,
    a_ca_file_is_trusted_alone_and_the_system_s_roots_only_if_named,
);

/// A CA file that did not sign the servers' certificate.
pub struct CaFile(tempfile::TempDir);

impl CaFile {
    pub fn wrong() -> Self {
        let file = Self(tempfile::tempdir().unwrap());
        let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=other \
                    -keyout key.pem -out ca.pem";
        let ran = Command::new("openssl").args(make.split(' ')).current_dir(&file.0).output();
        assert!(ran.unwrap().status.success());
        file
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("ca.pem")
    }

    /// The store must refuse the server until this file is replaced by the right one.
    pub fn assert_rotates(&self, store: &Store) {
        let error = store.now().unwrap_err().to_string();
        assert!(error.contains("certificate"), "{error}");
        fs::copy(right_ca(), self.path()).unwrap();
        eventually("a connect", || store.now().ok());
    }
}

impl fmt::Display for CaFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(f)
    }
}

fn right_ca() -> String {
    format!("{}/cert.pem", env::var("RIMEID_TEST_SERVERS").unwrap())
}

fn tls_is_used_and_checked(site: &Site) {
    let (verify, root) = match site.kind {
        "postgres" => ("sslmode=verify-full", "sslrootcert"),
        _ => ("ssl-mode=verify_identity", "ssl-ca"),
    };
    for spelling in [
        verify,
        "sslMode=VERIFY_IDENTITY",
        "ssl_mode=verify-full",
        "useSSL=true&verifyServerCertificate=true",
    ] {
        let error = Store::open(&format!("{}?{spelling}", site.url)).unwrap().now().unwrap_err();
        assert!(error.to_string().contains("certificate"), "{spelling}: {error}");
    }
    let untrusted = format!("{}?{verify}", site.url);
    let trusted =
        format!("{untrusted}&{root}={}/cert.pem", std::env::var("RIMEID_TEST_SERVERS").unwrap());
    assert!(Store::open(&trusted).unwrap().now().unwrap().is_some());
}

fn a_ca_file_is_checked_in_every_mode_and_read_at_each_connect(site: &Site) {
    for mode in ["", "&sslmode=require", "&sslmode=verify-ca", "&sslmode=verify-full"] {
        let ca = CaFile::wrong();
        ca.assert_rotates(&Store::open(&format!("{}?sslrootcert={ca}{mode}", site.url)).unwrap());
    }
}

/// The test runs itself again, in a process whose system roots have the server's certificate.
fn a_ca_file_is_trusted_alone_and_the_system_s_roots_only_if_named(site: &Site) {
    let mut command = Command::new(env::current_exe().unwrap());
    command.env("SSL_CERT_FILE", right_ca());
    if !is_alone_in(command) {
        return;
    }
    let now = |query: &str| Store::open(&format!("{}?{query}", site.url)).unwrap().now();
    assert!(now("sslrootcert=system").unwrap().is_some());
    for mode in ["require", "verify-ca", "verify-full"] {
        let ca = CaFile::wrong();
        let error = now(&format!("sslmode={mode}&sslrootcert={ca}")).unwrap_err();
        assert!(error.to_string().contains("against the CA file"), "{error}");
    }
}
