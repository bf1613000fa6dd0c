//! rimeid among real processes, servers and drivers.
#![cfg(target_os = "linux")]

#[path = "../../../tests/support/mod.rs"]
mod support;

mod clock_steps;
mod diesel_columns;
mod fail_overs;
mod faults;
mod fleet;
mod formats;
mod imports;
mod kubernetes;
mod lost_ranges;
mod orms;
mod outages;
mod panicking_telemetry;
mod process;
mod redis;
mod repairs;
mod restores;
mod scale;
mod segment_tables;
mod several_hosts;
mod spares;
mod sql_servers;
mod sql_stores;
mod sqlx_columns;
mod stored_formats;
mod telemetry;
mod tls;
mod vendors;
mod zookeeper;

rimeid::define_id!(pub OrderId);
rimeid::define_id!(pub PublicId, prefix = "ord");
