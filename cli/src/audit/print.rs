//! The findings as a report for people, and as JSON.

use std::{cmp::Reverse, io::Write};

use jiff::tz::TimeZone;
use rimeid::{Layout, Parts, Role};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    chart,
    findings::{Findings, NoTime, Node, Span},
};
use crate::{
    json::Decoded,
    layout::title,
    output::{Out, Result, grouped},
    time,
};

/// The report lists this many nodes. The JSON has them all.
const MAX_NODES: usize = 20;

pub fn report(findings: &Findings, zone: &TimeZone, out: &mut Out) -> Result {
    let Findings { decoder, all, repeats, future, .. } = findings;
    let layout = &decoder.layout;
    let time = |unix_ms| time::show_always(unix_ms, zone);
    let span = |span: &Span| match (span.count, span.times()) {
        (0, _) => "none".to_owned(),
        (count, None) => grouped(count),
        (count, Some((first_ms, last_ms))) => {
            format!("{}, from {} to {}", grouped(count), time(first_ms), time(last_ms))
        }
    };
    writeln!(out, "layout         {}", title(layout))?;
    writeln!(out, "IDs            {}", span(all))?;
    writeln!(out, "repeats        {}", span(repeats))?;
    writeln!(out, "in the future  {}", span(future))?;
    if findings.no_time.count > 0 {
        writeln!(out, "with no time   {}", grouped(findings.no_time.count))?;
    }
    if findings.unreadable > 0 {
        writeln!(out, "unreadable     {}", grouped(findings.unreadable))?;
    }
    if findings.look_rounded {
        writeln!(
            out,
            "doubt          the IDs look rounded, which makes false repeats; export them again as text"
        )?;
    }

    let mut nodes: Vec<_> = findings.nodes.iter().collect();
    nodes.sort_by_key(|(_, node)| Reverse((node.repeats.count, node.count)));
    if repeats.count > 0 {
        let culprits =
            nodes.iter().filter(|(_, node)| node.repeats.count > 0).map(|&(&number, node)| {
                let Span { count, first_ms, last_ms } = node.repeats;
                [node_name(layout, number), grouped(count), time(first_ms), time(last_ms)]
            });
        table(["node", "repeats", "from", "to"], culprits.collect(), out)?;
        let examples = findings.examples.iter().map(|&(id, copies)| {
            let [node, time] = decoder.parts(id).map_or(["-"; 2].map(str::to_owned), |parts| {
                [node_name(layout, parts.node()), time(parts.unix_ms())]
            });
            [id.to_string(), grouped(copies), node, time]
        });
        table(["first repeated IDs", "copies", "node", "time"], examples.collect(), out)?;
    }

    let cap = layout.max_seq() as f64 + 1.0;
    let node_row = |&(&number, node): &(&u64, &Node)| {
        let share = format!("{:.1}%", node.busiest.count as f64 / cap * 100.0);
        [
            node_name(layout, number),
            grouped(node.count),
            grouped(node.busiest.count),
            share,
            time(node.busiest.first_ms),
        ]
    };
    table(
        ["node", "IDs", "busiest tick", "of the cap", "at"],
        nodes.iter().map(node_row).collect(),
        out,
    )?;

    let shards = findings.shards.iter().map(|shards| {
        [
            format!("id % {}", shards.count),
            format!("{:.2}x", shards.fullest),
            shards.empty.to_string(),
        ]
    });
    table(["shards", "fullest against even", "empty"], shards.collect(), out)?;
    let Some(rate) = &findings.rate else { return Ok(()) };
    writeln!(out)?;
    chart::draw(rate, zone, out)
}

fn table<const N: usize>(head: [&str; N], rows: Vec<[String; N]>, out: &mut Out) -> Result {
    if rows.is_empty() {
        return Ok(());
    }
    let shown: Vec<_> =
        [head.map(str::to_owned)].into_iter().chain(rows.iter().take(MAX_NODES).cloned()).collect();
    let width = |column: usize| shown.iter().map(|row| row[column].len()).max().unwrap_or(0);
    writeln!(out)?;
    for row in &shown {
        let rest: String =
            (1..N).map(|column| format!("  {:>1$}", row[column], width(column))).collect();
        writeln!(out, "{:1$}{rest}", row[0], width(0))?;
    }
    if rows.len() > MAX_NODES {
        writeln!(
            out,
            "and {} more; --json lists them all",
            grouped((rows.len() - MAX_NODES) as u64)
        )?;
    }
    Ok(())
}

/// The number, and its fields if it has several, since that is how a node is usually set.
fn node_name(layout: &Layout, node: u64) -> String {
    let is_of_node =
        |name: &str| layout.fields().iter().any(|it| it.name() == name && it.role() == Role::Node);
    let fields = |parts: Parts| -> Vec<_> {
        parts
            .fields()
            .filter(|(name, _)| is_of_node(name))
            .map(|(name, value)| format!("{name}={value}"))
            .collect()
    };
    match layout
        .compose(layout.epoch_unix_ms(), node, 0)
        .and_then(|id| layout.decode(id))
        .map(fields)
    {
        Ok(fields) if fields.len() > 1 => format!("{node} ({})", fields.join(",")),
        _ => node.to_string(),
    }
}

/// The number with a comma between its thousands.
#[derive(Serialize)]
pub struct Json {
    layout: String,
    all: Value,
    repeats: Value,
    future: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    no_time: Option<NoTime>,
    unreadable: u64,
    rounded: bool,
    examples: Vec<Value>,
    tick_cap: u64,
    nodes: Vec<Value>,
    shards: Vec<Value>,
    rate: Option<Value>,
}

impl Json {
    pub fn new(findings: &Findings, zone: &TimeZone) -> Self {
        let Findings { decoder, rate, no_time, .. } = findings;
        let layout = &decoder.layout;
        let span = |span: &Span| {
            let (first, last) = span.times().unzip();
            json!({ "count": span.count, "first_unix_ms": first, "last_unix_ms": last })
        };
        let example = |&(id, copies): &(_, u64)| {
            let mut example = json!(Decoded::new(id, decoder, zone));
            example["copies"] = copies.into();
            example["node"] = decoder.parts(id).map(|parts| parts.node()).into();
            example
        };
        let node = |(number, node): (&u64, &Node)| {
            let busiest = json!({ "count": node.busiest.count, "unix_ms": node.busiest.first_ms });
            json!({ "node": number, "count": node.count, "repeats": span(&node.repeats), "busiest_tick": busiest })
        };
        let shards = findings
            .shards
            .iter()
            .map(|it| json!({ "modulus": it.count, "fullest": it.fullest, "empty": it.empty }));
        Self {
            layout: layout.to_string(),
            all: span(&findings.all),
            repeats: span(&findings.repeats),
            future: span(&findings.future),
            no_time: (no_time.count > 0).then_some(*no_time),
            unreadable: findings.unreadable,
            rounded: findings.look_rounded,
            examples: findings.examples.iter().map(example).collect(),
            tick_cap: layout.max_seq().saturating_add(1),
            nodes: findings.nodes.iter().map(node).collect(),
            shards: shards.collect(),
            rate: rate.as_ref().map(|rate| {
                json!({
                    "start_unix_ms": rate.start_ms,
                    "interval_ms": rate.bar_ms,
                    "counts": rate.ids,
                    "repeats": rate.repeats,
                })
            }),
        }
    }
}
