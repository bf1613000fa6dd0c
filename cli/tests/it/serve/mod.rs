//! `rimeid serve`, run as a process on loopback and spoken to over HTTP.
#![cfg(all(feature = "serve", target_os = "linux"))]

mod api;
mod clients;
mod fail_overs;
mod faults;
mod kubernetes;
mod leaf;
mod operations;
mod safety;
mod server;
