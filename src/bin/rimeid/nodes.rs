//! `rimeid nodes`

use std::io::Write;

use rimeid::Lease;

use crate::{Out, Result, args::Nodes, store, time};

pub fn run(args: &Nodes, out: &mut Out) -> Result {
    let chosen = store::open(&args.store)?;
    let namespace = chosen.namespace(args.namespace.as_ref(), &args.layout.get()?);
    let leases = chosen.store.leases(&namespace)?;
    // Room for an offset, as in 2024-05-01T12:00:00.000+08:00.
    let width = time::show_always(0, &args.zone.tz).len();
    if !args.json {
        writeln!(out, "namespace: {namespace}")?;
        writeln!(out, "{:>6}  {:8}  {:width$}  {:>7}  host", "node", "state", "until", "pid")?;
    }
    let now_ms = time::now_ms();
    for Lease { node, until_unix_ms, released, host, pid, .. } in leases {
        let state = match released {
            true => "released",
            false if until_unix_ms >= now_ms => "held",
            false => "expired",
        };
        if args.json {
            // A host name is printable ASCII, for which Rust's escapes are JSON's.
            writeln!(
                out,
                r#"{{"node":{node},"state":"{state}","until_unix_ms":{until_unix_ms},"pid":{pid},"host":{host:?}}}"#
            )?;
        } else {
            let until = time::show_always(until_unix_ms, &args.zone.tz);
            writeln!(out, "{node:>6}  {state:8}  {until:width$}  {pid:>7}  {host}")?;
        }
    }
    Ok(())
}
