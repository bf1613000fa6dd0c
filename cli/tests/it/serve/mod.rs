//! `rimeid serve`, run as a process on loopback and spoken to over HTTP.
#![cfg(all(feature = "serve", target_os = "linux"))]

mod all_pressures;
mod api;
mod clients;
mod crowds;
mod fail_overs;
mod faults;
mod kubernetes;
mod leaf;
mod leaf_files;
mod many_keys;
mod operations;
mod safety;
mod server;
mod starting_and_stopping;
