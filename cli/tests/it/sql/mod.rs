//! The function that `rimeid sql` installs, on servers of the tests' own.
#![cfg(target_os = "linux")]

mod rules;
mod session;
mod uses;
