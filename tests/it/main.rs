//! The library's integration tests, in one program so that they link once.

#[path = "../support/mod.rs"]
mod support;

mod allocation;
mod backfill;
mod background;
mod bare;
mod config;
mod conformance;
mod damage;
mod events;
mod file_store;
mod fork;
mod generator;
mod global;
mod layout;
mod leases;
mod lost_writes;
mod one_host;
mod one_process;
mod one_store;
mod per_thread;
mod periodic;
mod real_time;
mod recovery;
mod repairs;
mod reserved;
mod rollback;
mod segments;
mod spares;
mod stored_formats;
mod text;
mod threads;
mod tokio;
mod typed;
mod urls;
