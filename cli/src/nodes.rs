//! `rimeid nodes`

use std::{collections::BTreeSet, io::Write};

use jiff::tz::TimeZone;
use rimeid::{Lease, Namespace};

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
    // The leases can be listed even if the namespace's terms are lost or damaged.
    let found = store
        .namespace(&namespace)
        .or_else(|it| if leases.is_empty() { Err(it) } else { Ok(None) })?;
    store::say_warnings(&store);
    if leases.is_empty() && found.is_none() {
        say("warning", no_namespace(&namespace));
    }
    if !args.json {
        writeln!(out, "namespace: {namespace}")?;
        if let Some(found) = found.filter(|it| it.reach.is_some() || quiet_until_ms(it).is_some()) {
            write_fence(&found, &args.zone.tz, out)?;
        }
        return write_table(&leases, &args.zone.tz, out);
    }
    let mut idle = BTreeSet::from_iter(found.map(|it| it.spares).unwrap_or_default());
    for lease @ &Lease { node, until_unix_ms, ref host, pid, .. } in &leases {
        let spare = idle.remove(&node);
        json::write_line(out, &Row { node, state: state(lease), until_unix_ms, pid, host, spare })?;
    }
    for node in idle {
        json::write_line(
            out,
            &Row { node, state: "spare", until_unix_ms: 0, pid: 0, host: "", spare: true },
        )?;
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
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    spare: bool,
}

/// Says when a quiet period ends, and which nodes can be leased until then.
pub fn write_fence(namespace: &Namespace, zone: &TimeZone, out: &mut Out) -> Result {
    let fence = match (namespace.reach, quiet_until_ms(namespace)) {
        _ if namespace.unseen_fail_over => {
            "the store has failed over; the next generator starts a quiet period".to_owned()
        }
        (_, Some(until_ms)) => format!("quiet period until {}", time::show_always(until_ms, zone)),
        (None, _) => "none".to_owned(),
        _ => "no quiet period".to_owned(),
    };
    writeln!(out, "fence:     {fence}")?;
    let spares = &namespace.spares;
    if spares.is_empty() && namespace.reach.is_none() {
        return Ok(());
    }
    let run = |nodes: &[u64]| match nodes {
        [first, .., last] => format!("{first}-{last}"),
        _ => nodes[0].to_string(),
    };
    let runs = Vec::from_iter(spares.chunk_by(|a, b| a + 1 == *b).map(run)).join(", ");
    let held = namespace.leases.iter().filter(|it| spares.binary_search(&it.node).is_ok()).count();
    Ok(match spares.len() {
        0 => writeln!(out, "spares:    none"),
        count => writeln!(out, "spares:    {runs} ({held} of {count} held)"),
    }?)
}

/// The end of a quiet period that is still going on.
pub fn quiet_until_ms(namespace: &Namespace) -> Option<u64> {
    namespace.quiet_until_unix_ms.filter(|&until_ms| until_ms >= time::now_ms())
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
