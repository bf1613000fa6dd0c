//! `rimeid store` and its subcommands.

mod contents;

use std::io::Write;

use rimeid::{
    Store,
    store::{Finding, Severity},
};
use serde_json::json;

use crate::{
    args::{Admin, AdminCommand},
    output::{Out, Result, say},
    reserve, store, time,
};

pub fn run(args: &Admin, out: &mut Out) -> Result {
    let config = args.store.config_with(args.namespace.as_ref())?;
    match &args.command {
        None | Some(AdminCommand::Check { .. } | AdminCommand::Reserve { .. }) => {}
        Some(
            AdminCommand::SetNodes { layout, .. }
            | AdminCommand::SetSpares { layout, .. }
            | AdminCommand::FreeNode { layout, .. },
        ) => {
            store::require(&config, Some(&store::state_folder_namespace(&layout.get()?)))?;
        }
        Some(
            AdminCommand::RaiseCounter { .. }
            | AdminCommand::ResumeCounters { .. }
            | AdminCommand::ResetFence { .. },
        ) => {
            store::require(&config, None)?;
        }
    }
    let store = &store::open(config.clone())?;
    let name = config.get("namespace").unwrap_or("default");
    // The result, as text and as JSON.
    let (text, json) = match &args.command {
        None => return contents::show(store, args, out).inspect(|()| store::say_warnings(store)),
        Some(AdminCommand::Check { .. }) if args.namespace.is_some() => {
            return Err("the check covers the whole store, so it takes no --namespace".into());
        }
        Some(AdminCommand::Check { database }) => return check(store, database, args.json, out),
        Some(AdminCommand::Reserve { name, node }) => {
            let (_, _, builder) = reserve::prepare(node.add_to(config.clone())?, |_| Ok(()))?;
            let node = builder.store(store).reserve(name)?.node;
            (node.to_string(), json!({ "name": name, "node": node }))
        }
        Some(AdminCommand::RaiseCounter { .. } | AdminCommand::ResumeCounters { .. })
            if args.namespace.is_some() =>
        {
            return Err("a counter belongs to the whole store, so it takes no --namespace".into());
        }
        Some(AdminCommand::RaiseCounter { key, next }) => {
            let next = store.raise_counter(key, *next)?;
            (
                format!(
                    "the next range of {key:?} starts at {next}; running processes first use up what they hold"
                ),
                json!({ "key": key, "next": next.to_string() }),
            )
        }
        Some(AdminCommand::ResumeCounters { next: Some(next), .. }) => {
            store.resume_counters(*next)?;
            let text = format!(
                "every counter goes on at {next} or above, unless you had raised it since the restore; so will those that you create"
            );
            (text, json!({ "next": next.to_string() }))
        }
        Some(AdminCommand::ResumeCounters { key, .. }) => {
            store.trust_counters(key.as_deref())?;
            let which = key.as_ref().map_or("every counter".to_owned(), |key| format!("{key:?}"));
            (format!("{which} goes on"), json!({ "key": key }))
        }
        Some(AdminCommand::SetSpares { most, .. }) => {
            store.set_spares(name, *most)?;
            (
                format!(
                    "{name:?} keeps at most {most} spare nodes, and never more than an eighth of its range"
                ),
                json!({ "namespace": name, "most": most }),
            )
        }
        Some(AdminCommand::ResetFence { .. }) if args.namespace.is_some() => {
            return Err(
                "namespaces wait for each other's leases, so this takes no --namespace".into()
            );
        }
        Some(AdminCommand::ResetFence { holders_stopped: false }) => {
            return Err("the store may have lost the lease of a generator that is still running; stop \
                        every one with more than the default horizon, skew or borrowing, and then add \
                        --holders-stopped"
                .into());
        }
        Some(AdminCommand::ResetFence { holders_stopped: true }) => {
            store.reset_fence()?;
            (
                "no quiet period now lasts for more than about 100 s; where a fence record was damaged, one follows".to_owned(),
                json!({ "reset": true }),
            )
        }
        Some(AdminCommand::SetNodes { nodes, .. }) => {
            let first = nodes.start();
            let last = nodes.end();
            store.set_nodes(name, nodes.clone())?;
            let text = format!(
                "{name:?} now leases the nodes {first}-{last}; give every generator that range"
            );
            (text, json!({ "namespace": name, "first_node": first, "last_node": last }))
        }
        Some(AdminCommand::FreeNode { node, holder_stopped, .. }) => {
            if !holder_stopped {
                return Err(
                    "a holder that is still running would repeat the next one's IDs; find it \
                            with `rimeid store`, stop it, and then add --holder-stopped"
                        .into(),
                );
            }
            let until_ms = store.free_node(name, *node)?.until_unix_ms;
            let until = time::show_always(until_ms, &args.zone.tz);
            say(
                "warning",
                format_args!(
                    "any IDs that node {node} has made with times from now to {until} can be made again"
                ),
            );
            (
                format!("node {node} of {name:?} is free"),
                json!({ "namespace": name, "node": node, "was_until_unix_ms": until_ms }),
            )
        }
    };
    store::say_warnings(store);
    Ok(writeln!(out, "{}", if args.json { json.to_string() } else { text })?)
}

fn check(store: &Store, databases: &[String], as_json: bool, out: &mut Out) -> Result {
    let mut findings = store.check()?;
    for url in databases {
        findings.extend(store.check_database(&Store::open(url)?)?);
    }
    for Finding { severity, topic, message, .. } in &findings {
        if as_json {
            writeln!(
                out,
                "{}",
                json!({ "severity": severity.to_string(), "topic": topic, "message": message })
            )?;
        } else {
            writeln!(out, "{severity:7}  {topic:11}  {message}")?;
        }
    }
    out.flush()?;
    match findings.iter().filter(|finding| finding.severity == Severity::Danger).count() {
        0 => Ok(()),
        1 => Err("the check found a danger".into()),
        count => Err(format!("the check found {count} dangers").into()),
    }
}
