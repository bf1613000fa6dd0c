//! `rimeid nodes`

use std::io::Write;

use jiff::tz::TimeZone;
use rimeid::Lease;

use crate::{
    args::Nodes,
    json,
    output::{Out, Result, say},
    store, time,
};

pub fn run(args: &Nodes, out: &mut Out) -> Result {
    let config = args.store.config_with(args.namespace.as_ref())?;
    let store = store::open(config.clone())?;
    let namespace = store::namespace(config, &args.layout.get()?)?;
    let leases = store.leases(&namespace)?;
    store::say_warnings(&store);
    if leases.is_empty() && store.namespace(&namespace)?.is_none() {
        say("warning", no_namespace(&namespace));
    }
    if !args.json {
        writeln!(out, "namespace: {namespace}")?;
        return write_table(&leases, &args.zone.tz, out);
    }
    for lease @ &Lease { node, until_unix_ms, ref host, pid, .. } in &leases {
        json::write_line(out, &Row { node, state: state(lease), until_unix_ms, pid, host })?;
    }
    Ok(())
}

#[derive(serde::Serialize)]
struct Row<'a> {
    node: u64,
    state: &'a str,
    until_unix_ms: u64,
    pid: u32,
    host: &'a str,
}

pub fn write_table(leases: &[Lease], zone: &TimeZone, out: &mut Out) -> Result {
    // Room for an offset, as in 2024-05-01T12:00:00.000+08:00.
    let width = time::show_always(0, zone).len();
    writeln!(out, "{:>6}  {:8}  {:width$}  {:>7}  host", "node", "state", "until", "pid")?;
    for lease @ Lease { node, until_unix_ms, host, pid, .. } in leases {
        let state = state(lease);
        let until = time::show_always(*until_unix_ms, zone);
        writeln!(out, "{node:>6}  {state:8}  {until:width$}  {pid:>7}  {host}")?;
    }
    Ok(())
}

pub fn state(lease: &Lease) -> &'static str {
    match lease.released {
        true => "released",
        false if lease.reservation().is_some() => "reserved",
        false if lease.is_held_at(time::now_ms()) => "held",
        false => "expired",
    }
}

pub fn no_namespace(name: &str) -> String {
    format!("the store has no namespace {name:?}; `rimeid store` lists those that it has")
}
