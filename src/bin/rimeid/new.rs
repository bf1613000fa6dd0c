//! `rimeid new`

use std::{
    io::{IsTerminal, Write, stderr},
    thread,
    time::Duration,
};

use rimeid::{ErrorKind, Event, Generator, Id, Layout, SystemClock};

use crate::{
    Out, Result,
    args::{New, named_value},
    format::Codec,
    say, store,
};

const BATCH: u64 = 4096;
/// A process that was suspended finds its lease expired. This is how long it waits for a new one.
const LEASE_WAIT: Duration = Duration::from_secs(10);

pub fn run(args: &New, out: &mut Out) -> Result {
    let layout = args.layout.get()?;
    let codec = Codec::new(args.text.format, layout, &args.text.zone.tz)?;
    let tags = layout.tags(&borrowed(&args.tag))?;
    let ids = build(args, layout)?;

    let (mut left, mut waited, mut batch) = (args.count, Duration::ZERO, Vec::new());
    while left > 0 {
        batch.resize(usize::try_from(left.min(BATCH))?, Id::default());
        let error = ids.fill(&mut batch).err();
        let written = error.map_or(batch.len(), |error| error.written());
        for &id in &batch[..written] {
            codec.write(tags.apply(id), out)?;
            out.write_all(b"\n")?;
        }
        left -= written as u64;
        match error.map(|error| (error, error.retry_after())) {
            None => waited = Duration::ZERO,
            Some((error, Some(pause)))
                if error.kind() == ErrorKind::LeaseExpired && waited < LEASE_WAIT =>
            {
                thread::sleep(pause);
                waited += pause;
            }
            Some((error, _)) => {
                return Err(ids.status().store_error.unwrap_or_else(|| error.into()).into());
            }
        }
    }
    // The IDs are good whether or not the node can be given back.
    if let Err(error) = ids.close() {
        say("warning", error);
    }
    Ok(())
}

fn build(args: &New, layout: Layout) -> Result<Generator> {
    // Batches read the clock rarely, so calibrating the CPU's counter would not pay.
    let mut builder = Generator::builder(layout).clock(SystemClock).on_event(report);
    let mut has_own_store = false;
    if let Some(node) = &args.node {
        builder = builder.node(node_number(node, &layout)?);
    }
    if !args.no_store {
        let chosen = store::open(&args.store)?;
        has_own_store = !chosen.in_state_folder;
        if chosen.in_state_folder && args.nodes.is_some() && args.namespace.is_none() {
            // The range would be recorded for good, and every run without it refused.
            return Err("--nodes needs a --store or a --namespace".into());
        }
        builder = builder
            .namespace(chosen.namespace(args.namespace.as_ref(), &layout))
            .store(chosen.store);
    }
    if let Some(nodes) = &args.nodes {
        builder = builder.nodes(nodes.clone());
    }
    if let Some(timeout) = args.claim_timeout {
        builder = builder.claim_timeout(timeout);
    }
    if let Some(horizon) = args.horizon {
        builder = builder.horizon(horizon);
    }
    if let Some(skew) = args.max_skew {
        builder = builder.max_skew(skew);
    }
    let ids = builder.build()?;
    if has_own_store {
        store::warn_of_state_folder(&layout, ids.status().node);
    }
    Ok(ids)
}

fn report(event: &Event) {
    match event {
        Event::Waiting { .. } if stderr().is_terminal() => say("note", event),
        Event::Warning { .. } | Event::LostWrite { .. } => say("warning", event),
        _ => {}
    }
}

fn node_number(text: &str, layout: &Layout) -> Result<u64> {
    if !text.contains('=') {
        return text.parse().map_err(|_| {
            format!("node {text:?} is not a number from 0 to {}", layout.max_node()).into()
        });
    }
    let fields = text.split(',').map(named_value).collect::<std::result::Result<Vec<_>, _>>()?;
    Ok(layout.node(&borrowed(&fields))?)
}

fn borrowed(values: &[(String, u64)]) -> Vec<(&str, u64)> {
    values.iter().map(|(name, value)| (name.as_str(), *value)).collect()
}
