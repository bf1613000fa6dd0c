//! The `rimeid` command, and other programs that a benchmark runs.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command},
};

/// Builds the command in release mode, with the service, and gives its path.
pub fn build(target: &Path) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    cargo
        .args(["build", "--release", "-p", "rimeid-cli", "--features", "serve", "--target-dir"])
        .arg(target);
    assert!(cargo.status().unwrap().success());
    target.join("release/rimeid")
}

/// The command as it has been built in this benchmark's own profile, for one that does not time it.
pub fn beside() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("../rimeid")
}

/// The most memory that a running process has had, in kB.
pub fn peak_kb(child: &Child) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

/// Runs a command that must succeed, and gives its output.
pub fn output(command: &mut Command) -> String {
    let ran = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(ran.status.success(), "{ran:?}");
    String::from_utf8(ran.stdout).unwrap()
}
