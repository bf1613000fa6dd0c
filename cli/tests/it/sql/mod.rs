//! The function that `rimeid sql` installs, on servers of the tests' own.
#![cfg(all(target_os = "linux", feature = "postgres"))]

mod converting;
mod nodes;
mod rules;
mod session;
mod upgrades;
mod uses;
