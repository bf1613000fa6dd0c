//! A `worker` process whose wall clock can be stepped, with libfaketime.

use std::{
    fs,
    process::{Child, Command, Stdio},
};

pub struct Worker {
    pub child: Child,
    folder: tempfile::TempDir,
}

impl Worker {
    pub fn start(args: &[&str], offset_s: f64) -> Self {
        // The plain libfaketime.so shows the real time to threads.
        let library =
            format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        assert!(fs::exists(&library).unwrap(), "{library} is missing; install libfaketime");
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("offset"), format!("{offset_s:+}")).unwrap();
        let child = Command::new(env!("CARGO_BIN_EXE_worker"))
            .args(args)
            .env("LD_PRELOAD", library)
            .env("FAKETIME_TIMESTAMP_FILE", folder.path().join("offset"))
            .envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        Self { child: child.unwrap(), folder }
    }

    /// Puts the process's wall clock this far from the real one.
    pub fn step_clock(&self, offset_s: f64) {
        let next = self.folder.path().join("next");
        fs::write(&next, format!("{offset_s:+}")).unwrap();
        fs::rename(next, self.folder.path().join("offset")).unwrap();
    }
}

impl Drop for Worker {
    /// `kill -9`.
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        // libfaketime removes these only at a normal exit.
        for name in ["faketime_shm", "sem.faketime_sem"] {
            let _ = fs::remove_file(format!("/dev/shm/{name}_{}", self.child.id()));
        }
    }
}
