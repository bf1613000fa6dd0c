//! `rimeid store`: the namespaces and the counters.

use std::io::Write;

use jiff::tz::TimeZone;
use rimeid::{Layout, Namespace, Store, store::Counter};
use serde_json::{Value, json};

use crate::{
    args::Admin,
    nodes,
    output::{Out, Result},
};

pub fn show(store: &Store, args: &Admin, out: &mut Out) -> Result {
    let (namespaces, counters) = match &args.namespace {
        Some(name) => {
            let found = store.namespace(name)?.ok_or_else(|| nodes::no_namespace(name))?;
            (vec![found], Vec::new())
        }
        None => (store.namespaces()?, store.counters()?),
    };
    if args.json {
        // Counters can be too great for a JavaScript number.
        let counter = |(key, Counter { next, step }): &(String, Counter)| json!({ "key": key, "next": next.to_string(), "step": step });
        let namespaces: Vec<_> = namespaces.iter().map(as_json).collect();
        let counters: Vec<_> = counters.iter().map(counter).collect();
        return Ok(writeln!(out, "{}", json!({ "namespaces": namespaces, "counters": counters }))?);
    }

    if namespaces.is_empty() && counters.is_empty() {
        writeln!(out, "the store has no namespace and no counter, or does not exist")?;
    }
    for namespace in &namespaces {
        describe(namespace, &args.zone.tz, out)?;
    }
    if !counters.is_empty() {
        writeln!(out, "{:>19}  {:>10}  counter", "next", "step")?;
    }
    for (key, Counter { next, step }) in &counters {
        // Others write to `leaf_alloc` too, so a key may hold any character.
        writeln!(out, "{next:>19}  {step:>10}  {}", key.escape_debug())?;
    }
    Ok(())
}

fn describe(namespace: &Namespace, zone: &TimeZone, out: &mut Out) -> Result {
    let Namespace { name, layout, nodes, .. } = namespace;
    let preset = Layout::presets().find(|(_, preset)| preset.canonical() == *layout);
    writeln!(out, "namespace: {name}")?;
    match preset {
        Some((name, preset)) => writeln!(out, "layout:    {name} ({preset})")?,
        None => writeln!(out, "layout:    {layout}")?,
    }
    writeln!(out, "nodes:     {}-{}", nodes.start(), nodes.end())?;
    nodes::write_fence(namespace, zone, out)?;
    nodes::write_table(&namespace.leases, zone, out)?;
    Ok(writeln!(out)?)
}

fn as_json(namespace: &Namespace) -> Value {
    let lease = |lease: &rimeid::Lease| {
        json!({
            "node": lease.node,
            "state": nodes::state(lease),
            "until_unix_ms": lease.until_unix_ms,
            "pid": lease.pid,
            "host": lease.host,
        })
    };
    json!({
        "name": namespace.name,
        "layout": namespace.layout.to_string(),
        "first_node": namespace.nodes.start(),
        "last_node": namespace.nodes.end(),
        "fenced": namespace.reach.is_some(),
        "quiet_until_unix_ms": nodes::quiet_until_ms(namespace),
        "spares": namespace.spares,
        "unseen_fail_over": namespace.unseen_fail_over,
        "leases": Vec::from_iter(namespace.leases.iter().map(lease)),
    })
}
