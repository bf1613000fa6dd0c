//! Where a command's results, messages and errors go.

use std::{
    fmt::Display,
    io::{self, BufWriter, Write},
};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
pub type Out = BufWriter<io::StdoutLock<'static>>;

/// A line on standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn say(level: &str, message: impl Display) {
    let _ = io::stderr().write_all(format!("{level}: {message}\n").as_bytes());
}

/// The number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
